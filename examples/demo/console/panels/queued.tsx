import { type ReactNode, useState } from "react";
import type { QueuedMessage } from "../../../../src/client/index.ts";

const LABELS: Record<QueuedMessage["status"], string> = {
  sending: "Sending",
  queued: "Queued",
  failed: "Not sent",
};

interface Props {
  messages: QueuedMessage[];
  onTakeBack(id: string): Promise<void>;
}

export function Queued({ messages, onTakeBack }: Props): ReactNode {
  if (messages.length === 0) return null;
  return (
    <ol className="queued" aria-label="Queued messages">
      {messages.map((message) => (
        <Row key={message.id} message={message} onTakeBack={() => onTakeBack(message.id)} />
      ))}
    </ol>
  );
}

function Row({ message, onTakeBack }: { message: QueuedMessage; onTakeBack(): Promise<void> }): ReactNode {
  const [isTakingBack, setTakingBack] = useState(false);

  async function takeBack(): Promise<void> {
    setTakingBack(true);
    await onTakeBack();
    setTakingBack(false);
  }

  return (
    <li data-status={message.status}>
      <span className="muted">{LABELS[message.status]}</span>
      <p>{textOf(message.content)}</p>
      <button type="button" disabled={isTakingBack} onClick={takeBack}>
        Take back
      </button>
    </li>
  );
}

/** Another client may have queued attachments too. The console shows and edits only the text. */
export function textOf(content: QueuedMessage["content"]): string {
  if (typeof content === "string") return content;
  return content.flatMap((part) => (part.type === "text" ? part.text : [])).join(" ");
}
