import { type ReactNode, type SyntheticEvent, useState } from "react";

interface Props {
  isBusy: boolean;
  isRunning: boolean;
  onSend(text: string): void;
  onStop(): void;
}

export function Composer({ isBusy, isRunning, onSend, onStop }: Props): ReactNode {
  const [draft, setDraft] = useState("");

  function submit(event: SyntheticEvent): void {
    event.preventDefault();
    if (isBusy || !draft.trim()) return;
    onSend(draft.trim());
    setDraft("");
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
