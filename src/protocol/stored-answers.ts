// What a thread keeps of an answer, from when it is given until a run takes it to the agent.
import type { AlertKind } from "../base/errors.ts";
import type { JsonObject } from "../base/json.ts";
import type { Approval, Decision } from "../wire/approvals.ts";

/** What an answer means for the agent. */
export interface Verdict {
  /** `approved` is any answer that the agent may act on. Only one that is also `signed` is vouched for. */
  decision: "approved" | "denied" | "cancelled";
  signed?: boolean;
  isUnclear?: boolean;
  /** Overrides `decision` on whether the agent gets a cancel. A no that it might misread is sent as a cancel. */
  asCancel?: boolean;
  payload?: unknown;
  /** For each of the lock's calls, the arguments that the approval puts in place of its own. Storage makes a gap null. */
  edits?: (JsonObject | undefined | null)[] | undefined;
  alerts?: AlertKind[];
}

/** How many approvers one rule asks for, and with which rights. A later deploy does not change an open request's. */
export interface Demand {
  count: number;
  scopes: string[];
  maxAuthAgeSeconds?: number | undefined;
}

export interface StoredVote {
  subject: string;
  decision: "approve" | "deny";
  at: number;
  authTime?: number | undefined;
  comment?: string | undefined;
  /** The indexes of the demands that it counts towards. */
  meets: number[];
}

/** Who may vote on a request, and who has. It is kept after the request ends, so that a late vote is told the outcome. */
export interface Poll {
  demands: Demand[];
  votes: StoredVote[];
  /** Those who said yes with a token that acts for the owner. They may not vote on it too. */
  actors?: string[] | undefined;
}

/** An owner's yes that waits for approvers. */
export interface ApprovalRequest extends Poll {
  /** All that approvers see of the thread. */
  shown: Pick<Approval, "tool" | "tools" | "original" | "question">;
  argumentsSha256: string;
  requestedAt: number;
  expiresAt: number;
  /** How often the owner has edited it since it opened. */
  revision: number;
  notice: string;
}

export interface StoredAnswer {
  interruptId: string;
  outcome: Decision;
  /** While the outcome is `pending`, what the answer will mean if the approvers agree. */
  verdict: Verdict;
  /** Of the owner's `status` and `payload`, by which the same answer is known when it comes again. */
  digest: string;
  /** Of the token with which the owner answered. */
  scopes: string[];
  authTime?: number | undefined;
  request?: ApprovalRequest | undefined;
}

export function isPending({ outcome }: Pick<StoredAnswer, "outcome">): boolean {
  return outcome === "pending";
}

/** Each demand, with how many yeses it still lacks. */
export function shortfalls({ demands, votes }: Poll): (Demand & { missing: number })[] {
  return demands.map((demand, index) => ({
    ...demand,
    missing: Math.max(0, demand.count - votes.filter(({ meets }) => meets.includes(index)).length),
  }));
}
