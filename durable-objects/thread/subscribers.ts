import { resultWithin } from "../../src/base/deadline.ts";
import type { Limits } from "../../src/config/limits.ts";
import {
  type Holder,
  hasRoomToFollow,
  hasRoomToSend,
  hold,
  letGo,
  requireRoomToFollow,
  requireRoomToSend,
} from "./holdings.ts";
import {
  type Feed,
  LARGE_BYTES,
  type Replan,
  Subscriber,
  type Subscription,
  UNSENT_BYTES,
} from "./subscriber.ts";

const DRAIN_MS = 1000;

export interface ThreadFeed extends Feed {
  isLive(): boolean;
  /** Whether a stream can go on to this queued run. */
  startsNext(runId: string): boolean;
  /** The two events of a run that was refused in the queue, if it was and a stream can go on to them. */
  refusalOf(runId: string): Uint8Array | undefined;
}

/** A thread's open connections, oldest first. */
export class Subscribers implements Holder {
  readonly #feed: ThreadFeed;
  readonly #all = new Set<Subscriber>();
  #ticker: ReturnType<typeof setInterval> | undefined;

  constructor(feed: ThreadFeed) {
    this.#feed = feed;
  }

  get count(): number {
    return this.#all.size;
  }

  get isFollowed(): boolean {
    return [...this.#all].some(({ subscription }) => this.#follows(subscription));
  }

  get unsentBytes(): number {
    const unsent = new Set([...this.#all].map((subscriber) => subscriber.unsent));
    return [...unsent].reduce((sum, bytes) => sum + (bytes?.length ?? 0), 0);
  }

  /** Returns the response's body. `owner` is the key of the user whose share of memory it takes. */
  add(
    subscription: Subscription,
    preamble: Uint8Array | undefined,
    owner: string,
    limits: Limits,
  ): ReadableStream {
    if (subscription.followUntil > 0) requireRoomToFollow(this, owner, limits);
    if ((preamble?.length ?? 0) > LARGE_BYTES) requireRoomToSend(this, owner, limits);
    // Dead connections linger unnoticed, so the newcomer is the likeliest to be alive.
    for (const oldest of this.#all) if (this.#all.size >= limits.subscribers) this.#drop(oldest);
    const subscriber = new Subscriber(this.#feed, subscription, preamble, () => this.#boundMemory());
    this.#all.add(subscriber);
    this.#boundMemory();
    subscriber.ended.then(() => this.#forget(subscriber));
    hold(this, owner, limits);
    this.#ticker ??= setInterval(() => {
      hold(this, owner, limits);
      this.#tick(owner, limits);
    }, limits.heartbeatMs);
    if (!this.#feed.isLive()) this.betweenRuns();
    return subscriber.body;
  }

  /** The log has grown. */
  notify(): void {
    for (const subscriber of this.#all) subscriber.wake();
  }

  /** Newest first. A stream whose catch-up finds no room is dropped, and its client can ask again. */
  replan(plan: Replan<Uint8Array>, owner: string, limits: Limits): void {
    for (const subscriber of [...this.#all].reverse()) {
      const { waiting } = subscriber.subscription;
      if (!waiting) continue;
      const { subscription, preamble } = plan(waiting);
      const isFull = preamble && this.unsentBytes >= UNSENT_BYTES;
      const bytes = isFull ? undefined : preamble?.();
      if (isFull || ((bytes?.length ?? 0) > LARGE_BYTES && !hasRoomToSend(this, owner, limits)))
        this.#drop(subscriber);
      else subscriber.replan(subscription, bytes);
    }
  }

  /** No run is in progress: every stream that may not go on to the next one ends at the log's head. */
  betweenRuns(): void {
    for (const subscriber of this.#all) {
      const { followUntil, waiting, carried, until } = subscriber.subscription;
      if (until !== undefined || followUntil > Date.now() || waiting) continue;
      if (carried !== undefined && this.#feed.startsNext(carried)) continue;
      subscriber.subscription.until = this.#feed.head();
      subscriber.epilogue = carried === undefined ? undefined : this.#feed.refusalOf(carried);
    }
    this.notify();
  }

  /** Ends every stream at the log's head, and drops those that do not get there soon. */
  async close(): Promise<void> {
    for (const { subscription } of this.#all) subscription.until ??= this.#feed.head();
    this.notify();
    const drained = Promise.all([...this.#all].map((subscriber) => subscriber.ended));
    await resultWithin(drained, DRAIN_MS);
    for (const subscriber of this.#all) this.#drop(subscriber);
  }

  /** Whether the stream keeps the object in memory while no run does. */
  #follows({ followUntil, until, waiting, carried }: Subscription): boolean {
    return (
      followUntil > 0 || (until === undefined && (waiting ?? carried) !== undefined && !this.#feed.isLive())
    );
  }

  #tick(owner: string, limits: Limits): void {
    if (!this.#feed.isLive()) this.betweenRuns();
    for (const subscriber of this.#all) {
      const { subscription } = subscriber;
      // A stream that waits for a queued run could not be refused when it came, since its run was stored by then.
      const isWaiting = subscription.followUntil === 0 && this.#follows(subscription);
      if (isWaiting && !hasRoomToFollow(this, owner, limits)) this.#drop(subscriber);
      else if (!subscriber.sending) subscriber.heartbeat();
      else if (Date.now() - subscriber.sending.since >= limits.stallMs) this.#drop(subscriber);
    }
  }

  /** Shared frames count once. */
  #boundMemory(): void {
    const counted = new Set<Uint8Array>();
    let bytes = 0;
    for (const subscriber of [...this.#all].reverse()) {
      const unsent = subscriber.unsent;
      if (!unsent || counted.has(unsent)) continue;
      if (bytes > 0 && bytes + unsent.length > UNSENT_BYTES) this.#drop(subscriber);
      else {
        counted.add(unsent);
        bytes += unsent.length;
      }
    }
  }

  #drop(subscriber: Subscriber): void {
    subscriber.drop();
    this.#forget(subscriber);
  }

  #forget(subscriber: Subscriber): void {
    this.#all.delete(subscriber);
    if (this.#all.size > 0 || this.#ticker === undefined) return;
    letGo(this);
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }
}
