import { RelayClientError } from "../../../../src/client/index.ts";
import type { Approval, Decision, InterruptDecision } from "../../../../src/client/react/index.ts";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const LIST = new Intl.ListFormat("en");

export const DECISION_WORDS: Record<Decision, string> = {
  pending: "waiting",
  approved: "approved",
  denied: "denied",
  cancelled: "withdrawn",
  withdrawn: "withdrawn",
  expired: "expired",
  unclear: "answered",
};

export function when(time: string): string {
  return WHEN.format(new Date(time));
}

export function whoIsNeeded({ needs }: Approval): string {
  return LIST.format(
    needs.map(({ count, scopes }) => {
      const people = count === 1 ? "1 approver" : `${count} approvers`;
      return scopes.length > 0 ? `${people} with ${LIST.format(scopes)}` : people;
    }),
  );
}

/** The owner's part, in their own transcript. Approvers' votes are listed after it. */
export function ownersPart({ decision, votes }: InterruptDecision): string {
  switch (decision) {
    case "expired":
      return "You approved, but it expired before it could go ahead.";
    case "withdrawn":
      return "You approved, and then it was withdrawn.";
    case "cancelled":
      return "Withdrawn without an answer.";
    case "unclear":
      return "You answered.";
    default:
      return decision === "denied" && !votes ? "You denied this." : "You approved.";
  }
}

/** For an answer or a vote that came too late. Undefined for any other failure. */
export function tooLate(error: unknown, subject = "that request"): string | undefined {
  const decision = error instanceof RelayClientError ? error.details.decision : undefined;
  if (decision === "pending") return `Too late: ${subject} was already approved, and waits for an approver.`;
  if (decision === "expired") return `Too late: ${subject} had expired.`;
  const [, word] = Object.entries(DECISION_WORDS).find(([known]) => known === decision) ?? [];
  return word && `Too late: ${subject} was already ${word}.`;
}
