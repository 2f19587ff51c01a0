import type { Message } from "@ag-ui/core";
import { threadAddress } from "../../../durable-objects/runtime.ts";
import { unavailable } from "../../base/errors.ts";
import type { Agent } from "../../config/agent.ts";
import type { Exchange } from "../exchange.ts";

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
  exchange: Exchange,
  agent: Agent,
  sent: readonly Message[],
): Promise<SuggestionSource> {
  const typed = sent.filter(({ role }) => role === "user");
  const lastId = typed.at(-1)?.id;
  const stored = lastId === undefined ? undefined : await threadHolding(exchange, agent, lastId);
  return stored ?? { messages: typed, state: {} };
}

async function threadHolding(
  exchange: Exchange,
  agent: Agent,
  messageId: string,
): Promise<SuggestionSource | undefined> {
  const { runtime, caller } = exchange;
  const { threads } = await (await runtime.owner(caller)).list({ agent: agent.key, limit: SEARCHED_THREADS });
  // One at a time: the first nearly always fits, and each may be megabytes.
  for (const { threadId } of threads) {
    const response = await exchange.askThread(await threadAddress(caller, agent.key, threadId), {
      action: "read",
    });
    if (response.ok) {
      const { messages, state } = await response.json<SuggestionSource>();
      if (messages.some(({ id }) => id === messageId)) return { threadId, messages, state };
    } else {
      await response.body?.cancel();
      if (response.status !== 404) throw unavailable("The thread could not be read. Try again.");
    }
  }
  return undefined;
}
