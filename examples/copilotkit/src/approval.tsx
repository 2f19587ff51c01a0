import type { Interrupt } from "@copilotkit/react-core/v2";
import { useEffect, useState } from "react";

/** So that the second half of a double click cannot answer a question that nobody has read. */
const READING_MS = 700;

interface ApprovalProps {
  interrupt: Interrupt;
  onAnswer(answer: { approved: boolean; note?: string }): void;
}

export function Approval({ interrupt, onAnswer }: ApprovalProps) {
  // A refused answer brings the question back as a new object, perhaps to this same component.
  const [answerable, setAnswerable] = useState<Interrupt>();
  const [note, setNote] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setAnswerable(interrupt), READING_MS);
    return () => clearTimeout(timer);
  }, [interrupt]);

  function answer(approved: boolean): void {
    setAnswerable(undefined);
    onAnswer(approved && note ? { approved, note } : { approved });
  }

  // The relay's copy of the call is what a yes signs. It is shown as it came, since parsing could round a number.
  const tool: { name: string; arguments: string } | undefined = interrupt.metadata?.relay?.tool;
  return (
    <fieldset className="approval" disabled={answerable !== interrupt}>
      <legend>Approve {tool?.name ?? "this"}?</legend>
      <p>{interrupt.message}</p>
      {tool && <code>{tool.arguments}</code>}
      <label>
        Note for your records
        <input value={note} onChange={(event) => setNote(event.target.value)} />
      </label>
      <div>
        <button type="button" onClick={() => answer(true)}>
          Approve
        </button>
        <button type="button" onClick={() => answer(false)}>
          Decline
        </button>
      </div>
    </fieldset>
  );
}
