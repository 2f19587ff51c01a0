import { isObject } from "../base/json.ts";
import type { ApprovalClaim, AssertionClaims } from "../protocol/assertion.ts";
import { type HashedArguments, hashArguments } from "./arguments.ts";
import { digestJson } from "./digest.ts";

export interface ApprovedCall {
  /** The tool's name, as the model called it. */
  tool: string;
  /** All that the model passed, and nothing else. */
  arguments: unknown;
  /** Takes only the approval of this call. */
  toolCallId?: string | null | undefined;
  /** How many people besides the caller must have said yes. Default 0. Anything but a whole number throws. */
  approvers?: number;
}

/** An `approvers` that is present but undefined may be a lookup that missed, so it does not count as 0. */
function approversNeeded(call: ApprovedCall): number {
  const needed: unknown = "approvers" in call ? call.approvers : 0;
  if (typeof needed === "number" && Number.isInteger(needed) && needed >= 0) return needed;
  const given = typeof needed === "string" ? JSON.stringify(needed) : String(needed);
  throw new TypeError(`approvers must be a whole number, 0 or more, and not ${given}.`);
}

/** One run's approvals, each of which can be taken once. */
export class Approvals {
  readonly #granted: readonly ApprovalClaim[];
  readonly #unspent: Set<ApprovalClaim>;
  readonly #caller: string;
  readonly #log: (message: string) => void;

  constructor({ approvals: granted, sub }: AssertionClaims, log: (message: string) => void) {
    this.#granted = granted;
    this.#unspent = new Set(granted);
    this.#caller = sub;
    this.#log = log;
  }

  async take(call: ApprovedCall): Promise<boolean> {
    const needed = approversNeeded(call);
    if (this.#granted.length === 0) return false;
    const refuse = (why: string): false => {
      this.#log(`${JSON.stringify(call.tool)} is not approved: ${why}.`);
      return false;
    };
    let hashed: HashedArguments;
    try {
      hashed = await hashArguments(call.arguments);
    } catch (error) {
      return refuse(`its arguments cannot be hashed (${error instanceof Error ? error.message : error})`);
    }
    const matching = [...this.#unspent].filter(
      ({ tool, tool_call, arguments_sha256 }) =>
        tool === call.tool &&
        hashed.hashes.has(arguments_sha256) &&
        (call.toolCallId ?? tool_call) === tool_call,
    );
    if (matching.length === 0) return refuse(await this.#whyNot(call, hashed));
    const approval = matching.find((each) => this.#approversOf(each) >= needed);
    if (approval) return this.#unspent.delete(approval);
    const most = Math.max(...matching.map((each) => this.#approversOf(each)));
    return refuse(
      `it has ${most} of the ${needed} approvers that the tool demands. Check "approvers" and "unless" in the relay's rule`,
    );
  }

  #approversOf({ approvers = [] }: ApprovalClaim): number {
    return new Set(approvers.map(({ sub }) => sub).filter((sub) => sub !== this.#caller)).size;
  }

  revoke(): void {
    this.#unspent.clear();
  }

  /** Arguments can be secret, so this names their keys and never their values. */
  async #whyNot(
    { tool, toolCallId }: ApprovedCall,
    { json, hashes, hasDate }: HashedArguments,
  ): Promise<string> {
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
