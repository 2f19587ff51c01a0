import { type ReactNode, type SyntheticEvent, useRef, useState } from "react";
import type { RelayActions, RelayView } from "../../../../src/client/react/index.ts";
import { Queued, textOf } from "./queued.tsx";

interface Props {
  relay: RelayView & RelayActions;
  /** An interrupt must be answered first. */
  isBlocked: boolean;
  /** False if the message was refused. */
  onSend(text: string): Promise<boolean>;
}

export function Composer({ relay, isBlocked, onSend }: Props): ReactNode {
  const [draft, setDraft] = useState("");
  const input = useRef<HTMLInputElement>(null);
  const restore = (text: string): void =>
    setDraft((typedSince) => (typedSince ? `${text} ${typedSince}` : text));

  async function submit(event: SyntheticEvent): Promise<void> {
    event.preventDefault();
    if (isBlocked || !draft.trim()) return;
    setDraft("");
    if (!(await onSend(draft.trim()))) restore(draft);
  }

  async function takeBack(id: string): Promise<void> {
    const content = await relay.takeBack(id);
    if (content === undefined) return;
    restore(textOf(content));
    input.current?.focus();
  }

  return (
    <>
      <Queued messages={relay.queued} onTakeBack={takeBack} />
      <form className="composer" onSubmit={submit}>
        <input
          ref={input}
          aria-label="Message"
          placeholder={
            relay.isRunning || relay.decisions.some(({ approval }) => approval)
              ? "Queue a message"
              : "Ask the agent"
          }
          autoComplete="off"
          value={draft}
          onChange={({ target }) => setDraft(target.value)}
        />
        {relay.isRunning && (
          <button type="button" onClick={relay.stop}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={isBlocked}>
          Send
        </button>
      </form>
    </>
  );
}
