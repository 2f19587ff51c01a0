// `guard.input` on a posted run. It comes before all that stores, hashes or sends any of the request.
import type { Message, RunAgentInput, ToolMessage, UserMessage } from "@ag-ui/core";
import { type Drop, Dropped } from "../../admission/dropped.ts";
import { sentUiProps } from "../../admission/generative-ui.ts";
import { admitMessages, type ThreadView } from "../../admission/messages.ts";
import { requestedRewind } from "../../admission/rewind.ts";
import { possiblyResent, type Screening } from "../../admission/withholding.ts";
import { quote } from "../../base/errors.ts";
import { isObject, jsonEqual, member } from "../../base/json.ts";
import type { Agent } from "../../config/agent.ts";
import { type Guarded, type InputGuard, inlineText, inputRefused, refusedBy } from "../../guard/input-guard.ts";
import type { Transcript } from "../../protocol/transcript.ts";
import { redactActions, requireAllowedActions } from "./actions.ts";
import { redactAnswers, requireAllowedAnswers } from "./answers.ts";
import { redactAppInput } from "./app-input.ts";

export interface Destination {
  agent: Agent;
  thread: ThreadView;
  /** The state that clients were shown before the live run wrote to it, if a run is live. */
  earlierState(): unknown;
  /** A run that is posted again is redacted as it was the first time, and has been judged already. */
  isRepost: boolean;
  /** The state keys that the last request was refused for, if it brought no message by which to know its resend. */
  refusedKeys: Set<string>;
}

export interface GuardedRequest {
  input: RunAgentInput;
  screening: Screening;
  /** The rules that matched in its new messages, state and answers. */
  rules: string[];
}

/** What matched, by `keyOf` a message or by state key. */
type Findings = Map<string, Omit<Guarded<unknown>, "value">>;

/** Admission may give a result another id. */
function keyOf(message: Message): string {
  return message.role === "tool" ? `call ${message.toolCallId}` : `message ${message.id}`;
}

/** Returns the request with placeholders in it, or refuses it. */
export function guardRequest(guard: InputGuard, sent: RunAgentInput, to: Destination): GuardedRequest {
  const { agent, thread } = to;
  const { messages, found: inMessages } = redactMessages(guard, sent.messages, thread.conversation.shown);
  const { state, found: inState, refused: refusedState } = redactState(guard, sent.state, to);
  const rest = redactActions(guard, redactAnswers(guard, redactAppInput(guard, sent, agent), thread));
  const input = { ...rest, messages, state };
  const restates = inMessages.size + inState.size > 0;
  if (to.isRepost) return { input, screening: { withheld: [], restates }, rules: [] };

  const inAnswers = requireAllowedAnswers(guard, sent, thread, agent);
  const inActions = requireAllowedActions(guard, sent, input, thread, agent);
  const wasRefused = [...refusedState.keys()].every((key) => to.refusedKeys.has(key));
  to.refusedKeys.clear();
  if (!restates) return { input, screening: { withheld: [], restates }, rules: [...inAnswers, ...inActions] };

  const fresh = admitMessages(messages, thread, agent, new Dropped("drop"));
  const rewindTo = requestedRewind(input);
  const edit = messages.filter(({ id }) => id === rewindTo);
  const offending = [...fresh.results, ...fresh.users, ...edit].filter((one) => inMessages.has(keyOf(one)));
  const isAnswer =
    rewindTo === undefined &&
    (sentUiProps(input.forwardedProps).length > 0 ||
      (input.resume ?? []).some(({ status }) => status === "resolved"));
  const resent = possiblyResent(fresh, isAnswer);
  const isStateResent = isAnswer || resent.length > 0 || (wasRefused && fresh.users.length > 0);
  if (!isStateResent && fresh.users.length === 0)
    for (const key of refusedState.keys()) to.refusedKeys.add(key);
  const withheld = [
    ...(guard.rejects ? rejectMessages(offending, inMessages, resent) : []),
    ...rejectState(refusedState, isStateResent),
  ];
  const rules = [
    offending.map((one) => inMessages.get(keyOf(one))?.rules ?? []),
    [...inState.values()].map((found) => found.rules),
    inAnswers,
    inActions,
  ];
  return { input, screening: { withheld, restates }, rules: [...new Set(rules.flat(2))] };
}

/** What the thread already holds in that very form is not read again, so a turn costs what it adds. */
export function copiesIn(shown: Transcript): (message: UserMessage | ToolMessage) => boolean {
  let resultsByCall: Map<string | undefined, Message[]> | undefined;
  return (message) => {
    const matches = (stored: Message | undefined): boolean =>
      stored !== undefined &&
      jsonEqual(textsOf(stored), textsOf(message)) &&
      (!member(message, "error") || member(message, "error") === member(stored, "error"));
    if (matches(shown.message(message.id))) return true;
    if (message.role === "user") return false;
    // Some clients give the agent's results ids of their own.
    resultsByCall ??= Map.groupBy(shown.messages, (one) => (one.role === "tool" ? one.toolCallId : undefined));
    return resultsByCall.get(message.toolCallId)?.some(matches) ?? false;
  };
}

function redactMessages(
  guard: InputGuard,
  sent: Message[],
  shown: Transcript,
): { messages: Message[]; found: Findings } {
  const isCopy = copiesIn(shown);
  const found: Findings = new Map();
  const messages = sent.map((message) => {
    // Admission takes no other role.
    if ((message.role !== "user" && message.role !== "tool") || isCopy(message)) return message;
    const { value, rules, line } = guard.message(message);
    if (rules.length > 0) found.set(keyOf(message), { rules, line });
    return value;
  });
  return { messages, found };
}

/** What the guard would read. A file's URL is left out, since a client's copy has a signed one. */
function textsOf({ content }: Message): unknown {
  if (!Array.isArray(content)) return content;
  return content.map((part) =>
    part.type === "text" ? part.text : [member(part.metadata, "filename"), inlineText(part)],
  );
}

function redactState(
  guard: InputGuard,
  sent: unknown,
  { agent, thread, earlierState }: Destination,
): { state: unknown; found: Findings; refused: Findings } {
  const found: Findings = new Map();
  const refused: Findings = new Map();
  if (!isObject(sent)) return { state: sent, found, refused };
  const { state: shown } = thread.conversation.shown;
  const members = Object.entries(sent).map(([key, value]) => {
    if (jsonEqual(value, member(shown, key))) return [key, value];
    // Of any other key only the name is kept, in the list of what was dropped.
    if (!agent.state.writable.includes(key)) return [guard.text(key).value, value];
    const guarded = guard.value({ [key]: value }, () => [key, shown, earlierState()]);
    const redacted = member(guarded.value, key);
    if (guarded.rules.length === 0) return [key, redacted];
    found.set(key, guarded);
    const original = member(thread.conversation.original.state, key);
    if (!guard.rejects && !replacesHidden(value, redacted, member(shown, key), original))
      return [key, redacted];
    refused.set(key, guarded);
    return [key, member(shown, key)];
  });
  return { state: Object.fromEntries(members), found, refused };
}

/**
 * Whether the user put a new secret where the agent has one that they were not shown. Redacted, it would pass for an
 * echo of the placeholder, and the agent would go on with the old one.
 */
function replacesHidden(sent: unknown, redacted: unknown, shown: unknown, original: unknown): boolean {
  if (jsonEqual(sent, redacted) || jsonEqual(shown, original) || jsonEqual(sent, original)) return false;
  if (typeof sent !== "object" || sent === null) return jsonEqual(redacted, shown);
  const at = (holder: unknown, key: string): unknown =>
    Array.isArray(holder) ? holder[Number(key)] : member(holder, key);
  return Object.keys(sent).some((key) =>
    replacesHidden(at(sent, key), at(redacted, key), at(shown, key), at(original, key)),
  );
}

function rejectMessages(offending: Message[], found: Findings, resent: Message[]): Drop[] {
  return offending.map((message) => {
    const { id } = message;
    const { rules = [], line } = found.get(keyOf(message)) ?? {};
    if (resent.includes(message)) return { kind: "message", name: id, reason: `it holds ${refusedBy(rules)}` };
    const advice =
      line === undefined ? undefined : `Take it out of line ${line} of its file, and of any other.`;
    throw inputRefused("invalid_input", `The message ${quote(id)}`, rules, { messageId: id }, advice);
  });
}

function rejectState(found: Findings, mayBeResent: boolean): Drop[] {
  return [...found].map(([key, { rules }]) => {
    if (mayBeResent) return { kind: "state", name: key, reason: `it holds ${refusedBy(rules)}` };
    throw inputRefused("invalid_state", `The state under ${quote(key)}`, rules, { key });
  });
}
