import { type Event, EventType, type Message, type TokenUsage } from "@ag-ui/core";
import type { InterruptDecision } from "../../wire/approvals.ts";
import type { RunSummary } from "../../wire/runs.ts";
import type { RelayAgent } from "../agent.ts";

const PAGE_SIZE = 200;
/** A thread's older runs are left out, and so is their usage. */
const MAX_PAGES = 25;
/** A later read usually needs only the newest few. */
const RECENT_RUNS = 10;
const STATUSES = { success: "completed", interrupt: "interrupted", cancelled: "cancelled" } as const;

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

/** How one run stands, or how it ended. */
export interface RunView {
  runId: string;
  status: Exclude<RunSummary["status"], "queued">;
  /** Why it failed. */
  error?: { code?: string; message: string };
  usage: Usage;
  /** The message after which its outcome belongs. It may be a tool's result, or a subagent's message. */
  lastMessageId: string | undefined;
}

interface RunRecord extends Omit<RunView, "usage" | "lastMessageId"> {
  usage: TokenUsage[];
  messageIds: string[];
  rewindTo?: string | undefined;
  decisions?: RunSummary["decisions"];
}

/** A thread's runs: those that this device sees as events, and the rest from the relay's list. */
export class History {
  readonly #agent: RelayAgent;
  readonly #onChange: () => void;
  /** In the order in which they started. */
  #runs = new Map<string, RunRecord>();
  /** Those that the relay has listed as ended. A later read can stop at one of them. */
  readonly #settled = new Set<string>();
  #current: RunRecord | undefined;
  #needsRead = true;
  #reading: Promise<void> | undefined;

  constructor(agent: RelayAgent, onChange: () => void) {
    this.#agent = agent;
    this.#onChange = onChange;
  }

  /** Whether the latest run to have started has yet to end. */
  get isLive(): boolean {
    return [...this.#runs.values()].at(-1)?.status === "running";
  }

  get usage(): Usage {
    return total([...this.#runs.values()].flatMap(({ usage }) => usage));
  }

  /** Of every run that the relay has listed, so also those older than the latest 200. */
  get decisions(): InterruptDecision[] {
    return [...this.#runs.values()].flatMap(({ runId, decisions = [] }) =>
      decisions.map((one) => ({ ...one, runId })),
    );
  }

  note(event: Event, messages: readonly Message[]): void {
    if (event.type === EventType.RUN_STARTED) {
      const { runId, input } = event;
      const known = this.#runs.get(runId);
      const messageIds = input?.messages.map(({ id }) => id) ?? [];
      // The end of the run before was missed.
      this.#needsRead ||= !known && this.isLive;
      this.#current = known ?? { runId, status: "running", usage: [], messageIds };
      this.#runs.set(runId, this.#current);
      // A catch-up may stand for runs that were missed, and a run with no new message may be a rewind.
      this.#needsRead ||= !known && !input?.messages.some(({ role }) => role === "user");
      if (this.#needsRead) this.read();
    } else if (event.type === EventType.RUN_FINISHED || event.type === EventType.RUN_ERROR) {
      const run = this.#current;
      if (!run) return;
      // This stream only said that its run still waits.
      if (event.metadata?.relay?.status === "queued") this.#runs.delete(run.runId);
      if (run.status !== "running") return;
      run.usage = event.usage ?? [];
      run.messageIds.push(...messages.slice(-1).map(({ id }) => id));
      if (event.type === EventType.RUN_ERROR) run.error = { code: event.code, message: event.message };
      run.status = event.type === EventType.RUN_ERROR ? "failed" : STATUSES[event.outcome?.type ?? "success"];
    }
  }

  /** Asks the relay, after any read that is under way. If that fails, the next run or catch-up asks again. */
  read(): void {
    this.#needsRead = false;
    this.#reading = Promise.resolve(this.#reading)
      .then(() => this.#read())
      .catch(() => {
        this.#needsRead = true;
      });
  }

  /** The runs that the transcript still shows. */
  runs(messages: readonly Message[]): RunView[] {
    const positions = new Map(messages.map(({ id }, index) => [id, index]));
    const shown: { run: RunRecord; end: number }[] = [];
    for (const run of this.#runs.values()) {
      const cut = positions.get(run.rewindTo ?? "");
      while (cut !== undefined && (shown.at(-1)?.end ?? -1) >= cut) shown.pop();
      const own = [...run.messageIds, ...(run.rewindTo ? [run.rewindTo] : [])];
      const found = own.flatMap((id) => positions.get(id) ?? []);
      if (run.status === "running") found.push(messages.length - 1);
      // A run that added nothing stands after the one before it.
      if (found.length > 0 || own.length === 0)
        shown.push({ run, end: Math.max(shown.at(-1)?.end ?? -1, ...found) });
    }
    return shown.map(({ run: { runId, status, error, usage }, end }) => ({
      runId,
      status,
      ...(error && { error }),
      usage: total(usage),
      lastMessageId: messages[end]?.id,
    }));
  }

  async #read(): Promise<void> {
    const { threads, threadId } = this.#agent;
    const before = new Map(this.#runs);
    const listed: RunSummary[] = [];
    let page: string | null | undefined;
    for (let pages = 0; page !== null && pages < MAX_PAGES; pages++) {
      if (listed.some(({ runId }) => this.#settled.has(runId))) break;
      const limit = pages === 0 && this.#settled.size > 0 ? RECENT_RUNS : PAGE_SIZE;
      const found = await threads.runs(threadId, { limit, page });
      listed.push(...(found?.runs ?? []));
      page = found?.nextPage ?? null;
    }
    // Events may have come since the relay answered. They are of later runs than any that it listed as started.
    const since = [...this.#runs.values()].filter(({ runId }) => !before.has(runId));
    const listedIds = new Set(listed.map(({ runId }) => runId));
    // If the whole list lacks a run that was known, the thread has been erased and begun again.
    const older = page === null ? [] : [...before.values()].filter(({ runId }) => !listedIds.has(runId));
    const started = listed
      .filter(({ startedAt }) => startedAt !== null)
      .sort((left, right) => Date.parse(left.startedAt ?? "") - Date.parse(right.startedAt ?? ""))
      .flatMap((run) => this.#merge(run));
    this.#runs = new Map([...older, ...started, ...since].map((run) => [run.runId, run]));
    this.#onChange();
  }

  /** Takes the listed status, unless it is `running`: events may since have shown how the run ended. */
  #merge({ runId, status, error, usage, messageIds, rewindTo, decisions }: RunSummary): RunRecord[] {
    if (status === "queued") return [];
    const record = this.#runs.get(runId) ?? { runId, status, usage, messageIds };
    Object.assign(record, {
      rewindTo,
      decisions,
      messageIds: [...new Set([...record.messageIds, ...messageIds])],
    });
    if (status !== "running") {
      Object.assign(record, { status, error: error ?? undefined, usage });
      this.#settled.add(runId);
    }
    return [record];
  }
}

function total(entries: TokenUsage[]): Usage {
  const sum = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
  for (const { inputTokens = 0, outputTokens = 0, totalTokens = inputTokens + outputTokens } of entries) {
    sum.inputTokens += inputTokens;
    sum.outputTokens += outputTokens;
    sum.totalTokens += totalTokens;
  }
  return sum;
}
