import type { Event, Message, ToolCall, ToolMessage } from "@ag-ui/core";
import { jsonEqual } from "../base/json.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { restate } from "../protocol/snapshots.ts";
import { callsOf, errorResult, keepResultsWithCalls } from "../protocol/tool-results.ts";
import type { InventedIds } from "./invented-ids.ts";

/** Where a run's events go: each is folded into the conversation at once, and queued for the log. */
export interface ConversationWriter {
  readonly conversation: Conversation;
  /** Adds to what the agent will be told. */
  remember(event: Event): void;
  /** Adds to what clients see. The event must be guarded, or the relay's own. */
  show(event: Event): void;
}

/** Answers calls with an error, so that no client runs them. Returns the ids of the messages it wrote. */
export function failCalls(
  writer: ConversationWriter,
  ids: InventedIds,
  calls: readonly Pick<ToolCall, "id">[],
  error: string,
): string[] {
  const { original, shown } = writer.conversation;
  const results = calls.map(({ id }) => errorResult(id, ids.next("relay"), error));
  for (const result of results) {
    if (original.call(result.toolCallId)) writer.remember(result);
    if (shown.call(result.toolCallId)) writer.show(result);
  }
  removeStandIns(
    writer,
    results.map(({ messageId, toolCallId }) => ({ id: messageId, toolCallId })),
  );
  return results.map(({ messageId }) => messageId);
}

/** Removes the agent's placeholder results for these calls, now that each has its real result. */
export function removeStandIns(
  writer: ConversationWriter,
  results: readonly Pick<ToolMessage, "id" | "toolCallId">[],
): void {
  if (results.length === 0) return;
  const real = new Map(results.map(({ id, toolCallId }) => [toolCallId, id]));
  rewrite(writer, (messages) => {
    // Only results after the call's message count, since an older thread may have used the same call id
    // earlier.
    const holders = new Map(
      messages.flatMap((message, index) => callsOf(message).map(({ id }) => [id, index])),
    );
    return messages.filter(
      (message, index) =>
        message.role !== "tool" ||
        (real.get(message.toolCallId) ?? message.id) === message.id ||
        index < (holders.get(message.toolCallId) ?? 0),
    );
  });
}

/** Makes the same change to the agent's messages and to the clients'. */
export function rewrite(
  writer: ConversationWriter,
  change: (messages: readonly Message[]) => readonly Message[],
): void {
  const { original, shown } = writer.conversation;
  const steps = (messages: readonly Message[]): Event[] => {
    const changed = change(messages);
    return jsonEqual(messages, changed) ? [] : restate(messages, changed);
  };
  for (const snapshot of steps(original.messages)) writer.remember(snapshot);
  for (const snapshot of steps(shown.messages)) writer.show(snapshot);
}

/**
 * A result can end up away from its call. A catch-up would move it back, so live clients get a snapshot that
 * does the same.
 */
export function alignResults(writer: ConversationWriter): void {
  const { messages } = writer.conversation.shown;
  if (keepResultsWithCalls(messages) === messages) return;
  for (const snapshot of restate(messages, messages)) writer.show(snapshot);
}
