import type { ResumeEntry } from "@ag-ui/core";
import { judgeAnswers } from "../../src/admission/admit.ts";
import {
  type AnswerChange,
  alreadySpent,
  answerDigest,
  awaitsApprovers,
  isYes,
  takeAnswer,
  voidAnswers,
} from "../../src/admission/answers/owner.ts";
import { liveAnswers } from "../../src/admission/answers/resume.ts";
import {
  castVote,
  hasCast,
  requestEnded,
  requireApprover,
  requireSameArguments,
} from "../../src/admission/answers/votes.ts";
import { purposeOf } from "../../src/admission/queue.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import { approvalNotFound, quote, RelayError } from "../../src/base/errors.ts";
import { type Caller, tenantKey } from "../../src/config/caller.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { InputGuard } from "../../src/guard/input-guard.ts";
import { openLock, outcomeOfSpent, storedAnswer, unansweredInterrupts } from "../../src/protocol/ledger.ts";
import { isPending, type Poll } from "../../src/protocol/stored-answers.ts";
import { eventOfChange, receiptsOf } from "../../src/run/announcements.ts";
import { approvalId, approvalOf, votesOf } from "../../src/run/approval-views.ts";
import { auditAnswers, auditOpening } from "../../src/run/audit.ts";
import { answersChanged } from "../../src/run/ledger-transitions.ts";
import type { AnswerAccepted, Approval, Ballot, Decision, VoteAccepted } from "../../src/wire/approvals.ts";
import type { ThreadContext } from "./context.ts";
import { requireSameAnswers, type Submission } from "./prepare.ts";
import type { Queue } from "./queue.ts";
import { queuedRun } from "./queued-runs.ts";
import type { RunRecord } from "./records.ts";
import { resumingRun, takeOver } from "./resuming.ts";
import type { ThreadStore } from "./store.ts";

export interface ApprovalsParts extends ThreadContext {
  queue: Queue;
}

/**
 * The life of an answer that cannot go to the agent at once, because another interrupt or an approver must be waited for.
 *
 *     the owner answers ─▶ pending ─▶ approved | denied | withdrawn | expired ─▶ a run tells the agent
 *
 * From the first stored answer, the run that will tell the agent waits at the head of the queue, and queue.ts starts it
 * like any other once nothing blocks it. Call the methods that take a caller holding the thread's mutex.
 */
export class Approvals {
  readonly #parts: ApprovalsParts;

  constructor(parts: ApprovalsParts) {
    this.#parts = parts;
  }

  // 1. The owner answers, by either route.

  /** `POST T/interrupts/:id`. */
  answer(
    store: ThreadStore,
    entry: ResumeEntry,
    { agent, caller, trace }: Pick<Submission, "agent" | "caller" | "trace">,
  ): AnswerAccepted {
    const { storage, advance, queue } = this.#parts;
    const { interruptId } = entry;
    this.expire(store);
    const spent = store.ledger.spent.find(({ id }) => id === interruptId);
    if (spent && spent.digest !== answerDigest(entry)) throw alreadySpent(spent);
    if (spent) return { decision: outcomeOfSpent(spent), runId: spent.runId };
    const lock = openLock(store.ledger, interruptId);
    if (!lock) {
      throw new RelayError("not_found", `This thread has no interrupt ${quote(interruptId)}.`, {
        details: { missing: "interrupt", interrupts: unansweredInterrupts(store.ledger) },
      });
    }

    const { conversation, ledger } = store;
    const change = takeAnswer(lock, entry, { agent, caller, conversation, ledger, now: Date.now() });
    if (change) {
      this.#requireRoom(store, [change], agent.limits);
      storage.write(() => {
        this.#store(store, [change]);
        const { run, entry, job } = resumingRun(store, { caller, trace }, isYes(change));
        store.enqueue(run, entry, job);
      });
    }
    const decision = storedAnswer(store.ledger, interruptId)?.outcome;
    const runId = queue.waitsOnUser() ? undefined : store.resuming?.runId;
    advance();
    return { decision: decision ?? "cancelled", runId };
  }

  /** A `resume` that may need approvers is judged before anything else, since that decides whether its run can start. */
  judge(store: ThreadStore, submission: Submission): Submission {
    const { locks, answers } = store.ledger;
    const mayWait =
      answers.some(isPending) ||
      (locks.length > 0 && submission.agent.approvals.some((rule) => rule.approvers));
    return mayWait
      ? { ...submission, judged: judgeAnswers({ ...submission, now: Date.now() }, store) }
      : submission;
  }

  /** Stores a posted run whose answers must wait for approvers, as the one that will tell the agent. */
  async hold(store: ThreadStore, submission: Submission): Promise<RunRecord> {
    const { storage, auditor, queue, advance } = this.#parts;
    const { input, agent, caller } = submission;
    const { answers: stored } = store.ledger;
    const { run, entry, job, dropped, changes } = queuedRun(store, submission, true);
    // The run would later carry the user's yes, so it may not be in an operator's name.
    if (caller.actor) throw awaitsApprovers();
    // A button or an empty run is about the thread as it is now, and must not go along with a later payment.
    if (liveAnswers(input, store).length === 0 && purposeOf(input, store, agent, false) !== "result")
      throw awaitsApprovers();

    this.#requireRoom(store, changes, agent.limits);
    await queue.count(submission, entry);
    requireSameAnswers(store, stored);
    storage.write(() => {
      const resuming = takeOver(store, job, changes.some(isYes));
      queue.replaceResuming(store);
      this.#store(store, changes, run);
      store.enqueue(run, entry, resuming);
    });
    auditOpening(auditor(store, run), { changes: [], dropped });
    advance();
    return run;
  }

  // 2. Approvers read the request, and vote.

  read(store: ThreadStore, id: string, caller: Caller): Approval {
    const { interruptId, outcome } = this.#findRequest(store, id, caller);
    const request = storedAnswer(store.ledger, interruptId)?.request;
    if (!request || outcome !== "pending") throw requestEnded(outcome);
    return approvalOf(store.header, interruptId, request);
  }

  vote(store: ThreadStore, id: string, ballot: Ballot, caller: Caller): VoteAccepted {
    const { runtime, storage, outbox, agent, advance } = this.#parts;
    const { interruptId, outcome, poll } = this.#findRequest(store, id, caller);
    const answer = storedAnswer(store.ledger, interruptId);
    const lock = openLock(store.ledger, interruptId);
    const request = outcome === "pending" ? answer?.request : undefined;
    if (request) requireSameArguments(request, ballot);
    if (hasCast(poll, ballot, caller)) return { id, decision: outcome, votes: votesOf(poll) };
    if (!answer || !lock || !request) throw requestEnded(outcome);

    const guard = InputGuard.of(agent(store));
    const comment = guard && ballot.comment ? guard.admitText("The comment", ballot.comment) : ballot.comment;
    const check = { caller, limits: runtime.config.limits, now: Date.now() };
    const change = castVote(lock, answer, request, { ...ballot, comment }, check);
    outbox.requireRoomForReceipts();
    storage.write(() => this.#store(store, [change]));
    advance();
    return { id, decision: change.after.outcome, votes: votesOf(change.after.request ?? poll) };
  }

  /** The request with this id, open or ended, if the caller is one of those who may decide it. */
  #findRequest(
    store: ThreadStore,
    id: string,
    caller: Caller,
  ): { interruptId: string; outcome: Decision; poll: Poll } {
    const { header } = store;
    if (tenantKey(caller) !== tenantKey(header.owner)) throw approvalNotFound();
    this.expire(store);
    const { answers, spent } = store.ledger;
    const found = [
      ...answers.flatMap(({ interruptId, outcome, request: poll }) =>
        poll ? { interruptId, outcome, poll } : [],
      ),
      ...spent.flatMap((lock) =>
        lock.poll ? { interruptId: lock.id, outcome: outcomeOfSpent(lock), poll: lock.poll } : [],
      ),
    ].find(({ interruptId }) => approvalId(header, interruptId) === id);
    if (!found) throw approvalNotFound();
    requireApprover(found.poll, header.owner.subject, caller);
    return found;
  }

  // 3. A stored yes may expire, or be withdrawn, before the agent is told.

  /** Alarms can be late, so whatever reads an answer in order to act on it calls this first. */
  expire(store: ThreadStore): void {
    const changes = voidAnswers(store.ledger, "expired", { dueBy: Date.now() });
    if (changes.length === 0) return;
    this.#parts.storage.write(() => this.#store(store, changes));
    this.#parts.advance();
  }

  /** The run that was to tell the agent has been dropped. Every yes is voided, or an unrelated run would carry it. */
  abandon(store: ThreadStore, outcome: "withdrawn" | "expired", owner?: Caller): void {
    this.#store(store, voidAnswers(store.ledger, outcome, { owner }));
  }

  // 4. Each change gets its receipts and its event, in the transaction that makes it.

  /** Puts them in the outbox. A run that takes its answers to the agent at once calls this too, before its opening. */
  report(store: ThreadStore, changes: readonly AnswerChange[], auditor: Auditor): void {
    const { runtime, outbox } = this.#parts;
    const { header: thread } = store;
    const { issuer, tenant } = thread.owner;
    const agent = this.#parts.agent(store);
    for (const change of changes) {
      auditor.announce(eventOfChange(thread, change));
      if (!runtime.hasTenants) continue;
      const receipts = receiptsOf(change, { thread, agent, conversation: store.conversation, now: Date.now() });
      for (const receipt of receipts) outbox.addReceipt({ issuer, tenant }, receipt);
      if (
        change.by?.role === "owner" &&
        receipts.some(({ record }) => record && Object.keys(record).length === 0)
      )
        auditor.record({ type: "alert", alert: "nothing_recorded", interruptId: change.after.interruptId });
    }
  }

  #store(store: ThreadStore, changes: readonly AnswerChange[], run?: RunRecord): void {
    if (changes.length === 0) return;
    const auditor = this.#parts.auditor(store, run);
    store.saveAnswers(answersChanged(store.ledger, changes));
    this.report(store, changes, auditor);
    auditAnswers(auditor, changes);
  }

  #requireRoom(store: ThreadStore, changes: readonly AnswerChange[], limits: Limits): void {
    if (changes.length > 0) this.#parts.outbox.requireRoomForReceipts();
    if (changes.every(({ after }) => after.verdict.decision === "cancelled")) return;
    if (JSON.stringify(answersChanged(store.ledger, changes).answers).length <= limits.answerChars) return;
    throw new RelayError(
      "too_large",
      `The thread's stored answers, with the calls that approvers must read, would exceed ${citeLimit(limits, "answerChars")}.`,
    );
  }
}
