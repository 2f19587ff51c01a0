import { EventType } from "@ag-ui/core";
import { refuseWhileLive } from "../../src/admission/admit.ts";
import { purposeOf, whileRunningOf } from "../../src/admission/queue.ts";
import { Auditor } from "../../src/audit/auditor.ts";
import { RelayError, RunFailure } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { Config } from "../../src/config/config.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { runCancelled } from "../../src/protocol/catch-up.ts";
import { errorOf, statusAfter, type TerminalEvent } from "../../src/protocol/events.ts";
import { auditClosing, auditDecisions, auditOpening } from "../../src/run/audit.ts";
import { filtersFor } from "../../src/run/filters.ts";
import {
  disposalOf,
  nextStep,
  type QueueEntry,
  type Situation,
  type Step,
  waitsOnUser,
} from "../../src/run/step.ts";
import type { CallEnd } from "../../src/upstream/call.ts";
import type { Erasure, ErasureCause } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import { Alarm } from "./alarm.ts";
import { agentRunOf } from "./jobs.ts";
import { type Closed, closeAsLogged, LiveRun, type LiveRunParts } from "./live-run.ts";
import { Mutex } from "./mutex.ts";
import { Outbox } from "./outbox.ts";
import { type PreparedRun, prepareRun, reportOf, type Submission } from "./prepare.ts";
import {
  asRefusal,
  countQueued,
  expectsResults,
  prepareQueued,
  queuedRun,
  refusedAtStart,
  resetTooOften,
  retryAfter,
  waitedTooLong,
} from "./queue.ts";
import type { RunRecord, StartedRun } from "./records.ts";
import { writeStart } from "./start.ts";
import type { ThreadStore } from "./store.ts";
import { Streams } from "./streams.ts";
import { Transactions } from "./transactions.ts";

/** A run's alarm is set this long after its start, so that the call to the agent does not wait for it. */
const ALARM_DELAY_MS = 50;
const RESTARTED = "The relay restarted during this run. The agent may have gone on; it was not called again.";

/**
 * The life of a thread's runs, from top to bottom.
 *
 *     queued ─▶ running ─▶ completed | interrupted | cancelled | failed
 *                 ▲  │ after a reset, if the agent is resumable
 *                 └──┘
 *
 * A request submits a run or cancels one, and is then only a subscriber. All else follows from `advance`.
 */
export class Runs {
  readonly mutex = new Mutex();
  readonly streams: Streams;
  readonly config: Config;
  /** Pending while the thread is being emptied, when nothing may read it. */
  erasing: Promise<unknown> | undefined;
  readonly #ctx: DurableObjectState;
  readonly #runtime: Runtime;
  readonly #storage: Transactions;
  readonly #alarm: Alarm;
  readonly #outbox: Outbox;
  #live: LiveRun | undefined;
  /** The queued run that is being prepared. */
  #starting: string | undefined;
  /** Whether a run has started since the object woke. */
  #hasStartedRun = false;

  constructor(ctx: DurableObjectState, runtime: Runtime) {
    this.#ctx = ctx;
    this.#runtime = runtime;
    this.config = runtime.config;
    this.#storage = new Transactions(ctx, runtime.config);
    this.#alarm = new Alarm(ctx.storage, this.store && this.#expiresAt(this.store));
    this.streams = new Streams(ctx, runtime.config, {
      store: () => this.store,
      isLive: () => this.#live !== undefined,
      waitsOnUser: () => this.#waitsOnUser(),
      flush: () => this.#live?.flush(),
      confirmed: () => this.#storage.confirmed(),
    });
    this.#outbox = new Outbox({
      runtime,
      storage: this.#storage,
      auditor: (store, run) => this.#auditor(store, run),
      waitUntil: (work) => ctx.waitUntil(work),
      onChange: () => this.advance(),
    });
    // With work left from before a reset, `advance` may move the alarm that would have sent a lost report again.
    const { store } = this;
    if (store && store.state.queue.length + store.state.unstopped.length > 0) this.#outbox.report(store);
    this.advance();
  }

  /** Undefined while the thread stores nothing. */
  get store(): ThreadStore | undefined {
    return this.#storage.store;
  }

  // 1. A request submits a run, which starts now or joins the queue.

  /** Call it holding the mutex. Resolves once the run is stored, and rejects, having stored nothing, if it is refused. */
  async submit(submission: Submission): Promise<RunRecord> {
    const { store } = this;
    const { input, agent } = submission;
    const whileRunning = whileRunningOf(input, agent);
    if (!store) return this.#start(await prepareRun(this.#runtime, store, submission));
    const next = store.state.queue[0]?.runId;
    const ahead = this.#live?.runId ?? (this.#waitsOnUser() ? undefined : next);
    const thread = { isRunAhead: ahead !== undefined, hasQueue: next !== undefined };
    switch (disposalOf(thread, whileRunning, () => purposeOf(input, store, agent, thread.isRunAhead))) {
      case "start":
        return this.#start(await prepareRun(this.#runtime, store, submission));
      case "interrupt": {
        const interrupt = (): void => this.#end(this.#live, { cause: "cancel" });
        return this.#start(await prepareRun(this.#runtime, store, submission, { interrupt }));
      }
      case "queue":
        return this.#enqueue(store, submission);
      case "refuse":
        return refuseWhileLive(input, store, ahead ?? "", whileRunning);
    }
  }

  async #enqueue(store: ThreadStore, submission: Submission): Promise<RunRecord> {
    const { run, entry, job, dropped } = queuedRun(store, submission);
    await countQueued(this.#runtime, store);
    this.#storage.write(() => store.enqueue(run, entry, job));
    auditOpening(this.#auditor(store, run), { answers: [], dropped });
    this.advance();
    return run;
  }

  // 2. The thread takes its next step.

  /** Called after every command that changes something, every run's end, every wake and every alarm. */
  advance(): void {
    const { store } = this;
    if (!store || this.erasing) return;
    this.#outbox.stopAgents(store);
    const step = this.#starting === undefined ? this.#nextStep(store) : undefined;
    if (step?.do === "recover") this.#recover(store);
    else if (step?.do === "expire") this.#dropQueued(store, step.runId, waitedTooLong(this.#limits(store)));
    else {
      if (step?.do === "start") {
        this.#starting = step.runId;
        this.#ctx.waitUntil(this.mutex.hold(() => this.#startQueued(store, step.runId)));
      }
      // While there is work in memory, the alarm keeps the object there, or wakes it after a reset.
      const until = step?.do === "wait" ? step.until : Number.POSITIVE_INFINITY;
      const isBusy = this.#live || this.#starting !== undefined || this.#outbox.isBusy;
      if (isBusy) this.#alarm.setNoLaterThan(Math.min(until, Date.now() + this.#limits(store).alarmMs));
      else this.#alarm.setTo(Math.min(until, this.#expiresAt(store)));
      this.streams.update();
    }
  }

  /** Call it holding the mutex. */
  async onAlarm(): Promise<void> {
    const { store } = this;
    this.#alarm.forget();
    if (store && !this.#live && this.#expiresAt(store) <= Date.now()) await this.erase("retention");
    else if (store) {
      if (!this.#live) this.#outbox.report(store);
      this.advance();
    }
  }

  /** The hooks, the quotas and admission are asked now, as if the request had only just come. */
  async #startQueued(store: ThreadStore, runId: string): Promise<void> {
    // A request that held the mutex first may have started a run, or erased the thread.
    const step = store === this.store ? this.#nextStep(store) : undefined;
    const [entry] = store.state.queue;
    const isDue = entry && step?.do === "start" && step.runId === runId;
    const prepared = isDue ? await this.#prepareQueued(store, entry) : undefined;
    this.#starting = undefined;
    if (prepared && store.run(runId)?.status === "queued") this.#start(prepared);
    else this.advance();
  }

  /** Undefined if the run has left the queue, or is to be tried again later. */
  async #prepareQueued(
    store: ThreadStore,
    { runId, retry: last, resets = 0 }: QueueEntry,
  ): Promise<PreparedRun | undefined> {
    const limits = this.#limits(store);
    try {
      if (resets > limits.resets) throw resetTooOften(limits);
      // If starting this run is what reset the object, only a count that is stored first can end that.
      if (!this.#hasStartedRun) {
        this.#storage.write(() => store.amendQueued(runId, { resets: resets + 1 }));
        await this.#storage.confirmed();
      }
      return await prepareQueued(this.#runtime, store, runId);
    } catch (error) {
      const run = store.run(runId);
      if (run?.status !== "queued") return undefined;
      const refusal = error instanceof RunFailure ? error : asRefusal(error, this.#auditor(store, run));
      const retry = refusal instanceof RelayError && retryAfter(refusal, last, Date.now());
      if (retry) this.#storage.write(() => store.amendQueued(runId, { retry, resets: 0 }));
      else this.#dropQueued(store, runId, refusedAtStart(refusal));
      return undefined;
    }
  }

  // 3. A run starts. One commit holds its opening and its spent locks, and then the agent is called.
  // From there until it ends, live-run.ts carries its events to the log.

  #start(prepared: PreparedRun): StartedRun {
    const { agent, admission, caller, header, headers, input, trace } = prepared;
    this.#hasStartedRun = true;
    this.streams.update();
    const { store, auditor, filters, run, job, post, decisions } = this.#storage.write(() => {
      const store = this.#storage.create(header);
      const auditor = this.#auditor(store, { runId: input.runId, traceId: trace.traceId });
      const filters = filtersFor({ agent, headers }, store.conversation, this.config, auditor);
      return { store, auditor, filters, ...writeStart(store, prepared, filters) };
    });
    auditOpening(auditor, admission);
    auditDecisions(auditor, decisions, caller);
    const live = this.#goLive(agent, { store, run, job, filters, auditor });
    this.streams.update();
    if (!admission.needsAgent) this.#end(live, undefined);
    else {
      this.#follow(live, live.post(post, this.#outbox.latestStop));
      this.#advanceSoon(live);
    }
    return run;
  }

  // 4. After a reset the run is rejoined, if its agent is resumable. It is never sent again.

  #recover(store: ThreadStore): void {
    const previous = store.latestRun;
    if (!previous) return;
    const run = { ...previous, resets: (previous.resets ?? 0) + 1 };
    const auditor = this.#auditor(store, run);
    const agent = this.#agent(store);
    const job = store.runningJob(run);
    // A run that itself resets the object, by its size say, would otherwise do so for as long as it may last.
    if (!job || !agent || run.resets > agent.limits.resets) {
      const message =
        job && agent
          ? `The relay restarted more often during this run than ${citeLimit(agent.limits, "resets")}.`
          : RESTARTED;
      auditor.report({ kind: "restart", where: "run", error: message });
      const closing = closeAsLogged(store, run, {
        type: EventType.RUN_ERROR,
        code: "relay_restarted",
        message,
      });
      this.#close(store, run, closing, job !== undefined);
      return;
    }
    auditor.report({ kind: "restart", where: "rejoin", error: "The relay restarted, and rejoins this run." });
    this.#storage.write(() => store.amend(run));
    store.keepsOriginals = job.opening === null;
    const replayFrom = store.conversationAtOpening(job);
    const filters = filtersFor({ agent, headers: {} }, replayFrom, this.config, auditor);
    const live = this.#goLive(agent, { store, run, job, filters, auditor, replayFrom });
    this.#follow(live, live.rejoin());
    this.#outbox.report(store);
    this.advance();
  }

  // 5. A run ends, by itself or by a cancel.

  /** A run that has ended already, or does not exist, is left as it is. */
  async cancel(runId: string): Promise<void> {
    const cancelNow = (): void => {
      const { store } = this;
      if (this.#live?.runId === runId) this.#end(this.#live, { cause: "cancel" });
      else if (store?.run(runId)?.status === "queued")
        this.#dropQueued(store, runId, runCancelled({ threadId: store.header.threadId, runId }));
    };
    if (this.store?.run(runId)) cancelNow();
    // A run that is not known may be waiting for its own hooks.
    else await this.mutex.hold(cancelNow);
  }

  #dropQueued(store: ThreadStore, runId: string, terminal: TerminalEvent): void {
    this.#storage.write(() => store.dropQueued(runId, terminal));
    const record = { type: "dequeued", status: statusAfter(terminal), code: errorOf(terminal)?.code } as const;
    this.#auditor(store, store.run(runId)).record(record);
    this.advance();
  }

  #end(live: LiveRun | undefined, end: CallEnd | undefined): void {
    const { store } = this;
    const run = store?.latestRun;
    if (!live || live !== this.#live || !store || !run) return;
    this.#close(store, run, live.close(end), live.call.needsStop);
  }

  /** One commit holds the run's last events, its checkpoint, the ledger and what the outbox owes for it. */
  #close(store: ThreadStore, run: StartedRun, { closing, counts }: Closed, needsStop: boolean): void {
    const { upstreamThreadId } = store;
    const live = this.#live;
    this.#storage.write(() => store.end(run, closing, this.config.limits.logBytes, needsStop));
    this.#live = undefined;
    const audited = { ...run, durationMs: Math.max(0, Date.now() - run.startedAt), upstreamThreadId };
    auditClosing(this.#auditor(store, run), audited, closing, counts);
    this.#outbox.stopAgents(store, live);
    this.#outbox.report(store);
    this.advance();
  }

  // 6. The thread is erased, and its runs with it.

  /** Call it holding the mutex. With no cause, it erases only if the Owner has noted one. */
  async erase(requested?: ErasureCause): Promise<Erasure | null> {
    const { store } = this;
    if (!store) return null;
    const { header, upstreamThreadId, upstreamThreadIds } = store;
    const { agent, threadId, name } = header;
    const owner = this.#runtime.owner(header.owner);
    if (requested) await owner.noteErasure(name, requested);
    const cause = requested ?? (await owner.notedErasure(name));
    if (!cause) return null;

    const emptied = Promise.withResolvers<void>();
    this.erasing = emptied.promise;
    try {
      for (const { runId } of store.state.queue)
        this.#dropQueued(store, runId, runCancelled({ threadId, runId }));
      this.#end(this.#live, { cause: "cancel" });
      // The stop goes first, since nothing that a reset could send it again from will be left.
      await Promise.all([this.streams.close(), this.#outbox.latestStop]);
      // An earlier report may have been lost, and erasing a thread must not erase what it spent.
      if (store.latestRun) await owner.release(name, reportOf(store.latestRun));
      // Before the deletion: after it, a crash would lose the only trace of the agent's copy.
      this.#auditor(store).record({ type: "erasure", cause, upstreamThreadId, upstreamThreadIds });
      this.#alarm.forget();
      await this.#storage.deleteAll();
    } finally {
      this.erasing = undefined;
      emptied.resolve();
    }
    await owner.unlist(name);
    return { agent, threadId, upstreamThreadId, upstreamThreadIds };
  }

  // Plumbing.

  #goLive(agent: Agent, parts: Omit<LiveRunParts, "agentRun" | "isWatched" | "write" | "confirmed">): LiveRun {
    const { store, run, job } = parts;
    this.#live = new LiveRun({
      ...parts,
      agentRun: agentRunOf(this.config, agent, store.header, run, job),
      isWatched: () => this.streams.isWatched,
      confirmed: () => this.#storage.confirmed(),
      write: (change) => {
        this.#storage.write(change);
        this.streams.notify();
      },
    });
    return this.#live;
  }

  // These two are methods so that their closures, which last as long as the run, do not hold its request.
  #follow(live: LiveRun, call: Promise<CallEnd>): void {
    this.#ctx.waitUntil(call.then((end) => this.#end(live, end)));
  }

  #advanceSoon(live: LiveRun): void {
    setTimeout(() => live === this.#live && this.advance(), ALARM_DELAY_MS);
  }

  #situation(store: ThreadStore): Situation {
    const { queue, ledger, activeAt } = store.state;
    const run = this.#live ? "live" : store.latestRun?.status === "running" ? "orphaned" : "none";
    const awaitsResults = run === "none" && expectsResults(store);
    return { run, queue, locks: ledger.locks, awaitsResults, activeAt };
  }

  #nextStep(store: ThreadStore): Step {
    return nextStep(this.#situation(store), this.#limits(store), Date.now());
  }

  #waitsOnUser(): boolean {
    const { store } = this;
    return store !== undefined && waitsOnUser(this.#situation(store), this.#limits(store), Date.now());
  }

  #expiresAt({ state }: ThreadStore): number {
    return state.activeAt + this.config.limits.retentionMs;
  }

  #agent({ header }: ThreadStore): Agent | undefined {
    return this.config.agents.get(header.agent);
  }

  #limits(store: ThreadStore): Limits {
    return (this.#agent(store) ?? this.config).limits;
  }

  #auditor({ header }: ThreadStore, run?: { runId: string; traceId: string }): Auditor {
    const { owner, agent, threadId } = header;
    const scope = { ...owner, agent, threadId, runId: run?.runId, traceId: run?.traceId };
    return new Auditor(this.config, this.#ctx, scope);
  }
}
