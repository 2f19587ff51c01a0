import type { Agent } from "../../src/config/agent.ts";
import { ownerKey } from "../../src/config/caller.ts";
import type { Config } from "../../src/config/config.ts";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { type Cursor, cursorExpired, EXPIRED_CURSOR, invalidCursor } from "../../src/protocol/cursor.ts";
import { SSE_HEADERS } from "../../src/protocol/framing.ts";
import { RUN_STATUS_HEADER } from "../../src/wire/run-status.ts";
import type { FileLinks } from "./file-links.ts";
import type { RunRecord } from "./records.ts";
import { Sockets } from "./sockets.ts";
import type { ThreadStore } from "./store.ts";
import { LARGE_BYTES, type Replan, type Subscription } from "./subscriber.ts";
import { Subscribers } from "./subscribers.ts";
import {
  catchUpOf,
  endOfUnstarted,
  type Preamble,
  questionAhead,
  threadView,
  threadViewBytes,
} from "./views.ts";

/** What streams need to know of their thread. */
export interface StreamedThread {
  links: FileLinks;
  store(): ThreadStore | undefined;
  isLive(): boolean;
  waitsOnUser(): boolean;
  /** Gives all that the live run has folded its place in the log. */
  flush(): void;
  confirmed(): Promise<void>;
}

export interface Listening {
  /** The key of the user who listens. */
  owner: string;
  /** Without one, the stream begins with a catch-up. */
  cursor: Cursor | undefined;
  /** Confines the stream to one run. */
  run: RunRecord | undefined;
  /** A queued run whose answer the client should get too, say because it shows its messages already. */
  carried?: string | undefined;
  followUntil: number;
  overSocket: boolean;
  origin: string | undefined;
}

interface Plan {
  subscription: Subscription;
  preamble?: Preamble | undefined;
}

/** Everyone who reads a thread, over either transport. */
export class Streams {
  readonly #config: Config;
  readonly #thread: StreamedThread;
  readonly #subscribers: Subscribers;
  /** Those who are being sent a large `GET T`. They watch no run. */
  readonly #readers: Subscribers;
  readonly #sockets: Sockets;

  constructor(ctx: DurableObjectState, config: Config, thread: StreamedThread) {
    this.#config = config;
    this.#thread = thread;
    const log = (): ThreadStore["log"] => {
      const store = thread.store();
      if (!store) throw new Error("The thread stores nothing.");
      return store.log;
    };
    const head = (): number => thread.store()?.log.head ?? 0;
    const feed = {
      head,
      isLive: thread.isLive,
      confirmed: thread.confirmed,
      link: (bytes: Uint8Array, origin: string | undefined) => thread.links.inBytes(bytes, origin),
      startsNext: (runId: string) => this.#startsNext(runId),
      refusalOf: (runId: string) => this.#refusalOf(runId),
      framesAfter: (after: number, until: number) => log().framesAfter(after, until),
    };
    this.#subscribers = new Subscribers(feed);
    this.#readers = new Subscribers(feed);
    this.#sockets = new Sockets(
      ctx,
      {
        head,
        messageAfter: (after) => log().messageAfter(after),
        link: (text, origin) => thread.links.inText(text, origin),
      },
      config.limits,
    );
  }

  get isWatched(): boolean {
    return this.#subscribers.count > 0 || this.#sockets.count > 0;
  }

  /** Opens a stream of the thread's events. */
  open({ owner, cursor, run, carried, followUntil, overSocket, origin }: Listening): Response {
    const store = this.#thread.store();
    this.#thread.flush();
    const { subscription, preamble } = this.#plan(
      run,
      store && cursor ? positionOf(cursor, store) : null,
      carried !== undefined,
    );
    subscription.origin = origin;
    if (!run) subscription.followUntil = followUntil;
    if (overSocket) {
      const response = this.#sockets.add(subscription, preamble?.overSocket());
      if (!this.#thread.isLive()) this.#sockets.endBy(Date.now());
      return response;
    }
    const { limits } = this.#config;
    // The client of a3a7673 takes no events without an `id:`, and asks again until it gets one.
    const asksAgain = store && !cursor && run?.startedAt === null && run.status !== "queued";
    const first = asksAgain ? endOfUnstarted(store, run, EXPIRED_CURSOR) : preamble;
    const body = this.#subscribers.add({ ...subscription, carried }, first?.overSse(), owner, limits);
    const status = run?.status === "queued" ? { [RUN_STATUS_HEADER]: run.status } : undefined;
    return new Response(body, { headers: { ...SSE_HEADERS, ...status } });
  }

  /** Answers `GET T`. A large answer goes out as a stream does, so that one that nobody reads can be dropped. */
  read(store: ThreadStore, origin: string | undefined): Response {
    this.#thread.flush();
    const view = threadViewBytes(store, this.#agent(store));
    const headers = { "Content-Type": "application/json" };
    if (view.length <= LARGE_BYTES) return new Response(this.#thread.links.inBytes(view, origin), { headers });
    // `limits.subscribers` is meant for event streams. If it is set low, two reads must not cut each other off.
    const limits = { ...this.#config.limits, subscribers: DEFAULT_LIMITS.subscribers };
    const owner = ownerKey(store.header.owner);
    return new Response(
      this.#readers.add({ after: 0, until: 0, followUntil: 0, origin }, view, owner, limits),
      {
        headers,
      },
    );
  }

  /** The body of `GET T`, for an export, or null. */
  export(originals: boolean): string | null {
    const store = this.#thread.store();
    this.#thread.flush();
    return store && !store.isDraft
      ? this.#thread.links.inText(JSON.stringify(threadView(store, undefined, { originals })), undefined)
      : null;
  }

  /** The log has grown. */
  notify(): void {
    this.#subscribers.notify();
    this.#sockets.notify();
  }

  /** A run has started or ended, or the queue has changed. */
  update(): void {
    const store = this.#thread.store();
    if (store) {
      const owner = ownerKey(store.header.owner);
      this.#subscribers.replan(
        this.#replan((preamble) => preamble.overSse()),
        owner,
        this.#config.limits,
      );
      this.#sockets.replan(this.#replan((preamble) => preamble.overSocket()));
    }
    if (this.#thread.isLive()) this.notify();
    else {
      this.#subscribers.betweenRuns();
      this.#sockets.endBy(Date.now());
    }
  }

  /** Ends every stream at the log's head. */
  async close(): Promise<void> {
    this.update();
    this.#sockets.close();
    await Promise.all([this.#subscribers.close(), this.#readers.close()]);
  }

  /** Streams that wait for the same run share one copy of what they are sent. */
  #replan<Sent>(format: (preamble: Preamble) => Sent): Replan<Sent> {
    const made = new Map<string, Sent>();
    return ({ runId, position }) => {
      const { subscription, preamble } = this.#plan(this.#thread.store()?.run(runId), position);
      if (!preamble) return { subscription, preamble };
      const make = (): Sent => {
        const sent = made.get(runId) ?? format(preamble);
        made.set(runId, sent);
        return sent;
      };
      return { subscription, preamble: make };
    };
  }

  /** What to send to a client that is at `position`, or that has no cursor. */
  #plan(run: RunRecord | undefined, position: number | null, isStock = false): Plan {
    const store = this.#thread.store();
    const head = store?.log.head ?? 0;
    const over = { after: head, until: head, followUntil: 0 };
    if (store && run?.startedAt === null) {
      if (run.status !== "queued") return { subscription: over, preamble: endOfUnstarted(store, run) };
      if (this.#thread.waitsOnUser())
        return { subscription: over, preamble: questionAhead(store, run, this.#agent(store)) };
      return { subscription: { ...over, until: undefined, waiting: { runId: run.runId, position } } };
    }
    const started = run?.startedAt === null ? undefined : run;
    const after = Math.max(position ?? head, started?.startsAfter ?? 0);
    const framing = position === null ? (started ?? store?.latestRun) : undefined;
    return {
      subscription: { after, until: started?.endsAt ?? undefined, followUntil: 0 },
      preamble: store && framing && catchUpOf(store, framing, this.#agent(store), isStock),
    };
  }

  /** Whether this run is queued and nothing waits for the user. A stock client reads no further after an error. */
  #startsNext(runId: string): boolean {
    const store = this.#thread.store();
    const isQueued = store?.state.queue.some((entry) => entry.runId === runId);
    return Boolean(isQueued) && store?.latestRun?.status === "completed" && !this.#thread.waitsOnUser();
  }

  #refusalOf(runId: string): Uint8Array | undefined {
    const store = this.#thread.store();
    // An error would keep the app from running the calls that its own run has just left.
    const goesOn = store?.latestRun?.status === "completed" && store.ledger.pendingCalls.length === 0;
    const run = goesOn ? store.run(runId) : undefined;
    return store && run?.startedAt === null && run.error ? endOfUnstarted(store, run).overSse() : undefined;
  }

  #agent({ header }: ThreadStore): Agent | undefined {
    return this.#config.agents.get(header.agent);
  }
}

function positionOf(cursor: Cursor, { header, log }: ThreadStore): number {
  if (cursor.incarnation !== header.incarnation || cursor.position < log.floor) throw cursorExpired();
  if (cursor.position > log.head) throw invalidCursor();
  if (log.isRetired(cursor.position)) throw cursorExpired();
  return cursor.position;
}
