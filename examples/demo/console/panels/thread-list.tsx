import type { ReactNode } from "react";
import type { ThreadSummary } from "../../../../src/client/index.ts";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

interface Props {
  /** Undefined while they load. */
  threads: ThreadSummary[] | undefined;
  current: string;
  user: string;
  onOpen(threadId: string): void;
}

export function ThreadList({ threads, current, user, onOpen }: Props): ReactNode {
  return (
    <nav className="threads" aria-label="Threads">
      <button type="button" onClick={() => onOpen(crypto.randomUUID())}>
        New thread
      </button>
      <h2>Threads of {user}</h2>
      {threads?.length === 0 && <p className="muted">None yet. Each user sees only their own.</p>}
      <ul>
        {threads?.map(({ threadId, name, updatedAt }) => (
          <li key={threadId}>
            <button
              type="button"
              className="thread"
              aria-current={threadId === current}
              onClick={() => onOpen(threadId)}
            >
              <span>{name ?? "Untitled"}</span>
              <small className="muted">{WHEN.format(new Date(updatedAt))}</small>
            </button>
          </li>
        ))}
      </ul>
    </nav>
  );
}
