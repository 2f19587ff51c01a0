import type { Event } from "@ag-ui/core";
import { ReplaySubject } from "rxjs";
import { hasCode } from "./error.ts";
import type { Session } from "./session.ts";
import { onAbort, pause } from "./waiting.ts";

/** How long a follower that gave up rests, unless the network or the app returns first. */
const REST_MS = 60_000;

/** Applies other devices' runs one by one, and pauses while the agent has a stream of its own. */
export class Follower {
  /** The followed run's events, for the agent's `connect()` to pick up. */
  feed: ReplaySubject<Event[]> | undefined;
  /** Settles when the agent has applied them. */
  applying: Promise<unknown> | undefined;
  #ownWork: Promise<unknown> | undefined;
  #watch: AbortController | undefined;
  #loop: Promise<unknown> | undefined;

  /** Stops watching now, and starts again when the work has settled. `earlier` is the work before this one. */
  pauseFor<T>(work: (earlier: Promise<unknown> | undefined) => Promise<T>): Promise<T> {
    this.#watch?.abort();
    const working = work(this.#ownWork);
    this.#ownWork = Promise.allSettled([this.#ownWork, working]).then(() => {});
    return working;
  }

  /** Loops take turns, since two at once would apply every event twice. */
  follow(
    session: Session,
    threadId: string,
    apply: () => Promise<unknown>,
    signal: AbortSignal,
  ): Promise<void> {
    const loop = Promise.allSettled([this.#loop]).then(async () => {
      while (!signal.aborted) {
        const awaited = this.#ownWork;
        await awaited;
        if (awaited === this.#ownWork) await this.#followRun(session, threadId, apply, signal);
      }
    });
    this.#loop = loop;
    return loop;
  }

  async #followRun(
    session: Session,
    threadId: string,
    apply: () => Promise<unknown>,
    signal: AbortSignal,
  ): Promise<void> {
    const watch = new AbortController();
    this.#watch = watch;
    const unlink = onAbort(signal, () => watch.abort());
    const feed = new ReplaySubject<Event[]>();
    const memory = session.memory(threadId);
    const position = memory.isCurrent ? { follow: true as const, cursor: memory.cursor } : {};
    try {
      await session.read({ threadId, ...position }, watch.signal, (events) => {
        this.feed = feed;
        // Not before the first event, or the agent would count as running while nothing runs.
        this.applying ??= apply().catch(() => {});
        feed.next(events);
      });
    } catch (error) {
      if (watch.signal.aborted) return;
      memory.isCurrent = false;
      feed.error(error);
      if (!hasCode(error, "gave_up")) throw error;
      await pause(REST_MS, watch.signal, session.endpoint);
    } finally {
      unlink();
      feed.complete();
      await this.applying;
      this.applying = this.feed = undefined;
    }
  }
}
