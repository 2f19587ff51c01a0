// What an answer from a thread's owner does to its interrupt. `resume` and `POST T/interrupts/:id` both come here.
// If judge.ts finds that approvers must agree, a request opens, and votes.ts takes it from there.
import type { ResumeEntry } from "@ag-ui/core";
import { digestJson } from "../../base/digest.ts";
import { quote, RelayError } from "../../base/errors.ts";
import { jsonEqual } from "../../base/json.ts";
import type { ApprovalRule } from "../../config/approvals.ts";
import type { Caller } from "../../config/caller.ts";
import { citeLimit } from "../../config/limits.ts";
import { parseArguments } from "../../protocol/assertion.ts";
import { decidedCalls, mayIgnoreEdits } from "../../protocol/decided-calls.ts";
import {
  interruptExpiry,
  type Ledger,
  type Lock,
  lockedCalls,
  outcomeOfSpent,
  type SpentLock,
  storedAnswer,
  unansweredInterrupts,
} from "../../protocol/ledger.ts";
import {
  type ApprovalRequest,
  isPending,
  type StoredAnswer,
  type Verdict,
} from "../../protocol/stored-answers.ts";
import type { Decision } from "../../wire/approvals.ts";
import { actorsOf } from "./delegation.ts";
import { type Judging, judgeAnswer } from "./judge.ts";

/** Enough to tell two answers to one interrupt apart. A thread keeps one for every interrupt that it has had. */
const DIGEST_CHARS = 16;

/** One answer, vote or expiry, and how its interrupt stands after it. Each one gets a receipt. */
export interface AnswerChange {
  lock: Lock;
  /** Absent if the relay decided, at an expiry for instance. */
  by?: { role: "owner" | "operator" | "approver"; caller: Caller } | undefined;
  decision: Exclude<Decision, "pending">;
  after: StoredAnswer;
}

function onOwnersSide(caller: Caller): AnswerChange["by"] {
  return { role: caller.actor ? "operator" : "owner", caller };
}

export function isYes({ after }: AnswerChange): boolean {
  return after.verdict.decision === "approved";
}

export function answerDigest({ status, payload }: ResumeEntry): string {
  const isBare = status === "cancelled" || payload === undefined;
  return digestJson(isBare ? [status] : [status, payload]).slice(0, DIGEST_CHARS);
}

/** Undefined if it changes nothing. Throws if the answer is refused, or if another one stands. */
export function takeAnswer(lock: Lock, entry: ResumeEntry, judging: Judging): AnswerChange | undefined {
  const { caller, ledger, now } = judging;
  const interruptId = lock.interrupt.id;
  if (caller.actor && entry.status !== "cancelled")
    throw new RelayError("forbidden", "An operator can only cancel an interrupt.", {
      details: { interruptId },
    });
  const before = storedAnswer(ledger, interruptId);
  const digest = answerDigest(entry);
  if (before?.digest === digest) return undefined;
  if (before && !isPending(before)) throw alreadyAnswered(before);
  if (entry.status === "resolved" && interruptExpiry(lock) <= now) {
    throw new RelayError(
      "interrupt_expired",
      `The interrupt ${quote(interruptId)} has expired. Cancel it, or send a new message.`,
      { details: { interrupts: unansweredInterrupts(ledger) } },
    );
  }

  const { verdict, approvers } = judgeAnswer(lock, entry, judging);
  const by = onOwnersSide(caller);
  const given = { interruptId, verdict, digest, scopes: caller.scopes, authTime: caller.authTime };
  if (before && verdict.decision !== "approved") {
    const after = {
      ...before,
      ...given,
      verdict: { ...verdict, edits: before.verdict.edits },
      outcome: "withdrawn",
    } as const;
    return { lock, by, decision: "withdrawn", after };
  }
  if (before) requireEdit(lock, before, verdict, judging);
  const decision = verdict.isUnclear ? "unclear" : verdict.decision;
  if (approvers.length === 0) {
    // An edit has made the call exempt. Its approvers are still told how it ended.
    const request = before?.request && { ...before.request, votes: [] };
    return { lock, by, decision, after: { ...given, outcome: decision, request } };
  }
  const request = openRequest(lock, verdict, approvers, before?.request, judging);
  return { lock, by, decision, after: { ...given, outcome: "pending", request } };
}

/** A second yes replaces one that waits only if it names other arguments. A late retry of a plain yes undoes no edit. */
function requireEdit(lock: Lock, before: StoredAnswer, verdict: Verdict, judging: Judging): void {
  const { limits } = judging.agent;
  const argumentsOf = (given: Verdict): unknown[] =>
    decidedCalls(lock, given, judging.conversation).map((call) => call?.arguments);
  if (!verdict.edits?.some(Boolean) || jsonEqual(argumentsOf(verdict), argumentsOf(before.verdict)))
    throw alreadyAnswered(before);
  if ((before.request?.revision ?? 0) < limits.approvalEdits) return;
  throw new RelayError(
    "invalid_resume",
    `This request has been edited ${citeLimit(limits, "approvalEdits")} times. Withdraw it, and ask the agent again.`,
    { details: { interruptId: before.interruptId } },
  );
}

/** It starts with no votes, so an edit voids those that were cast for other arguments. */
function openRequest(
  lock: Lock,
  verdict: Verdict,
  rules: NonNullable<ApprovalRule["approvers"]>[],
  earlier: ApprovalRequest | undefined,
  { caller, conversation, now }: Judging,
): ApprovalRequest {
  const calls = decidedCalls(lock, verdict, conversation).filter((call) => call !== undefined);
  const tools = calls.map(({ name, shown }) => ({ name, arguments: shown }));
  // Of what is shown. A hash of the true arguments would let an approver guess at what the guard has hidden.
  const values = calls.map(({ name, shown }) => [name, parseArguments(shown)]);
  const question =
    lock.interrupt.message ?? JSON.stringify(lock.interrupt.metadata?.value ?? lock.interrupt.reason);
  const actors = [...new Set([...(earlier?.actors ?? []), ...actorsOf(caller)])];
  return {
    demands: rules.map(({ count, scopes, maxAuthAgeSeconds }) => ({ count, scopes, maxAuthAgeSeconds })),
    votes: [],
    shown: {
      ...(calls.length > 1 ? { tool: null, tools } : tools[0] ? { tool: tools[0] } : { tool: null, question }),
      ...(mayIgnoreEdits(lock, verdict) && { original: lockedCalls(lock).flatMap(({ tool }) => tool ?? []) }),
    },
    argumentsSha256: digestJson(values.length > 1 ? values : values[0] ? values[0][1] : question),
    requestedAt: now,
    expiresAt: Math.min(interruptExpiry(lock), ...rules.map(({ expiresAfterMs }) => now + expiresAfterMs)),
    revision: earlier ? earlier.revision + 1 : 0,
    notice: rules[0]?.notice ?? "",
    actors: actors.length > 0 ? actors : undefined,
  };
}

/** Turns a yes that the agent has not been told of into a cancel. */
export function voidAnswer(
  lock: Lock,
  before: StoredAnswer,
  outcome: "withdrawn" | "expired",
  owner?: Caller,
): AnswerChange {
  // The edits stay, so that its receipt and audit record are about the call that was asked for.
  const verdict: Verdict = { decision: "cancelled", edits: before.verdict.edits };
  const by = owner && onOwnersSide(owner);
  return { lock, by, decision: outcome, after: { ...before, verdict, outcome } };
}

/** Voids every yes that waits or, given `dueBy`, those whose time is up by then. */
export function voidAnswers(
  { answers, locks }: Ledger,
  outcome: "withdrawn" | "expired",
  { owner, dueBy = Number.POSITIVE_INFINITY }: { owner?: Caller | undefined; dueBy?: number },
): AnswerChange[] {
  return locks.flatMap((lock) => {
    const answer = storedAnswer({ answers }, lock.interrupt.id);
    if (answer?.verdict.decision !== "approved") return [];
    return answerExpiry(answer, lock) <= dueBy ? voidAnswer(lock, answer, outcome, owner) : [];
  });
}

/** When a stored yes expires. Once approvers have agreed, the interrupt's own expiry holds until the agent is told. */
export function answerExpiry(answer: StoredAnswer, lock: Lock): number {
  if (answer.verdict.decision !== "approved") return Number.POSITIVE_INFINITY;
  if (answer.request && isPending(answer)) return answer.request.expiresAt;
  return interruptExpiry(lock);
}

export function awaitsApprovers(): RelayError {
  return new RelayError("interrupt_pending", "An approval waits for its approvers. Withdraw it, or wait.", {
    details: { interrupts: [] },
  });
}

function alreadyAnswered({ interruptId, outcome }: StoredAnswer): RelayError {
  return new RelayError(
    "interrupt_spent",
    `The interrupt ${quote(interruptId)} was already answered, and is ${outcome}.`,
    { details: { interruptId, decision: outcome } },
  );
}

export function alreadySpent(spent: SpentLock): RelayError {
  const { id, runId } = spent;
  return new RelayError(
    "interrupt_spent",
    `The interrupt ${quote(id)} was already answered, in run ${quote(runId)}.`,
    { details: { interruptId: id, runId, decision: outcomeOfSpent(spent) } },
  );
}
