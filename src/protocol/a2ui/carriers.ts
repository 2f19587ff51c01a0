import type { Message } from "@ag-ui/core";
import { isObject, type JsonObject, parseJson } from "../../base/json.ts";
import { brokenJsonBound } from "../../base/json-bounds.ts";
import { callsOf } from "../tool-results.ts";
import { JSON_BOUNDS, type Operation, readOperation, readRenderCall } from "./operations.ts";
import { orRefusal, refuse, SurfaceRefusal } from "./refusal.ts";

export const OPERATIONS_KEY = "a2ui_operations";

const NOTICE = "This content was withheld because it breaks the display policy.";

/** What each carrier holds in place of a refused surface. None names a catalog, which a client may lack. */
export const NOTICES = {
  activity: { status: "failed", error: NOTICE },
  // The middleware turns this code into the failed activity above.
  result: JSON.stringify({ code: "a2ui_recovery_exhausted", error: NOTICE }),
  renderCall: JSON.stringify({
    surfaceId: "relay-notice",
    components: [{ id: "root", component: "Text", text: NOTICE }],
  }),
} as const;

/** The keys under which an activity holds operations. Earlier middleware wrote `operations`. */
export function operationKeys(activityType: string, content: JsonObject): string[] {
  const keys = activityType === "a2ui-surface" ? [OPERATIONS_KEY, "operations"] : [OPERATIONS_KEY];
  return keys.filter((key) => content[key] !== undefined);
}

export function readOperations(holder: JsonObject, keys: readonly string[]): Operation[] {
  return keys.flatMap((key) => {
    const sent = holder[key];
    return Array.isArray(sent) ? sent.map(readOperation) : refuse("malformed");
  });
}

export function parseBounded(text: string): unknown {
  return brokenJsonBound(text, JSON_BOUNDS) ? refuse("too_large") : parseJson(text);
}

/** The object in a tool result that holds operations, if there is one. */
export function openResult(text: string): { holder: JsonObject; encodedTwice: boolean } | undefined {
  if (!namesOperations(text)) return undefined;
  const outer = parseBounded(text);
  const encodedTwice = typeof outer === "string";
  const holder = encodedTwice ? parseBounded(outer) : outer;
  return isObject(holder) && Object.hasOwn(holder, OPERATIONS_KEY) ? { holder, encodedTwice } : undefined;
}

function namesOperations(text: string): boolean {
  if (text.includes(OPERATIONS_KEY)) return true;
  return /\\u00[3-7]/.test(text) && unescapeAscii(unescapeAscii(text)).includes(OPERATIONS_KEY);
}

function unescapeAscii(text: string): string {
  return text.replace(/\\\\|\\u00([3-7][\da-f])/gi, (_, hex: string | undefined) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : "\\",
  );
}

/** The operations of each carrier in a transcript, oldest first. */
export function deliveredOperations(
  messages: readonly Message[],
  renderTools: readonly string[],
): Operation[][] {
  return messages
    .flatMap((message) => readersOf(message, renderTools))
    .map(orRefusal)
    .flatMap((operations) => (operations instanceof SurfaceRefusal || !operations.length ? [] : [operations]));
}

function readersOf(message: Message, renderTools: readonly string[]): (() => Operation[])[] {
  if (message.role === "activity") {
    return [() => readOperations(message.content, operationKeys(message.activityType, message.content))];
  }
  if (message.role === "tool") {
    const { content } = message;
    const texts =
      typeof content === "string"
        ? [content]
        : content.flatMap((part) => (part.type === "text" ? part.text : []));
    return texts.map((text) => () => {
      const opened = openResult(text);
      return opened ? readOperations(opened.holder, [OPERATIONS_KEY]) : [];
    });
  }
  return callsOf(message)
    .map((call) => call.function)
    .filter((call) => renderTools.includes(call.name) && call.arguments !== NOTICES.renderCall)
    .map((call) => () => readRenderCall(parseBounded(call.arguments)));
}
