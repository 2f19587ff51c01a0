import { useAgent, useThreads } from "@copilotkit/react-core/v2";
import { useEffect } from "react";

export function ThreadList({ current, onOpen }: { current: string; onOpen(threadId: string): void }) {
  const { threads, refetchThreads, renameThread, deleteThread, hasMoreThreads, fetchMoreThreads } = useThreads({
    agentId: "default",
  });
  const { agent } = useAgent({ updates: [] });

  // The relay names a thread from its first message, and the list hears of that only by asking again.
  useEffect(() => {
    const { unsubscribe } = agent.subscribe({
      onRunStartedEvent({ event }) {
        if (event.input) refetchThreads();
      },
    });
    return unsubscribe;
  }, [agent, refetchThreads]);

  const startNew = (): void => onOpen(crypto.randomUUID());

  async function rename(id: string, name: string): Promise<void> {
    const newName = prompt("Name this chat", name);
    if (newName) await renameThread(id, newName);
    refetchThreads();
  }

  async function erase(id: string, name: string): Promise<void> {
    if (!confirm(`Delete "${name}"?`)) return;
    await deleteThread(id);
    if (id === current) startNew();
  }

  return (
    <nav aria-label="Chats">
      <button type="button" onClick={startNew}>
        New chat
      </button>
      <ul>
        {threads.map(({ id, name }) => (
          <li key={id}>
            <button type="button" aria-current={id === current} onClick={() => onOpen(id)}>
              {name ?? "Untitled"}
            </button>
            <button type="button" aria-label="Rename" title="Rename" onClick={() => rename(id, name ?? "")}>
              ✎
            </button>
            <button
              type="button"
              aria-label="Delete"
              title="Delete"
              onClick={() => erase(id, name ?? "Untitled")}
            >
              ×
            </button>
          </li>
        ))}
      </ul>
      {hasMoreThreads && (
        <button type="button" onClick={fetchMoreThreads}>
          More
        </button>
      )}
    </nav>
  );
}
