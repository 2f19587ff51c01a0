import { type Event, EventType } from "@ag-ui/core";
import type { Imported } from "../admission/imports.ts";
import { RelayError, RunFailure } from "../base/errors.ts";
import { declaredTools } from "../config/agent.ts";
import { EventGuard } from "../guard/event-guard.ts";
import type { Filters } from "../guard/filters.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { restate } from "../protocol/snapshots.ts";
import { type ConversationWriter, failCalls } from "./conversation-writer.ts";
import type { InventedIds } from "./invented-ids.ts";
import { SizeWatch } from "./size-watch.ts";

const NO_RESULT = "This call was imported without a result, so its outcome is unknown.";

/**
 * Guards an import as an agent's snapshot is guarded, into an empty `conversation` that is then thrown away. Returns
 * the events for both transcripts, so that nothing can fail once the thread is being written.
 */
export function guardImport(
  { messages, state }: Imported,
  conversation: Conversation,
  filters: Filters,
  ids: InventedIds,
): { original: Event[]; shown: Event[] } {
  const { agent } = filters;
  const events: { original: Event[]; shown: Event[] } = { original: [], shown: [] };
  const originalSize = new SizeWatch(conversation.original, agent.limits);
  const shownSize = new SizeWatch(conversation.shown, agent.limits);
  const writer: ConversationWriter = {
    conversation,
    remember(event) {
      originalSize.admit(event);
      events.original.push(event);
      conversation.remember(event);
    },
    show(event) {
      shownSize.admit(event);
      events.shown.push(conversation.show(event));
    },
  };
  const tools = { frontend: declaredTools(agent).map(({ name }) => name), withheld: [] };
  const guard = new EventGuard(conversation, { filters, tools, accepted: new Set() });
  try {
    originalSize.admit({ type: EventType.STATE_SNAPSHOT, snapshot: state });
    for (const snapshot of restate([], messages)) {
      writer.remember(snapshot);
      for (const guarded of guard.guard(snapshot)) writer.show(guarded);
    }
    // Some apps run any call that they load without a result, and nobody has approved these.
    failCalls(writer, ids, conversation.unansweredCalls, NO_RESULT);
  } catch (error) {
    if (!(error instanceof RunFailure)) throw error;
    const code = error.code === "limit_exceeded" ? "too_large" : "invalid_input";
    throw new RelayError(code, `The import is held to the limits of an agent's output. ${error.message}`);
  }
  return events;
}
