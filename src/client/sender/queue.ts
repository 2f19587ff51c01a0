import type { AgentSubscriber } from "@ag-ui/client";
import type { QueuedRun, RunSummary } from "../../wire/runs.ts";
import type { RelayAgent } from "../agent.ts";
import { hasCode, runError } from "../error.ts";
import type { ThreadMemory } from "../thread-memory.ts";
import { Threads } from "../threads.ts";
import { onAbort, pause } from "../waiting.ts";
import type { QueuedMessage } from "./message.ts";
import type { SavedMessages } from "./saved.ts";

/** The wait before the relay is asked about the queue. It doubles, and starts again when a run starts or ends. */
const FIRST_CHECK_MS = 250;
const LAST_CHECK_MS = 30_000;

/** The messages that are not in the thread yet, kept in step with the relay's queue. */
export class Queue {
  readonly #agent: RelayAgent;
  readonly #saved: SavedMessages | undefined;
  readonly #onChange: () => void;
  readonly #entries = new Map<string, QueuedMessage>();
  /** Messages whose run has started. They stay listed until the transcript has had its chance to show them. */
  readonly #started = new Set<string>();
  /** Those of them that had started when the stream that is being applied began. */
  #overdue: string[] = [];
  /** Queued messages that the transcript showed as sent when the latest run began. */
  #shown = new Set<string>();
  /** Runs that were stopped or taken back. A catch-up that was already on its way may still list them. */
  readonly unwanted = new Set<string>();
  #timer: AbortController | undefined;

  constructor(agent: RelayAgent, saved: SavedMessages | undefined, onChange: () => void) {
    this.#agent = agent;
    this.#saved = saved;
    this.#onChange = onChange;
    for (const message of saved?.load() ?? []) this.#entries.set(message.id, message);
  }

  /** In the relay's order, and then those that it does not have yet. */
  get entries(): QueuedMessage[] {
    const rank = ({ status }: QueuedMessage): number => Number(status === "sending");
    return [...this.#entries.values()].sort((left, right) => rank(left) - rank(right));
  }

  /** Those that wait at the relay. */
  get waiting(): QueuedMessage[] {
    return this.entries.filter(({ id, status }) => status === "queued" && !this.#started.has(id));
  }

  get(id: string): QueuedMessage | undefined {
    return this.#entries.get(id);
  }

  /** Lists a message last. */
  add(message: QueuedMessage): void {
    this.#entries.delete(message.id);
    this.#started.delete(message.id);
    this.#entries.set(message.id, message);
    this.update(message.id, {});
  }

  update(id: string, change: Partial<QueuedMessage>): void {
    const known = this.#entries.get(id);
    if (!known) return;
    const message = { ...known, ...change };
    this.#entries.set(id, message);
    // Uploads report many times a second, and what is saved changes only once they have all finished.
    if (change.uploads && !change.content) {
      this.#onChange();
      return;
    }
    if (message.status === "queued") this.#saved?.remove(id);
    else if (!hasCode(message.error, "files_lost")) this.#saved?.save(message);
    this.#changed();
  }

  remove(id: string): void {
    if (!this.#entries.delete(id)) return;
    this.#started.delete(id);
    this.#saved?.remove(id);
    this.#changed();
  }

  readonly subscriber: AgentSubscriber = {
    onRunInitialized: () => {
      this.#overdue = [...this.#started];
      this.#shown = new Set(this.#memory.waiting.keys());
    },
    onRunStartedEvent: ({ event }) => {
      // The agent has learned that these were taken back. They would look queued until the next check.
      for (const { id } of this.#memory.withdrawn) if (this.#shown.has(id)) this.remove(id);
      const queued: QueuedRun[] = event.metadata?.relay?.queued ?? [];
      for (const { runId, messages } of queued) {
        if (this.unwanted.has(runId)) continue;
        for (const { id, role, content } of messages)
          if (role === "user") this.add({ id, runId, content, status: "queued" });
      }
    },
    onMessagesChanged: () => this.#removeArrived(),
    onRunFinalized: () => {
      // The transcript has these by now, or a rewind has removed them.
      for (const id of this.#overdue) if (this.#started.has(id)) this.remove(id);
      this.#timer?.abort();
    },
  };

  /** A run that ends in the queue is not in the log, so no follower hears of it. This asks until the signal aborts. */
  async watch(signal: AbortSignal): Promise<void> {
    let delayMs = FIRST_CHECK_MS;
    this.#removeArrived();
    while (!signal.aborted) {
      const timer = new AbortController();
      this.#timer = timer;
      const unlink = onAbort(signal, () => timer.abort());
      if (this.waiting.length > 0) await pause(delayMs, timer.signal, this.#agent.endpoint);
      else await new Promise((resolve) => onAbort(timer.signal, () => resolve(undefined)));
      unlink();
      delayMs = timer.signal.aborted ? FIRST_CHECK_MS : Math.min(2 * delayMs, LAST_CHECK_MS);
      if (!timer.signal.aborted) await this.check();
    }
  }

  /** Asks the relay what became of each waiting message. It never rejects, since a later try will do. */
  async check(): Promise<void> {
    const asked = this.waiting;
    // The second attempt is for a token that has expired.
    const threads = new Threads({ ...this.#agent.endpoint, maxAttempts: 2 });
    const runs = await this.#find(asked, threads).catch(() => undefined);
    if (!runs) return;
    for (const { id, runId } of asked) {
      const [run, now] = [runs.get(runId), this.get(id)];
      if (now?.runId !== runId || now.status !== "queued" || this.unwanted.has(runId)) continue;
      const error = run ? run.error : { code: "not_found", message: "The relay has no such message." };
      if (run?.startedAt) this.#started.add(id);
      else if (error) this.update(id, { status: "failed", error: runError(error) });
      else if (run?.status !== "queued") this.remove(id);
    }
  }

  /** The relay's record of a message's run, if it has one. */
  async runOf(message: QueuedMessage): Promise<RunSummary | undefined> {
    return (await this.#find([message], this.#agent.threads)).get(message.runId);
  }

  async #find(entries: QueuedMessage[], threads: Threads): Promise<Map<string, RunSummary>> {
    const runs = new Map<string, RunSummary>();
    let page: string | null | undefined;
    while (page !== null && entries.some(({ runId }) => !runs.has(runId))) {
      const found = await threads.runs(this.#agent.threadId, { page });
      for (const run of found?.runs ?? []) runs.set(run.runId, run);
      page = found?.nextPage ?? null;
    }
    return runs;
  }

  #removeArrived(): void {
    const { messages } = this.#agent;
    for (const id of this.#entries.keys())
      if (this.#memory.holds(id) && messages.some((message) => message.id === id)) this.remove(id);
  }

  get #memory(): ThreadMemory {
    return this.#agent.session.memory(this.#agent.threadId);
  }

  #changed(): void {
    this.#timer?.abort();
    this.#onChange();
  }
}
