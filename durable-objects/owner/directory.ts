import type { ErasureCause, ListedThread, ThreadAddress, ThreadPage, ThreadQuery } from "../contracts.ts";
import type { Migrations } from "../format.ts";
import type { Counters } from "./quota.ts";

export const OWNER_MIGRATIONS: Migrations = [
  `CREATE TABLE threads (
     object_name TEXT PRIMARY KEY,
     agent TEXT NOT NULL,
     thread_id TEXT NOT NULL,
     title TEXT,
     archived INTEGER NOT NULL DEFAULT 0,
     created_at INTEGER NOT NULL,
     updated_at INTEGER NOT NULL,
     run TEXT,
     erasure TEXT,
     check_at INTEGER
   ) WITHOUT ROWID;
   CREATE INDEX unsettled ON threads (check_at) WHERE check_at IS NOT NULL;
   CREATE TABLE counters (id INTEGER PRIMARY KEY, record TEXT NOT NULL);`,
];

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
  /** When to ask the thread how that run or erasure stands. Null when there is neither. */
  check_at: number | null;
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

  page({ agent, archived, limit, after }: ThreadQuery): ThreadPage {
    const rows = this.#rows(
      `SELECT * FROM threads
       WHERE erasure IS NULL AND (?1 IS NULL OR agent = ?1) AND (?2 IS NULL OR archived = ?2)
         AND (?3 IS NULL OR (updated_at, object_name) < (?3, ?4))
       ORDER BY updated_at DESC, object_name DESC LIMIT ?5`,
      agent ?? null,
      archived === undefined ? null : Number(archived),
      after?.updatedAt ?? null,
      after?.objectName ?? null,
      limit + 1,
    );
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    return {
      threads: rows.slice(0, limit).map(summaryOf),
      next: last ? { updatedAt: last.updated_at, objectName: last.object_name } : null,
    };
  }

  reserve({ name, agent, threadId }: ThreadAddress, run: string, now: number, checkAt: number): void {
    this.#sql.exec(
      `INSERT INTO threads (object_name, agent, thread_id, created_at, updated_at, run, check_at)
       VALUES (?1, ?2, ?3, ?4, ?4, ?5, ?6)
       ON CONFLICT DO UPDATE SET updated_at = ?4, run = ?5, check_at = ?6`,
      ...[name, agent, threadId, now, run, checkAt],
    );
  }

  release(objectName: string): void {
    this.#sql.exec(
      "UPDATE threads SET run = NULL, check_at = iif(erasure IS NULL, NULL, check_at) WHERE object_name = ?",
      objectName,
    );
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

  noteErasureOfAll(cause: ErasureCause, checkAt: number): void {
    this.#sql.exec(
      "UPDATE threads SET erasure = ?, title = NULL, check_at = ? WHERE erasure IS NULL",
      cause,
      checkAt,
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
    createdAt: new Date(row.created_at).toISOString(),
    updatedAt: new Date(row.updated_at).toISOString(),
  };
}
