import type { Event, ToolCall } from "@ag-ui/core";
import { randomHex } from "../base/digest.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { restate } from "../protocol/snapshots.ts";
import { errorResult, keepResultsWithCalls } from "../protocol/tool-results.ts";

/** Where a run's events go: each is folded into the conversation at once, and queued for the log. */
export interface Recorder {
  readonly conversation: Conversation;
  /** Adds to what the agent will be told. */
  remember(event: Event): void;
  /** Adds to what clients see. The event must be guarded, or the relay's own. */
  show(event: Event): void;
}

/** Answers calls with an error, so that no client runs them. Returns the ids of the messages it wrote. */
export function failCalls(recorder: Recorder, calls: readonly Pick<ToolCall, "id">[], error: string): string[] {
  return calls.map(({ id }) => {
    const result = errorResult(id, `relay-${randomHex(12)}`, error);
    if (recorder.conversation.original.call(id)) recorder.remember(result);
    if (recorder.conversation.shown.call(id)) recorder.show(result);
    return result.messageId;
  });
}

/** A result can come apart from its call. A catch-up would move it, so live clients must be told to as well. */
export function alignResults(recorder: Recorder): void {
  const { messages } = recorder.conversation.shown;
  if (keepResultsWithCalls(messages) === messages) return;
  for (const snapshot of restate(messages, messages)) recorder.show(snapshot);
}
