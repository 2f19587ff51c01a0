import { Auditor } from "../../src/audit/auditor.ts";
import type { Config } from "../../src/config/config.ts";
import { FILE_TABLES } from "./file-table.ts";
import type { Header } from "./records.ts";
import { THREAD_TABLES } from "./schema.ts";
import { ThreadStore } from "./store.ts";

/** Opens, creates and deletes a thread's store, and commits what is written to it. */
export class Transactions {
  readonly #ctx: DurableObjectState;
  readonly #config: Config;
  #store: ThreadStore | undefined;
  /** One wait for the latest write, however many share it. */
  #confirmation: Promise<void> | undefined;

  constructor(ctx: DurableObjectState, config: Config) {
    this.#ctx = ctx;
    this.#config = config;
    this.#store = ThreadStore.open(ctx.storage);
  }

  /** Undefined while the thread stores nothing. */
  get store(): ThreadStore | undefined {
    return this.#store;
  }

  /** The store, which is made if there is none. Call it inside `write`. */
  create(header: Header): ThreadStore {
    this.#store ??= ThreadStore.create(this.#ctx.storage, header);
    return this.#store;
  }

  /** After a failed write, memory is ahead of storage. Only a reset brings them together again. */
  write<Result>(change: () => Result): Result {
    this.#confirmation = undefined;
    try {
      return this.#ctx.storage.transactionSync(change);
    } catch (error) {
      new Auditor(this.#config, this.#ctx).fault("storage", error);
      this.#ctx.abort("A write to the thread's storage failed.");
      throw error;
    }
  }

  /** Resolves once all that has been written is durable. */
  confirmed(): Promise<void> {
    this.#confirmation ??= this.#ctx.storage.sync();
    return this.#confirmation;
  }

  /** Erases the thread and leaves its outbox. */
  dropThread(): void {
    this.#forgetStore();
    this.write(() => {
      for (const table of [...THREAD_TABLES, ...FILE_TABLES])
        this.#ctx.storage.sql.exec(`DROP TABLE IF EXISTS ${table}`);
      this.#ctx.storage.sql.exec("DROP VIEW IF EXISTS format");
    });
  }

  deleteAll(): Promise<void> {
    this.#forgetStore();
    return this.#ctx.storage.deleteAll();
  }

  #forgetStore(): void {
    this.#store?.files.forget();
    this.#store = undefined;
  }
}
