import { revive } from "./parts.ts";

/** One message for one destination. Its body stays in storage until it is sent. */
export interface OutboxEntry {
  id: number;
  destination: string;
  /** How many attempts have failed. */
  failures: number;
  dueAt: number;
}

/**
 * The outbox's rows. Its tables are no part of the thread's storage format: each is made with its first row, and they
 * outlast the thread's erasure until no entry is left.
 */
export class OutboxTable {
  /** Oldest first. */
  entries: readonly OutboxEntry[] = [];
  #exists: boolean;
  readonly #sql: SqlStorage;
  readonly #pauses = new Map<string, number>();

  constructor(sql: SqlStorage) {
    this.#sql = sql;
    const has = (table: string): boolean =>
      sql.exec("SELECT 1 FROM sqlite_master WHERE name = ?", table).toArray().length > 0;
    this.#exists = has("outbox");
    if (this.#exists && has("pauses"))
      for (const row of sql.exec<{ destination: string; until: number }>("SELECT * FROM pauses"))
        this.#pauses.set(row.destination, row.until);
    if (this.#exists)
      this.entries = sql
        .exec<Pick<OutboxEntry, keyof OutboxEntry>>(
          "SELECT id, destination, failures, due_at AS dueAt FROM outbox ORDER BY id",
        )
        .toArray();
  }

  get exists(): boolean {
    return this.#exists;
  }

  add(destination: string, body: unknown, dueAt: number): void {
    if (!this.#exists)
      this.#sql.exec(`CREATE TABLE outbox (
        id INTEGER PRIMARY KEY,
        destination TEXT NOT NULL,
        failures INTEGER NOT NULL,
        due_at INTEGER NOT NULL,
        body TEXT NOT NULL
      )`);
    this.#exists = true;
    const insert = "INSERT INTO outbox VALUES (NULL, ?, 0, ?, ?) RETURNING id";
    const { id } = this.#sql.exec<{ id: number }>(insert, destination, dueAt, JSON.stringify(body)).one();
    this.entries = [...this.entries, { id, destination, failures: 0, dueAt }];
  }

  body<Body>({ id }: OutboxEntry): Body {
    return revive(this.#sql.exec<{ body: string }>("SELECT body FROM outbox WHERE id = ?", id).one().body);
  }

  postpone(entry: OutboxEntry, dueAt: number): void {
    entry.failures++;
    entry.dueAt = dueAt;
    this.#sql.exec("UPDATE outbox SET failures = ?, due_at = ? WHERE id = ?", entry.failures, dueAt, entry.id);
  }

  /** A receiver has asked to be sent nothing until then. It is stored, since an idle object soon leaves memory. */
  pause(destination: string, until: number): void {
    this.#sql.exec(
      "CREATE TABLE IF NOT EXISTS pauses (destination TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID",
    );
    this.#sql.exec("INSERT OR REPLACE INTO pauses VALUES (?, ?)", destination, until);
    this.#pauses.set(destination, until);
  }

  pausedUntil(destination: string): number {
    return this.#pauses.get(destination) ?? 0;
  }

  remove(entry: OutboxEntry): void {
    if (!this.entries.includes(entry)) return;
    this.#sql.exec("DELETE FROM outbox WHERE id = ?", entry.id);
    this.entries = this.entries.filter((other) => other !== entry);
  }

  /** The object's storage has been emptied. */
  forget(): void {
    this.#exists = false;
  }
}
