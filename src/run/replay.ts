import type { Event } from "@ag-ui/core";
import { continues } from "../protocol/batch.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { type DeltaEvent, isDelta } from "../protocol/events.ts";
import { notRejoined } from "../upstream/diagnosis.ts";
import type { ConversationWriter } from "./conversation-writer.ts";

/** What a run had logged of its agent's answer when the object was reset, as lines of JSON. */
export interface Logged {
  shown: Iterable<string>;
  /** Undefined if they were not kept. */
  original: Iterable<string> | undefined;
}

/**
 * Takes the events that a rejoined run makes anew from the agent's first frame. Those that the log already holds
 * are checked against it and skipped, so every cursor keeps its meaning. The rest go on to the live writer.
 */
export class Replay implements ConversationWriter {
  readonly conversation: Conversation;
  readonly #shown: LoggedEvents;
  readonly #original: LoggedEvents | undefined;
  readonly #onCaughtUp: (conversation: Conversation) => ConversationWriter;
  #live: ConversationWriter | undefined;

  /** `conversation` is as the run's opening left it. `onCaughtUp` gets it once it is as the log has it. */
  constructor(
    conversation: Conversation,
    logged: Logged,
    onCaughtUp: (conversation: Conversation) => ConversationWriter,
  ) {
    this.conversation = conversation;
    this.#shown = new LoggedEvents(logged.shown);
    this.#original = logged.original && new LoggedEvents(logged.original);
    this.#onCaughtUp = onCaughtUp;
    this.#checkCaughtUp();
  }

  get isCaughtUp(): boolean {
    return this.#live !== undefined;
  }

  remember(event: Event): void {
    if (this.#live) this.#live.remember(event);
    else {
      this.#original?.match(event);
      this.conversation.remember(event);
      this.#checkCaughtUp();
    }
  }

  show(event: Event): void {
    if (this.#live) this.#live.show(event);
    else {
      this.#shown.match(this.conversation.show(event));
      this.#checkCaughtUp();
    }
  }

  #checkCaughtUp(): void {
    if (this.#shown.isDone && (this.#original?.isDone ?? true))
      this.#live = this.#onCaughtUp(this.conversation);
  }
}

export const REPLAY_DIFFERS =
  "Its replay differs from what it had sent before, or a deploy has changed how the relay reads it.";

/** One side of the log. A logged delta may be several of the agent's, merged. */
class LoggedEvents {
  readonly #lines: Iterator<string>;
  #next: string | undefined;
  /** What is left of a logged delta that has been matched in part. */
  #rest: DeltaEvent | undefined;
  #differs = false;

  constructor(lines: Iterable<string>) {
    this.#lines = lines[Symbol.iterator]();
    this.#takeLine();
  }

  get isDone(): boolean {
    return !this.#differs && this.#next === undefined && !this.#rest;
  }

  match(event: Event): void {
    this.#differs ||= !(isDelta(event) ? this.#matchesDelta(event) : this.#matchesWhole(event));
    if (this.#differs) throw notRejoined("reset", REPLAY_DIFFERS);
  }

  #matchesWhole(event: Event): boolean {
    return !this.#rest && this.#takeLine() === JSON.stringify(event);
  }

  #matchesDelta(event: DeltaEvent): boolean {
    // An empty one is in the log only if there was nothing to merge it into.
    if (event.delta === "") return this.#next !== JSON.stringify(event) || this.#matchesWhole(event);
    const logged: Event | null = this.#rest ?? JSON.parse(this.#takeLine() ?? "null");
    if (!logged || !isDelta(logged) || !continues(logged, event) || !logged.delta.startsWith(event.delta))
      return false;
    const delta = logged.delta.slice(event.delta.length);
    this.#rest = delta === "" ? undefined : { ...logged, delta };
    return true;
  }

  #takeLine(): string | undefined {
    const line = this.#next;
    this.#next = this.#lines.next().value;
    return line;
  }
}
