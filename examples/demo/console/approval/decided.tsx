import type { ReactNode } from "react";
import type { InterruptDecision, Vote } from "../../../../src/client/react/index.ts";
import { RecordedCall } from "./call.tsx";
import { ownersPart, when } from "./words.ts";

export function Decided({ decision }: { decision: InterruptDecision }): ReactNode {
  const { approval, edited, runId } = decision;
  const edits = approval?.original ? (approval.tool ? [approval.tool] : (approval.tools ?? [])) : [];
  return (
    <div className="decided" data-status={decision.decision}>
      {edits.length > 0 ? (
        <p>You edited the call. Approvers see this:</p>
      ) : (
        edited && <p>You edited the call, so the arguments above may not be those that were decided on.</p>
      )}
      {edits.map((call, position) => (
        <RecordedCall key={position} call={call} />
      ))}
      <p>{ownersPart(decision)}</p>
      <Votes votes={decision.votes ?? []} />
      {decision.decision === "approved" && !runId && (
        <p className="muted">It goes ahead once everything that was asked with it is decided.</p>
      )}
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
