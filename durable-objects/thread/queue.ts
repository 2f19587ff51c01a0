import { EventType, type RunErrorEvent } from "@ag-ui/core";
import { stateToApply } from "../../src/admission/queued-state.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import { unexpectedRefusal } from "../../src/audit/faults.ts";
import { RelayError, RunFailure, unavailable } from "../../src/base/errors.ts";
import type { Caller } from "../../src/config/caller.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { runCancelled } from "../../src/protocol/catch-up.ts";
import { errorOf, statusAfter, type TerminalEvent } from "../../src/protocol/events.ts";
import { auditOpening } from "../../src/run/audit.ts";
import { nextStep, type QueueEntry, type Situation, type Step, waitsOnUser } from "../../src/run/step.ts";
import { isOutOfMemory } from "../memory-budget.ts";
import { quotaError, quotasFor, withoutBudgets } from "../quotas.ts";
import type { Runtime } from "../runtime.ts";
import type { ThreadContext } from "./context.ts";
import { withRoomForRun } from "./memory.ts";
import { type PreparedRun, prepareRun, type Submission } from "./prepare.ts";
import { expectsResults, queuedRun, sentTranscript } from "./queued-runs.ts";
import type { RunRecord } from "./records.ts";
import { inputToResume } from "./resuming.ts";
import type { ThreadStore } from "./store.ts";
import type { Tracer } from "./tracer.ts";

/** How often a queued run is tried while a hook or the platform is unavailable. */
const TRIES = 5;
/** The waits between tries double from a second up to this. */
const LONGEST_WAIT_MS = 30_000;
/** Answers that a budget holds are tried this often, since a plan may be raised before midnight. */
const HELD_RETRY_MS = 5 * 60_000;

export interface QueueParts extends ThreadContext {
  tracer: Tracer;
  isLive(): boolean;
  start(prepared: PreparedRun): void;
  /** Ends every yes that the agent has not been told of. It is called inside a transaction. */
  voidAnswers(store: ThreadStore, outcome: "withdrawn" | "expired", owner?: Caller): void;
}

/**
 * The life of a queued run, until it starts or is dropped. The run that takes stored answers to the agent, the
 * `resuming` one, waits here too, at the head.
 */
export class Queue {
  /** Whether a run has started since the object woke. */
  hasStartedRun = false;
  readonly #parts: QueueParts;
  #isStarting = false;

  constructor(parts: QueueParts) {
    this.#parts = parts;
  }

  // 1. A run joins the queue.

  /** Call it holding the mutex. Rejects, having stored nothing, if the run is refused. */
  async add(store: ThreadStore, submission: Submission): Promise<RunRecord> {
    const { storage, auditor, advance } = this.#parts;
    const { run, entry, job, dropped } = queuedRun(store, submission);
    await this.count(submission, entry);
    storage.write(() => store.enqueue(run, entry, job));
    auditOpening(auditor(store, run), { changes: [], dropped });
    advance();
    return run;
  }

  /** Throws if the owner has queued too many runs lately, or has a message and no tokens left for it. */
  async count({ address, caller }: Submission, { messageIds }: QueueEntry): Promise<void> {
    const { runtime } = this.#parts;
    const plan = await quotasFor(runtime, caller);
    const quotas = messageIds.length > 0 ? plan : withoutBudgets(plan);
    const refusal = await runtime
      .owner(address.owner)
      .countQueued(address.owner, quotas)
      .catch((error: unknown) => {
        // An Owner that a deploy has left on a3a7673 has no such method. It still counts the run when it starts.
        if (error instanceof TypeError) return null;
        throw error;
      });
    if (refusal) throw quotaError(refusal, runtime.config.limits, quotas);
  }

  // 2. It waits for the run ahead, for the user or for approvers.

  nextStep(store: ThreadStore): Step {
    return nextStep(this.#situation(store), this.#parts.limits(store), Date.now());
  }

  /** Whether an interrupt or a frontend call must be answered before any queued run can start. */
  waitsOnUser(): boolean {
    const { storage, limits } = this.#parts;
    const { store } = storage;
    return store !== undefined && waitsOnUser(this.#situation(store), limits(store), Date.now());
  }

  #situation(store: ThreadStore): Situation {
    const { queue, ledger, activeAt } = store.state;
    const run = this.#parts.isLive() ? "live" : store.latestRun?.status === "running" ? "orphaned" : "none";
    const awaitsResults = run === "none" && expectsResults(store);
    return { run, queue, locks: ledger.locks, answers: ledger.answers, awaitsResults, activeAt };
  }

  // 3. Its turn comes. Admission, the hooks and the quotas are asked now, as if its request had only just come.

  /** While it is true, the thread takes no other step. */
  get isStarting(): boolean {
    return this.#isStarting;
  }

  start(store: ThreadStore, runId: string): void {
    const { waitUntil, mutex } = this.#parts;
    this.#isStarting = true;
    waitUntil(mutex.hold(() => this.#start(store, runId)));
  }

  async #start(store: ThreadStore, runId: string): Promise<void> {
    const { storage, start, advance } = this.#parts;
    // A request that held the mutex first may have started a run, or erased the thread.
    const step = store === storage.store ? this.nextStep(store) : undefined;
    const [entry] = store.state.queue;
    const isDue = entry && step?.do === "start" && step.runId === runId;
    const prepared = isDue ? await this.#prepare(store, entry) : undefined;
    this.#isStarting = false;
    if (prepared && store.run(runId)?.status === "queued") start(prepared);
    else advance();
  }

  /** Undefined if the run has left the queue, or is to be tried again later. */
  async #prepare(store: ThreadStore, entry: QueueEntry): Promise<PreparedRun | undefined> {
    const { runtime, storage, auditor } = this.#parts;
    const { runId, resets = 0 } = entry;
    const limits = this.#parts.limits(store);
    try {
      if (resets > limits.resets) throw resetTooOften(limits);
      // Starting this run may be what reset the object. The try is counted first, so that such a loop has an end.
      if (!this.hasStartedRun) {
        storage.write(() => store.amendQueued(runId, { resets: resets + 1 }));
        await storage.confirmed();
      }
      // It holds the mutex, so it waits no longer than a hook may, and is then tried again.
      const waitMs = Math.min(limits.hookMs, limits.memoryWaitMs);
      const need = { owner: store.header.owner, store, limits, waitMs };
      return await withRoomForRun(need, () => prepareStored(runtime, store, runId));
    } catch (error) {
      const run = store.run(runId);
      if (run?.status !== "queued") return undefined;
      const refusal = error instanceof RunFailure ? error : asRefusal(error, auditor(store, run));
      const retry = refusal instanceof RelayError && retryAfter(refusal, entry, Date.now());
      if (retry) storage.write(() => store.amendQueued(runId, { retry, resets: 0 }));
      else
        this.#drop(store, runId, { type: EventType.RUN_ERROR, code: refusal.code, message: refusal.message });
      return undefined;
    }
  }

  // 4. Or it leaves without starting.

  /** `by` is absent if the thread is being erased. */
  cancel(store: ThreadStore, runId: string, by?: Caller): void {
    this.#drop(store, runId, runCancelled({ threadId: store.header.threadId, runId }), "withdrawn", by);
  }

  expire(store: ThreadStore, runId: string): void {
    this.#drop(store, runId, waitedTooLong(this.#parts.limits(store)), "expired");
  }

  /**
   * Another run takes the stored answers. The one that was to do so stays queued only if it has messages of its own.
   * Call it inside a transaction.
   */
  replaceResuming(store: ThreadStore): void {
    if (!store.resuming) return;
    const { runId, messageIds } = store.resuming;
    if (messageIds.length > 0) store.amendQueued(runId, { resumes: undefined });
    else this.#remove(store, runId, runCancelled({ threadId: store.header.threadId, runId }));
  }

  /** If it was the resuming run, every yes that it would have taken to the agent ends as `outcome`. */
  #drop(
    store: ThreadStore,
    runId: string,
    terminal: TerminalEvent,
    outcome: "withdrawn" | "expired" = "withdrawn",
    by?: Caller,
  ): void {
    const { storage, tracer, voidAnswers, auditor, advance } = this.#parts;
    const spans = tracer.beginQueued(store, runId);
    storage.write(() => {
      if (store.resuming?.runId === runId) voidAnswers(store, outcome, by);
      this.#remove(store, runId, terminal);
    });
    tracer.end(spans, terminal, auditor(store, store.run(runId)));
    advance();
  }

  #remove(store: ThreadStore, runId: string, terminal: TerminalEvent): void {
    store.dropQueued(runId, terminal);
    const record = { type: "dequeued", status: statusAfter(terminal), code: errorOf(terminal)?.code } as const;
    this.#parts.auditor(store, store.run(runId)).record(record);
  }
}

/** Makes a request again of what `queuedRun` stored. */
async function prepareStored(runtime: Runtime, store: ThreadStore, runId: string): Promise<PreparedRun> {
  const { run, job } = store.queuedJob(runId);
  const agent = runtime.config.agents.get(store.header.agent);
  if (!agent) throw unavailable("The agent is no longer configured.");
  const { state, overtaken } = stateToApply(job.input.state, job.stateDigests, store.conversation);
  const resumes = store.resuming?.runId === runId;
  const input = { ...(resumes ? inputToResume(job, store, agent) : job.input), state };
  const submission = { ...job, input, address: store.header, agent, nonMessageDigest: run.nonMessageDigest };
  return prepareRun(runtime, store, submission, {
    review(admission) {
      if (!resumes && admission.users.length === 0)
        throw new RelayError(
          "invalid_input",
          "The thread has a message with this one's id by now. Use a new id.",
        );
      for (const { kind, name, reason } of job.dropped) admission.dropped.ignore(kind, name, reason);
      for (const key of overtaken) admission.dropped.ignore("state", key, "a run has changed it since");
      // That client stopped reading the run ahead when it posted this one.
      if (!resumes && sentTranscript(job)) admission.staleTranscript = input.messages;
    },
    requireWanted() {
      if (store.run(runId)?.status !== "queued") throw new Error("The queued run was cancelled.");
    },
  });
}

function resetTooOften(limits: Limits): RunFailure {
  const message = `The relay restarted more often than ${citeLimit(limits, "resets")} while starting this run. It was not sent.`;
  return new RunFailure("relay_restarted", message);
}

function waitedTooLong(limits: Limits): RunErrorEvent {
  const message = `The message waited for ${citeLimit(limits, "queuedMs")}, and was not sent.`;
  return { type: EventType.RUN_ERROR, code: "limit_exceeded", message };
}

/** Audits why a queued run could not start, as a request's refusal would be. */
function asRefusal(error: unknown, auditor: Auditor): RelayError {
  auditor.refuse(error);
  return error instanceof RelayError
    ? error
    : unexpectedRefusal(error, "The relay could not start the run. Send it again.");
}

/** When to try a queued run again. Undefined if the refusal stands. */
function retryAfter(
  refusal: RelayError,
  { retry: last, resumes }: QueueEntry,
  now: number,
): QueueEntry["retry"] {
  const { code, extras } = refusal;
  const tries = last?.code === code ? last.tries + 1 : 1;
  const askedMs = Number(extras.headers?.["Retry-After"] ?? 0) * 1000;
  // A spent daily budget refuses a message. Answers wait for it, since a colleague's spending must not void a decision.
  if (String(extras.details?.limit).endsWith("PerDay") && (resumes || code === "rate_limited"))
    return resumes && { code, tries: 0, at: now + Math.min(askedMs, HELD_RETRY_MS) };
  const isTemporary =
    code === "rate_limited" || (code === "unavailable" && (tries < TRIES || isOutOfMemory(refusal)));
  if (!isTemporary) return undefined;
  const backoffMs = Math.min(1000 * 2 ** (tries - 1), LONGEST_WAIT_MS);
  return { code, tries, at: now + Math.max(backoffMs, isOutOfMemory(refusal) ? 0 : askedMs) };
}
