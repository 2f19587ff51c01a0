import { RelayError } from "../../src/base/errors.ts";
import { citeLimit } from "../../src/config/limits.ts";
import type { StoredFile } from "../../src/protocol/files.ts";
import type { QuotaRefusal } from "../contracts.ts";
import { citeQuota, quotaError, quotasFor } from "../quotas.ts";
import type { Runtime } from "../runtime.ts";
import { newHeader, type Submission } from "./prepare.ts";
import type { ThreadStore } from "./store.ts";
import type { Transactions } from "./transactions.ts";

export type Sender = Pick<Submission, "address" | "caller" | "origin">;

/** Whether a thread, and its owner, have room for a file. Bytes count only once all of a file has arrived. */
export class FileRoom {
  readonly #runtime: Runtime;
  readonly #storage: Transactions;
  readonly #waitUntil: (work: Promise<unknown>) => void;
  /** What the Owner was last told that the files come to. */
  #reportedBytes: number | undefined;

  constructor(runtime: Runtime, storage: Transactions, waitUntil: (work: Promise<unknown>) => void) {
    this.#runtime = runtime;
    this.#storage = storage;
    this.#waitUntil = waitUntil;
  }

  /**
   * Has the Owner list the thread before it stores anything, or erasing all of them could miss it. Throws if a file of
   * the `expected` size would not fit, so that a phone need not send it to find out. Call it holding the mutex.
   */
  async begin({ address, caller, origin }: Sender, expected = 0): Promise<ThreadStore> {
    const storage = this.#storage;
    const quotas = await quotasFor(this.#runtime, caller);
    const files = storage.store?.files;
    // It may be a file that the thread has, sent again.
    const growth = files?.list().some(({ bytes }) => bytes === expected) ? 0 : expected;
    const tooLarge = growth > 0 && this.#threadRefusal({ id: "", mimeType: "", bytes: growth });
    if (tooLarge) throw tooLarge;
    const refusal = await this.#runtime
      .owner(address.owner)
      .beginUpload(address, files?.bytes ?? 0, growth, quotas);
    if (refusal) throw this.#ownerRefusal(refusal, quotas);
    return (
      storage.store ??
      storage.write(() => {
        const store = storage.create(newHeader(address, origin));
        store.touch();
        return store;
      })
    );
  }

  /** Counts a whole file, or resolves to why the thread or its owner is full. Call it holding the mutex. */
  async reserve(
    { address, caller }: Sender,
    { files }: ThreadStore,
    file: StoredFile,
  ): Promise<RelayError | undefined> {
    const tooLarge = this.#threadRefusal(file);
    if (tooLarge || files.find(file.id)) return tooLarge;
    const quotas = await quotasFor(this.#runtime, caller);
    const bytes = files.bytes + file.bytes;
    const refusal = await this.#runtime.owner(address.owner).reserveFileBytes(address, bytes, quotas);
    if (refusal?.limit === "ownerFileBytes") return this.#ownerRefusal(refusal, quotas);
    if (refusal) throw this.#ownerRefusal(refusal, quotas);
    this.#reportedBytes = bytes;
    return undefined;
  }

  /** Each report is the whole count, so the next makes up for one that is lost. */
  report(store: ThreadStore): void {
    const { files, header } = store;
    if (store !== this.#storage.store || !files.wasUsed || files.bytes === this.#reportedBytes) return;
    this.#reportedBytes = files.bytes;
    const noted = this.#runtime.owner(header.owner).noteFileBytes(header.name, files.bytes);
    this.#waitUntil(
      noted.catch(() => {
        this.#reportedBytes = undefined;
      }),
    );
  }

  #threadRefusal(file: StoredFile): RelayError | undefined {
    const { limits } = this.#runtime.config;
    const { store } = this.#storage;
    const limit = store
      ? store.files.limitBrokenBy([file], limits)
      : file.bytes > limits.threadFileBytes && "threadFileBytes";
    return limit ? full(limit, citeLimit(limits, limit), "Start a new thread.") : undefined;
  }

  #ownerRefusal(refusal: QuotaRefusal, quotas: Awaited<ReturnType<typeof quotasFor>>): RelayError {
    const { limits } = this.#runtime.config;
    return refusal.limit === "ownerFileBytes"
      ? full(refusal.limit, citeQuota(limits, quotas, refusal.limit), "Erase a thread first.")
      : quotaError(refusal, limits, quotas);
  }
}

function full(limit: string, cited: string, advice: string): RelayError {
  return new RelayError("too_large", `There is no room for this file in ${cited}. ${advice}`, {
    details: { limit },
  });
}
