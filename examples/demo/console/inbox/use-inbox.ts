import { useEffect, useState } from "react";
import type { Approval, Inbox, Vote } from "../../../../src/client/approvals/index.ts";
import { DECISION_WORDS, tooLate } from "../approval/words.ts";
import { describeError } from "../relay/connect.ts";

const POLL_MS = 2000;
const MAX_PAGES = 5;
/** How many requests stay on the page after they have left the list. */
const MAX_GONE = 50;
const GONE = "It no longer waits for you: it was withdrawn, edited or decided, or it expired.";
const EDITED = "The requester has edited it since, so these votes are void.";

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

/** The open requests, oldest first, and then those that this page has seen end, latest first. */
export function useInbox(inbox: Inbox, isWatched: boolean): InboxView {
  const [listed, setListed] = useState<{ open: Approval[]; gone: Approval[] }>();
  const [decided, setDecided] = useState<Request[]>([]);
  const [problem, setProblem] = useState<string>();

  useEffect(() => {
    let isCurrent = isWatched;
    async function poll(): Promise<void> {
      while (isCurrent) {
        try {
          const open = await readAll(inbox);
          setListed((before) => {
            const seen = before ? [...before.gone, ...before.open] : [];
            return { open, gone: without(seen, open).slice(-MAX_GONE) };
          });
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

  if (!listed) return { requests: undefined, problem, decide };
  const voted = decided.map(({ approval }) => approval);
  const known = [...listed.open, ...listed.gone];
  const ended = [...decided, ...without(listed.gone, voted).map((approval) => ({ approval, outcome: GONE }))]
    .map((request) => (wasEdited(request.approval, known) ? { ...request, outcome: EDITED } : request))
    .sort((left, right) => right.approval.requestedAt.localeCompare(left.approval.requestedAt));
  const requests = [...without(listed.open, voted).map((approval) => ({ approval })), ...ended];
  return { requests, problem, decide };
}

/** Each edit makes a new request to read, even one that puts the first arguments back. */
export function keyOf({ id, argumentsSha256, requestedAt }: Approval): string {
  return `${id} ${argumentsSha256} ${requestedAt}`;
}

function without(approvals: Approval[], others: Approval[]): Approval[] {
  const keys = new Set(others.map(keyOf));
  return approvals.filter((approval) => !keys.has(keyOf(approval)));
}

function wasEdited({ id, requestedAt }: Approval, known: Approval[]): boolean {
  return known.some((other) => other.id === id && other.requestedAt > requestedAt);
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
