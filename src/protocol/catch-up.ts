import {
  type Event,
  EventType,
  type Message,
  PROTOCOL_VERSION,
  type RunFinishedEvent,
  type RunStartedEvent,
} from "@ag-ui/core";
import { conformAttribution } from "./attribution.ts";
import type { Conversation } from "./conversation.ts";
import type { TerminalEvent } from "./events.ts";
import { restate } from "./snapshots.ts";
import { Transcript } from "./transcript.ts";

export interface RunLabel {
  threadId: string;
  runId: string;
  traceId: string;
  /** The subject of the operator who started the run, if one did. */
  actor?: string | undefined;
}

export function runStarted({ threadId, runId, traceId, actor }: RunLabel): RunStartedEvent {
  return {
    type: EventType.RUN_STARTED,
    threadId,
    runId,
    protocolVersion: PROTOCOL_VERSION,
    metadata: { trace_id: traceId, ...(actor && { relay: { actor } }) },
  };
}

export function runCancelled({ threadId, runId }: Omit<RunLabel, "traceId">): RunFinishedEvent {
  return { type: EventType.RUN_FINISHED, threadId, runId, outcome: { type: "cancelled" } };
}

/**
 * Restates the thread so that a client holding none, some or all of it ends up the same. A finished
 * run closes with its terminal event; a live one reopens its open items, ready for the log's next event.
 */
export function catchUp(
  conversation: Conversation,
  run: RunLabel,
  terminal: TerminalEvent | undefined,
): Event[] {
  const { shown, subagents } = conversation;
  const state: Event = { type: EventType.STATE_SNAPSHOT, snapshot: shown.state };
  if (terminal)
    return [
      runStarted(run),
      ...restateForAnyone(shown.messages, conversation),
      state,
      ...subagents.events("all"),
      terminal,
    ];

  const starts = conversation.open.starts.filter((start) => start.type !== EventType.SUBAGENT_STARTED);
  const streamingArguments = starts.flatMap((start) => argumentsSoFar(start, shown));
  const messages = withoutArguments(shown, streamingArguments);
  const reopenings = starts.map((start) => conformAttribution(start, shown));
  return [
    withEarlierSubagents(runStarted(run), subagents.events("earlier")),
    ...restateForAnyone(messages, conversation),
    state,
    ...subagents.events("latest"),
    ...reopenings,
    ...removeOrphans(messages, reopenings),
    ...streamingArguments,
  ];
}

/** A live run may yet use an earlier subagent's id, and the official client refuses an id twice in one run. */
function withEarlierSubagents(started: RunStartedEvent, earlierSubagents: Event[]): RunStartedEvent {
  if (earlierSubagents.length === 0) return started;
  return {
    ...started,
    metadata: { ...started.metadata, relay: { ...started.metadata?.relay, earlierSubagents } },
  };
}

/** A client that has been away may still hold removed reasoning, or a restored message in its old place. */
function restateForAnyone(messages: readonly Message[], { removedOrMoved, shown }: Conversation): Event[] {
  const lingering = [...removedOrMoved].flatMap(([id, role]): Message[] =>
    role === "reasoning" && !shown.message(id) ? [{ id, role, content: "" }] : [],
  );
  return restate([...messages, ...lingering], messages, (id) => removedOrMoved.has(id));
}

function argumentsSoFar(start: Event, shown: Transcript): Event[] {
  if (start.type !== EventType.TOOL_CALL_START || shown.awaitsNewArguments(start.toolCallId)) return [];
  const delta = shown.call(start.toolCallId)?.call.function.arguments;
  return delta ? [{ type: EventType.TOOL_CALL_ARGS, toolCallId: start.toolCallId, delta }] : [];
}

/** Some clients append a reopened call's arguments and some replace them; from empty, both agree. */
function withoutArguments(shown: Transcript, streaming: Event[]): readonly Message[] {
  const copy = new Transcript(shown.messages);
  for (const event of streaming) {
    const stored = event.type === EventType.TOOL_CALL_ARGS ? copy.call(event.toolCallId) : undefined;
    if (stored) stored.call.function.arguments = "";
  }
  return copy.messages;
}

/** An agent's snapshot may have dropped a message that is still open. Reopening it would bring it back. */
function removeOrphans(messages: readonly Message[], reopenings: Event[]): Event[] {
  const client = new Transcript(messages);
  const orphaned = reopenings.some(
    (start) =>
      (start.type === EventType.TOOL_CALL_START && !client.call(start.toolCallId)) ||
      ("role" in start && "messageId" in start && !client.message(start.messageId ?? "")),
  );
  if (!orphaned) return [];
  for (const start of reopenings) client.apply(start);
  return restate(client.messages, messages);
}
