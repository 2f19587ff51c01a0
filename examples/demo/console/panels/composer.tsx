import { type ReactNode, type SyntheticEvent, useRef } from "react";
import type { RelayActions, RelayView } from "../../../../src/client/react/index.ts";
import type { Draft } from "../drafts.ts";

/** On a touch screen the message box would raise the keyboard over the answer, so its form takes the focus. */
export function focusChat(): void {
  document
    .querySelector<HTMLElement>(matchMedia("(pointer: coarse)").matches ? ".composer" : "#message")
    ?.focus();
}

export function Composer({ relay, draft }: { relay: RelayView & RelayActions; draft: Draft }): ReactNode {
  const { text, files, change } = draft;
  const picker = useRef<HTMLInputElement>(null);
  const isBlocked = relay.pendingInterrupts.length > 0;
  const isBusy = relay.isRunning || relay.decisions.some(({ approval }) => approval);

  async function submit(event: SyntheticEvent): Promise<void> {
    event.preventDefault();
    if (isBlocked || (!text.trim() && files.length === 0)) return;
    change({ text: "", files: [] });
    if (!(await relay.send(text.trim(), { files }))) draft.restore(text, files);
  }

  function attach(event: SyntheticEvent, added: FileList | null): void {
    if (!added?.length) return;
    event.preventDefault();
    change({ files: [...files, ...added] });
  }

  const refocusing = (act: () => void) => (): void => {
    act();
    focusChat();
  };

  return (
    <form
      className="composer"
      aria-label="Write to the agent"
      tabIndex={-1}
      onSubmit={submit}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer.files)}
      // A spreadsheet copies its cells as text and also as a picture.
      onPaste={(event) => event.clipboardData.getData("text/plain") || attach(event, event.clipboardData.files)}
    >
      <div className="chips attached">
        {[...files.entries()].map(([position, file]) => (
          <button
            key={position}
            type="button"
            className="relay-button"
            onClick={refocusing(() => change({ files: files.toSpliced(position, 1) }))}
          >
            <span className="relay-unseen">Remove</span> {file instanceof File ? file.name : "A file"}{" "}
            <span aria-hidden="true">×</span>
          </button>
        ))}
      </div>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={(event) => {
          attach(event, event.target.files);
          event.target.value = "";
        }}
      />
      <button
        type="button"
        className="relay-button"
        aria-label="Attach files"
        title="Attach files"
        onClick={() => picker.current?.click()}
      >
        +
      </button>
      <textarea
        id="message"
        className="relay-input"
        aria-label="Message"
        placeholder={isBlocked ? "Answer the request first" : isBusy ? "Queue a message" : "Ask the agent"}
        rows={1}
        dir="auto"
        enterKeyHint="send"
        value={text}
        onChange={({ target }) => change({ text: target.value })}
        onKeyDown={(event) =>
          event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event)
        }
      />
      {relay.isRunning && (
        <button type="button" className="relay-button" onClick={refocusing(relay.stop)}>
          Stop
        </button>
      )}
      <button type="submit" className="relay-button relay-primary" aria-disabled={isBlocked}>
        Send
      </button>
    </form>
  );
}
