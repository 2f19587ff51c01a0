import { HEARTBEAT } from "../../src/protocol/framing.ts";
import type { Frames } from "./log.ts";

/** What a thread's streams of one transport may hold unsent between them. An isolate has 128 MB. */
export const UNSENT_BYTES = 32 * 1024 * 1024;
/** Large frames go out in slices, so that a slow reader can be told from a dead one. */
const SLICE_BYTES = 64 * 1024;
/** More than this is worth counting against memory. */
export const LARGE_BYTES = 2 * SLICE_BYTES;
const HEARTBEAT_BYTES = new TextEncoder().encode(HEARTBEAT);

export interface Feed {
  head(): number;
  framesAfter(after: number, until: number): Frames;
  /** Gives stored files their URLs. */
  link(bytes: Uint8Array, origin: string | undefined): Uint8Array;
  /** Resolves once everything written so far is durable. */
  confirmed(): Promise<void>;
}

/** A stream for a queued run, which sends no event until that run has started. */
interface Waiting {
  runId: string;
  /** The position of the client's cursor, if it has one. */
  position: number | null;
}

/** What a waiting stream should do now. Its preamble is made only if there is room to send it. */
export type Replan<Preamble> = (waiting: Waiting) => {
  subscription: Subscription;
  preamble: (() => Preamble) | undefined;
};

export interface Subscription {
  after: number;
  /** The position at which the stream ends, if that is known already. */
  until: number | undefined;
  /** Until this time the stream goes on from one run to the next. */
  followUntil: number;
  waiting?: Waiting | undefined;
  /** A queued run that the stream goes on to, once its own has ended. */
  carried?: string | undefined;
  /** Where its request reached the relay, for the URLs of files. */
  origin?: string | undefined;
}

/** One HTTP response. It is only a position in the log, so it delays nobody however slow it is. */
export class Subscriber {
  readonly body: ReadableStream;
  /** Resolves when the connection has ended, in whatever way. */
  readonly ended: Promise<void>;
  /** Its `after` moves on as the log is sent. */
  subscription: Subscription;
  /** Sent last, once the stream has reached its end in the log. */
  epilogue: Uint8Array | undefined;
  /** The bytes being written, and when the client last took some. */
  sending: { bytes: Uint8Array; since: number } | undefined;

  readonly #writer: WritableStreamDefaultWriter;
  readonly #dropped = Promise.withResolvers<void>();
  #next: Uint8Array | undefined;
  #isDropped = false;
  #wake: (() => void) | undefined;
  #owesHeartbeat = false;

  /** `preamble` is sent first: a catch-up, which stands for the log up to `after`. */
  constructor(
    feed: Feed,
    subscription: Subscription,
    preamble: Uint8Array | undefined,
    onLargeSend: () => void,
  ) {
    // Unlike a standard TransformStream, this one holds each write behind the object's output gate.
    const { readable, writable } = new IdentityTransformStream();
    this.body = readable;
    this.#writer = writable.getWriter();
    this.subscription = { ...subscription };
    // With nothing to send yet, a comment goes first, so that proxies pass the headers on at once.
    this.#next = preamble ?? (subscription.after < feed.head() ? undefined : HEARTBEAT_BYTES);
    const delivery = this.#deliver(feed, onLargeSend).catch(() => this.drop());
    this.ended = Promise.race([delivery, this.#dropped.promise]);
  }

  /** What it holds in memory for its client. */
  get unsent(): Uint8Array | undefined {
    return this.#next ?? this.sending?.bytes;
  }

  /** Gives a waiting stream something else to do. */
  replan(subscription: Subscription, preamble: Uint8Array | undefined): void {
    this.subscription = { ...subscription, origin: this.subscription.origin };
    this.#next = preamble;
    this.wake();
  }

  wake(): void {
    this.#wake?.();
  }

  heartbeat(): void {
    this.#owesHeartbeat = true;
    this.wake();
  }

  /** Resets the connection. A clean end would read as success to a stock client. */
  drop(): void {
    if (this.#isDropped) return;
    this.#isDropped = true;
    this.sending = undefined;
    this.#next = undefined;
    this.#writer.abort(new Error("The relay dropped this subscriber.")).catch(() => {});
    this.#dropped.resolve();
    this.wake();
  }

  async #deliver(feed: Feed, onLargeSend: () => void): Promise<void> {
    while (!this.#isDropped) {
      const { subscription } = this;
      const { after, until = Number.POSITIVE_INFINITY, waiting } = subscription;
      if (this.#next) {
        const bytes = feed.link(this.#next, subscription.origin);
        this.#next = undefined;
        this.sending = { bytes, since: Date.now() };
        if (bytes.length > LARGE_BYTES) onLargeSend();
        await feed.confirmed();
        await this.#write(bytes);
      } else if (after >= until && this.epilogue) [this.#next, this.epilogue] = [this.epilogue, undefined];
      else if (after >= until) return this.#writer.close();
      else if (!waiting && after < feed.head())
        ({ bytes: this.#next, through: subscription.after } = feed.framesAfter(after, until));
      else if (this.#owesHeartbeat) this.#next = HEARTBEAT_BYTES;
      else {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    }
  }

  async #write(bytes: Uint8Array): Promise<void> {
    for (let start = 0; start < bytes.length && !this.#isDropped; start += SLICE_BYTES) {
      await this.#writer.write(bytes.subarray(start, start + SLICE_BYTES));
      if (this.sending) this.sending.since = Date.now();
    }
    this.sending = undefined;
    this.#owesHeartbeat = false;
  }
}
