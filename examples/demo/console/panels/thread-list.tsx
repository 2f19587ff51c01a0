import type { ReactNode } from "react";
import type { RelayAgent, ThreadSummary } from "../../../../src/client/index.ts";
import { useThreads } from "../../../../src/client/react/index.ts";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

interface Props {
  agent: RelayAgent;
  user: string;
  onOpen(threadId: string): void;
}

export function ThreadList({ agent, user, onOpen }: Props): ReactNode {
  const list = useThreads(agent);

  function rename({ threadId, name }: ThreadSummary): void {
    const given = prompt("Name this thread", name ?? "");
    if (given !== null) list.rename(threadId, given.trim() || null);
  }

  async function remove({ threadId, name }: ThreadSummary): Promise<void> {
    if (!confirm(`Delete “${name ?? "Untitled"}” for good?`) || !(await list.remove(threadId))) return;
    if (threadId === agent.threadId) onOpen(crypto.randomUUID());
    else document.getElementById("new-thread")?.focus();
  }

  return (
    <nav className="threads" aria-label="Threads">
      <button
        id="new-thread"
        type="button"
        className="relay-button"
        onClick={() => onOpen(crypto.randomUUID())}
      >
        New thread
      </button>
      <h2 className="relay-kind">Threads of {user}</h2>
      {list.error instanceof Error && (
        <p className="relay-problem" role="alert">
          {list.error.message}
        </p>
      )}
      {list.threads.length === 0 && (
        <p className="relay-muted">
          {list.isLoading ? "Loading…" : "None yet. Each user sees only their own."}
        </p>
      )}
      <ul>
        {list.threads.map((thread) => (
          <li key={thread.threadId}>
            <button
              type="button"
              className="thread"
              aria-current={thread.threadId === agent.threadId}
              onClick={() => onOpen(thread.threadId)}
            >
              <span dir="auto">{thread.name ?? "Untitled"}</span>
              <small className="relay-muted">
                {thread.status === "interrupted"
                  ? "Waits for an answer"
                  : WHEN.format(new Date(thread.updatedAt))}
              </small>
            </button>
            <button type="button" className="relay-link" onClick={() => rename(thread)}>
              Rename
            </button>
            <button type="button" className="relay-link" onClick={() => remove(thread)}>
              Delete
            </button>
          </li>
        ))}
      </ul>
      {list.hasMore && (
        <button type="button" className="relay-button" onClick={list.loadMore}>
          Show older
        </button>
      )}
    </nav>
  );
}
