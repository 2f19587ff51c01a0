import type { Event, Message, RunAgentInput } from "@ag-ui/core";
import { EventType } from "./event-type.ts";

/** What an agent has learned of one thread from the relay. */
export class ThreadMemory {
  // `declare` keeps a field with no first value out of the bundle, whose size is limited.
  declare readonly threadId: string;
  /** The agent holds the whole thread, up to `cursor` if it has had a run. */
  isCurrent = false;
  declare cursor: string | undefined;
  /** Of the last message that a stream left in the transcript. */
  declare lastId: string | undefined;
  /** A run has been queued from here, and may have written to the state unseen. */
  hasQueued = false;
  /** The queued run of each message that the agent's transcript shows as sent. */
  readonly waiting = new Map<string, string>();
  /** Messages that were stopped or taken back, until the agent has taken them out of its transcript. */
  withdrawn: Message[] = [];
  /** The ids of messages that the relay has. */
  readonly #held: Set<string>;
  /** As JSON, since apps edit their state in place. */
  #state = "{}";

  constructor(threadId: string, earlier?: ThreadMemory) {
    this.threadId = threadId;
    this.#held = new Set(earlier ? earlier.#held : []);
  }

  holds(id: string): boolean {
    return this.#held.has(id);
  }

  note(event: Event): void {
    if ("messageId" in event && event.messageId) this.#held.add(event.messageId);
    // A call's message has its parent's id, or else the call's own.
    if (event.type === EventType.TOOL_CALL_START) this.#held.add(event.parentMessageId || event.toolCallId);
    if (event.type === EventType.MESSAGES_SNAPSHOT) {
      this.#held.clear();
      this.waiting.clear();
    }
    const listed = event.type === EventType.RUN_STARTED ? event.input : event;
    if (listed && "messages" in listed) for (const { id } of listed.messages) this.#held.add(id);
  }

  /** The state that the relay last sent or accepted. */
  noteState(state: unknown): void {
    this.#state = JSON.stringify(state ?? {});
  }

  /** The top-level keys that the app has changed since. The relay leaves the others as they are. */
  edits(state: RunAgentInput["state"]): Record<string, unknown> {
    const known: Record<string, unknown> = JSON.parse(this.#state);
    return Object.fromEntries(
      Object.entries(state ?? {}).filter(
        ([key, value]) => JSON.stringify(value) !== JSON.stringify(known[key]),
      ),
    );
  }

  /**
   * The new messages, after the last one that the relay has. From that one the relay tells whether this
   * device is behind and whether it asks to regenerate. Tool results sit beside their calls, so maybe earlier.
   * A user message that the relay has goes without its content, which a thread erased since would take for new.
   * Any other that it has is marked. By either sign such a thread knows that the device's state is the erased one's.
   */
  unsent({ messages, forwardedProps }: RunAgentInput): Message[] {
    const anchor = messages.findLastIndex(
      ({ id, role }) => role === "assistant" || (role !== "reasoning" && this.#held.has(id)),
    );
    return messages.flatMap((message, index) => {
      const { id, role } = message;
      if (id === forwardedProps?.relay?.rewindTo) return message;
      if (index < anchor && (role !== "tool" || this.#held.has(id))) return [];
      if (!this.#held.has(id)) return message;
      return role === "user" ? { id, role, content: [] } : { ...message, metadata: { relay: "stored" } };
    });
  }
}

export function without<T extends { id: string }>(
  messages: readonly T[],
  others: readonly { id: string }[],
): T[] {
  return messages.filter(({ id }) => !others.some((other) => other.id === id));
}
