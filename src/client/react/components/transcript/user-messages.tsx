import { contentToText, type UserMessage } from "@ag-ui/core";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { hasCode } from "../../../error.ts";
import type { QueuedMessage } from "../../hooks.ts";
import { Content } from "../content/content.tsx";
import { describe } from "../problem.tsx";
import { useScope } from "../scope.ts";

const STATUS_WORDS = { sending: "Sending…", queued: "Queued", failed: "Not sent", sent: "" };

/** Called before a button goes away under the focus. */
type KeepFocus = () => void;

interface SentProps {
  message: UserMessage;
  canEdit: boolean;
  keepFocus: KeepFocus;
}

export function SentMessage({ message, canEdit, keepFocus }: SentProps): ReactNode {
  const { relay } = useScope();
  const [draft, setDraft] = useState<string>();
  /** An edit on its way. The thread keeps the old text until the relay has it. */
  const [edited, setEdited] = useState<string>();
  const status = relay.messageStatuses.get(message.id) ?? "sent";

  function close(): void {
    keepFocus();
    setDraft(undefined);
  }

  async function save(text: string): Promise<void> {
    close();
    setEdited(text);
    if (!(await relay.edit(message.id, text))) setDraft(text);
    setEdited(undefined);
  }

  if (draft !== undefined) {
    const hasFiles = typeof message.content !== "string" && message.content.some(({ type }) => type !== "text");
    return <Editor draft={draft} mayBeEmpty={hasFiles} onSave={save} onClose={close} />;
  }
  return (
    <Bubble content={(status === "sending" && edited) || message.content} status={status}>
      {canEdit && status === "sent" && (
        <button type="button" className="relay-link" onClick={() => setDraft(contentToText(message.content))}>
          Edit
        </button>
      )}
    </Bubble>
  );
}

interface UnsentProps {
  message: QueuedMessage;
  onTakeBack: ((content: UserMessage["content"], files: Blob[]) => void) | undefined;
  keepFocus: KeepFocus;
}

/** One that waits for its turn or its files, or that did not go. */
export function UnsentMessage({ message, onTakeBack, keepFocus }: UnsentProps): ReactNode {
  const { relay } = useScope();
  const { id, content, status, error, uploads = [] } = message;
  const [isTakingBack, setTakingBack] = useState(false);

  async function takeBack(): Promise<void> {
    keepFocus();
    setTakingBack(true);
    const taken = await relay.takeBack(id);
    setTakingBack(false);
    if (taken !== undefined)
      onTakeBack?.(
        taken,
        uploads.map(({ file }) => file),
      );
  }

  function retry(): void {
    keepFocus();
    relay.retry(id);
  }

  const files = [...uploads.entries()].map(([position, { name, progress, status }]) => (
    <p key={position} className="relay-upload" data-status={status}>
      {name} {status === "uploading" && <progress aria-label={`Upload of ${name}`} value={progress} />}
    </p>
  ));
  return (
    <Bubble content={uploads.length > 0 ? contentToText(content) : content} status={status} files={files}>
      {status === "failed" && (
        <>
          {Boolean(error) && !hasCode(error, "stopped") && <span>{describe(error)}</span>}
          <button type="button" className="relay-link" onClick={retry}>
            Retry
          </button>
        </>
      )}
      <button type="button" className="relay-link" disabled={isTakingBack} onClick={takeBack}>
        {onTakeBack ? "Take back" : "Remove"}
      </button>
    </Bubble>
  );
}

interface BubbleProps {
  content: UserMessage["content"];
  status: keyof typeof STATUS_WORDS;
  files?: ReactNode;
  children: ReactNode;
}

function Bubble({ content, status, files, children }: BubbleProps): ReactNode {
  return (
    <div className="relay-user" data-status={status}>
      <div className="relay-bubble">
        <span className="relay-unseen">You: </span>
        <Content content={content} mediaType="text/plain" />
        {files}
      </div>
      <div className="relay-footer">
        {status !== "sent" && <strong>{STATUS_WORDS[status]}</strong>}
        {children}
      </div>
    </div>
  );
}

interface EditorProps {
  draft: string;
  mayBeEmpty: boolean;
  onSave(text: string): void;
  onClose(): void;
}

function Editor({ draft, mayBeEmpty, onSave, onClose }: EditorProps): ReactNode {
  const box = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useState(draft);
  const canSave = mayBeEmpty || text.trim() !== "";
  useEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, []);

  function save(): void {
    if (canSave) onSave(text.trim());
  }

  function press(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing) return;
    if (event.key === "Escape") onClose();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    save();
  }

  return (
    <div className="relay-editor relay-stack">
      <textarea
        ref={box}
        className="relay-input"
        aria-label="Edited text"
        dir="auto"
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={press}
      />
      <small className="relay-muted">
        This replaces all that follows. What the agent has done is not undone.
      </small>
      <div className="relay-actions">
        <button type="button" className="relay-button" onClick={onClose}>
          Cancel
        </button>
        <button type="button" className="relay-button relay-primary" aria-disabled={!canSave} onClick={save}>
          Save and send
        </button>
      </div>
    </div>
  );
}
