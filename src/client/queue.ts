import { type Event, EventType, type Message, type RunAgentInput, type UserMessage } from "@ag-ui/core";
import type { QueuedRun, RunSummary } from "../wire/runs.ts";
import { hasCode, RelayClientError } from "./error.ts";
import type { Endpoint } from "./options.ts";
import { persist } from "./persist.ts";
import { isTerminal } from "./splice.ts";
import { Threads } from "./threads.ts";
import { onAbort, pause } from "./waiting.ts";

/** The wait before the relay is asked about the queue. It doubles, and starts again when a run starts or ends. */
const FIRST_CHECK_MS = 250;
const LAST_CHECK_MS = 30_000;

/** A message that waits for its turn, or that never got one. */
export interface QueuedMessage {
  /** The message's id, which it keeps in the transcript. */
  id: string;
  /** The run that will add it. */
  runId: string;
  content: UserMessage["content"];
  /** `sending` until the relay has it. One that has `failed` stays listed until it is taken back. */
  status: "sending" | "queued" | "failed";
  /** Why it failed. */
  error?: unknown;
}

/** What this device knows of one thread's queue. */
export class Queue {
  /** Messages that were cancelled before their turn, until the agent has taken them out of its transcript. */
  cancelled: QueuedMessage[] = [];
  /** A run that was posted from here and started at once, until a stream reaches it. */
  unreadRunId: string | undefined;
  readonly #endpoint: Endpoint;
  readonly #threadId: string;
  readonly #onChange: () => void;
  readonly #entries = new Map<string, QueuedMessage>();
  /** Messages whose run has started. They stay listed until the transcript has them. */
  readonly #started = new Set<string>();
  /** Runs that were taken back. A catch-up that was already on its way may still list them. */
  readonly #takenBack = new Set<string>();
  /** Settles when the relay has answered every post so far. Posts take turns, so that they keep their order. */
  #posting: Promise<unknown> | undefined;
  #timer: AbortController | undefined;

  constructor(endpoint: Endpoint, threadId: string, onChange: () => void) {
    this.#endpoint = endpoint;
    this.#threadId = threadId;
    this.#onChange = onChange;
  }

  get entries(): QueuedMessage[] {
    const rank = ({ status }: QueuedMessage): number => Number(status === "sending");
    return [...this.#entries.values()].sort((left, right) => rank(left) - rank(right));
  }

  /** Those that have yet to start, and may. */
  get waiting(): QueuedMessage[] {
    return this.entries.filter(({ id, status }) => status !== "failed" && !this.#started.has(id));
  }

  /** Holds later posts back until this one has been answered. */
  postAfter(answered: Promise<unknown>): void {
    this.#posting = Promise.allSettled([this.#posting, answered]).then(() => {});
  }

  /** Posts a run without reading it. Rejects if it is refused, and lists it no longer. */
  post(input: RunAgentInput): Promise<void> {
    const posted = this.#post(input);
    this.postAfter(posted);
    return posted;
  }

  async #post(input: RunAgentInput): Promise<void> {
    const { url } = this.#endpoint;
    this.add(input, "sending");
    await this.#posting;
    try {
      const { status } = await persist(this.#endpoint, (attempt) => attempt.submit(url, JSON.stringify(input)));
      if (status === "running") this.unreadRunId = input.runId;
      this.add(input);
    } catch (error) {
      // The relay may have it after all, and then a catch-up or the run itself says so.
      if (hasCode(error, "gave_up")) this.#fail(input.runId, error);
      else this.#remove(input.runId);
      throw error;
    }
  }

  add({ runId, messages }: QueuedRun, status: QueuedMessage["status"] = "queued"): void {
    if (this.#takenBack.has(runId)) return;
    this.reuse(messages);
    for (const { id, role, content } of messages) {
      // Added anew, so that the list ends up in the relay's order.
      this.#entries.delete(id);
      if (role === "user") this.#entries.set(id, { id, runId, content, status });
    }
    this.#changed();
  }

  /** A new message may have the id of one that was cancelled, as when the user edits it and sends it again. */
  reuse(messages: readonly { id: string }[]): void {
    this.cancelled = without(this.cancelled, messages);
  }

  /** Learns from an event. `isInThread` says whether the relay's transcript has a message. */
  note(event: Event, isInThread: (id: string) => boolean): void {
    if (event.type === EventType.RUN_STARTED) {
      if (event.runId === this.unreadRunId) this.unreadRunId = undefined;
      // This run might rewind them, and they must not then seem to be queued again.
      for (const { id, runId } of this.entries)
        if (this.#started.has(id) && runId !== event.runId) this.#entries.delete(id);
      for (const run of event.metadata?.relay?.queued ?? []) this.add(run);
    }
    for (const id of this.#entries.keys()) if (isInThread(id)) this.#started.add(id);
    this.cancelled = this.cancelled.filter(({ id }) => !isInThread(id));
    if (isTerminal(event)) this.#timer?.abort();
  }

  /** A run's stream says that it ended in the queue. */
  dropped(runId: string, error: RunSummary["error"] | undefined): void {
    if (error)
      this.#fail(runId, new RelayClientError({ code: error.code ?? "run_error", message: error.message }));
    else {
      this.cancelled.push(...this.entries.filter((entry) => entry.runId === runId));
      this.#remove(runId);
    }
  }

  /** A run that ends in the queue is not in the log, so no follower hears of it. This asks until the signal aborts. */
  async watch(signal: AbortSignal): Promise<void> {
    let delayMs = FIRST_CHECK_MS;
    while (!signal.aborted) {
      const timer = new AbortController();
      this.#timer = timer;
      const unlink = onAbort(signal, () => timer.abort());
      if (this.#unsettled.length > 0) await pause(delayMs, timer.signal, this.#endpoint);
      else await new Promise((resolve) => onAbort(timer.signal, () => resolve(undefined)));
      unlink();
      delayMs = timer.signal.aborted ? FIRST_CHECK_MS : Math.min(2 * delayMs, LAST_CHECK_MS);
      if (!timer.signal.aborted) await this.check();
    }
  }

  /** One try at `verify()`, for when a later one will do. It never rejects. */
  check(): Promise<void> {
    return this.verify({ ...this.#endpoint, maxAttempts: 1 }).catch(() => {});
  }

  /** Asks the relay what became of each queued message. Rejects if it cannot find out. */
  async verify(endpoint = this.#endpoint): Promise<void> {
    const asked = this.#unsettled;
    const runs = await this.#find(asked, endpoint);
    for (const { id, runId } of asked) {
      const run = runs.get(runId);
      if (this.#takenBack.has(runId)) continue;
      // It had started by the last check, so the transcript has it by now, or a rewind has removed it.
      if (this.#started.has(id)) this.#remove(runId);
      else if (!run) this.dropped(runId, { code: "not_found", message: "The relay has no such message." });
      else if (run.startedAt) this.#started.add(id);
      else if (run.status !== "queued") this.dropped(runId, run.error);
    }
  }

  async takeBack(id: string): Promise<QueuedMessage["content"]> {
    const entry = this.#entries.get(id);
    if (entry?.status === "sending") await this.#posting;
    if (!entry || !this.#entries.has(id)) throw notQueued();
    const { runId } = entry;
    const find = async (): Promise<RunSummary | undefined> => (await this.#find([entry])).get(runId);
    // A cancel also stops a run that has started, and its answer does not say which it did.
    let run = await find();
    if (run?.status === "queued") {
      await new Threads(this.#endpoint).cancel(this.#threadId, runId);
      run = await find();
    }
    if (run?.startedAt) {
      const message = `That message had already been sent to the agent. Its run's status is ${run.status}.`;
      throw new RelayClientError({ code: "already_started", message, runId, status: run.status });
    }
    // Or a double click would give the text back twice.
    if (this.#takenBack.has(runId) && !this.#entries.has(id)) throw notQueued();
    this.#takenBack.add(runId);
    this.#entries.delete(id);
    this.cancelled.push(entry);
    // Another client may have sent several messages as one run.
    this.dropped(runId, { code: "cancelled", message: "It was sent with a message that was taken back." });
    return entry.content;
  }

  /** The messages of a transcript that wait here. */
  among(messages: readonly Message[]): QueuedMessage[] {
    return this.waiting.filter((entry) => messages.some(({ id }) => id === entry.id));
  }

  get #unsettled(): QueuedMessage[] {
    return this.entries.filter(({ status }) => status === "queued");
  }

  async #find(entries: QueuedMessage[], endpoint = this.#endpoint): Promise<Map<string, RunSummary>> {
    const runs = new Map<string, RunSummary>();
    let page: string | null | undefined;
    while (page !== null && entries.some(({ runId }) => !runs.has(runId))) {
      const found = await new Threads(endpoint).runs(this.#threadId, { page });
      for (const run of found?.runs ?? []) runs.set(run.runId, run);
      page = found?.nextPage ?? null;
    }
    return runs;
  }

  #fail(runId: string, error: unknown): void {
    for (const entry of this.entries)
      if (entry.runId === runId) this.#entries.set(entry.id, { ...entry, status: "failed", error });
    this.#changed();
  }

  #remove(runId: string): void {
    for (const entry of this.entries) if (entry.runId === runId) this.#entries.delete(entry.id);
    this.#changed();
  }

  #changed(): void {
    this.#timer?.abort();
    this.#onChange();
  }
}

function notQueued(): RelayClientError {
  return new RelayClientError({ code: "not_queued", message: "That message is not in the queue." });
}

export function without<T extends { id: string }>(
  messages: readonly T[],
  others: readonly { id: string }[],
): T[] {
  return messages.filter(({ id }) => !others.some((other) => other.id === id));
}
