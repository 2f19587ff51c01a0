import type { Message } from "@ag-ui/core";
import { isObject, type JsonObject, member, parseJson } from "../../base/json.ts";
import { brokenJsonBound } from "../../base/json-bounds.ts";
import { callsOf } from "../tool-results.ts";
import { JSON_BOUNDS, type Operation, readOperation, readRenderCall } from "./operations.ts";
import { orRefusal, refuse, SurfaceRefusal } from "./refusal.ts";

export const OPERATIONS_KEY = "a2ui_operations";
/** The `code` of a result that stands for a surface which could not be made. */
export const FAILURE_CODE = "a2ui_recovery_exhausted";

const NOTICE = "This content was withheld because it breaks the display policy.";

/** What each carrier holds in place of a refused surface. None names a catalog, which a client may lack. */
export const NOTICES = {
  activity: { status: "failed", error: NOTICE },
  // The middleware turns this code into the failed activity above.
  result: JSON.stringify({ code: FAILURE_CODE, error: NOTICE }),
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

/** A place in a message that holds operations. */
export interface Carrier {
  /** False if it surely says nothing of this surface. That is far quicker to tell than to read it. */
  mayName(surfaceId: string): boolean;
  /** None if they are not valid. */
  read(): Operation[];
}

/** As the message is now. Later changes to it do not reach them. */
export function carriersOf(message: Message, renderTools: readonly string[]): Carrier[] {
  if (message.role === "activity") {
    const { content } = message;
    const keys = operationKeys(message.activityType, content);
    const mayName = (id: string): boolean => keys.some((key) => namesSurface(content[key], id));
    return keys.length > 0
      ? [{ mayName, read: () => validOperations(() => readOperations(content, keys)) }]
      : [];
  }
  if (message.role === "tool") {
    const { content } = message;
    const texts =
      typeof content === "string"
        ? [content]
        : content.flatMap((part) => (part.type === "text" ? part.text : []));
    return texts.filter(namesOperations).map((text) =>
      textCarrier(text, () => {
        const opened = openResult(text);
        return opened ? readOperations(opened.holder, [OPERATIONS_KEY]) : [];
      }),
    );
  }
  return callsOf(message)
    .map((call) => call.function)
    .filter((call) => renderTools.includes(call.name) && call.arguments !== NOTICES.renderCall)
    .map(({ arguments: text }) => textCarrier(text, () => readRenderCall(parseBounded(text))));
}

function namesSurface(operations: unknown, id: string): boolean {
  const names = (operation: unknown): boolean =>
    isObject(operation) && Object.values(operation).some((body) => member(body, "surfaceId") === id);
  return Array.isArray(operations) && operations.some(names);
}

/** JSON can spell an id of these characters only as it is, or with escapes of ASCII. */
const PLAIN_ID = /^[\w .:-]+$/;
const ASCII_ESCAPE = /\\u00[2-7]/;

function textCarrier(text: string, read: () => Operation[]): Carrier {
  return {
    mayName: (id) => !PLAIN_ID.test(id) || text.includes(id) || ASCII_ESCAPE.test(text),
    read: () => validOperations(read),
  };
}

function validOperations(read: () => Operation[]): Operation[] {
  const operations = orRefusal(read);
  return operations instanceof SurfaceRefusal ? [] : operations;
}
