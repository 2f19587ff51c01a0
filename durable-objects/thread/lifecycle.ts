import { EventType } from "@ag-ui/core";
import { Auditor } from "../../src/audit/auditor.ts";
import { randomHex } from "../../src/base/digest.ts";
import { auditClosing, type RunCounts } from "../../src/run/audit.ts";
import { abandonRun, type Closing } from "../../src/run/closing.ts";
import { InventedIds } from "../../src/run/invented-ids.ts";
import type { Erasure, ErasureCause } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import { Journal } from "./journal.ts";
import { LiveRun, type RunHost } from "./live-run.ts";
import { type PreparedRun, reportOf } from "./prepare.ts";
import type { Header, RunRecord } from "./records.ts";
import { Sockets } from "./sockets.ts";
import { Subscribers, type ThreadFeed } from "./subscribers.ts";

/** A thread's changes of state: a run begins, a run ends, the thread is erased. */
export class Lifecycle implements RunHost {
  readonly subscribers: Subscribers;
  /** Those who are being sent a large `GET T`. They watch no run. */
  readonly readers: Subscribers;
  readonly sockets: Sockets;
  readonly #ctx: DurableObjectState;
  readonly #runtime: Runtime;
  #journal: Journal | undefined;
  #live: LiveRun | undefined;
  /** One wait for the latest write, however many subscribers share it. */
  #confirmation: Promise<void> | undefined;

  constructor(ctx: DurableObjectState, runtime: Runtime) {
    this.#ctx = ctx;
    this.#runtime = runtime;
    const frames: ThreadFeed = {
      head: () => this.#journal?.log.head ?? 0,
      isLive: () => this.#live !== undefined,
      confirmed: () => this.confirmed(),
      framesAfter: (after, until) => this.#stored().log.framesAfter(after, until),
    };
    this.subscribers = new Subscribers(frames);
    this.readers = new Subscribers(frames);
    const feed = {
      head: () => this.#journal?.log.head ?? 0,
      messageAfter: (after: number) => this.#stored().log.messageAfter(after),
    };
    this.sockets = new Sockets(ctx, feed, runtime.config.limits);
    this.#journal = Journal.open(ctx.storage);
    const run = this.#journal?.latestRun;
    if (run?.status === "running") this.#endOrphan(run);
  }

  /** Undefined while the thread stores nothing. */
  get journal(): Journal | undefined {
    return this.#journal;
  }

  get live(): LiveRun | undefined {
    return this.#live;
  }

  begin(prepared: PreparedRun): LiveRun {
    const { storage } = this.#ctx;
    const { header, input, trace } = prepared;
    this.#betweenRuns();
    const live = this.#write(() => {
      this.#journal ??= Journal.create(storage, header);
      const auditor = this.#auditor(header, { runId: input.runId, traceId: trace.traceId });
      return new LiveRun(this, this.#journal, prepared, this.#runtime.config, auditor);
    });
    this.#live = live;
    this.armAlarm();
    this.#notify();
    return live;
  }

  isWatched(): boolean {
    return this.subscribers.count > 0 || this.sockets.count > 0;
  }

  confirmed(): Promise<void> {
    this.#confirmation ??= this.#ctx.storage.sync();
    return this.#confirmation;
  }

  flush(): void {
    this.#write(() => this.#stored().flush());
    this.#notify();
  }

  end(run: RunRecord, closing: Closing, counts: RunCounts): void {
    const journal = this.#stored();
    const { header, upstreamThreadId } = journal;
    const ended = this.#write(() => journal.end(run, closing, this.#runtime.config.limits.logBytes));
    this.#live = undefined;
    this.armAlarm();
    this.#betweenRuns();
    const auditor = this.#auditor(header, run);
    const durationMs = Date.now() - run.startedAt;
    auditClosing(auditor, { ...ended, durationMs, upstreamThreadId }, closing, counts);
    // If this is lost, the Owner asks when the reservation is due.
    this.#ctx.waitUntil(this.#release(header, ended).catch((error) => auditor.fault("release", error)));
  }

  /** While a run is live the alarm keeps the object in memory, or wakes it after a crash. After that it erases. */
  armAlarm(): void {
    const at = this.#live ? Date.now() + this.#live.alarmMs : this.expiresAt;
    if (at !== undefined) this.#ctx.storage.setAlarm(at);
  }

  get expiresAt(): number | undefined {
    return this.#journal && this.#journal.activeAt + this.#runtime.config.limits.retentionMs;
  }

  /** With no cause, it erases only if the Owner has noted one. */
  async erase(requested?: ErasureCause): Promise<Erasure | null> {
    const journal = this.#journal;
    if (!journal) return null;
    const { header } = journal;
    const owner = await this.#runtime.owner(header.owner);
    if (requested) await owner.noteErasure(header.name, requested);
    const cause = requested ?? (await owner.notedErasure(header.name));
    if (!cause) return null;

    this.#live?.cancel();
    this.sockets.close();
    await Promise.all([this.subscribers.close(), this.readers.close()]);
    const { agent, threadId } = header;
    const { upstreamThreadId, upstreamThreadIds } = journal;
    // Before the deletion: after it, a crash would lose the only trace of the agent's copy.
    this.#auditor(header).record({ type: "erasure", cause, upstreamThreadId, upstreamThreadIds });
    this.#journal = undefined;
    await this.#ctx.storage.deleteAll();
    await owner.unlist(header.name);
    return { agent, threadId, upstreamThreadId, upstreamThreadIds };
  }

  #notify(): void {
    this.subscribers.notify();
    this.sockets.notify();
  }

  #betweenRuns(): void {
    this.subscribers.betweenRuns();
    this.sockets.endBy(Date.now());
  }

  /** The object was reset in mid-run. What the agent did since is unknown, so the run is never sent again. */
  #endOrphan(run: RunRecord): void {
    const journal = this.#stored();
    const message = "The relay restarted during this run. The agent may have gone on; it was not called again.";
    const terminal = { type: EventType.RUN_ERROR, code: "relay_restarted", message } as const;
    this.#auditor(journal.header, run).report({ kind: "restart", where: "run", error: message });
    this.end(
      run,
      abandonRun(journal, journal.ledger, {
        terminal,
        agentResponded: journal.log.head > run.openedAt,
        ids: new InventedIds(randomHex(12), "closing"),
      }),
      {
        tools: [],
      },
    );
  }

  async #release(header: Header, run: RunRecord): Promise<void> {
    const report = reportOf(run);
    if (report) await (await this.#runtime.owner(header.owner)).release(header.name, report);
  }

  /** After a failed write, memory is ahead of storage. Only a reset brings them together again. */
  #write<Result>(write: () => Result): Result {
    this.#confirmation = undefined;
    try {
      return this.#ctx.storage.transactionSync(write);
    } catch (error) {
      new Auditor(this.#runtime.config, this.#ctx).fault("storage", error);
      this.#ctx.abort("A write to the thread's storage failed.");
      throw error;
    }
  }

  #stored(): Journal {
    if (!this.#journal) throw new Error("The thread stores nothing.");
    return this.#journal;
  }

  #auditor({ owner, agent, threadId }: Header, run?: { runId: string; traceId: string }): Auditor {
    return new Auditor(this.#runtime.config, this.#ctx, {
      ...owner,
      agent,
      threadId,
      runId: run?.runId,
      traceId: run?.traceId,
    });
  }
}
