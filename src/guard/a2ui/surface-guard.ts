import type { Message } from "@ag-ui/core";
import type { JsonObject } from "../../base/json.ts";
import { brokenJsonBound } from "../../base/json-bounds.ts";
import {
  carriersOf,
  NOTICES,
  OPERATIONS_KEY,
  openResult,
  operationKeys,
  parseBounded,
  readOperations,
} from "../../protocol/a2ui/carriers.ts";
import { JSON_BOUNDS, type Operation, readRenderCall } from "../../protocol/a2ui/operations.ts";
import { orRefusal, type RefusalReason, refuse, SurfaceRefusal } from "../../protocol/a2ui/refusal.ts";
import { DeliveredSurfaces } from "./delivered.ts";
import { type Identity, withIdentity } from "./identity.ts";
import type { SurfacePolicy } from "./string-rules.ts";
import { ThreadSurfaces } from "./thread-surfaces.ts";

export interface SurfaceGuardOptions extends SurfacePolicy {
  identity: Identity;
  /** Called once for each message and reason, however often that message is restated. */
  onRefusal: (reason: RefusalReason, limit?: string) => void;
}

/** Judges one run's A2UI in each of its carriers. What passes unchanged is returned as the same value. */
export class SurfaceGuard {
  readonly #options: SurfaceGuardOptions;
  readonly #shownMessages: readonly Message[];
  readonly #reported = new Set<string>();
  #delivered: DeliveredSurfaces | undefined;
  #surfaces: ThreadSurfaces | undefined;

  constructor(options: SurfaceGuardOptions, shownMessages: readonly Message[]) {
    this.#options = options;
    this.#shownMessages = shownMessages;
  }

  /** Takes an activity's whole content, after a snapshot or a patch. */
  activity(messageId: string, activityType: string, content: JsonObject): JsonObject {
    const keys = operationKeys(activityType, content);
    if (keys.length === 0) return content;
    return this.#orNotice<JsonObject>(`activity ${messageId}`, { ...NOTICES.activity }, () => {
      const text = JSON.stringify(content);
      if (brokenJsonBound(text, JSON_BOUNDS)) refuse("too_large");
      this.#admit(text, () => readOperations(content, keys));
      return withIdentity(content, keys, this.#options.identity);
    });
  }

  /** Takes a render call's whole arguments. */
  renderArguments(toolCallId: string, text: string): string {
    if (text === "" || text === NOTICES.renderCall) return text;
    return this.#orNotice(`call ${toolCallId}`, NOTICES.renderCall, () => {
      const args = parseBounded(text);
      this.#admit(text, () => readRenderCall(args));
      return withoutRepeatedKeys(text, args);
    });
  }

  /** Takes any tool's result, and returns undefined if it carries no A2UI. */
  result(toolCallId: string, text: string): string | undefined {
    if (text === NOTICES.result) return text;
    return this.#orNotice(`result ${toolCallId}`, NOTICES.result, () => {
      const opened = openResult(text);
      if (!opened) return undefined;
      const { holder, encodedTwice } = opened;
      this.#admit(text, () => readOperations(holder, [OPERATIONS_KEY]));
      const shown = withIdentity(holder, [OPERATIONS_KEY], this.#options.identity);
      const json = encodedTwice ? String(parseBounded(text)) : text;
      const guarded = shown === holder ? withoutRepeatedKeys(json, holder) : JSON.stringify(shown);
      if (guarded === json) return text;
      return encodedTwice ? JSON.stringify(guarded) : guarded;
    });
  }

  /** Whether a message may draw on a surface that the run has drawn on too. */
  sharesSurface(message: Message): boolean {
    const delivered = this.#delivered;
    if (!delivered) return false;
    return carriersOf(message, this.#options.settings.renderTools).some((carrier) =>
      delivered.mayBeNamed(carrier),
    );
  }

  #admit(text: string, read: () => Operation[]): void {
    const { limits, renderTools } = this.#options.settings;
    if (text.length > limits.messageChars) refuse("too_large", "messageChars");
    this.#delivered ??= new DeliveredSurfaces(
      this.#shownMessages.flatMap((message) => carriersOf(message, renderTools)),
    );
    this.#surfaces ??= new ThreadSurfaces(this.#options, this.#delivered);
    this.#surfaces.admit(read(), text.length);
  }

  #orNotice<Shown>(carrier: string, notice: Shown, judge: () => Shown): Shown {
    const outcome = orRefusal(judge);
    if (!(outcome instanceof SurfaceRefusal)) return outcome;
    const report = `${outcome.reason} ${carrier}`;
    if (!this.#reported.has(report)) this.#options.onRefusal(outcome.reason, outcome.limit);
    this.#reported.add(report);
    return notice;
  }
}

/** Of a repeated key the last was judged, but a streaming parser in the client acts on the first. */
function withoutRepeatedKeys(text: string, parsed: unknown): string {
  const rewritten = JSON.stringify(parsed);
  return countKeys(rewritten) === countKeys(text) ? text : rewritten;
}

function countKeys(json: string): number {
  let keys = 0;
  let inString = false;
  for (let index = 0; index < json.length; index++) {
    const char = json[index];
    if (char === "\\") index++;
    else if (char === '"') inString = !inString;
    else if (char === ":" && !inString) keys++;
  }
  return keys;
}
