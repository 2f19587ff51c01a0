// What owners and approvers are shown of a thread's answers.
import { hexDigest } from "../base/digest.ts";
import type { OwnerId } from "../config/caller.ts";
import { type Ledger, openLock, outcomeOfSpent } from "../protocol/ledger.ts";
import { type ApprovalRequest, isPending, type Poll, shortfalls } from "../protocol/stored-answers.ts";
import type { Approval, InterruptDecision, Vote } from "../wire/approvals.ts";

const SHOWN_DECISIONS = 200;
const APPROVAL_ID = /^([0-9a-f]{64})[0-9a-f]{16}$/;

/** Which thread, in which of its lives. */
export interface ThreadLabel {
  name: string;
  incarnation: string;
  owner: OwnerId;
  agent: string;
  threadId: string;
}

/** It begins with the name of the thread's object, so that a vote finds its judge without asking the Tenant. */
export function approvalId({ name, incarnation }: ThreadLabel, interruptId: string): string {
  return name + hexDigest(JSON.stringify([incarnation, interruptId])).slice(0, 16);
}

export function threadOfApproval(id: string): string | undefined {
  return APPROVAL_ID.exec(id)?.[1];
}

export function approvalOf(thread: ThreadLabel, interruptId: string, request: ApprovalRequest): Approval {
  return {
    id: approvalId(thread, interruptId),
    agent: thread.agent,
    requester: thread.owner.subject,
    ...request.shown,
    argumentsSha256: request.argumentsSha256,
    votes: votesOf(request),
    needs: needsOf(request),
    requestedAt: new Date(request.requestedAt).toISOString(),
    expiresAt: new Date(request.expiresAt).toISOString(),
  };
}

export function needsOf(poll: Poll): Approval["needs"] {
  return shortfalls(poll).flatMap(({ missing, scopes }) => (missing > 0 ? { count: missing, scopes } : []));
}

export function votesOf({ votes }: Poll): Vote[] {
  return votes.map(({ subject, decision, at, comment }) => ({
    subject,
    decision,
    at: new Date(at).toISOString(),
    comment,
  }));
}

/** The requests that wait for approvers. */
export function openApprovals(thread: ThreadLabel, { answers }: Ledger): Approval[] {
  return answers
    .filter(isPending)
    .flatMap(({ interruptId, request }) => (request ? approvalOf(thread, interruptId, request) : []));
}

/** The answers that the agent has not been told of yet. */
export function storedDecisions(thread: ThreadLabel, { answers, locks }: Ledger): InterruptDecision[] {
  return answers.map((answer) => {
    const { interruptId, outcome, request, verdict } = answer;
    const lock = openLock({ locks }, interruptId);
    return {
      interruptId,
      decision: outcome,
      toolCallId: lock?.withheld ? undefined : lock?.toolCallId,
      tool: lock?.tool?.name,
      edited: verdict.edits?.some(Boolean) || undefined,
      votes: request && votesOf(request),
      approval: request && isPending(answer) ? approvalOf(thread, interruptId, request) : undefined,
    };
  });
}

/** The latest answers, told or not. */
export function allDecisions(thread: ThreadLabel, ledger: Ledger): InterruptDecision[] {
  const spent = ledger.spent.slice(-SHOWN_DECISIONS).map((lock) => ({
    interruptId: lock.id,
    decision: outcomeOfSpent(lock),
    // A gated frontend call stays hidden unless it was approved.
    toolCallId: lock.refused && (lock.withheld || lock.origin === "relay") ? undefined : lock.toolCallId,
    tool: lock.tool,
    edited: lock.edited,
    runId: lock.runId,
    votes: lock.poll && votesOf(lock.poll),
  }));
  return [...spent, ...storedDecisions(thread, ledger)].slice(-SHOWN_DECISIONS);
}
