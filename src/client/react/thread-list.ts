import type { ThreadStatus } from "../../wire/run-status.ts";
import type { ThreadSummary } from "../../wire/threads.ts";
import type { RelayAgent } from "../agent.ts";
import { Threads } from "../threads.ts";
import { onWake } from "../waiting.ts";

const MAX_PAGE_SIZE = 200;
/** A list that fails says so soon, and is read again anyway. */
const ATTEMPTS = 3;
/** The list learns of a run's end a moment after the run's stream does. */
const STATUS_LAG_MS = 1000;

export interface UseThreadsOptions {
  /** Only archived threads, or only the others. Default: both. */
  archived?: boolean;
  /** Only threads whose latest run has this status. Default: all. */
  status?: ThreadStatus;
  /** How many are listed at first, and added by `loadMore`. Default 50. */
  pageSize?: number;
  /** How often a visible page asks for other devices' changes. Default 30,000. 0 turns that off. */
  refreshMs?: number;
}

export interface ThreadsView {
  /** Most recently updated first. */
  threads: ThreadSummary[];
  /** Until the first page has come. */
  isLoading: boolean;
  hasMore: boolean;
  /** Why the latest request failed. The next success clears it. */
  error: unknown;
}

/** The promises never reject: a failure goes to `error`, and gives false. */
export interface ThreadsActions {
  loadMore(): Promise<void>;
  refresh(): Promise<void>;
  /** Null removes the name. */
  rename(threadId: string, name: string | null): Promise<boolean>;
  /** `archived` defaults to true. */
  archive(threadId: string, archived?: boolean): Promise<boolean>;
  /** Erases the thread, for good. */
  remove(threadId: string): Promise<boolean>;
}

/** A user's threads. Each read starts from the top, since a thread moves there with each run. */
export class ThreadList {
  readonly #filter: Pick<UseThreadsOptions, "archived" | "status">;
  readonly #pageSize: number;
  readonly #listeners = new Set<() => void>();
  #threads: Threads;
  #wanted: number;
  #view: ThreadsView = { threads: [], isLoading: true, hasMore: false, error: undefined };
  /** Requests take turns, so that a slow read does not undo a later change. */
  #turn: Promise<unknown> = Promise.resolve();
  /** A read that has not begun. It will serve whoever asks meanwhile. */
  #nextRead: Promise<boolean> | undefined;

  constructor(agent: RelayAgent, { archived, status, pageSize = 50 }: UseThreadsOptions) {
    this.#threads = threadsOf(agent);
    this.#filter = { archived, status };
    this.#wanted = this.#pageSize = pageSize;
  }

  readonly view = (): ThreadsView => this.#view;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  readonly actions: ThreadsActions = {
    loadMore: () => {
      this.#wanted = this.#view.threads.length + this.#pageSize;
      return this.#refresh();
    },
    refresh: () => this.#refresh(),
    rename: (threadId, name) => this.#change(threadId, () => this.#threads.update(threadId, { name })),
    archive: (threadId, archived = true) =>
      this.#change(threadId, () => this.#threads.update(threadId, { archived })),
    remove: (threadId) => this.#change(threadId, () => this.#threads.delete(threadId).then(() => undefined)),
  };

  /** Reads the list now, and whenever it may have changed. Returns the undo. */
  watch(agent: RelayAgent, refreshMs = 30_000): () => void {
    this.#threads = threadsOf(agent);
    const refresh = (): void => void this.#refresh();
    let lag: ReturnType<typeof setTimeout> | undefined;
    const { unsubscribe } = agent.subscribe({
      // A catch-up has no input, and its end is soon enough.
      onRunStartedEvent: ({ event }) => event.input && refresh(),
      onRunFinalized: () => {
        clearTimeout(lag);
        lag = setTimeout(refresh, STATUS_LAG_MS);
      },
    });
    // The open thread's stream is the first to hear that it has been erased, or that the relay is back.
    let wasFailing = false;
    const unlisten = agent.connection.subscribe(({ state, error }) => {
      if (state === "failed" || (wasFailing && state === "open")) refresh();
      if (state !== "connecting") wasFailing = error !== undefined;
    });
    const unwatch = onWake(agent.endpoint, refresh);
    const poll =
      refreshMs > 0 ? setInterval(() => globalThis.document?.hidden || refresh(), refreshMs) : undefined;
    refresh();
    return () => {
      clearTimeout(lag);
      clearInterval(poll);
      for (const undo of [unsubscribe, unlisten, unwatch]) undo();
    };
  }

  async #refresh(): Promise<void> {
    this.#nextRead ??= this.#inTurn(() => {
      this.#nextRead = undefined;
      return this.#read();
    });
    await this.#nextRead;
  }

  async #read(): Promise<Partial<ThreadsView>> {
    const found = new Map<string, ThreadSummary>();
    let page: string | null | undefined;
    // A filtered page can be short, or empty, and yet not be the last.
    while (page !== null && found.size < this.#wanted) {
      const limit = Math.min(this.#wanted - found.size, MAX_PAGE_SIZE);
      const { threads, nextPage } = await this.#threads.list({ ...this.#filter, limit, page });
      for (const thread of threads) found.set(thread.threadId, thread);
      page = nextPage;
    }
    return { threads: [...found.values()], hasMore: page !== null, isLoading: false };
  }

  /** `request` gives the thread's new entry, or none if it is gone. */
  #change(threadId: string, request: () => Promise<ThreadSummary | undefined>): Promise<boolean> {
    return this.#inTurn(async () => {
      const changed = await request();
      const stays = changed && changed.archived === (this.#filter.archived ?? changed.archived);
      const entries = stays ? [changed] : [];
      return {
        threads: this.#view.threads.flatMap((thread) => (thread.threadId === threadId ? entries : thread)),
      };
    });
  }

  #inTurn(work: () => Promise<Partial<ThreadsView>>): Promise<boolean> {
    const show = (change: Partial<ThreadsView>): boolean => {
      this.#view = { ...this.#view, error: undefined, ...change };
      for (const listener of this.#listeners) listener();
      return !change.error;
    };
    const turn = this.#turn.then(work).then(show, (error: unknown) => show({ error }));
    this.#turn = turn;
    return turn;
  }
}

function threadsOf({ endpoint }: RelayAgent): Threads {
  return new Threads({ ...endpoint, maxAttempts: Math.min(endpoint.maxAttempts ?? ATTEMPTS, ATTEMPTS) });
}
