import { type Event, EventType } from "@ag-ui/core";
import { isDelta } from "../../src/protocol/events.ts";

const UNWATCHED_FLUSH_MS = 1000;
/** A message's first words usually come right behind its start, and should not queue behind a write of it. */
const FIRST_WORDS_MS = 5;

/** Decides when a batch is written. Rows are what Cloudflare bills, and latency is what users feel. */
export class Pacer {
  readonly #flushMs: number;
  readonly #flush: () => void;
  #flushedAt = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #messageJustOpened = false;
  #urgent = false;

  constructor(flushMs: number, flush: () => void) {
    this.#flushMs = flushMs;
    this.#flush = flush;
  }

  /** A message's first words go out at once. */
  observe(event: Event): void {
    if (event.type === EventType.TEXT_MESSAGE_START || event.type === EventType.REASONING_MESSAGE_START) {
      this.#messageJustOpened = true;
    } else if (this.#messageJustOpened && isDelta(event)) {
      this.#messageJustOpened = false;
      this.#urgent = true;
    }
  }

  /** Events are queued: writes them now if they come after a pause, and otherwise soon. */
  schedule(watched: boolean): void {
    const due = this.#flushedAt + (watched ? this.#flushMs : UNWATCHED_FLUSH_MS) - Date.now();
    const wait = this.#messageJustOpened ? Math.max(due, Math.min(FIRST_WORDS_MS, this.#flushMs)) : due;
    if (wait <= 0 || (watched && this.#urgent)) this.flushNow();
    else this.#timer ??= setTimeout(() => this.flushNow(), wait);
  }

  flushNow(): void {
    this.stop();
    this.#flushedAt = Date.now();
    this.#urgent = false;
    this.#flush();
  }

  stop(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
