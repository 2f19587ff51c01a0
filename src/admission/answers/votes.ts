// Who may decide another person's request, and what their vote does to it.
import { RelayError } from "../../base/errors.ts";
import { type Caller, missingScopes } from "../../config/caller.ts";
import type { Lock } from "../../protocol/ledger.ts";
import {
  type ApprovalRequest,
  type Demand,
  type Poll,
  type StoredAnswer,
  type StoredVote,
  shortfalls,
} from "../../protocol/stored-answers.ts";
import type { Ballot, Decision } from "../../wire/approvals.ts";
import { isDelegated } from "./delegation.ts";
import type { AnswerChange } from "./owner.ts";
import { missingRights, type RightsCheck } from "./rules.ts";

function holds(caller: Caller, { scopes }: Pick<Demand, "scopes">): boolean {
  return missingScopes(caller, scopes).length === 0;
}

/** Refuses anyone who may not even see the request. The caller is known to be of the requester's tenant. */
export function requireApprover({ demands, actors = [] }: Poll, requester: string, caller: Caller): void {
  // `act` names a token's `sub`, which `identify` may have mapped to another subject.
  const hasActed = actors.some((actor) => actor === caller.subject || actor === caller.claims.sub);
  if (caller.subject === requester || hasActed)
    throw new RelayError("forbidden", "This is your own request, so someone else must decide it.");
  if (isDelegated(caller))
    throw new RelayError(
      "forbidden",
      'A token with an "act" claim acts for someone, and cannot decide requests.',
    );
  if (!demands.some((demand) => holds(caller, demand))) throw lacksScopes(demands, caller);
}

function lacksScopes(demands: Demand[], caller: Caller): RelayError {
  const scopes = missingScopes(caller, demands[0]?.scopes ?? []);
  return new RelayError("forbidden", `Deciding this request needs the scope ${scopes.join(", ")}.`, {
    details: { scopes },
  });
}

/** Whether the caller has cast this very vote, so that it is only being sent again. */
export function hasCast({ votes }: Poll, { decision }: Ballot, { subject }: Caller): boolean {
  return votes.some((vote) => vote.subject === subject && vote.decision === decision);
}

export function requireSameArguments({ argumentsSha256 }: ApprovalRequest, ballot: Ballot): void {
  if (ballot.argumentsSha256 === argumentsSha256) return;
  throw new RelayError(
    "approval_changed",
    "argumentsSha256 is not this request's. Its call may have been edited: read it again, and decide on that.",
  );
}

export function requestEnded(decision: Decision): RelayError {
  const code = decision === "expired" ? "interrupt_expired" : "interrupt_spent";
  return new RelayError(code, `This request has ended, as ${decision}.`, { details: { decision } });
}

/** Counts the vote of an approver who has not cast it yet. One who said yes may still deny. */
export function castVote(
  lock: Lock,
  before: StoredAnswer,
  request: ApprovalRequest,
  ballot: Ballot,
  check: RightsCheck,
): AnswerChange {
  const { caller, now } = check;
  const { decision } = ballot;
  const vote: StoredVote = {
    subject: caller.subject,
    decision,
    at: now,
    authTime: caller.authTime,
    comment: ballot.comment || undefined,
    meets: decision === "approve" ? demandsMet(request, check) : [],
  };
  const voted = { ...request, votes: [...request.votes, vote] };
  const by = { role: "approver", caller } as const;
  if (decision === "deny") {
    // The owner's payload was a yes, and only a cancel is sure to be read as a no.
    const verdict = { decision: "denied", asCancel: true, edits: before.verdict.edits } as const;
    return { lock, by, decision: "denied", after: { ...before, verdict, outcome: "denied", request: voted } };
  }
  const outcome = shortfalls(voted).some(({ missing }) => missing > 0) ? "pending" : "approved";
  return { lock, by, decision: "approved", after: { ...before, outcome, request: voted } };
}

/** A yes counts towards every open demand whose scopes its giver has, and must count towards one. */
function demandsMet(request: ApprovalRequest, check: RightsCheck): number[] {
  const open = shortfalls(request)
    .map((demand, index) => ({ ...demand, index }))
    .filter(({ missing }) => missing > 0);
  const met = open.filter((demand) => holds(check.caller, demand));
  if (met.length === 0) throw lacksScopes(open, check.caller);
  const refusal = missingRights(met, check, {});
  if (refusal) throw refusal;
  return met.map(({ index }) => index);
}
