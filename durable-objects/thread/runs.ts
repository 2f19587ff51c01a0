import { EventType } from "@ag-ui/core";
import { refuseWhileLive } from "../../src/admission/admit.ts";
import type { Imported } from "../../src/admission/imports.ts";
import { purposeOf, whileRunningOf } from "../../src/admission/queue.ts";
import type { Agent } from "../../src/config/agent.ts";
import { scopeOf } from "../../src/config/audit-record.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { Config } from "../../src/config/config.ts";
import { citeLimit } from "../../src/config/limits.ts";
import { isPending } from "../../src/protocol/stored-answers.ts";
import { ownerAsked } from "../../src/run/announcements.ts";
import { auditClosing, auditDecisions, auditOpening } from "../../src/run/audit.ts";
import { filtersFor } from "../../src/run/filters.ts";
import { handlingOf } from "../../src/run/step.ts";
import { estimateTokens } from "../../src/run/usage.ts";
import type { CallEnd } from "../../src/upstream/call.ts";
import type { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import { Approvals } from "./approvals.ts";
import { openContext, type ThreadContext } from "./context.ts";
import { Eraser } from "./eraser.ts";
import { FileLinks } from "./file-links.ts";
import { Files } from "./files.ts";
import { FollowUps } from "./follow-ups.ts";
import { importSteps } from "./importing.ts";
import { agentRunOf } from "./jobs.ts";
import { Line } from "./line.ts";
import { type Closed, closeAsLogged, LiveRun, type LiveRunParts } from "./live-run.ts";
import type { Outbox } from "./outbox.ts";
import { type PreparedRun, type PrepareSteps, prepareRun, type Submission } from "./prepare.ts";
import { Queue } from "./queue.ts";
import type { RunRecord, StartedRun } from "./records.ts";
import { withStoredResults } from "./resuming.ts";
import { writeStart } from "./start.ts";
import type { ThreadStore } from "./store.ts";
import { Streams } from "./streams.ts";
import { Tracer } from "./tracer.ts";
import type { Transactions } from "./transactions.ts";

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
 * queue.ts tells how a run waits, and approvals.ts how an answer does.
 */
export class Runs {
  readonly mutex: Mutex;
  readonly line = new Line();
  readonly streams: Streams;
  readonly approvals: Approvals;
  readonly outbox: Outbox;
  readonly eraser: Eraser;
  readonly files: Files;
  readonly links: FileLinks;
  readonly config: Config;
  readonly #context: ThreadContext;
  readonly #runtime: Runtime;
  readonly #storage: Transactions;
  readonly #queue: Queue;
  readonly #followUps: FollowUps;
  readonly #tracer: Tracer;
  #live: LiveRun | undefined;
  /** For `guard.input`. They are kept in memory alone, since nothing of a refused request is stored. */
  readonly refusedStateKeys = new Set<string>();

  constructor(ctx: DurableObjectState, runtime: Runtime) {
    const context = openContext(ctx, runtime, () => this.advance());
    const isLive = (): boolean => this.#live !== undefined;
    this.#context = context;
    this.#runtime = runtime;
    this.#storage = context.storage;
    this.config = runtime.config;
    this.mutex = context.mutex;
    this.outbox = context.outbox;
    this.links = new FileLinks(this.config, () => this.store);
    this.#followUps = new FollowUps(context);
    this.#tracer = new Tracer(this.config, context.waitUntil);
    this.#queue = new Queue({
      ...context,
      tracer: this.#tracer,
      isLive,
      start: (prepared) => this.#start(prepared),
      voidAnswers: (store, outcome, owner) => this.approvals.abandon(store, outcome, owner),
    });
    this.streams = new Streams(ctx, runtime.config, {
      links: this.links,
      store: () => this.store,
      isLive,
      waitsOnUser: () => this.#queue.waitsOnUser(),
      flush: () => this.#live?.flush(),
      confirmed: () => this.#storage.confirmed(),
    });
    this.approvals = new Approvals({ ...context, queue: this.#queue });
    this.files = new Files({ ...context, links: this.links });
    this.eraser = new Eraser({ ...context, endRuns: (store) => this.#endAll(store) });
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
    const ahead = this.#live?.runId ?? (this.#queue.waitsOnUser() ? undefined : next);
    const awaitsApprovers = store.ledger.answers.some(isPending);
    const thread = { isRunAhead: ahead !== undefined, hasQueue: next !== undefined, awaitsApprovers };
    const handling = handlingOf(thread, whileRunning, () => purposeOf(input, store, agent, thread.isRunAhead));
    if (handling === "refuse") return refuseWhileLive(input, store, ahead ?? "", whileRunning);
    if (handling === "queue") return this.#queue.add(store, submission);
    const posted = this.approvals.judge(store, withStoredResults(store, submission));
    if (posted.judged?.answers.some(({ stored }) => isPending(stored)))
      return this.approvals.hold(store, posted);
    const steps: PrepareSteps = {
      review: ({ changes }) => changes.length > 0 && this.outbox.requireRoomForReceipts(),
      ...(handling === "interrupt" && { interrupt: () => this.#end(this.#live, { cause: "cancel" }) }),
    };
    return this.#start(await prepareRun(this.#runtime, store, posted, steps));
  }

  /** Call it holding the mutex, on a thread that has had no run. */
  async import(submission: Submission, imported: Imported): Promise<void> {
    const { caller, address } = submission;
    const auditor = this.#context.auditorIn({
      ...scopeOf(caller),
      agent: address.agent,
      threadId: address.threadId,
    });
    const steps = importSteps(submission, imported, this.config, auditor);
    this.#start(await prepareRun(this.#runtime, this.store, submission, steps));
  }

  // 2. The thread takes its next step.

  /** Called after every command that changes something, every run's end, every wake and every alarm. */
  advance(): void {
    const { store } = this;
    if (this.eraser.inProgress) return;
    this.outbox.send();
    if (store) this.#takeStep(store);
    else this.eraser.drainOutbox();
  }

  #takeStep(store: ThreadStore): void {
    this.#followUps.stopAgents(store);
    const step = this.#queue.isStarting ? undefined : this.#queue.nextStep(store);
    if (step?.do === "recover") this.#recover(store);
    else if (step?.do === "expireAnswers") this.approvals.expire(store);
    else if (step?.do === "expireRun") this.#queue.expire(store, step.runId);
    else {
      if (step?.do === "start") this.#queue.start(store, step.runId);
      this.#setAlarm(store, step?.do === "wait" ? step.until : Number.POSITIVE_INFINITY);
      this.streams.update();
    }
  }

  #setAlarm(store: ThreadStore, nextStepAt: number): void {
    const { alarm, limits, expiresAt } = this.#context;
    const until = Math.min(nextStepAt, this.outbox.nextAt);
    const isBusy = this.#live || this.#queue.isStarting || this.#followUps.isBusy || this.outbox.isBusy;
    // While there is work in memory, the alarm keeps the object there, or wakes it after a reset.
    if (isBusy) alarm.setNoLaterThan(Math.min(until, Date.now() + limits(store).alarmMs));
    else alarm.setTo(Math.min(until, expiresAt(store), store.files.nextCheckAt));
  }

  /** Call it holding the mutex. */
  async onAlarm(): Promise<void> {
    const { store } = this;
    this.#context.alarm.forget();
    if (store && !this.#live && this.#context.expiresAt(store) <= Date.now())
      await this.eraser.erase("retention");
    else if (store && !this.#live) {
      this.#followUps.report(store);
      this.files.sweep(store);
    }
    this.advance();
  }

  // 3. A run starts. One commit holds its opening and its spent locks, and then the agent is called.
  // From there until it ends, live-run.ts carries its events to the log.

  #start(prepared: PreparedRun): StartedRun {
    const { agent, admission, caller, header, headers, input, trace } = prepared;
    this.#queue.hasStartedRun = true;
    this.streams.update();
    const { store, auditor, filters, run, job, post, decisions } = this.#storage.write(() => {
      const store = this.#storage.create(header);
      const auditor = this.#context.auditor(store, {
        runId: input.runId,
        traceId: trace.traceId,
        actor: caller.actor?.subject,
      });
      if (store.resuming?.runId !== input.runId) this.#queue.replaceResuming(store);
      if (admission.rewind?.changesHistory) this.files.checkAgain(store);
      this.approvals.report(store, admission.changes, auditor);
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
    const auditor = this.#context.auditor(store, run);
    const agent = this.#context.agent(store);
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
      else if (store?.run(runId)?.status === "queued") this.#queue.cancel(store, runId, caller);
    };
    if (this.store?.run(runId)) cancelNow();
    // A run that is not known may be waiting for its own hooks.
    else await this.mutex.hold(cancelNow);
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
    const auditor = this.#context.auditor(store, run);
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
    return estimateTokens(closing.terminal, progress, this.#context.limits(store), this.#context.agent(store));
  }

  // 6. The thread is erased, and its runs with it.

  #endAll(store: ThreadStore): Promise<unknown> {
    for (const { runId } of store.state.queue) this.#queue.cancel(store, runId);
    this.#end(this.#live, { cause: "cancel" });
    return Promise.all([this.streams.close(), this.#followUps.latestStop, this.#followUps.reported]);
  }

  // Plumbing.

  /** Notes which of `guard.input`'s rules matched in a request that was accepted. */
  auditSensitiveInput(rules: string[], run?: RunRecord): void {
    if (rules.length > 0 && this.store)
      this.#context.auditor(this.store, run).record({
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
    this.#context.waitUntil(call.then((end) => this.#end(live, end)));
  }

  #advanceSoon(live: LiveRun): void {
    setTimeout(() => live === this.#live && this.advance(), ALARM_DELAY_MS);
  }
}
