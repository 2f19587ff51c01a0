import type { Message, RunStartedEvent } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import { hasCode } from "../error.ts";
import type { ThreadMemory } from "../thread-memory.ts";
import type { Drop } from "./progress.ts";
import type { RelayView } from "./view.ts";

/** Works out whether a thread is loading, ready or erased. No event says so: an absent thread sends none. */
export class StatusTracker {
  value: RelayView["threadStatus"] = "loading";
  /** The relay has shown a run of this thread. */
  hasRuns = false;
  readonly #agent: RelayAgent;
  readonly #onErased: () => void;

  constructor(agent: RelayAgent, onErased: () => void) {
    this.#agent = agent;
    this.#onErased = onErased;
  }

  /** A stream has begun or ended. An agent that is current and has no cursor was told that the thread is empty. */
  noteStream(): void {
    const { isCurrent, cursor } = this.#memory;
    if (!isCurrent) return;
    if (cursor) this.hasRuns = true;
    else if (this.hasRuns) this.#erase();
    this.noteRestored();
  }

  noteRestored(): void {
    if (this.value === "loading") this.value = "ready";
  }

  /** A catch-up has no input, and its messages are yet to come. */
  noteRun({ input }: RunStartedEvent): void {
    this.hasRuns = true;
    if (input || this.value === "erased") this.value = "ready";
  }

  /** Returns whether the error means that the thread has been erased. */
  noteError(error: unknown): boolean {
    const isErased =
      hasCode(error, "not_found") && error.details.missing === "thread" && this.value !== "loading";
    if (isErased) this.#erase();
    return isErased;
  }

  /** Whether this device's own run finds a reply unknown that the relay once sent: the thread was erased unseen. */
  beginsAfresh({ metadata }: RunStartedEvent, messages: readonly Message[]): boolean {
    const dropped: Drop[] = metadata?.relay?.dropped ?? [];
    const isReply = (name: string): boolean => messages.some(({ id, role }) => id === name && role !== "user");
    return dropped.some(({ kind, name }) => kind === "message" && this.#memory.holds(name) && isReply(name));
  }

  #erase(): void {
    const memory = this.#memory;
    this.value = "erased";
    this.hasRuns = false;
    memory.isCurrent &&= memory.cursor === undefined;
    memory.noteState({});
    this.#onErased();
  }

  get #memory(): ThreadMemory {
    return this.#agent.session.memory(this.#agent.threadId);
  }
}
