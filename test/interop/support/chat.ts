import { HttpAgent } from "@ag-ui/client";
import { user } from "../../support/events.ts";
import { SET_THEME } from "./model.ts";

/** The official client with no relay in between. */
export const direct = (agent) => new HttpAgent({ url: agent.url, threadId: "t" });

export function say(stock, text, parameters = {}) {
  stock.addMessage(user(crypto.randomUUID(), text));
  return stock.runAgent({ tools: [SET_THEME], ...parameters });
}

export const resumeWith = (stock, payload) =>
  stock.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));

export const answer = (stock, payload) =>
  stock.runAgent({ tools: [SET_THEME], resume: resumeWith(stock, payload) });

/** A new official client that knows only what the relay's catch-up tells it. */
export async function reload(client) {
  const catchUp = client.httpAgent({ fetch: () => client.request("GET", `${client.threadPath()}/events`) });
  await catchUp.runAgent();
  catchUp.fetch = client.fetcher;
  return catchUp;
}

/** A transcript with one line for each message. */
export const lines = (messages) =>
  messages.map(({ role, content, toolCalls }) =>
    toolCalls?.length ? `call: ${toolCalls.map((call) => call.function.name)}` : `${role}: ${content}`,
  );
