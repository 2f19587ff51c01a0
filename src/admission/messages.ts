import type { Message, ToolMessage, UserMessage } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { resultCounts } from "../protocol/tool-results.ts";
import { admitContent } from "./attachments.ts";
import type { Dropped } from "./dropped.ts";
import { checkId } from "./input.ts";

export interface ThreadView {
  conversation: Conversation;
  ledger: Ledger;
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
  const pending = new Set(ledger.pendingCalls);
  // Clients send a result beside an answer to an interrupt, and go on sending it ever after.
  const settled = new Set(resultCounts(conversation.original.messages).keys());
  for (const { toolCallId } of [...ledger.locks, ...ledger.spent]) if (toolCallId) settled.add(toolCallId);

  const admitted: NewMessages = { results: [], users: [] };
  const taken = new Set<string>();
  for (const message of sent) {
    const { id } = message;
    if (conversation.hasHeld(id) || taken.has(id)) continue;
    if (message.role === "user" && turn.has(message)) {
      const user = admitUserMessage(message, agent, dropped);
      if (user) admitted.users.push(user);
    } else if (message.role === "tool" && pending.delete(message.toolCallId)) {
      const { toolCallId, error } = message;
      const content = admitContent(message, agent, dropped);
      admitted.results.push({
        id: checkId("A message's id", id),
        role: "tool",
        toolCallId,
        content,
        ...(error ? { error } : {}),
      });
      settled.add(toolCallId);
    } else {
      if (message.role !== "tool" || !settled.has(message.toolCallId)) {
        dropped.distrust("message", id, objectionTo(message), "role_not_allowed");
      }
      continue;
    }
    if (taken.add(id).size > agent.limits.newMessages) {
      throw new RelayError("too_large", `The new messages exceed ${citeLimit(agent.limits, "newMessages")}.`);
    }
  }
  return admitted;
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
    if (conversation.hasHeld(message.id) || (message.role === "assistant" && users.length > 0)) break;
    if (message.role === "user") users.push(message);
  }
  return users;
}

function objectionTo({ role }: Message): string {
  if (role === "user") return "only new user messages at the end are taken";
  return role === "tool" ? "it answers no pending frontend call" : `clients cannot add ${role} messages`;
}

/** Whether the client holds an older transcript. One that uploads only its new turn does not count. */
export function isStale(sent: readonly Message[], conversation: Conversation): boolean {
  const known = sent.filter(({ id }) => conversation.hasHeld(id));
  if (known.length === 0) return false;
  if (known.some(({ id }) => !conversation.shown.message(id))) return true;
  const last = conversation.shown.messages.findLast(({ role }) => role !== "activity" && role !== "reasoning");
  if (!last) return false;
  const copy = known.findLast(({ id }) => id === last.id);
  return !copy || (last.role === "assistant" && !jsonEqual(copy.content ?? "", last.content ?? ""));
}
