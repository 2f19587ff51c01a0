import { type Event, EventType } from "@ag-ui/core";
import { isDelta } from "../../src/protocol/events.ts";

/** For a batch that nobody waits for: its run is unwatched, or it has been sent ahead. */
const UNHURRIED_MS = 1000;
/** A message's first words usually come right behind its start, and the run's end behind its end. One write can take both. */
const FOLLOW_ON_MS = 5;

/** Decides when a batch is written. Rows are what Cloudflare bills, and latency is what users feel. */
export class Pacer {
  readonly #flushMs: number;
  readonly #flush: () => void;
  #flushedAt = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #aheadTimer: ReturnType<typeof setTimeout> | undefined;
  #messageJustOpened = false;
  #messageJustEnded = false;
  #urgent = false;

  constructor(flushMs: number, flush: () => void) {
    this.#flushMs = flushMs;
    this.#flush = flush;
  }

  /** A message's first words go out at once. */
  observe(event: Event): void {
    this.#messageJustEnded = event.type === EventType.TEXT_MESSAGE_END;
    if (event.type === EventType.TEXT_MESSAGE_START || event.type === EventType.REASONING_MESSAGE_START) {
      this.#messageJustOpened = true;
    } else if (this.#messageJustOpened && isDelta(event)) {
      this.#messageJustOpened = false;
      this.#urgent = true;
    }
  }

  /** Events are queued: writes them now if they come after a pause, and otherwise soon. */
  schedule(watched: boolean): void {
    const due = this.#flushedAt + (watched ? this.#flushMs : UNHURRIED_MS) - Date.now();
    const expectsMore = this.#messageJustOpened || (watched && this.#messageJustEnded);
    const wait = expectsMore ? Math.max(due, Math.min(FOLLOW_ON_MS, this.#flushMs)) : due;
    if (wait <= 0 || (watched && this.#urgent)) this.flushNow();
    else this.#timer ??= setTimeout(() => this.flushNow(), wait);
  }

  /** All that is queued has been sent ahead. */
  scheduleBehind(): void {
    this.#urgent = false;
    this.#aheadTimer ??= setTimeout(() => this.flushNow(), UNHURRIED_MS);
  }

  flushNow(): void {
    this.stop();
    this.#flushedAt = Date.now();
    this.#urgent = false;
    this.#flush();
  }

  stop(): void {
    for (const timer of [this.#timer, this.#aheadTimer]) if (timer !== undefined) clearTimeout(timer);
    this.#timer = undefined;
    this.#aheadTimer = undefined;
  }
}
