import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { Approval } from "../../../../wire/approvals.ts";
import { hasCode } from "../../../error.ts";
import { reveal } from "../content/revealed.tsx";
import type { Relay } from "../scope.ts";
import { ApprovalForm } from "./approval-form.tsx";
import { DecisionButtons } from "./decision-buttons.tsx";
import { Expiry } from "./expiry.tsx";
import { whoIsNeeded } from "./words.ts";

export interface ApprovalDialogProps {
  /** What `useRelay` returns. */
  relay: Relay;
  /** Called when nothing is left to answer and the focus has nowhere to go back to. Default: it stays on this component. */
  returnFocus?(): void;
}

/**
 * Asks about a thread's open interrupts, one at a time, in a modal dialog. Where it stands it draws a reminder, and
 * the user's requests that wait for approvers. Keep it mounted, and outside anything that is hidden.
 *
 * @example
 * const relay = useRelay(agent);
 * return <ApprovalDialog relay={relay} />;
 */
export function ApprovalDialog({ relay, returnFocus }: ApprovalDialogProps): ReactNode {
  const root = useRef<HTMLDivElement>(null);
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const [isOpen, setOpen] = useState(false);
  const [pending] = relay.pendingInterrupts;
  const id = pending?.interrupt.id;

  function rescueFocus(): void {
    const { activeElement, body } = document;
    if (activeElement !== body && !root.current?.contains(activeElement)) return;
    if (returnFocus) returnFocus();
    else root.current?.focus({ preventScroll: true });
  }

  // Someone in mid-sentence would type the rest into the form, so they get only the reminder.
  useEffect(() => setOpen((wasOpen) => id !== undefined && (wasOpen || !isTyping())), [id]);

  useEffect(() => {
    if (!isOpen || id === undefined) return dialog.current?.close();
    if (!dialog.current?.open) dialog.current?.showModal();
    // On the title, reading starts from the top and no key press decides anything.
    dialog.current?.querySelector("h2")?.focus();
  }, [isOpen, id]);

  // Another device's answer can take the reminder away from under the focus.
  const wasReminding = useRef(false);
  useEffect(() => {
    if (wasReminding.current && !pending) rescueFocus();
    wasReminding.current = pending !== undefined && !isOpen;
  });

  function closed(): void {
    // This event comes a moment late, when the next interrupt may have opened it again.
    if (dialog.current?.open) return;
    setOpen(false);
    if (pending) root.current?.querySelector("button")?.focus();
    else rescueFocus();
  }

  return (
    <div ref={root} className="relay-approvals" tabIndex={-1}>
      {pending && (
        <div className="relay-reminder">
          <p role="status">
            {pending.isAnswering ? "Your answer is on its way." : "The agent waits for your answer."}
          </p>
          <button type="button" className="relay-button" onClick={() => setOpen(true)}>
            Review
          </button>
        </div>
      )}
      {relay.decisions.map(
        ({ interruptId, approval }) =>
          approval && (
            <Waiting
              key={interruptId}
              approval={approval}
              shown={JSON.stringify([isOpen, id, relay.decisions])}
              onWithdraw={() => relay.withdraw(interruptId).then(rescueFocus)}
            />
          ),
      )}
      <dialog ref={dialog} className="relay-dialog" aria-labelledby={titleId} onClose={closed}>
        {pending && (
          <ApprovalForm
            key={id}
            pending={pending}
            actions={relay}
            titleId={titleId}
            position={positionOf(relay)}
            lateAnswer={hasCode(relay.error, "interrupt_spent") ? relay.error.message : undefined}
            isOpen={isOpen}
            onLater={() => dialog.current?.close()}
          />
        )}
      </dialog>
    </div>
  );
}

function isTyping(): boolean {
  const field = document.activeElement;
  if (field instanceof HTMLTextAreaElement) return field.value !== "";
  if (field instanceof HTMLInputElement) return field.selectionStart !== null && field.value !== "";
  return field instanceof HTMLElement && field.isContentEditable && Boolean(field.textContent);
}

/** Answers that no run has told the agent of belong to the same pause, so the count survives a reload. */
function positionOf({ pendingInterrupts, decisions }: Relay): string | undefined {
  const open = new Set(pendingInterrupts.map(({ interrupt }) => interrupt.id));
  const answered = decisions.filter(({ interruptId, runId }) => !runId && !open.has(interruptId)).length;
  return answered + open.size > 1 ? `${answered + 1} of ${answered + open.size}` : undefined;
}

interface WaitingProps {
  approval: Approval;
  shown: string;
  onWithdraw(): Promise<void>;
}

/** The user's own request, while approvers decide. */
function Waiting({ approval, shown, onWithdraw }: WaitingProps): ReactNode {
  const [isBusy, setBusy] = useState(false);

  async function withdraw(): Promise<void> {
    setBusy(true);
    await onWithdraw();
    setBusy(false);
  }

  return (
    <div className="relay-reminder">
      <div>
        <p role="status">
          <strong dir="auto">{reveal(approval.tool?.name ?? "Your request")}</strong> waits for{" "}
          {whoIsNeeded(approval.needs)}.
        </p>
        <small>
          <Expiry at={approval.expiresAt} />
        </small>
      </div>
      <DecisionButtons choices={[{ label: "Withdraw", choose: withdraw }]} shown={shown} isBusy={isBusy} />
    </div>
  );
}
