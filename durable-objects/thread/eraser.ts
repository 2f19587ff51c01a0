import type { Auditor } from "../../src/audit/auditor.ts";
import type { Erasure, ErasureCause } from "../contracts.ts";
import type { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import type { Alarm } from "./alarm.ts";
import type { Outbox } from "./outbox.ts";
import { reportOf } from "./prepare.ts";
import type { ThreadStore } from "./store.ts";
import type { Transactions } from "./transactions.ts";

export interface EraserParts {
  runtime: Runtime;
  storage: Transactions;
  alarm: Alarm;
  outbox: Outbox;
  mutex: Mutex;
  /** Cancels every run, and resolves once their streams have ended and the agent has been told. */
  endRuns(store: ThreadStore): Promise<unknown>;
  auditor(store: ThreadStore): Auditor;
  waitUntil(work: Promise<unknown>): void;
  advance(): void;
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
    const owner = runtime.owner(header.owner);
    if (requested) await owner.noteErasure(name, requested);
    const cause = requested ?? (await owner.notedErasure(name));
    if (!cause) return null;

    await this.#unread(async () => {
      // The stop goes first, since nothing that a reset could send it again from will be left.
      await endRuns(store);
      // An earlier report may have been lost, and erasing a thread must not erase what it spent.
      if (store.latestRun) await owner.release(name, reportOf(store.latestRun));
      // Before the deletion: after it, a crash would lose the only trace of the agent's copy.
      if (!store.isBlank)
        auditor(store).record({ type: "erasure", cause, upstreamThreadId, upstreamThreadIds });
      if (outbox.isEmpty) await this.#deleteAll();
      else storage.dropThread();
    });
    await owner.unlist(name);
    return { agent, threadId, upstreamThreadId, upstreamThreadIds };
  }

  /** The next step of an object that holds no thread. */
  seeOutboxThrough(): void {
    const { runtime, storage, alarm, outbox, mutex, waitUntil } = this.#parts;
    const isUnused = (): boolean => !storage.store && outbox.isEmpty && outbox.exists;
    if (outbox.isBusy)
      alarm.setNoLaterThan(Math.min(outbox.nextAt, Date.now() + runtime.config.limits.alarmMs));
    else if (!outbox.isEmpty) alarm.setTo(outbox.nextAt);
    else if (isUnused())
      waitUntil(mutex.hold(() => (isUnused() ? this.#unread(() => this.#deleteAll()) : undefined)));
  }

  async #unread(work: () => Promise<void>): Promise<void> {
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
