import type { Message, ToolMessage, UserMessage } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import type { Dropped } from "./dropped.ts";
import type { NewMessages, ThreadView } from "./messages.ts";
import type { Rewind } from "./rewind.ts";

/** The most that is set aside for the agent's answer. */
const ANSWER_RESERVE_CHARS = 64 * 1024;

/**
 * The new messages that the thread has room for. If the last one is what does not fit, the request is refused.
 * If the others did not fit without it, they are a refused request that a stock client is sending again, and
 * the largest are dropped. Answers to interrupts need no room, so that a full thread can still be unlocked.
 */
export function fitMessages(
  { results, users }: NewMessages,
  rewind: Rewind | undefined,
  thread: ThreadView,
  { limits }: Agent,
  dropped: Dropped,
): NewMessages {
  const added = [...results, ...users, ...(rewind?.kept ? [rewind.kept] : [])];
  const last = added.at(-1);
  if (!last) return { results, users };
  const sizes = new Map(added.map((message) => [message, JSON.stringify(message).length + 1]));
  const sizeOf = (message: UserMessage | ToolMessage): number => sizes.get(message) ?? 0;
  let excess =
    usedChars(thread, rewind) + added.map(sizeOf).reduce((sum, size) => sum + size) - limits.transcriptChars;
  const left = new Set<Message>();
  const limit = citeLimit(limits, "transcriptChars");
  if (excess - sizeOf(last) > 0) {
    for (const message of added.slice(0, -1).toSorted((a, b) => sizeOf(b) - sizeOf(a))) {
      if (excess <= 0) break;
      excess -= sizeOf(message);
      left.add(message);
    }
  }
  if (excess > 0)
    throw new RelayError("too_large", `The thread would exceed ${limit}. Send less, or start a new thread.`, {
      details: { messageId: last.id },
    });
  for (const { id } of left) dropped.refuse("message", id, `the thread would exceed ${limit}`, "too_large");
  return { results: results.filter((one) => !left.has(one)), users: users.filter((one) => !left.has(one)) };
}

/** Counts room for an answer like the longest so far, so that a full thread says so before the agent has worked. */
function usedChars({ conversation, ledger }: ThreadView, rewind: Rewind | undefined): number {
  const rememberedIds = [
    ...ledger.spent,
    ...ledger.rewound,
    ...ledger.rewoundFingerprints,
    ...conversation.removedOrMoved,
  ];
  const chars = ({ messages }: { messages: readonly Message[] }): number => {
    const end = rewind ? messages.findIndex(({ id }) => id === rewind.messageId) : undefined;
    let total = 0;
    let answer = 0;
    let longestAnswer = 0;
    for (const message of messages.slice(0, end)) {
      const size = JSON.stringify(message).length + 1;
      total += size;
      answer = message.role === "user" ? 0 : answer + size;
      longestAnswer = Math.max(longestAnswer, answer);
    }
    return total + Math.min(longestAnswer, ANSWER_RESERVE_CHARS);
  };
  const bookkeeping = rememberedIds.length > 0 ? JSON.stringify(rememberedIds).length : 1;
  return Math.max(chars(conversation.shown), chars(conversation.original)) + bookkeeping;
}
