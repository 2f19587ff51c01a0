import { type Event, EventType, type Role, type ToolCall } from "@ag-ui/core";
import { conformAttribution } from "./attribution.ts";
import { isDelta } from "./events.ts";
import { ModelCalls } from "./model-calls.ts";
import { OpenItems } from "./open-items.ts";
import { type SubagentRecord, Subagents } from "./subagents.ts";
import { callsOf, isPlaceholderResult, unansweredCalls } from "./tool-results.ts";
import { Transcript } from "./transcript.ts";

/** A thread's two transcripts: what clients were shown, and what the agent really said. */
export class Conversation {
  readonly shown: Transcript;
  #original: Transcript;
  /**
   * The role, by id, of each message that was removed or moved. An out-of-date client may still have these as
   * they were.
   */
  readonly removedOrMoved: Map<string, Role>;
  readonly subagents: Subagents;
  /** Names the guard's settings, if all that clients see was guarded under the same. */
  guardedUnder: string | undefined;

  // These four describe the latest run alone.
  #open = new OpenItems();
  #idsBeforeRun = new Set<string>();
  readonly #callsInFlight = new Set<string>();
  readonly #modelCalls = new ModelCalls();

  constructor(
    shown = new Transcript(),
    original = new Transcript(),
    removedOrMoved: Iterable<[string, Role]> = [],
    subagents: readonly SubagentRecord[] = [],
  ) {
    this.shown = shown;
    this.#original = original;
    this.subagents = new Subagents(shown, subagents);
    this.removedOrMoved = new Map(removedOrMoved);
  }

  get original(): Transcript {
    return this.#original;
  }

  /** What is open in the stream that clients see. */
  get open(): OpenItems {
    return this.#open;
  }

  /** Ids of the messages that this run has added to what clients see. */
  get addedInRun(): string[] {
    return [...new Set(this.shown.messages.flatMap(({ id }) => (this.#idsBeforeRun.has(id) ? [] : id)))];
  }

  /** How many times this run has been seen to call a model. At least 1. */
  get modelCalls(): number {
    return this.#modelCalls.count;
  }

  /** Calls that this run streamed and has not answered. */
  get callsInFlight(): ToolCall[] {
    const waiting = new Map(unansweredCalls(this.#original.messages).map((call) => [call.id, call]));
    return [...this.#callsInFlight].flatMap((id) => waiting.get(id) ?? this.#original.call(id)?.call ?? []);
  }

  /** The call that an id stands for now. Some agents reuse ids, and then it may be impossible to say. */
  currentCall(id: string): ToolCall | undefined {
    const { messages } = this.#original;
    const namesakes = messages.flatMap(callsOf).filter((call) => call.id === id);
    const candidates =
      namesakes.length > 1 ? unansweredCalls(messages).filter((call) => call.id === id) : namesakes;
    return candidates.length === 1 ? candidates[0] : undefined;
  }

  /** The calls in flight, and any that earlier runs or a snapshot left without a result. */
  get unansweredCalls(): ToolCall[] {
    const earlier = unansweredCalls(this.#original.messages).filter(({ id }) => !this.#callsInFlight.has(id));
    return [...earlier, ...this.callsInFlight];
  }

  knowsMessage(messageId: string): boolean {
    return (
      this.removedOrMoved.has(messageId) ||
      (this.shown.message(messageId) ?? this.#original.message(messageId)) !== undefined
    );
  }

  remember(event: Event): void {
    if (event.type === EventType.RUN_STARTED) this.#callsInFlight.clear();
    if (event.type === EventType.TOOL_CALL_START) this.#callsInFlight.add(event.toolCallId);
    if (event.type === EventType.TOOL_CALL_RESULT && !isPlaceholderResult(event))
      this.#callsInFlight.delete(event.toolCallId);
    this.#modelCalls.observe(event);
    this.#original.apply(event);
  }

  /** Folds an event that clients will see, and returns it in the form they must get. */
  show(proposed: Event): Event {
    const event = conformAttribution(proposed, this.shown);
    if (isDelta(event)) {
      this.shown.apply(event);
      return event;
    }
    if (event.type === EventType.RUN_STARTED) {
      this.#open = new OpenItems();
      this.#idsBeforeRun = new Set(this.shown.messages.map(({ id }) => id));
    }
    this.subagents.apply(event);
    this.#open.apply(event);
    // Reading the messages would make an activity's next patch copy its content.
    const before = event.type === EventType.ACTIVITY_DELTA ? [] : this.shown.messages;
    const count = before.length;
    this.shown.apply(event);
    if (event.type === EventType.MESSAGES_SNAPSHOT) {
      for (const message of before)
        if (this.shown.message(message.id)?.role !== message.role) this.#noteRemovedOrMoved(message);
    } else if (event.type === EventType.TOOL_CALL_RESULT && this.shown.messages.length > count) {
      // A client that learns of this result from a snapshot would leave it behind the reasoning.
      const { messages } = this.shown;
      const index = messages.findLastIndex(({ id, role }) => id === event.messageId && role === "tool");
      if (messages[index + 1]?.role === "reasoning")
        this.#noteRemovedOrMoved({ id: event.messageId, role: "tool" });
    }
    return event;
  }

  #noteRemovedOrMoved({ id, role }: { id: string; role: Role }): void {
    if (!this.removedOrMoved.has(id)) this.removedOrMoved.set(id, role);
  }

  /** Replaces the agent's transcript with the guarded one, for `keepOriginals: false`. */
  forgetOriginals(): void {
    this.#original = new Transcript(this.shown.messages, this.shown.state);
  }
}
