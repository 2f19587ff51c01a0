import type { Message, ToolMessage, UserMessage } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import { Conversation } from "../protocol/conversation.ts";
import { distinctId } from "../protocol/history/ids.ts";
import { afterLastQuestion } from "../protocol/history/turns.ts";
import { emptyLedger, type Ledger } from "../protocol/ledger.ts";
import { callsOf, resultCounts } from "../protocol/tool-results.ts";
import { admitContent } from "./attachments.ts";
import type { Dropped } from "./dropped.ts";
import { checkId, isId } from "./input.ts";
import { AwaitedResults } from "./results.ts";
import { whyUnread } from "./unread.ts";

/** Of the notice that a stock client is shown while approvers decide. It is no part of the thread. */
export const NOTICE_ID_PREFIX = "relay-notice-";

export interface ThreadView {
  conversation: Conversation;
  ledger: Ledger;
}

/** A thread that has had no run. */
export function emptyThread(): ThreadView {
  return { conversation: new Conversation(), ledger: emptyLedger() };
}

export interface NewMessages {
  results: ToolMessage[];
  users: UserMessage[];
}

/** Picks what is new and allowed out of the whole transcript that stock clients send. */
export function admitMessages(
  sent: readonly Message[],
  thread: ThreadView,
  agent: Agent,
  dropped: Dropped,
): NewMessages {
  const { conversation, ledger } = thread;
  const turn = new Set(trailingUserMessages(sent, conversation));
  const awaited = new AwaitedResults(conversation, ledger, agent);
  // Clients send a tool result along with an answer to an interrupt, and resend it in every later request.
  const settled = new Set([...resultCounts(conversation.original.messages).keys(), ...ledger.pendingCalls]);
  for (const { toolCallId } of [...ledger.locks, ...ledger.spent]) if (toolCallId) settled.add(toolCallId);

  const admitted: NewMessages = { results: [], users: [] };
  const taken = new Set<string>();
  const isTaken = (id: string): boolean => conversation.knowsMessage(id) || taken.has(id);
  for (const message of sent) {
    const { id } = message;
    const isEarlier = message !== sent.at(-1);
    if (isNotice(message) && !isTaken(id)) {
      dropped.hasRefused = true;
      continue;
    }
    if (message.role === "tool" && (isId(id) || !isEarlier) && awaited.take(message)) {
      const { toolCallId, error } = message;
      const content = admitContent(message, agent, dropped);
      // Some apps give a result the id of its call's message, or of the stand-in that it replaces.
      const ownId = distinctId(checkId("A message's id", id), isTaken);
      admitted.results.push({ id: ownId, role: "tool", toolCallId, content, ...(error ? { error } : {}) });
      taken.add(ownId);
      settled.add(toolCallId);
      continue;
    }
    if (message.role === "tool" && !isTaken(id) && awaited.contradicts(message)) {
      dropped.ignore("message", id, "the agent has answered that call itself");
      dropped.hasRefused = true;
    }
    if (isTaken(id) || (message.role === "tool" && settled.has(message.toolCallId))) continue;
    if (onlyRepeatsCalls(message, conversation)) continue;
    const fault = whyUnread(message) ?? (isEarlier && !isId(id) ? "its id is not allowed" : undefined);
    if (fault) dropped.refuse("message", id, fault, "invalid_input");
    else if (message.role === "user" && turn.has(message)) {
      const user = admitUserMessage(message, agent, dropped);
      if (user) admitted.users.push(user);
      else dropped.hasRefused = true;
      taken.add(id);
    } else dropped.distrust("message", id, objectionTo(message), "role_not_allowed");
  }
  return withinCount(admitted, agent, dropped);
}

/**
 * If there are too many even without the last one, the earlier ones are a refused request that is being resent.
 */
function withinCount(
  { results, users }: NewMessages,
  { limits, untrusted }: Agent,
  dropped: Dropped,
): NewMessages {
  const excess = results.length + users.length - limits.newMessages;
  if (excess <= 0) return { results, users };
  const limit = citeLimit(limits, "newMessages");
  if (excess === 1 || users.length === 0 || untrusted === "reject")
    throw new RelayError("too_large", `The new messages exceed ${limit}.`, {
      details: { messageId: (users.at(-1) ?? results.at(-1))?.id },
    });
  for (const { id } of [...results.slice(limits.newMessages - 1), ...users.slice(0, -1)])
    dropped.refuse("message", id, `the new messages exceed ${limit}`, "too_large");
  return { results: results.slice(0, limits.newMessages - 1), users: users.slice(-1) };
}

export function admitUserMessage(
  message: UserMessage,
  agent: Agent,
  dropped: Dropped,
): UserMessage | undefined {
  const content = admitContent(message, agent, dropped);
  if (Array.isArray(content) && content.length === 0) return undefined;
  return { id: checkId("A message's id", message.id), role: "user", content };
}

/** New user messages after all that the thread knows. A reply in between marks imported history. */
export function trailingUserMessages(sent: readonly Message[], conversation: Conversation): Message[] {
  const users: Message[] = [];
  for (const message of sent.toReversed()) {
    const isReply = message.role === "assistant" && !isNotice(message);
    if (conversation.knowsMessage(message.id) || (isReply && users.length > 0)) break;
    if (message.role === "user") users.push(message);
  }
  return users;
}

/** A call with no `parentMessageId` needs a message all the same, and assistant-ui makes up that message's id. */
function onlyRepeatsCalls(message: Message, { shown }: Conversation): boolean {
  if (message.content) return false;
  const calls = callsOf(message);
  return calls.length > 0 && calls.every(({ id }) => shown.call(id));
}

function isNotice({ role, id }: Message): boolean {
  return role === "assistant" && id.startsWith(NOTICE_ID_PREFIX);
}

function objectionTo({ role }: Message): string {
  if (role === "user") return "only new user messages at the end are taken";
  return role === "tool" ? "it answers no pending frontend call" : `clients cannot add ${role} messages`;
}

/** Whether `RelayAgent` names a message as stored that the thread has never had. Its state is then an erased thread's. */
export function isOfErasedThread(sent: readonly Message[], { conversation, ledger }: ThreadView): boolean {
  return sent.some(({ id, role, content, metadata }) => {
    const isNamedAsStored = role === "user" ? jsonEqual(content, []) : metadata?.relay === "stored";
    return isNamedAsStored && !conversation.knowsMessage(id) && !ledger.rewound.includes(id);
  });
}

/** Whether the client holds an older transcript. One that uploads only its new turn does not count. */
export function isStale(sent: readonly Message[], conversation: Conversation): boolean {
  const known = sent.filter(({ id }) => conversation.knowsMessage(id));
  if (known.length === 0) return false;
  if (known.some(({ id }) => !conversation.shown.message(id))) return true;
  const last = conversation.shown.messages.findLast(({ role }) => role !== "activity" && role !== "reasoning");
  if (!last) return false;
  const copy = known.findLast(({ id }) => id === last.id);
  return !copy || (last.role === "assistant" && !jsonEqual(copy.content ?? "", last.content ?? ""));
}

/**
 * Whether the client lacks something that a run added without changing the last message that `isStale` looks at: a
 * call or its result, or the reasoning of a run that was cut off. That calls for a snapshot. It does
 * not make the request stale, since some clients never send these back.
 */
export function lacksMessages(sent: readonly Message[], { shown }: Conversation): boolean {
  if (!sent.some(({ id }) => shown.message(id))) return false;
  const last = shown.messages.findLast(({ role }) => role !== "activity");
  if (last?.role === "reasoning" && !sent.some((copy) => copy.id === last.id && copy.content === last.content))
    return true;
  // By call, since some clients give results ids of their own. One that lacks an earlier turn is stale anyway.
  const turn = afterLastQuestion(shown.messages);
  const [stored, held] = [resultCounts(shown.messages), resultCounts(sent)];
  const heldCalls = new Set(sent.flatMap(callsOf).map(({ id }) => id));
  return turn.flatMap(callsOf).some(({ id }) => !heldCalls.has(id) || (stored.has(id) && !held.has(id)));
}
