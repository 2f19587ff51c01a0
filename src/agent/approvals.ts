import { isObject } from "../base/json.ts";
import type { ApprovalClaim } from "../protocol/assertion.ts";
import { type Spellings, spell } from "./arguments.ts";
import { digestJson } from "./digest.ts";

export interface ApprovedCall {
  /** The tool's name, as the model called it. */
  tool: string;
  /** All that the model passed, and nothing else. */
  arguments: unknown;
  /** Takes only the approval of this call. */
  toolCallId?: string | null | undefined;
}

/** One run's approvals, each of which can be taken once. */
export class Approvals {
  readonly #granted: readonly ApprovalClaim[];
  readonly #unspent: Set<ApprovalClaim>;
  readonly #log: (message: string) => void;

  constructor(granted: readonly ApprovalClaim[], log: (message: string) => void) {
    this.#granted = granted;
    this.#unspent = new Set(granted);
    this.#log = log;
  }

  async take(call: ApprovedCall): Promise<boolean> {
    if (this.#granted.length === 0) return false;
    const refuse = (why: string): false => {
      this.#log(`${JSON.stringify(call.tool)} is not approved: ${why}.`);
      return false;
    };
    let spellings: Spellings;
    try {
      spellings = await spell(call.arguments);
    } catch (error) {
      return refuse(`its arguments cannot be hashed (${error instanceof Error ? error.message : error})`);
    }
    const approval = [...this.#unspent].find(
      ({ tool, tool_call, arguments_sha256 }) =>
        tool === call.tool &&
        spellings.hashes.has(arguments_sha256) &&
        (call.toolCallId ?? tool_call) === tool_call,
    );
    return approval ? this.#unspent.delete(approval) : refuse(await this.#whyNot(call, spellings));
  }

  revoke(): void {
    this.#unspent.clear();
  }

  /** Arguments can be secret, so this names their keys and never their values. */
  async #whyNot({ tool, toolCallId }: ApprovedCall, { json, hashes, hasDate }: Spellings): Promise<string> {
    const forTool = this.#granted.filter((approval) => approval.tool === tool);
    if (forTool.length === 0) {
      const tools = this.#granted.map((approval) => approval.tool);
      return tools.includes(undefined)
        ? "the approved interrupt named no tool call. Stream the call first, and set toolCallId"
        : `this run's approvals are for ${JSON.stringify(tools)}`;
    }
    const calls = forTool.filter((each) => hashes.has(each.arguments_sha256)).map((each) => each.tool_call);
    if (calls.length > 0) {
      const isSpent = calls.some((id) => (toolCallId ?? id) === id);
      return isSpent
        ? "its approval has been taken already"
        : `the approved calls are ${JSON.stringify(calls)}`;
    }
    if (!isObject(json)) return "the user approved other arguments, and these are not an object";
    const keys = Object.keys(json);
    for (const extra of [keys.filter((key) => json[key] === null), ...keys.map((key) => [key])]) {
      const rest = await digestJson(
        Object.fromEntries(Object.entries(json).filter(([key]) => !extra.includes(key))),
      );
      if (forTool.some((approval) => approval.arguments_sha256 === rest))
        return `the approved call lacks ${JSON.stringify(extra)}. Leave out defaults that the model did not write`;
    }
    const advice = hasDate ? ". If the model spelt a time another way, make that parameter a string" : "";
    return `the user approved other arguments. Pass just what the model wrote; these have ${JSON.stringify(keys)}${advice}`;
  }
}
