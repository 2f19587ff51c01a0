import { readLedger } from "../../src/protocol/ledger.ts";
import { Document, type Documents } from "./documents.ts";
import { revive } from "./parts.ts";
import type { Header, QueuedJob, RunningJob, RunRecord, ThreadState } from "./records.ts";

/** Reads and writes a thread's header, state, runs and jobs. */
export class Tables {
  readonly #sql: SqlStorage;
  readonly #documents: Documents;
  /** A request asks several times whether its run is known, and it seldom is. */
  #unknownRunId: string | undefined;

  constructor(sql: SqlStorage, documents: Documents) {
    this.#sql = sql;
    this.#documents = documents;
  }

  readHeader(): Header {
    return revive(this.#documents.read(Document.header));
  }

  writeHeader(header: Header): void {
    this.#documents.write(Document.header, JSON.stringify(header));
  }

  readState(): ThreadState {
    // Format 1 has neither list.
    const { queue = [], unstopped = [], ...state } = revive<ThreadState>(this.#documents.read(Document.state));
    return { ...state, queue, unstopped, ledger: readLedger(state.ledger) };
  }

  writeState(state: ThreadState): void {
    this.#documents.write(Document.state, JSON.stringify(state));
  }

  readRun(runId: string): RunRecord | undefined {
    if (runId === this.#unknownRunId) return undefined;
    const [run] = this.#runs("WHERE run_id = ?", runId);
    if (!run) this.#unknownRunId = runId;
    return run;
  }

  /** Newest first. */
  readRunsBefore(number: number | null, limit: number): RunRecord[] {
    return this.#runs("WHERE ?1 IS NULL OR number < ?1 ORDER BY number DESC LIMIT ?2", number, limit);
  }

  readLastRunNumber(): number {
    return this.#sql.exec<{ last: number }>("SELECT coalesce(max(number), 0) AS last FROM runs").one().last;
  }

  writeRun({ number, ...run }: RunRecord): void {
    this.#unknownRunId = undefined;
    this.#sql.exec("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", run.runId, JSON.stringify(run), number);
  }

  /** A queued run's is a `QueuedJob`, and a started run's a `RunningJob`. */
  readJob<Job extends QueuedJob | RunningJob>({ number }: RunRecord): Job | undefined {
    const text = this.#documents.read(Document.jobs + number);
    return text === "" ? undefined : revive<Job>(text);
  }

  writeJob({ number }: RunRecord, job: QueuedJob | RunningJob | undefined): void {
    this.#documents.write(Document.jobs + number, job && JSON.stringify(job));
  }

  #runs(clauses: string, ...values: SqlStorageValue[]): RunRecord[] {
    return this.#sql
      .exec<{ record: string; number: number }>(`SELECT record, number FROM runs ${clauses}`, ...values)
      .toArray()
      .map(({ record, number }) => ({ ...revive<RunRecord>(record), number }));
  }
}
