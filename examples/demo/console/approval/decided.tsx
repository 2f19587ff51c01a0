import type { ReactNode } from "react";
import type { InterruptDecision, Vote } from "../../../../src/client/react/index.ts";
import { ownersPart, when } from "./words.ts";

export function Decided({ decision }: { decision: InterruptDecision }): ReactNode {
  return (
    <div className="decided" data-status={decision.decision}>
      <p>{ownersPart(decision)}</p>
      <Votes votes={decision.votes ?? []} />
    </div>
  );
}

export function Votes({ votes }: { votes: Vote[] }): ReactNode {
  return votes.map(({ subject, decision, at, comment }) => (
    <p key={`${decision} ${subject}`}>
      {decision === "approve" ? "Approved" : "Denied"} by <strong>{subject}</strong>
      {comment && (
        <>
          : <q>{comment}</q>
        </>
      )}{" "}
      <small className="muted">{when(at)}</small>
    </p>
  ));
}
