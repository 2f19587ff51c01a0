import { type Event, EventType, type SubagentStartedEvent } from "@ag-ui/core";
import { tagOf } from "./transcript.ts";

export interface ItemEdge {
  /** Pairs an item's start, content and end. */
  key: string;
  edge: "start" | "content" | "end";
}

export function itemEdge(event: Event): ItemEdge | undefined {
  switch (event.type) {
    case EventType.TEXT_MESSAGE_START:
      return { key: `text:${event.messageId}`, edge: "start" };
    case EventType.TEXT_MESSAGE_CONTENT:
      return { key: `text:${event.messageId}`, edge: "content" };
    case EventType.TEXT_MESSAGE_END:
      return { key: `text:${event.messageId}`, edge: "end" };
    case EventType.REASONING_MESSAGE_START:
      return { key: `reasoning:${event.messageId}`, edge: "start" };
    case EventType.REASONING_MESSAGE_CONTENT:
      return { key: `reasoning:${event.messageId}`, edge: "content" };
    case EventType.REASONING_MESSAGE_END:
      return { key: `reasoning:${event.messageId}`, edge: "end" };
    case EventType.TOOL_CALL_START:
      return { key: `call:${event.toolCallId}`, edge: "start" };
    case EventType.TOOL_CALL_ARGS:
      return { key: `call:${event.toolCallId}`, edge: "content" };
    case EventType.TOOL_CALL_END:
      return { key: `call:${event.toolCallId}`, edge: "end" };
    case EventType.REASONING_START:
      return { key: `span:${event.messageId}`, edge: "start" };
    case EventType.REASONING_END:
      return { key: `span:${event.messageId}`, edge: "end" };
    case EventType.STEP_STARTED:
      return { key: JSON.stringify([event.subagentRunId, event.stepName]), edge: "start" };
    case EventType.STEP_FINISHED:
      return { key: JSON.stringify([event.subagentRunId, event.stepName]), edge: "end" };
    case EventType.SUBAGENT_STARTED:
      return { key: `subagent:${event.subagentRunId}`, edge: "start" };
    case EventType.SUBAGENT_FINISHED:
    case EventType.SUBAGENT_ERROR:
      return { key: `subagent:${event.subagentRunId}`, edge: "end" };
    default:
      return undefined;
  }
}

/** How a run ends, which decides what is said of the subagents it leaves open. */
export type Closure = "completed" | "interrupted" | "cancelled";

/** What a run has started and not yet ended. The SDK's verifier tracks this too, but does not expose it. */
export class OpenItems {
  readonly #starts = new Map<string, Event>();

  get size(): number {
    return this.#starts.size;
  }

  /** The event that opened each item, oldest first. */
  get starts(): Event[] {
    return [...this.#starts.values()];
  }

  has(key: string): boolean {
    return this.#starts.has(key);
  }

  apply(event: Event): void {
    const item = itemEdge(event);
    if (item?.edge === "start") this.#starts.set(item.key, withoutPayload(event));
    else if (item?.edge === "end") this.#starts.delete(item.key);
  }

  /** The events that would end every open item, newest first. */
  closers(closure: Closure): Event[] {
    return this.starts.reverse().flatMap((start) => closerOf(start, closure) ?? []);
  }
}

/** Metadata has been folded into the message already; replaying it could undo a later value. */
function withoutPayload(event: Event): Event {
  const bare = { ...event };
  delete bare.metadata;
  delete bare.rawEvent;
  return bare;
}

function closerOf(start: Event, closure: Closure): Event | undefined {
  switch (start.type) {
    case EventType.TEXT_MESSAGE_START:
      return { type: EventType.TEXT_MESSAGE_END, messageId: start.messageId };
    case EventType.REASONING_MESSAGE_START:
      return { type: EventType.REASONING_MESSAGE_END, messageId: start.messageId };
    case EventType.REASONING_START:
      return { type: EventType.REASONING_END, messageId: start.messageId };
    case EventType.TOOL_CALL_START:
      return { type: EventType.TOOL_CALL_END, toolCallId: start.toolCallId };
    case EventType.STEP_STARTED:
      return { type: EventType.STEP_FINISHED, stepName: start.stepName, ...tagOf(start) };
    case EventType.SUBAGENT_STARTED:
      return subagentCloser(start, closure);
    default:
      return undefined;
  }
}

function subagentCloser({ subagentRunId }: SubagentStartedEvent, closure: Closure): Event {
  if (closure === "cancelled") {
    return {
      type: EventType.SUBAGENT_ERROR,
      subagentRunId,
      code: "cancelled",
      message: "The run was cancelled.",
    };
  }
  const outcome = closure === "interrupted" ? { outcome: { type: "suspended" as const } } : {};
  return { type: EventType.SUBAGENT_FINISHED, subagentRunId, ...outcome };
}
