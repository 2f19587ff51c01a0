// Reads an answer's payload, in the forms that frameworks use: whether it is a yes or a no, and which edits it holds.
import { isObject, type JsonObject, jsonEqual, member, parseJson } from "../../base/json.ts";
import { contradicts } from "../../protocol/shown-arguments.ts";

/** What an answer to an interrupt says. Only a yes is an approval. */
export type Meaning = "yes" | "no" | "unclear";

const words = (list: string): ReadonlySet<string> => new Set(list.split(/,\s*/));

// The forms that frameworks and clients use. docs/approvals.md lists them too.
const YES_WORDS =
  words(`yes, y, yep, yeah, yes please, true, ok, okay, sure, approve, approved, accept, accepted,
  confirm, confirmed, allow, allowed, grant, granted, proceed, continue, go ahead`);
const NO_WORDS = words(`no, n, nope, nah, false, null, none, never, deny, denied, reject, rejected, decline,
  declined, refuse, refused, disapprove, disapproved, disallow, disallowed, unapproved, cancel, cancelled,
  canceled, abort, aborted, stop, block, blocked, dismiss, dismissed, skip, skipped, ignore, ignored, respond,
  response, timeout, expired, nein, non, nee, não, нет`);
const NO_OPENING =
  /^(no[,.;:!]|(no thanks?|no way|don['’]?t|do not|not (approved?|allowed|ok|okay|now|yet))\b)/;
/** These hold the answer, so a value that is not understood leaves it unclear. */
const ANSWER_KEYS = words(`approved, approve, approval, accepted, accept, confirmed, confirm, confirmation,
  allowed, allow, granted, authorized, authorised, consent, proceed, ok, decision, decisions`);
/** These may hold the answer, or anything else. */
const WORD_KEYS = words(`action, type, status, response, behavior, answer, choice, result, outcome, verdict,
  value, payload, resume, resumedata`);
const REFUSAL_KEYS = words(`denied, deny, rejected, reject, declined, decline, refused, cancelled, canceled,
  cancel, aborted, abort, dismissed, aguicancelled`);
/** These hold a tool's arguments, in which `confirm: false` refuses nothing. */
const EDIT_KEYS = words("editedargs, editedaction, updatedinput, args");
/** Keys that a protocol sends along with an answer. They say neither yes nor no. */
const ROUTING_KEYS = words("id, interruptid, toolcallid, tooluseid, updatedpermissions");
/** A form sends these even if they were left blank. */
const REMARK_KEYS = words("content, message, comment, reason, feedback, note");
/** Of those, the ones that are the approver's own words even if the tool has an argument of that name. */
const OWN_REMARK_KEYS = words("comment, reason, feedback, note");
const SIGNATURE_KEYS = words("approvedby, approvedat, approver, reviewer");
const RESERVATION =
  /\b(no|not|never|cannot|but|only|unless|wait|hold|stop|cancel|reject|deny|decline)\b|n['’]t\b/i;

/** The request's depth limit does not reach JSON inside a string, so that needs a limit of its own. */
const MAX_DEPTH = 32;

/** Where a value was found: under a key that holds the answer, one that might, or any other. */
type AnswerPosition = "answer" | "maybe" | "aside";
type Signal =
  | Meaning
  /** A yes beside the answer. It approves nothing, though an agent might think so. */
  | "stray yes"
  /** As in `{type: "confirm"}` or `{ok: true}`, which may only say what kind of reply this is. */
  | "envelope yes"
  /** A value that is not understood, and so may be the real answer inside an envelope. */
  | "unread"
  /** Something that was not agreed to, which may or may not be what was asked. */
  | "partial";

export interface Reading {
  meaning: Meaning;
  /** Whether it holds anything that an agent could take for a yes, whatever it means. */
  holdsYes: boolean;
}

/** Reads the payload of a `resolved` answer. A refusal anywhere in it beats a yes. */
export function readAnswer(payload: unknown): Reading {
  if (payload === undefined) return { meaning: "yes", holdsYes: true };
  const signals = new Set(signalsIn(payload, "answer", 0));
  const holdsYes = signals.has("yes") || signals.has("stray yes") || signals.has("envelope yes");
  if (signals.has("no")) return { meaning: "no", holdsYes };
  const isYes = signals.has("yes") && !signals.has("unclear") && !signals.has("partial");
  return { meaning: isYes ? "yes" : "unclear", holdsYes };
}

function signalsIn(given: unknown, position: AnswerPosition, depth: number): Signal[] {
  if (depth > MAX_DEPTH) return ["no", "stray yes"];
  const value = position === "aside" ? given : decoded(given);
  const found = Array.isArray(value)
    ? value.flatMap((item) => signalsIn(item, position, depth + 1))
    : isObject(value)
      ? objectSignals(value, depth + 1)
      : scalarSignals(value, position, depth);
  const signals = [...new Set(found)];
  if (position === "aside") return ["unread", ...signals.map(stray)];
  if (position === "maybe") return signals.length > 0 ? signals : ["unread"];
  if (signals.includes("yes")) return signals;
  return [...signals, signals.includes("envelope yes") && !signals.includes("unread") ? "yes" : "unclear"];
}

function stray(signal: Signal): Signal {
  if (signal === "unclear") return "unread";
  return signal === "yes" || signal === "envelope yes" ? "stray yes" : signal;
}

function scalarSignals(value: unknown, position: AnswerPosition, depth: number): Signal[] {
  if (position === "aside") return [];
  if (isNoWord(value) || (position === "answer" && isEmpty(value))) return ["no"];
  // How AG-UI's own examples mark a step that the user took out of a plan.
  if (value === "disabled") return ["partial"];
  if (position === "maybe") return [isYesWord(value) ? "envelope yes" : "unread"];
  // A bare 1 could be a quantity.
  return isYesWord(value) || (value === 1 && depth > 0) ? ["yes"] : [];
}

function objectSignals(object: JsonObject, depth: number): Signal[] {
  // Unlike "confirm" or "ok", this word names no kind of reply, so a remark beside it is not the real answer.
  const approves = Object.entries(object).some(
    ([name, value]) => WORD_KEYS.has(keyOf(name)) && /^approved?$/.test(wordOf(value)),
  );
  return Object.entries(object).flatMap(([name, value], _, entries): Signal[] => {
    const key = keyOf(name);
    if (EDIT_KEYS.has(key) || (approves && isHarmlessRemark(key, value))) return [];
    if (REFUSAL_KEYS.has(key)) return isEmpty(value) || isNoWord(value) ? [] : ["no"];
    if (key === "type" && value === "edit") return [ownEdits(object).length > 0 ? "envelope yes" : "unclear"];
    if (key === "ok" && isYesWord(value)) return ["envelope yes"];
    if (ANSWER_KEYS.has(key)) return signalsIn(value, "answer", depth);
    if (depth === 1 && entries.length === 1 && refusesAlone(name, value)) return ["no"];
    if (ROUTING_KEYS.has(key) || (REMARK_KEYS.has(key) && isBlank(value))) return [];
    if (/(approved|confirmed|accepted)$/.test(key) && (isEmpty(value) || isNoWord(value))) return ["partial"];
    // In MCP's elicitation, `accept` says that the form was sent, and `content` is the form.
    if (key === "content" && "action" in object && isObject(value)) {
      const [field, ...others] = Object.entries(value);
      return field && others.length === 0 && refusesAlone(...field) ? ["no"] : signalsIn(value, "maybe", depth);
    }
    return signalsIn(value, WORD_KEYS.has(key) ? "maybe" : "aside", depth);
  });
}

function isHarmlessRemark(key: string, value: unknown): boolean {
  const text = REMARK_KEYS.has(key) || SIGNATURE_KEYS.has(key) ? decoded(value) : undefined;
  return typeof text === "string" && !isNoWord(text) && !RESERVATION.test(text);
}

/** An answer whose only field is false, such as `{pay: false}`, is a no whatever the field is called. */
function refusesAlone(name: string, value: unknown): boolean {
  const key = keyOf(name);
  return !REFUSAL_KEYS.has(key) && (isNoWord(value) || (WORD_KEYS.has(key) && isEmpty(value)));
}

/** `isApproved`, `user_approved` and `approved` are one key. */
function keyOf(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^a-z]/g, "")
    .replace(/^(is|was|user)/, "");
}

function wordOf(value: unknown): string {
  if (typeof value !== "string") return "";
  return value
    .trim()
    .slice(0, 64)
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .replace(/[ .!]+$/, "");
}

function isYesWord(value: unknown): boolean {
  return value === true || YES_WORDS.has(wordOf(value));
}

function isBlank(value: unknown): boolean {
  return value === null || value === "" || (isObject(value) && Object.keys(value).length === 0);
}

function isNoWord(value: unknown): boolean {
  const word = wordOf(value);
  return value === false || NO_WORDS.has(word) || NO_OPENING.test(word);
}

function isEmpty(value: unknown): boolean {
  return (
    !value || (typeof value === "string" && value.trim() === "") || (Array.isArray(value) && !value.length)
  );
}

/** Some clients send their answer as JSON text. */
function decoded(value: unknown): unknown {
  const parsed = typeof value === "string" ? parseJson(value) : undefined;
  return parsed === undefined ? value : parsed;
}

/** Whether an answer says only one thing, though it may say that once for each of several decisions. */
export function isBare(payload: unknown): boolean {
  return new Set(leavesOf(payload, "", 0)).size === 1;
}

function leavesOf(given: unknown, path: string, depth: number): string[] {
  const value = decoded(given);
  const children = typeof value === "object" && value && depth < MAX_DEPTH ? Object.entries(value) : [];
  if (children.length === 0) return [JSON.stringify([path, value])];
  return children.flatMap(([key, child]) =>
    leavesOf(child, Array.isArray(value) ? path : `${path}/${key}`, depth + 1),
  );
}

/** LangChain's answer to several calls at once: a decision for each, in their order. */
export function decisionsIn(payload: unknown): unknown[] | undefined {
  const value = decoded(payload);
  const list = member(value, "decisions") ?? value;
  return Array.isArray(list) ? list : undefined;
}

/** Arguments that an answer puts in place of a call's, and the tool it wants them for, if it says. */
export interface Edit {
  /** The key that it came under. */
  key: string;
  arguments: unknown;
  tool?: unknown;
  /** Claude's SDK restates the arguments in every approval, changed or not. */
  mayBeUnchanged?: true;
}

/** Every edit in an answer, wherever it stands, so that none can pass unchecked. */
export function editsIn(payload: unknown, depth = 0): Edit[] {
  const value = decoded(payload);
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH) return [];
  const nested = Object.entries(value).flatMap(([name, child]) =>
    EDIT_KEYS.has(keyOf(name)) ? [] : editsIn(child, depth + 1),
  );
  return [...(isObject(value) ? ownEdits(value) : []), ...nested];
}

/** Microsoft's Agent Framework also takes any key beside `approved` as that argument's new value. */
export function mergedEdits(payload: unknown, current: unknown): Edit[] {
  const value = decoded(payload);
  if (!isObject(value) || !isObject(current)) return [];
  const changes = Object.entries(value).filter(
    ([key]) => Object.hasOwn(current, key) && !["approved", "accepted", "editedArgs"].includes(key),
  );
  const [key] = changes.find(([name, given]) => !jsonEqual(given, current[name])) ?? changes[0] ?? [];
  if (key === undefined) return [];
  return [{ key, arguments: { ...current, ...Object.fromEntries(changes) }, mayBeUnchanged: true }];
}

function ownEdits(object: JsonObject): Edit[] {
  return Object.entries(object).flatMap(([name, value]): Edit[] => {
    const key = keyOf(name);
    if (value === null) return [];
    if (key === "editedargs") return [{ key: name, arguments: value }];
    if (key === "updatedinput") return [{ key: name, arguments: value, mayBeUnchanged: true }];
    // LangChain's `edited_action`, and the `args` of its older Agent Inbox.
    if (key !== "editedaction" && !(key === "args" && object.type === "edit")) return [];
    // LangGraph's own guide to reviewing calls puts the arguments straight into `args`.
    if (key === "args" && !isWrappedCall(value)) return [{ key: name, arguments: value }];
    const tool = member(value, "name") ?? member(value, "action");
    return [{ key: name, arguments: member(value, "args"), tool }];
  });
}

function isWrappedCall(value: unknown): boolean {
  if (!isObject(value) || !isObject(value.args)) return false;
  return Object.keys(value).every((key) => ["name", "action", "args"].includes(key));
}

/**
 * Whether an answer gives an argument another value than the one that would be signed, as an edit in a form
 * unknown here does. `ownKeys` are known to be part of the answer.
 */
export function restatesArguments(
  payload: unknown,
  call: { name: string; arguments: unknown },
  ownKeys: readonly string[],
): boolean {
  return contradicts(withoutRemarks(payload, 0), call.arguments, (name, value) => {
    const key = keyOf(name);
    const isVerdict = (ANSWER_KEYS.has(key) || WORD_KEYS.has(key)) && (isYesWord(value) || value === "edit");
    return isVerdict || value === call.name || ownKeys.includes(name);
  });
}

/** Drops what an answer or its decisions say of themselves. Any deeper, the same keys may be a call's arguments. */
function withoutRemarks(payload: unknown, depth: number): unknown {
  const value = decoded(payload);
  if (depth > MAX_DEPTH) return value;
  if (Array.isArray(value)) return value.map((item) => withoutRemarks(item, depth + 1));
  if (!isObject(value)) return value;
  const kept = Object.entries(value).flatMap(([name, child]) => {
    const key = keyOf(name);
    const isRemark = isBlank(child)
      ? REMARK_KEYS.has(key)
      : OWN_REMARK_KEYS.has(key) && typeof child === "string";
    if (isRemark || ROUTING_KEYS.has(key)) return [];
    return [[name, key === "decisions" ? withoutRemarks(child, depth + 1) : child]];
  });
  return Object.fromEntries(kept);
}
