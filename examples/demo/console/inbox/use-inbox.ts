import { useEffect, useState } from "react";
import type { Approval, Inbox, Vote } from "../../../../src/client/approvals/index.ts";
import { DECISION_WORDS, tooLate } from "../approval/words.ts";
import { describeError } from "../relay/connect.ts";

const POLL_MS = 2000;
const MAX_PAGES = 5;

export interface Request {
  approval: Approval;
  /** How it ended for this user, in words. Absent while they can decide it. */
  outcome?: string | undefined;
}

export interface InboxView {
  /** Undefined while they load. */
  requests: Request[] | undefined;
  problem: string | undefined;
  /** Rejects if the vote was refused and can be cast again. */
  decide(approval: Approval, decision: Vote["decision"], comment: string): Promise<void>;
}

/** The open requests, and those that were decided from this page. */
export function useInbox(inbox: Inbox, isWatched: boolean): InboxView {
  const [open, setOpen] = useState<Approval[]>();
  const [decided, setDecided] = useState<Request[]>([]);
  const [problem, setProblem] = useState<string>();

  useEffect(() => {
    let isCurrent = isWatched;
    async function poll(): Promise<void> {
      while (isCurrent) {
        try {
          setOpen(await readAll(inbox));
          setProblem(undefined);
        } catch (error) {
          setProblem(describeError(error));
        }
        await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      }
    }
    poll();
    return () => {
      isCurrent = false;
    };
  }, [inbox, isWatched]);

  async function decide(approval: Approval, vote: Vote["decision"], comment: string): Promise<void> {
    const request = await inbox.decide(approval, vote, comment).then(
      ({ decision, votes }): Request => ({
        approval: { ...approval, votes },
        outcome:
          decision === "pending" ? "It waits for other approvers." : `It is ${DECISION_WORDS[decision]}.`,
      }),
      (error: unknown): Request => {
        const outcome = tooLate(error, "it");
        if (!outcome) throw error;
        return { approval, outcome };
      },
    );
    setDecided((earlier) => [...earlier, request]);
  }

  const undecided = open?.filter(
    (approval) => !decided.some((done) => keyOf(done.approval) === keyOf(approval)),
  );
  const requests = undecided && [...decided, ...undecided.map((approval) => ({ approval }))];
  requests?.sort((left, right) => left.approval.requestedAt.localeCompare(right.approval.requestedAt));
  return { requests, problem, decide };
}

/** An edited call is a new request to read. */
export function keyOf({ id, argumentsSha256 }: Approval): string {
  return `${id} ${argumentsSha256}`;
}

async function readAll(inbox: Inbox): Promise<Approval[]> {
  const approvals: Approval[] = [];
  let page: string | null | undefined;
  for (let pages = 0; page !== null && pages < MAX_PAGES; pages++) {
    const found = await inbox.list({ page });
    approvals.push(...found.approvals);
    page = found.nextPage;
  }
  return approvals;
}
