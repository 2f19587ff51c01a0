import { isObject, type JsonObject, jsonEqual, member } from "../base/json.ts";
import { decodeEmbedded } from "../base/json-bounds.ts";
import { contradictedKey } from "../protocol/shown-arguments.ts";

/** A call as an interrupt's own value describes it. It has an id, a tool, or both. */
export interface Mention {
  id?: string | undefined;
  tool?: { name: string; arguments: JsonObject } | undefined;
  /** Whether the name may be a dialog's and no tool's, as in CopilotKit's `{action: "confirm_payment", args}`. */
  mayBeDialog?: boolean;
}

export interface Evidence {
  /** The calls asked about, in the order in which an answer's decisions apply to them. */
  mentions: Mention[];
  /** The other objects in the value, any of which may be a call's bare arguments. */
  objects: JsonObject[];
}

const ID_KEYS = ["toolCallId", "tool_call_id", "callId", "call_id", "toolUseId", "tool_use_id"];
const TOOL_KEYS = ["toolName", "tool_name", "tool"];
const NAME_KEYS = [...TOOL_KEYS, "name", "action"];
const ARGUMENT_KEYS = ["args", "arguments", "toolArgs", "tool_args", "toolInput", "tool_input", "input"];
/** Keys that are not searched: they hold earlier calls, examples, or the relay's own metadata. */
const IGNORED_KEY = /messages|history|schema|^relay$/i;
/** Keys that hold an interrupt's own wording, even if a tool has an argument of the same name. */
const WORDING_KEYS = ["id", "type", "reason", "message", "question"];
/** Under these, as in Agent Inbox, an `action` is always a tool. */
const REQUEST_KEYS = ["action_request", "action_requests", "actionRequest", "actionRequests"];
/** An `action` that matches this names a dialog. Any other, such as `send_email`, names a tool. */
const DIALOG_NAME = /confirm|approv|authori[sz]|consent|permission|(?<![a-z])(review|ask)/i;
const TOOL_NAME = /^[\w.:/-]{1,128}$/;
const ID_CHARS = 256;
const MAX_DEPTH = 8;
const MAX_VALUES = 10_000;

/** Finds the calls that an interrupt's value or metadata speaks of. The outermost mention wins. */
export function readEvidence(value: unknown): Evidence {
  const objects: JsonObject[] = [];
  let level = [decodeEmbedded(value)];
  let budget = MAX_VALUES;
  for (let depth = 0; depth < MAX_DEPTH && level.length <= budget; depth++) {
    budget -= level.length;
    const isRequest = objects.some((object) => REQUEST_KEYS.some((key) => key in object));
    const found = level.map((it) => mentionsAt(it, isRequest)).filter((mentions) => mentions.length > 0);
    if (found.length > 0) return { mentions: agreed(found), objects };
    objects.push(...level.filter(isObject));
    level = level.flatMap(childrenOf).map(decodeEmbedded);
  }
  return { mentions: [], objects };
}

/** The key under which an interrupt's value names another tool than a call's, or gives an argument another value. */
export function keyShownOtherwise(value: unknown, name: string, given: unknown): string | undefined {
  const isAside = (key: string, shown: unknown): boolean =>
    IGNORED_KEY.test(key) || WORDING_KEYS.includes(key) || shown === name;
  const names = Object.fromEntries(TOOL_KEYS.map((key) => [key, name]));
  return contradictedKey(value, { ...names, ...(isObject(given) && given) }, isAside);
}

/** Adapters repeat a question in several places. If those differ, as a "before" and an "after" do, none counts. */
function agreed([first = [], ...others]: Mention[][]): Mention[] {
  return others.every((other) => jsonEqual(other, first)) ? first : [];
}

function mentionsAt(value: unknown, isRequest: boolean): Mention[] {
  const mentions = (Array.isArray(value) ? value : [value]).map((it) => mentionOf(it, isRequest));
  return mentions.every((mention) => mention !== undefined) ? mentions : [];
}

function mentionOf(value: unknown, isRequest: boolean): Mention | undefined {
  const membersOf = (holder: unknown, keys: string[]): unknown[] => keys.map((key) => member(holder, key));
  // OpenAI's form keeps the name and arguments one level down.
  const call = member(value, "function") ?? value;
  const name = membersOf(call, NAME_KEYS).find(isToolName);
  const given = membersOf(call, ARGUMENT_KEYS).map(decodeEmbedded).find(isObject);
  const tool = name !== undefined && given ? { name, arguments: given } : undefined;
  // A bare `id` could be anything's, unless it stands beside a call.
  const id = membersOf(value, tool ? [...ID_KEYS, "id"] : ID_KEYS).find(isId);
  const mayBeDialog =
    !isRequest && name !== undefined && name === member(call, "action") && DIALOG_NAME.test(name);
  return tool || id ? { id, tool, mayBeDialog } : undefined;
}

function isToolName(value: unknown): value is string {
  return typeof value === "string" && TOOL_NAME.test(value);
}

function isId(value: unknown): value is string {
  return typeof value === "string" && value !== "" && value.length <= ID_CHARS;
}

function childrenOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, child]) => (IGNORED_KEY.test(key) ? [] : [child]));
}
