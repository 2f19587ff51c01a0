import type { Erasure, ErasureCause, OwnerRpc, ThreadAddress } from "../contracts.ts";
import type { ThreadContext } from "./context.ts";
import { reportOf } from "./prepare.ts";
import type { ThreadStore } from "./store.ts";

export interface EraserParts extends ThreadContext {
  /** Cancels every run, and resolves once their streams have ended and the agent has been told. */
  endRuns(store: ThreadStore): Promise<unknown>;
}

/** Erases a thread. What its outbox still owes is delivered afterwards, and then the object stores nothing. */
export class Eraser {
  /** Pending while the thread is being emptied, when nothing may read it. */
  inProgress: Promise<unknown> | undefined;
  readonly #parts: EraserParts;

  constructor(parts: EraserParts) {
    this.#parts = parts;
  }

  /** Call it holding the mutex. With no cause, it erases only if the Owner has noted one. */
  async erase(requested?: ErasureCause): Promise<Erasure | null> {
    const { runtime, storage, outbox, endRuns, auditor } = this.#parts;
    const { store } = storage;
    if (!store) return null;
    const { header, upstreamThreadId, upstreamThreadIds } = store;
    const { agent, threadId, name } = header;
    // A stub fails for good once its object has been reset, and ending the runs may take seconds.
    const owner = (): DurableObjectStub<OwnerRpc> => runtime.owner(header.owner);
    if (requested) await owner().noteErasure(name, requested);
    const cause = requested ?? (await owner().notedErasure(name));
    if (!cause) return null;

    await this.#whileEmptying(async () => {
      // The agent is told to stop first. Once storage is deleted, a reset would leave nothing to send that from.
      await endRuns(store);
      // An earlier report may have been lost, and erasing a thread must not erase what it spent.
      if (store.latestRun) await owner().release(name, reportOf(store.latestRun));
      // Before the deletion: after it, a crash would lose the only trace of the agent's copy.
      if (!store.isBlank)
        auditor(store).record({ type: "erasure", cause, upstreamThreadId, upstreamThreadIds });
      if (outbox.isEmpty) await this.#deleteAll();
      else storage.dropThread();
    });
    await owner().unlist(name);
    return { agent, threadId, upstreamThreadId, upstreamThreadIds };
  }

  /** A thread is not listed before its first run. If that must wait, the Owner is told, for erasing all threads. */
  noteWaiting({ owner, name }: ThreadAddress, ended: Promise<void>): void {
    const { runtime, storage, waitUntil } = this.#parts;
    if (storage.store) return;
    // An Owner on older code has no such method, and the run does not depend on it.
    waitUntil(
      runtime
        .owner(owner)
        .noteWaiting(name, () => ended)
        .catch(() => {}),
    );
  }

  /** The next step of an object that holds no thread: wait for what its outbox owes, and then delete that table too. */
  drainOutbox(): void {
    const { runtime, storage, alarm, outbox, mutex, waitUntil } = this.#parts;
    const isUnused = (): boolean => !storage.store && outbox.isEmpty && outbox.exists;
    if (outbox.isBusy)
      alarm.setNoLaterThan(Math.min(outbox.nextAt, Date.now() + runtime.config.limits.alarmMs));
    else if (!outbox.isEmpty) alarm.setTo(outbox.nextAt);
    else if (isUnused())
      waitUntil(mutex.hold(() => (isUnused() ? this.#whileEmptying(() => this.#deleteAll()) : undefined)));
  }

  async #whileEmptying(work: () => Promise<void>): Promise<void> {
    const emptied = Promise.withResolvers<void>();
    this.inProgress = emptied.promise;
    try {
      await work();
    } finally {
      this.inProgress = undefined;
      emptied.resolve();
    }
    this.#parts.advance();
  }

  #deleteAll(): Promise<void> {
    const { alarm, outbox, storage } = this.#parts;
    alarm.forget();
    outbox.forget();
    return storage.deleteAll();
  }
}
