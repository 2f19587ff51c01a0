import { contentToText, type Message } from "@ag-ui/core";
import { useEffect, useState } from "react";
import type { RelayAgent, ThreadSummary } from "../../../../src/client/index.ts";

const NAME_CHARS = 60;

/** The user's threads, read again as each run starts and ends. Names this one after its first message. */
export function useThreads(
  agent: RelayAgent,
  messages: Message[],
  isRunning: boolean,
  onError: (error: unknown) => void,
): ThreadSummary[] | undefined {
  const [threads, setThreads] = useState<ThreadSummary[]>();
  const first = messages.find((message) => message.role === "user");
  const name = contentToText(first?.content).slice(0, NAME_CHARS).trim();
  const isAnswered = messages.some(({ role }) => role === "assistant");

  // `isRunning` and `isAnswered` are triggers, because a run creates the thread and reorders the list.
  useEffect(() => {
    let isCurrent = true;
    async function refresh(): Promise<void> {
      const page = await agent.threads.list();
      const unnamed = page.threads.find((thread) => thread.threadId === agent.threadId && !thread.name);
      const named = unnamed && name ? await agent.threads.update(agent.threadId, { name }) : undefined;
      if (isCurrent) setThreads(page.threads.map((thread) => (named && thread === unnamed ? named : thread)));
    }
    refresh().catch(onError);
    return () => {
      isCurrent = false;
    };
  }, [agent, name, isRunning, isAnswered, onError]);
  return threads;
}
