import { RelayError } from "../src/base/errors.ts";

/** The SQL that takes a database from the previous format to this one. Released steps never change. */
export type Migrations = readonly string[];

/** What the first `version` steps come to. A new database takes it in their place, since its first request waits. */
export interface Baseline {
  version: number;
  sql: string;
}

/**
 * Durable Objects refuse `PRAGMA user_version`, so the version is in `format`. That is a view, which unlike the table
 * of earlier releases takes no page of its own. They read it all the same, and so refuse what is too new for them.
 */
interface StoredVersion {
  type: "table" | "view";
  version: number;
}

/**
 * An object's storage format. Nothing is created until the first write, so that asking about a thread
 * or an owner that does not exist stores nothing.
 */
export class Format {
  readonly #storage: DurableObjectStorage;
  readonly #migrations: Migrations;
  readonly #baseline: Baseline | undefined;

  constructor(storage: DurableObjectStorage, migrations: Migrations, baseline?: Baseline) {
    this.#baseline = baseline;
    this.#storage = storage;
    this.#migrations = migrations;
  }

  /** Brings what is stored up to date. False if nothing is. */
  open(): boolean {
    const stored = this.#read();
    if (stored) this.#migrate(stored);
    return stored !== undefined;
  }

  create(): void {
    this.#migrate(this.#read());
  }

  #read(): StoredVersion | undefined {
    const { sql } = this.#storage;
    const [entry] = sql
      .exec<Pick<StoredVersion, "type">>("SELECT type FROM sqlite_master WHERE name = 'format'")
      .toArray();
    return entry && { ...entry, ...sql.exec<{ version: number }>("SELECT version FROM format").one() };
  }

  #migrate(stored: StoredVersion | undefined): void {
    const from = stored?.version ?? 0;
    const latest = this.#migrations.length;
    if (from === latest) return;
    if (from > latest) {
      throw new RelayError(
        "misconfigured",
        `This data is in storage format ${from}, newer than this relay's ${latest}. Deploy a newer relay.`,
      );
    }
    const { sql } = this.#storage;
    const baseline = stored ? undefined : this.#baseline;
    this.#storage.transactionSync(() => {
      if (baseline) sql.exec(baseline.sql);
      for (const step of this.#migrations.slice(baseline?.version ?? from)) sql.exec(step);
      if (stored) sql.exec(`DROP ${stored.type} format`);
      sql.exec(`CREATE VIEW format AS SELECT ${latest} AS version`);
    });
  }
}
