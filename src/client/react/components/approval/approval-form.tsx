import { type ReactNode, useRef } from "react";
import type { ExpectedApprovers } from "../../../../wire/approvals.ts";
import type { PendingInterrupt, RelayActions } from "../../hooks.ts";
import { revealOverrides } from "../content/revealed.tsx";
import { asText } from "../json.ts";
import { Problem } from "../problem.tsx";
import { type Choice, DecisionButtons } from "./decision-buttons.tsx";
import { Expiry } from "./expiry.tsx";
import { FieldInput } from "./field-input.tsx";
import { questionOf } from "./fields.ts";
import { type Calls, callsOf, RecordedCalls } from "./recorded-calls.tsx";
import { whoIsNeeded } from "./words.ts";

/** An interrupt's `metadata.relay`, which the agent cannot set. */
interface Recorded extends Calls {
  approvers?: ExpectedApprovers[];
}

/** The agent writes the form and its defaults. Only the relay knows which fields would edit the call. */
const AS_SHOWN = { allowEdits: false };

interface Props {
  pending: PendingInterrupt;
  actions: Pick<RelayActions, "approve" | "deny" | "withdraw">;
  titleId: string;
  /** Such as "1 of 2". */
  position: string | undefined;
  /** Why the answer to the interrupt before this one did not count. */
  lateAnswer: string | undefined;
  isOpen: boolean;
  onLater(): void;
}

/** Shows the relay's copy of the call. The agent's own wording is only quoted. */
export function ApprovalForm(props: Props): ReactNode {
  const { pending, actions, titleId, position, lateAnswer, isOpen, onLater } = props;
  const { id, metadata, message = metadata?.value, expiresAt, responseSchema } = pending.interrupt;
  const form = useRef<HTMLFormElement>(null);
  const { approvers = [], ...recorded }: Recorded = metadata?.relay ?? {};
  const calls = callsOf(recorded);
  const question = questionOf(responseSchema, calls);
  const isApproval = calls.length > 0 || question.canDeny;

  function approve(): void {
    if (form.current?.reportValidity())
      actions.approve(id, question.payload(new FormData(form.current), true), AS_SHOWN);
  }

  /** Saying no must not depend on filling in the form. */
  function deny(): void {
    const filledIn = form.current?.checkValidity() ? new FormData(form.current) : undefined;
    const canSayNo = question.canDeny && (filledIn || !question.fields.some(({ isRequired }) => isRequired));
    if (canSayNo) actions.deny(id, question.payload(filledIn ?? new FormData(), false), AS_SHOWN);
    else actions.withdraw(id);
  }

  const choices: Choice[] = [
    { label: isApproval ? "Deny" : "Dismiss", choose: deny },
    { label: isApproval ? "Approve" : "Answer", choose: approve, isPrimary: true },
  ];
  // A schema may refuse every answer, and the relay always takes a withdrawal.
  if (pending.error && question.canDeny)
    choices.unshift({ label: "Withdraw", choose: () => actions.withdraw(id) });

  return (
    // It has no submit button, so that a stray Enter in a field approves nothing.
    <form ref={form} className="relay-stack" onSubmit={(event) => event.preventDefault()}>
      <h2 id={titleId} className="relay-title" tabIndex={-1}>
        {["The agent has a question", "Approve this call?"][calls.length] ?? "Approve these calls?"}{" "}
        {position && <span className="relay-position">{position}</span>}
      </h2>
      {lateAnswer && (
        <p className="relay-notice" role="alert">
          Your last answer came too late. {lateAnswer} This is the next one.
        </p>
      )}
      <RecordedCalls calls={calls} />
      {message && (
        <p className={calls.length > 0 ? "relay-text relay-muted" : "relay-text"}>
          The agent says: <q dir="auto">{revealOverrides(asText(message))}</q>
        </p>
      )}
      {approvers.length > 0 && (
        <p className="relay-notice">
          After you, {whoIsNeeded(approvers)}{" "}
          {approvers.some(({ mayBeExempt }) => mayBeExempt) ? "may have to" : "must"} agree.
        </p>
      )}
      {expiresAt && (
        <p className="relay-muted">
          <Expiry at={expiresAt} />
        </p>
      )}
      {question.fields.map((field) => (
        <FieldInput key={field.name} field={field} />
      ))}
      <p className="relay-live" aria-live="polite">
        {pending.isAnswering && "Your answer is on its way."}
      </p>
      <Problem error={pending.error} />
      {isOpen && (
        <DecisionButtons choices={choices} shown={lateAnswer ?? ""} isBusy={pending.isAnswering}>
          <button type="button" className="relay-button" onClick={onLater}>
            Later
          </button>
        </DecisionButtons>
      )}
    </form>
  );
}
