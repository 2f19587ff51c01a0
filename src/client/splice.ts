import type { Event } from "@ag-ui/core";
import { EventType } from "./event-type.ts";

export function isTerminal({ type }: Event): boolean {
  return type === EventType.RUN_FINISHED || type === EventType.RUN_ERROR;
}

/** The event that would end the item which this one opens. */
function closerOf(event: Event): Event | undefined {
  switch (event.type) {
    case EventType.TEXT_MESSAGE_START:
      return { type: EventType.TEXT_MESSAGE_END, messageId: event.messageId };
    case EventType.REASONING_MESSAGE_START:
      return { type: EventType.REASONING_MESSAGE_END, messageId: event.messageId };
    case EventType.REASONING_START:
      return { type: EventType.REASONING_END, messageId: event.messageId };
    case EventType.TOOL_CALL_START:
      return { type: EventType.TOOL_CALL_END, toolCallId: event.toolCallId };
    case EventType.STEP_STARTED:
      return { type: EventType.STEP_FINISHED, stepName: event.stepName, subagentRunId: event.subagentRunId };
    case EventType.SUBAGENT_STARTED:
      return { type: EventType.SUBAGENT_FINISHED, subagentRunId: event.subagentRunId };
    default:
      return undefined;
  }
}

/** The same for an item's start and its end, and undefined for any other event. */
function keyOf(event: Event): string | undefined {
  const end = closerOf(event) ?? event;
  switch (end.type) {
    case EventType.TEXT_MESSAGE_END:
    case EventType.REASONING_MESSAGE_END:
    case EventType.REASONING_END:
      return `${end.type} ${end.messageId}`;
    case EventType.TOOL_CALL_END:
      return `${end.type} ${end.toolCallId}`;
    case EventType.STEP_FINISHED:
      return JSON.stringify([end.subagentRunId, end.stepName]);
    case EventType.SUBAGENT_FINISHED:
    case EventType.SUBAGENT_ERROR:
      return `subagent ${end.subagentRunId}`;
    default:
      return undefined;
  }
}

/** Mirrors what the official verifier has seen of a run, so that a catch-up can continue that run. */
export class Splice {
  #started = false;
  /** What would close each open item. */
  readonly #open = new Map<string, Event>();
  readonly #subagents = new Set<string>();

  /** The events to hand on for this batch. */
  pass(batch: Event[]): Event[] {
    const events = this.#started && batch[0]?.type === EventType.RUN_STARTED ? this.#adapt(batch) : batch;
    this.#started = true;
    for (const event of events) {
      const key = keyOf(event);
      if (!key) continue;
      const closer = closerOf(event);
      if (closer) this.#open.set(key, closer);
      else this.#open.delete(key);
      if (event.type === EventType.SUBAGENT_STARTED) this.#subagents.add(key);
    }
    return events;
  }

  /** Leaves out what the verifier has seen, and closes what ended unseen, once the snapshots have filled it. */
  #adapt(catchUp: Event[]): Event[] {
    const unmentioned = new Map(this.#open);
    const events = catchUp.slice(1).filter((event) => {
      const key = keyOf(event);
      if (!key) return true;
      unmentioned.delete(key);
      const isOpen = this.#open.has(key);
      return closerOf(event) ? !isOpen && !this.#subagents.has(key) : isOpen || !this.#subagents.has(key);
    });
    const terminal = events.find(isTerminal);
    // A failed run may leave items open, and nothing says that they were completed.
    if (terminal?.type === EventType.RUN_ERROR) return events;
    const closers = [...unmentioned.values()].reverse();
    return terminal ? [...events.slice(0, -1), ...closers, terminal] : [...events, ...closers];
  }
}
