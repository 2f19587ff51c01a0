import { type ReactNode, type SyntheticEvent, useState } from "react";

interface Props {
  isBusy: boolean;
  isRunning: boolean;
  /** False if the message was refused. */
  onSend(text: string): Promise<boolean>;
  onStop(): void;
}

export function Composer({ isBusy, isRunning, onSend, onStop }: Props): ReactNode {
  const [draft, setDraft] = useState("");

  async function submit(event: SyntheticEvent): Promise<void> {
    event.preventDefault();
    if (isBusy || !draft.trim()) return;
    setDraft("");
    if (!(await onSend(draft.trim()))) setDraft((typedSince) => draft + typedSince);
  }

  return (
    <form className="composer" onSubmit={submit}>
      <input
        aria-label="Message"
        placeholder="Ask the agent"
        autoComplete="off"
        value={draft}
        onChange={({ target }) => setDraft(target.value)}
      />
      {isRunning && (
        <button type="button" onClick={onStop}>
          Stop
        </button>
      )}
      <button type="submit" className="primary" disabled={isBusy}>
        Send
      </button>
    </form>
  );
}
