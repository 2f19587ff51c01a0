import type { Renaming } from "../../src/run/thread-name.ts";
import type { RunStatus } from "../../src/wire/run-status.ts";
import type {
  ErasureCause,
  ListedThread,
  RunReport,
  ThreadAddress,
  ThreadPage,
  ThreadQuery,
} from "../contracts.ts";
import type { Counters } from "./quota.ts";

/** A thread that holds only uploads is listed so that it can be erased, but its user is not shown it. */
const IS_DRAFT = "(file_bytes IS NOT NULL AND run IS NULL AND counted_through IS 0)";

export type ThreadRow = {
  object_name: string;
  agent: string;
  thread_id: string;
  title: string | null;
  archived: number;
  created_at: number;
  updated_at: number;
  /** The run that holds a reservation. */
  run: string | null;
  erasure: ErasureCause | null;
  /** When to ask the thread about that run or erasure, or for its status. Null when there is nothing to ask. */
  check_at: number | null;
  /** How the latest run that has ended did so. Null until the thread has said. */
  status: RunStatus | null;
  /** The start time of that run, whose tokens are counted. Null if the thread's code does not report it. */
  counted_through: number | null;
  /** What its files come to. Null if it has never had one. */
  file_bytes: number | null;
};

/** An owner's stored list of threads, and their counters. */
export class Directory {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  get counters(): Counters | undefined {
    const [row] = this.#sql.exec<{ record: string }>("SELECT record FROM counters").toArray();
    return row && JSON.parse(row.record);
  }

  set counters(counters: Counters) {
    this.#sql.exec("INSERT OR REPLACE INTO counters VALUES (0, ?)", JSON.stringify(counters));
  }

  get isEmpty(): boolean {
    return this.#count("SELECT count(*) AS n FROM (SELECT 1 FROM threads LIMIT 1)") === 0;
  }

  get threadCount(): number {
    return this.#count("SELECT count(*) AS n FROM threads WHERE erasure IS NULL");
  }

  get erasureCount(): number {
    return this.#count("SELECT count(*) AS n FROM threads WHERE check_at IS NOT NULL AND erasure IS NOT NULL");
  }

  /** When the oldest thread began, counting those that are being erased. Null if there is none. */
  get oldestAt(): number | null {
    return this.#sql.exec<{ at: number | null }>("SELECT min(created_at) AS at FROM threads").one().at;
  }

  get nextCheckAt(): number | null {
    return this.#sql
      .exec<{ at: number | null }>("SELECT min(check_at) AS at FROM threads WHERE check_at IS NOT NULL")
      .one().at;
  }

  runsBesides(objectName: string): number {
    return this.#count(
      "SELECT count(*) AS n FROM threads WHERE check_at IS NOT NULL AND run IS NOT NULL AND object_name != ?",
      objectName,
    );
  }

  row(objectName: string): ThreadRow | undefined {
    return this.#rows("SELECT * FROM threads WHERE object_name = ?", objectName)[0];
  }

  due(now: number, limit: number): ThreadRow[] {
    return this.#rows("SELECT * FROM threads WHERE check_at <= ? ORDER BY check_at LIMIT ?", now, limit);
  }

  page({ agent, archived, status, limit, after }: ThreadQuery): ThreadPage {
    const rows = this.#rows(
      `SELECT * FROM threads
       WHERE erasure IS NULL AND NOT ${IS_DRAFT} AND (?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR archived = ?2)
         AND (?3 IS NULL OR (updated_at, object_name) < (?3, ?4))
         AND (?6 IS NULL OR iif(run IS NULL, status, 'running') = ?6)
       ORDER BY updated_at DESC, object_name DESC LIMIT ?5`,
      agent ?? null,
      archived === undefined ? null : Number(archived),
      after?.updatedAt ?? null,
      after?.objectName ?? null,
      limit + 1,
      status ?? null,
    );
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    return {
      threads: rows.slice(0, limit).map(summaryOf),
      next: last ? { updatedAt: last.updated_at, objectName: last.object_name } : null,
    };
  }

  /** Lists the thread too, if it is new. Its name goes in the same write. */
  reserve(
    thread: Omit<ThreadAddress, "owner">,
    run: string,
    now: number,
    checkAt: number,
    renaming?: Renaming,
  ): void {
    this.#sql.exec(
      `INSERT INTO threads (object_name, agent, thread_id, created_at, updated_at, run, check_at, counted_through, title)
       VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, 0, ?7)
       ON CONFLICT DO UPDATE SET updated_at = ?4, run = ?5, check_at = ?6, title = iif(title IS ?8, ?7, title)`,
      ...[
        thread.name,
        thread.agent,
        thread.threadId,
        now,
        run,
        checkAt,
        renaming?.to ?? null,
        renaming?.from ?? null,
      ],
    );
  }

  fileBytesBesides(objectName: string): number {
    return this.#count(
      "SELECT total(file_bytes) AS n FROM threads WHERE erasure IS NULL AND object_name != ?",
      objectName,
    );
  }

  /** Lists the thread too, if it is new, and has the alarm ask whether it came to store anything. */
  listForFiles(thread: ThreadAddress, bytes: number, now: number, checkAt: number): void {
    this.#sql.exec(
      `INSERT INTO threads (object_name, agent, thread_id, created_at, updated_at, file_bytes, check_at, counted_through)
       VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6, 0)
       ON CONFLICT DO UPDATE SET file_bytes = ?5`,
      ...[thread.name, thread.agent, thread.threadId, now, bytes, checkAt],
    );
  }

  noteFileBytes(objectName: string, bytes: number): void {
    this.#sql.exec(
      "UPDATE threads SET file_bytes = ?1 WHERE object_name = ?2 AND file_bytes IS NOT ?1",
      bytes,
      objectName,
    );
  }

  /** Frees the thread's reservation, if it has one. */
  free(objectName: string): void {
    this.#sql.exec(
      "UPDATE threads SET run = NULL, check_at = iif(erasure IS NULL, NULL, check_at) WHERE object_name = ?",
      objectName,
    );
  }

  /** Notes how a run ended. A reservation that a later run holds stays. */
  noteEnd(objectName: string, { run, status, startedAt }: RunReport): void {
    this.#sql.exec(
      `UPDATE threads SET status = ?1, counted_through = ?2, run = nullif(run, ?3),
         check_at = iif(erasure IS NULL AND nullif(run, ?3) IS NULL, NULL, check_at)
       WHERE object_name = ?4`,
      ...[status ?? null, startedAt ?? null, run, objectName],
    );
  }

  /** Has the alarm ask for the status of threads that were listed in format 1. Returns whether there are any. */
  askForMissingStatuses(now: number): boolean {
    const query = `UPDATE threads SET check_at = ? WHERE status IS NULL AND check_at IS NULL AND NOT ${IS_DRAFT}`;
    return this.#sql.exec(query, now).rowsWritten > 0;
  }

  postpone(objectName: string, checkAt: number): void {
    this.#sql.exec("UPDATE threads SET check_at = ? WHERE object_name = ?", checkAt, objectName);
  }

  relabel(objectName: string, title: string | null, archived: boolean): void {
    this.#sql.exec(
      "UPDATE threads SET title = ?, archived = ? WHERE object_name = ?",
      title,
      Number(archived),
      objectName,
    );
  }

  noteErasure(objectName: string, cause: ErasureCause, checkAt: number): void {
    this.#sql.exec(
      "UPDATE threads SET erasure = ?, title = NULL, check_at = ? WHERE object_name = ?",
      cause,
      checkAt,
      objectName,
    );
  }

  noteErasureOfAll(cause: ErasureCause, checkAt: number, begunBy = Number.MAX_SAFE_INTEGER): void {
    this.#sql.exec(
      "UPDATE threads SET erasure = ?, title = NULL, check_at = ? WHERE erasure IS NULL AND created_at <= ?",
      cause,
      checkAt,
      begunBy,
    );
  }

  remove(objectName: string): void {
    this.#sql.exec("DELETE FROM threads WHERE object_name = ?", objectName);
  }

  #rows(query: string, ...values: SqlStorageValue[]): ThreadRow[] {
    return this.#sql.exec<ThreadRow>(query, ...values).toArray();
  }

  #count(query: string, ...values: SqlStorageValue[]): number {
    return this.#sql.exec<{ n: number }>(query, ...values).one().n;
  }
}

export function summaryOf(row: ThreadRow): ListedThread {
  return {
    agent: row.agent,
    threadId: row.thread_id,
    name: row.title,
    archived: row.archived === 1,
    status: row.run === null ? row.status : "running",
    createdAt: new Date(row.created_at).toISOString(),
    updatedAt: new Date(row.updated_at).toISOString(),
  };
}
