import { useCallback, useEffect, useState } from "react";
import type { Approval, Vote } from "../../../../wire/approvals.ts";
import type { Inbox } from "../../../approvals/inbox.ts";
import { RelayClientError } from "../../../error.ts";
import { pause } from "../../../waiting.ts";
import { lookUp } from "../scope.ts";
import { DECISION_WORDS } from "./words.ts";

const REFRESH_MS = 10_000;
const MAX_PAGES = 5;
/** How many requests stay on the page after they have left the list. */
const MAX_GONE = 50;
const GONE = "It no longer waits for you: it was withdrawn, edited or decided, or it expired.";
const EDITED = "The requester has edited it since, so these votes are void.";

export interface InboxRequest {
  approval: Approval;
  /** How it ended for this user, in words. Absent while they can decide it. */
  outcome?: string | undefined;
}

export interface InboxView {
  /** The open requests, oldest first, and then those that this page has seen end, latest first. Undefined while they load. */
  requests: InboxRequest[] | undefined;
  /** Why the latest reading failed. */
  error: unknown;
  /** Rejects if the vote was refused and can be cast again. */
  decide(approval: Approval, decision: Vote["decision"], comment?: string): Promise<void>;
}

interface InboxOptions {
  /** False stops reading. Default `true`. */
  enabled?: boolean;
  /** The wait between readings. Default 10,000. */
  refreshMs?: number;
}

/** What one `Inbox` gave. Another is another user's, who must see none of it. */
interface Seen {
  inbox: Inbox;
  listed?: { open: Approval[]; gone: Approval[] };
  decided: InboxRequest[];
  error?: unknown;
}

/** An approver's requests, kept current. The inbox must outlive renders: make it with `useMemo`, one per user. */
export function useInbox(
  inbox: Inbox,
  { enabled = true, refreshMs = REFRESH_MS }: InboxOptions = {},
): InboxView {
  const [seen, setSeen] = useState<Seen>({ inbox, decided: [] });
  if (seen.inbox !== inbox) setSeen({ inbox, decided: [] });
  const { listed, decided, error } = seen;
  const update = useCallback(
    (change: (before: Seen) => Partial<Seen>) =>
      setSeen((before) => (before.inbox === inbox ? { ...before, ...change(before) } : before)),
    [inbox],
  );

  useEffect(() => {
    const controller = new AbortController();
    async function poll({ signal } = controller): Promise<void> {
      for (; !signal.aborted; await pause(refreshMs, signal, {})) {
        try {
          const open = await readAll(inbox);
          update(({ listed: before }) => {
            const gone = without(before ? [...before.gone, ...before.open] : [], open).slice(-MAX_GONE);
            return { listed: { open, gone }, error: undefined };
          });
        } catch (error) {
          update(() => ({ error }));
        }
      }
    }
    if (enabled) poll();
    return () => controller.abort();
  }, [inbox, enabled, refreshMs, update]);

  async function decide(approval: Approval, vote: Vote["decision"], comment?: string): Promise<void> {
    const request = await inbox.decide(approval, vote, comment).then(
      ({ decision, votes }): InboxRequest => ({
        approval: { ...approval, votes },
        outcome:
          decision === "pending" ? "It waits for other approvers." : `It is ${DECISION_WORDS[decision]}.`,
      }),
      (error: unknown): InboxRequest => {
        const outcome = tooLate(error);
        if (!outcome) throw error;
        return { approval, outcome };
      },
    );
    update((before) => ({ decided: [...before.decided, request] }));
  }

  if (!listed) return { requests: undefined, error, decide };
  const voted = decided.map(({ approval }) => approval);
  const known = [...listed.open, ...listed.gone];
  const ended = [...decided, ...without(listed.gone, voted).map((approval) => ({ approval, outcome: GONE }))]
    .map((request) => (wasEdited(request.approval, known) ? { ...request, outcome: EDITED } : request))
    .sort((left, right) => right.approval.requestedAt.localeCompare(left.approval.requestedAt));
  const requests = [...without(listed.open, voted).map((approval) => ({ approval })), ...ended];
  return { requests, error, decide };
}

/** Each edit makes a new request to read, even one that puts the first arguments back. */
export function keyOf({ id, argumentsSha256, requestedAt }: Approval): string {
  return `${id} ${argumentsSha256} ${requestedAt}`;
}

/** For a vote on a request that had ended. Undefined for any other failure. */
function tooLate(error: unknown): string | undefined {
  const decision = error instanceof RelayClientError ? String(error.details.decision) : "";
  if (decision === "expired") return "Too late: it had expired.";
  const word = decision === "pending" ? undefined : lookUp(DECISION_WORDS, decision);
  return word && `Too late: it was already ${word}.`;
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
