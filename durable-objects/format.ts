import { RelayError } from "../src/base/errors.ts";

/** The SQL that takes a database from the previous format to this one. Released steps never change. */
export type Migrations = readonly string[];

/**
 * An object's storage format. Nothing is created until the first write, so that asking about a thread
 * or an owner that does not exist stores nothing.
 */
export class Format {
  readonly #storage: DurableObjectStorage;
  readonly #migrations: Migrations;

  constructor(storage: DurableObjectStorage, migrations: Migrations) {
    this.#storage = storage;
    this.#migrations = migrations;
  }

  /** Brings what is stored up to date. False if nothing is. */
  open(): boolean {
    const version = this.#version();
    if (version > 0) this.#migrate(version);
    return version > 0;
  }

  create(): void {
    this.#migrate(this.#version());
  }

  // The version is a row because Durable Objects refuse `PRAGMA user_version`.
  #version(): number {
    const { sql } = this.#storage;
    if (sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'format'").toArray().length === 0) return 0;
    return sql.exec<{ version: number }>("SELECT version FROM format").one().version;
  }

  #migrate(from: number): void {
    const latest = this.#migrations.length;
    if (from === latest) return;
    if (from > latest) {
      throw new RelayError(
        "misconfigured",
        `This data is in storage format ${from}, newer than this relay's ${latest}. Deploy a newer relay.`,
      );
    }
    const { sql } = this.#storage;
    this.#storage.transactionSync(() => {
      sql.exec("CREATE TABLE IF NOT EXISTS format (id INTEGER PRIMARY KEY, version INTEGER NOT NULL)");
      for (const step of this.#migrations.slice(from)) sql.exec(step);
      sql.exec("INSERT OR REPLACE INTO format VALUES (0, ?)", latest);
    });
  }
}
