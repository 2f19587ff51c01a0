import type { ReactNode } from "react";
import type { InterruptDecision, Vote } from "../../../../wire/approvals.ts";
import { reveal } from "../content/revealed.tsx";
import { callsOf, RecordedCalls } from "./recorded-calls.tsx";
import { ownersPart, when } from "./words.ts";

/** What became of an interrupt, for its owner. */
export function Decided({ decision }: { decision: InterruptDecision }): ReactNode {
  const { approval, edited, runId, votes = [] } = decision;
  return (
    <div className="relay-decided" data-status={decision.decision}>
      {approval?.original ? (
        <RecordedCalls calls={callsOf(approval)} caption="As you edited it" />
      ) : (
        edited && <p>You edited the call, so the arguments above may not be those that were decided on.</p>
      )}
      <p>{ownersPart(decision)}</p>
      <Votes votes={votes} />
      {decision.decision === "approved" && !runId && (
        <p className="relay-muted">It goes ahead once everything that was asked with it is decided.</p>
      )}
    </div>
  );
}

export function Votes({ votes }: { votes: Vote[] }): ReactNode {
  return votes.map(({ subject, decision, at, comment }) => (
    <p key={`${decision} ${subject}`}>
      {decision === "approve" ? "Approved" : "Denied"} by <strong dir="auto">{reveal(subject)}</strong>
      {comment && (
        <>
          : <q dir="auto">{comment}</q>
        </>
      )}{" "}
      <small className="relay-muted">{when(at)}</small>
    </p>
  ));
}
