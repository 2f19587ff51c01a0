import type { Interrupt } from "@ag-ui/core";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { z } from "zod";
import type { RelayActions } from "../../../../src/client/react/index.ts";
import { FieldInput } from "./field-input.tsx";
import { questionOf } from "./fields.ts";
import { layOut } from "./lay-out.ts";

const metadataSchema = z.object({
  relay: z.object({ tool: z.object({ name: z.string(), arguments: z.string() }) }),
});

interface Props {
  interrupt: Interrupt;
  actions: RelayActions;
  problem: string | undefined;
  onCancel(): void;
}

/** Shows the relay's copy of the call. The agent's own wording is only quoted. */
export function Approval({ interrupt, actions, problem, onCancel }: Props): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const tool = metadataSchema.safeParse(interrupt.metadata).data?.relay.tool;
  const question = questionOf(interrupt.responseSchema);
  useEffect(() => dialog.current?.showModal(), []);

  function answer(form: HTMLFormElement | null, approved: boolean): void {
    if (!form?.reportValidity()) return;
    const payload = question.payload(new FormData(form), approved);
    (approved ? actions.approve : actions.deny)(interrupt.id, payload);
  }

  return (
    <>
      <p className="waiting">
        This thread is locked until you answer.
        <button type="button" onClick={() => dialog.current?.showModal()}>
          Review
        </button>
      </p>
      <dialog ref={dialog} aria-labelledby={titleId}>
        {/* No submit button, so that a stray Enter in a field approves nothing. */}
        <form className="column" onSubmit={(event) => event.preventDefault()}>
          <h2 id={titleId}>{tool ? "Approve this call?" : "The agent has a question"}</h2>
          {tool && (
            <div className="card surface">
              <span className="kind">As recorded by the relay</span>
              <strong>{tool.name}</strong>
              <pre>{layOut(tool.arguments)}</pre>
            </div>
          )}
          {interrupt.message && (
            <p className="muted">
              The agent says: <q>{interrupt.message}</q>
            </p>
          )}
          {question.fields.map((field) => (
            <FieldInput key={field.name} field={field} />
          ))}
          {problem && (
            <p className="problem" role="alert">
              {problem}
            </p>
          )}
          <div className="row actions">
            <button type="button" onClick={() => dialog.current?.close()}>
              Later
            </button>
            <button type="button" onClick={onCancel}>
              Withdraw
            </button>
            {question.canDeny && (
              <button type="button" onClick={({ currentTarget }) => answer(currentTarget.form, false)}>
                Deny
              </button>
            )}
            <button
              type="button"
              className="primary"
              onClick={({ currentTarget }) => answer(currentTarget.form, true)}
            >
              {tool ? "Approve" : "Answer"}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}
