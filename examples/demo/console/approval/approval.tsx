import type { Interrupt } from "@ag-ui/core";
import { type MouseEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { z } from "zod";
import type { RelayActions } from "../../../../src/client/react/index.ts";
import { RecordedCall } from "./call.tsx";
import { FieldInput } from "./field-input.tsx";
import { questionOf } from "./fields.ts";
import { isFirstClick, useReadable } from "./use-readable.ts";
import { when } from "./words.ts";

const toolSchema = z.object({ name: z.string(), arguments: z.string() });
const toolsSchema = z.union([
  z.object({ tool: toolSchema }).transform(({ tool }) => [tool]),
  z.object({ tools: z.array(toolSchema) }).transform(({ tools }) => tools),
]);

interface Props {
  interrupt: Interrupt;
  actions: RelayActions;
  problem: string | undefined;
  /** How many interrupts come after this one. */
  more: number;
}

/** Shows the relay's copy of the call. The agent's own wording is only quoted. */
export function Approval({ interrupt, actions, problem, more }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const tools = toolsSchema.safeParse(interrupt.metadata?.relay).data ?? [];
  const [tool] = tools;
  const question = questionOf(interrupt.responseSchema);
  /** An answer that is on its way may already have arrived, so no other can be offered. */
  const [sent, setSent] = useState<string>();
  const pending = sent && `Your ${sent} is on its way. It is retried until the relay answers.`;
  const [openings, setOpenings] = useState(0);
  const disabled = !useReadable(String(openings)) || sent !== undefined;
  useEffect(() => {
    // Someone in mid-sentence would type the rest into the form.
    const { activeElement } = document;
    if (!(activeElement instanceof HTMLInputElement && activeElement.value)) dialog.current?.showModal();
  }, []);

  function track(what: string, sending: Promise<void>): void {
    setSent(what);
    sending.then(() => setSent(undefined));
  }

  function review(): void {
    setOpenings(openings + 1);
    dialog.current?.showModal();
  }

  function withdraw(): void {
    track("withdrawal", actions.withdraw(interrupt.id));
  }

  function answer(click: MouseEvent<HTMLButtonElement>, approved: boolean): void {
    if (!isFirstClick(click)) return;
    const { form } = click.currentTarget;
    // Saying no must not depend on filling in the form.
    if (!approved && !form?.checkValidity()) withdraw();
    else if (form?.reportValidity()) {
      const payload = question.payload(new FormData(form), approved);
      if (approved) track(tool ? "approval" : "answer", actions.approve(interrupt.id, payload));
      else track("denial", actions.deny(interrupt.id, payload));
    }
  }

  return (
    <>
      <p className="waiting">
        {pending ?? "This thread is locked until you answer."}
        <button type="button" onClick={review}>
          Review
        </button>
      </p>
      <dialog ref={dialog} aria-labelledby={titleId}>
        {/* No submit button, so that a stray Enter in a field approves nothing. */}
        <form className="column" onSubmit={(event) => event.preventDefault()}>
          <h2 id={titleId} tabIndex={-1}>
            {tools.length > 1
              ? "Approve these calls?"
              : tool
                ? "Approve this call?"
                : "The agent has a question"}
          </h2>
          {more > 0 && <p className="muted">{more} more after this one. Each is answered on its own.</p>}
          {tools.map((call, position) => (
            <RecordedCall key={position} call={call} />
          ))}
          {interrupt.message && (
            <p className="muted">
              The agent says: <q>{interrupt.message}</q>
            </p>
          )}
          {interrupt.expiresAt && <p className="muted">Expires {when(interrupt.expiresAt)}.</p>}
          {question.fields.map((field) => (
            <FieldInput key={field.name} field={field} />
          ))}
          {pending && <p aria-live="polite">{pending}</p>}
          {problem && (
            <p className="problem" role="alert">
              {problem}
            </p>
          )}
          <div className="row actions">
            <button type="button" onClick={() => dialog.current?.close()}>
              Later
            </button>
            <button type="button" disabled={disabled} onClick={(click) => isFirstClick(click) && withdraw()}>
              Withdraw
            </button>
            {question.canDeny && (
              <button type="button" disabled={disabled} onClick={(click) => answer(click, false)}>
                Deny
              </button>
            )}
            <button
              type="button"
              className="primary"
              disabled={disabled}
              onClick={(click) => answer(click, true)}
            >
              {tool ? "Approve" : "Answer"}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
