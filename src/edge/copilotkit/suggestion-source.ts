import type { Message } from "@ag-ui/core";
import type { Agent } from "../../config/agent.ts";
import type { Session } from "../services/session.ts";
import { listThreads, readThread } from "../services/threads.ts";

const SEARCHED_THREADS = 5;

/** The conversation that suggestions are about. */
export interface SuggestionSource {
  /** Set if the messages are a stored thread's. */
  threadId?: string;
  messages: readonly Message[];
  state: unknown;
}

/**
 * CopilotKit asks under a throwaway thread id, so the real thread is found by the last user message that
 * it sent. Failing that, only what the user typed is taken, which a run would have accepted too.
 */
export async function findSource(
  session: Session,
  agent: Agent,
  sent: readonly Message[],
): Promise<SuggestionSource> {
  const typed = sent.filter(({ role }) => role === "user");
  const lastId = typed.at(-1)?.id;
  const stored = lastId === undefined ? undefined : await threadHolding(session, agent, lastId);
  return stored ?? { messages: typed, state: {} };
}

async function threadHolding(
  session: Session,
  agent: Agent,
  messageId: string,
): Promise<SuggestionSource | undefined> {
  const { threads } = await listThreads(session, agent.key, { limit: SEARCHED_THREADS });
  // A refusal of the suggestion is not about any thread that was searched.
  const searching = { ...session, audit: {} };
  // One at a time: the first nearly always fits, and each may be megabytes.
  for (const listed of threads) {
    const thread = await (await readThread(searching, listed, { optional: true })).json();
    if (thread?.messages.some(({ id }) => id === messageId)) return thread;
  }
  return undefined;
}
