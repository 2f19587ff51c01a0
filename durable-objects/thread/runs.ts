import { EventType } from "@ag-ui/core";
import { refuseWhileLive } from "../../src/admission/admit.ts";
import type { Imported } from "../../src/admission/imports.ts";
import { purposeOf, whileRunningOf } from "../../src/admission/queue.ts";
import { Auditor } from "../../src/audit/auditor.ts";
import { RelayError, RunFailure } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { type AuditScope, scopeOf } from "../../src/config/audit-record.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { Config } from "../../src/config/config.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { runCancelled } from "../../src/protocol/catch-up.ts";
import { errorOf, statusAfter, type TerminalEvent } from "../../src/protocol/events.ts";
import { isPending } from "../../src/protocol/stored-answers.ts";
import { ownerAsked } from "../../src/run/announcements.ts";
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
import { estimateTokens } from "../../src/run/usage.ts";
import type { CallEnd } from "../../src/upstream/call.ts";
import { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import { Alarm } from "./alarm.ts";
import { Approvals } from "./approvals.ts";
import { Eraser } from "./eraser.ts";
import { FileLinks } from "./file-links.ts";
import { Files } from "./files.ts";
import { FollowUps } from "./follow-ups.ts";
import { importSteps } from "./importing.ts";
import { agentRunOf } from "./jobs.ts";
import { Line } from "./line.ts";
import { type Closed, closeAsLogged, LiveRun, type LiveRunParts } from "./live-run.ts";
import { withRoomForRun } from "./memory.ts";
import { Outbox } from "./outbox.ts";
import { type PreparedRun, type PrepareSteps, prepareRun, type Submission } from "./prepare.ts";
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
import { withStoredResults } from "./resuming.ts";
import { writeStart } from "./start.ts";
import type { ThreadStore } from "./store.ts";
import { Streams } from "./streams.ts";
import { Tracer } from "./tracer.ts";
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
  readonly line = new Line();
  readonly streams: Streams;
  readonly approvals: Approvals;
  readonly outbox: Outbox;
  readonly eraser: Eraser;
  readonly files: Files;
  readonly links: FileLinks;
  readonly config: Config;
  readonly #ctx: DurableObjectState;
  readonly #runtime: Runtime;
  readonly #storage: Transactions;
  readonly #alarm: Alarm;
  readonly #followUps: FollowUps;
  readonly #tracer: Tracer;
  #live: LiveRun | undefined;
  /** For `guard.input`. They are kept in memory alone, since nothing of a refused request is stored. */
  readonly refusedStateKeys = new Set<string>();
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
    this.links = new FileLinks(this.config, () => this.store);
    this.streams = new Streams(ctx, runtime.config, {
      links: this.links,
      store: () => this.store,
      isLive: () => this.#live !== undefined,
      waitsOnUser: () => this.#waitsOnUser(),
      flush: () => this.#live?.flush(),
      confirmed: () => this.#storage.confirmed(),
    });
    const shared = {
      runtime,
      storage: this.#storage,
      auditor: (store: ThreadStore, run?: RunRecord) => this.#auditor(store, run),
      waitUntil: (work: Promise<unknown>) => ctx.waitUntil(work),
      advance: () => this.advance(),
    };
    this.#followUps = new FollowUps(shared);
    this.#tracer = new Tracer(this.config, shared.waitUntil);
    this.outbox = new Outbox({
      ...shared,
      sql: ctx.storage.sql,
      alarm: this.#alarm,
      auditor: (scope) => this.#auditorIn(scope),
    });
    const { outbox, mutex } = this;
    this.approvals = new Approvals({
      ...shared,
      outbox,
      replaceResuming: (store) => this.#replaceResuming(store),
      waitsOnUser: () => this.#waitsOnUser(),
    });
    this.files = new Files({ ...shared, mutex, links: this.links });
    this.eraser = new Eraser({
      ...shared,
      outbox,
      mutex,
      alarm: this.#alarm,
      endRuns: (store) => this.#endAll(store),
    });
    this.#retireAhead();
    // With work left from before a reset, `advance` may move the alarm that would have sent a lost report again.
    const { store } = this;
    if (store && store.state.queue.length + store.state.unstopped.length > 0) this.#followUps.report(store);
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
    this.approvals.expire(store);
    const next = store.state.queue[0]?.runId;
    const ahead = this.#live?.runId ?? (this.#waitsOnUser() ? undefined : next);
    const awaitsApprovers = store.ledger.answers.some(isPending);
    const thread = { isRunAhead: ahead !== undefined, hasQueue: next !== undefined, awaitsApprovers };
    const disposal = disposalOf(thread, whileRunning, () => purposeOf(input, store, agent, thread.isRunAhead));
    if (disposal === "refuse") return refuseWhileLive(input, store, ahead ?? "", whileRunning);
    if (disposal === "queue") return this.#enqueue(store, submission);
    const held = await this.approvals.hold(store, submission);
    if (held) return held;
    const steps: PrepareSteps = {
      review: ({ changes }) => changes.length > 0 && this.outbox.requireRoomForReceipts(),
      ...(disposal === "interrupt" && { interrupt: () => this.#end(this.#live, { cause: "cancel" }) }),
    };
    return this.#start(await prepareRun(this.#runtime, store, withStoredResults(store, submission), steps));
  }

  /** Call it holding the mutex, on a thread that has had no run. */
  async import(submission: Submission, imported: Imported): Promise<void> {
    const { caller, address } = submission;
    const auditor = this.#auditorIn({ ...scopeOf(caller), agent: address.agent, threadId: address.threadId });
    const steps = importSteps(submission, imported, this.config, auditor);
    this.#start(await prepareRun(this.#runtime, this.store, submission, steps));
  }

  async #enqueue(store: ThreadStore, submission: Submission): Promise<RunRecord> {
    const { run, entry, job, dropped } = queuedRun(store, submission);
    await countQueued(this.#runtime, submission, entry);
    this.#storage.write(() => store.enqueue(run, entry, job));
    auditOpening(this.#auditor(store, run), { changes: [], dropped });
    this.advance();
    return run;
  }

  // 2. The thread takes its next step.

  /** Called after every command that changes something, every run's end, every wake and every alarm. */
  advance(): void {
    const { store } = this;
    if (this.eraser.inProgress) return;
    this.outbox.send();
    if (store) this.#takeStep(store);
    else this.eraser.seeOutboxThrough();
  }

  #takeStep(store: ThreadStore): void {
    this.#followUps.stopAgents(store);
    const step = this.#starting === undefined ? this.#nextStep(store) : undefined;
    if (step?.do === "recover") this.#recover(store);
    else if (step?.do === "lapse") this.approvals.expire(store);
    else if (step?.do === "expire")
      this.#dropQueued(store, step.runId, waitedTooLong(this.#limits(store)), "expired");
    else {
      if (step?.do === "start") {
        this.#starting = step.runId;
        this.#ctx.waitUntil(this.mutex.hold(() => this.#startQueued(store, step.runId)));
      }
      // While there is work in memory, the alarm keeps the object there, or wakes it after a reset.
      const until = Math.min(step?.do === "wait" ? step.until : Number.POSITIVE_INFINITY, this.outbox.nextAt);
      const isBusy = this.#live || this.#starting !== undefined || this.#followUps.isBusy || this.outbox.isBusy;
      if (isBusy) this.#alarm.setNoLaterThan(Math.min(until, Date.now() + this.#limits(store).alarmMs));
      else this.#alarm.setTo(Math.min(until, this.#expiresAt(store), store.files.nextCheckAt));
      this.streams.update();
    }
  }

  /** Call it holding the mutex. */
  async onAlarm(): Promise<void> {
    const { store } = this;
    this.#alarm.forget();
    if (store && !this.#live && this.#expiresAt(store) <= Date.now()) await this.eraser.erase("retention");
    else if (store && !this.#live) {
      this.#followUps.report(store);
      this.files.sweep(store);
    }
    this.advance();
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
  async #prepareQueued(store: ThreadStore, entry: QueueEntry): Promise<PreparedRun | undefined> {
    const { runId, resets = 0 } = entry;
    const limits = this.#limits(store);
    try {
      if (resets > limits.resets) throw resetTooOften(limits);
      // If starting this run is what reset the object, only a count that is stored first can end that.
      if (!this.#hasStartedRun) {
        this.#storage.write(() => store.amendQueued(runId, { resets: resets + 1 }));
        await this.#storage.confirmed();
      }
      // It holds the mutex, so it waits no longer than a hook may, and is then tried again.
      const need = {
        owner: store.header.owner,
        store,
        limits,
        waitMs: Math.min(limits.hookMs, limits.memoryWaitMs),
      };
      return await withRoomForRun(need, () => prepareQueued(this.#runtime, store, runId));
    } catch (error) {
      const run = store.run(runId);
      if (run?.status !== "queued") return undefined;
      const refusal = error instanceof RunFailure ? error : asRefusal(error, this.#auditor(store, run));
      const retry = refusal instanceof RelayError && retryAfter(refusal, entry, Date.now());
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
      const auditor = this.#auditor(store, {
        runId: input.runId,
        traceId: trace.traceId,
        actor: caller.actor?.subject,
      });
      if (store.resuming?.runId !== input.runId) this.#replaceResuming(store);
      if (admission.rewind?.changesHistory) this.files.checkAgain(store);
      this.approvals.announce(store, admission.changes, auditor);
      const filters = filtersFor({ agent, headers }, store.conversation, this.config, auditor);
      return { store, auditor, filters, ...writeStart(store, prepared, filters) };
    });
    auditOpening(auditor, admission);
    auditDecisions(auditor, decisions);
    const live = this.#goLive(agent, { store, run, job, filters, auditor });
    this.streams.update();
    if (!admission.needsAgent) this.#end(live, undefined);
    else {
      this.#follow(
        live,
        live.post({ ...post, files: this.links.forAgent(store, prepared.origin) }, this.#followUps.latestStop),
      );
      this.#advanceSoon(live);
    }
    return run;
  }

  // 4. After a reset the run is rejoined, if its agent is resumable. It is never sent again.

  /** Before anything reads the log. Nothing is sent ahead until some event of the agent's is stored. */
  #retireAhead(): void {
    const { store } = this;
    const run = store?.latestRun;
    if (store && run?.isEager && run.status === "running" && store.log.head > run.openedAt)
      this.#storage.write(() => store.log.retireAhead());
  }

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
    this.#followUps.report(store);
    this.advance();
  }

  // 5. A run ends, by itself or by a cancel.

  /** A run that has ended already, or does not exist, is left as it is. */
  async cancel(runId: string, caller: Caller): Promise<void> {
    const cancelNow = (): void => {
      const { store } = this;
      if (this.#live?.runId === runId) this.#end(this.#live, { cause: "cancel" });
      else if (store?.run(runId)?.status === "queued")
        this.#dropQueued(
          store,
          runId,
          runCancelled({ threadId: store.header.threadId, runId }),
          "withdrawn",
          caller,
        );
    };
    if (this.store?.run(runId)) cancelNow();
    // A run that is not known may be waiting for its own hooks.
    else await this.mutex.hold(cancelNow);
  }

  /** If it was to resume the thread, every yes that it would have taken to the agent ends as `outcome`. */
  #dropQueued(
    store: ThreadStore,
    runId: string,
    terminal: TerminalEvent,
    outcome: "withdrawn" | "expired" = "withdrawn",
    owner?: Caller,
  ): void {
    const spans = this.#tracer.beginQueued(store, runId);
    this.#storage.write(() => {
      if (store.resuming?.runId === runId) this.approvals.abandon(store, outcome, owner);
      this.#dequeue(store, runId, terminal);
    });
    this.#tracer.end(spans, terminal, this.#auditor(store, store.run(runId)));
    this.advance();
  }

  /** Another run takes the stored answers. If this one has messages of its own, it stays queued for them. */
  #replaceResuming(store: ThreadStore): void {
    if (!store.resuming) return;
    const { runId, messageIds } = store.resuming;
    if (messageIds.length > 0) store.amendQueued(runId, { resumes: undefined });
    else this.#dequeue(store, runId, runCancelled({ threadId: store.header.threadId, runId }));
  }

  #dequeue(store: ThreadStore, runId: string, terminal: TerminalEvent): void {
    store.dropQueued(runId, terminal);
    const record = { type: "dequeued", status: statusAfter(terminal), code: errorOf(terminal)?.code } as const;
    this.#auditor(store, store.run(runId)).record(record);
  }

  #end(live: LiveRun | undefined, end: CallEnd | undefined): void {
    const { store } = this;
    const run = store?.latestRun;
    if (!live || live !== this.#live || !store || !run) return;
    this.#close(store, run, live.close(end), live.call.needsStop);
  }

  /** One commit holds the run's last events, its checkpoint, the ledger and all that others must be told of it. */
  #close(store: ThreadStore, run: StartedRun, closed: Closed, needsStop: boolean): void {
    const { closing, counts } = closed;
    const { upstreamThreadId } = store;
    const live = this.#live;
    const ended = { ...run, estimatedTokens: this.#estimate(store, closed) };
    this.#storage.write(() =>
      store.end(ended, closing, this.config.limits.logBytes, needsStop, live?.appInput),
    );
    this.#live = undefined;
    const audited = { ...run, durationMs: Math.max(0, Date.now() - run.startedAt), upstreamThreadId };
    const auditor = this.#auditor(store, run);
    auditClosing(auditor, audited, closing, counts);
    this.#tracer.end(live?.spans ?? this.#tracer.begin(store, run), closing.terminal, auditor);
    for (const lock of closing.ledger.locks) auditor.announce(ownerAsked(lock));
    this.#followUps.stopAgents(store, live);
    this.files.report(store);
    this.#followUps.report(store);
    this.advance();
  }

  #estimate(store: ThreadStore, { closing, agentResponded, wasStopped }: Closed): number | undefined {
    if (!this.#runtime.countsTokens) return undefined;
    const { conversation } = store;
    const progress = { agentResponded, wasStopped, conversation, sideInput: this.#live?.sideInput };
    return estimateTokens(closing.terminal, progress, this.#limits(store), this.#agent(store));
  }

  // 6. The thread is erased, and its runs with it.

  #endAll(store: ThreadStore): Promise<unknown> {
    const { threadId } = store.header;
    for (const { runId } of store.state.queue)
      this.#dropQueued(store, runId, runCancelled({ threadId, runId }));
    this.#end(this.#live, { cause: "cancel" });
    return Promise.all([this.streams.close(), this.#followUps.latestStop, this.#followUps.reported]);
  }

  // Plumbing.

  /** Notes which of `guard.input`'s rules matched in a request that was accepted. */
  auditSensitiveInput(rules: string[], run?: RunRecord): void {
    if (rules.length > 0 && this.store)
      this.#auditor(this.store, run).record({
        type: "alert",
        alert: "sensitive_input",
        reason: rules.join(", "),
      });
  }

  #goLive(
    agent: Agent,
    parts: Omit<LiveRunParts, "agentRun" | "spans" | "isWatched" | "notify" | "write" | "confirmed">,
  ): LiveRun {
    const { store, run, job } = parts;
    this.#live = new LiveRun({
      ...parts,
      agentRun: agentRunOf(this.config, agent, store.header, run, job),
      spans: this.#tracer.begin(store, run),
      isWatched: () => this.streams.isWatched,
      notify: () => this.streams.notify(),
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
    return { run, queue, locks: ledger.locks, answers: ledger.answers, awaitsResults, activeAt };
  }

  #nextStep(store: ThreadStore): Step {
    return nextStep(this.#situation(store), this.#limits(store), Date.now());
  }

  #waitsOnUser(): boolean {
    const { store } = this;
    return store !== undefined && waitsOnUser(this.#situation(store), this.#limits(store), Date.now());
  }

  #expiresAt({ state, isDraft, isBlank }: ThreadStore): number {
    if (isBlank) return state.activeAt;
    const { retentionMs, unusedFileMs } = this.config.limits;
    return state.activeAt + (isDraft ? Math.min(retentionMs, unusedFileMs) : retentionMs);
  }

  #agent({ header }: ThreadStore): Agent | undefined {
    return this.config.agents.get(header.agent);
  }

  #limits(store: ThreadStore): Limits {
    return (this.#agent(store) ?? this.config).limits;
  }

  #auditor({ header }: ThreadStore, run?: Pick<RunRecord, "runId" | "traceId" | "actor">): Auditor {
    const { owner, agent, threadId } = header;
    const scope = { ...owner, actor: run?.actor, agent, threadId, runId: run?.runId, traceId: run?.traceId };
    return this.#auditorIn(scope);
  }

  #auditorIn(scope: AuditScope): Auditor {
    const waitUntil = (work: Promise<unknown>): void => this.#ctx.waitUntil(work);
    return new Auditor(this.config, { waitUntil, announce: (event) => this.outbox.addEvent(event) }, scope);
  }
}
