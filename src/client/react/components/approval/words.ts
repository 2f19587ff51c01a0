import type { Decision, ExpectedApprovers, InterruptDecision } from "../../../../wire/approvals.ts";

export const DECISION_WORDS: Record<Decision, string> = {
  pending: "waiting",
  approved: "approved",
  denied: "denied",
  cancelled: "withdrawn",
  withdrawn: "withdrawn",
  expired: "expired",
  unclear: "answered",
};

/** An agent's time may be no time at all, and is then shown as it came. */
export function when(time: string): string {
  const date = new Date(time);
  return Number.isNaN(+date)
    ? time
    : date.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function whoIsNeeded(needs: ExpectedApprovers[]): string {
  const list = new Intl.ListFormat("en");
  return list.format(
    needs.map(({ count, scopes }) => {
      const people = count === 1 ? "1 approver" : `${count} approvers`;
      return scopes.length > 0 ? `${people} with ${list.format(scopes)}` : people;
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
