import { until } from "./client.ts";
import { close, delta, finished, interrupted, open, run, say, started } from "./events.ts";
import { deployWithAgent, puppet } from "./relay-agents.ts";

export const ASK = interrupted({ id: "i", reason: "confirm" });
export const APPROVED = [{ interruptId: "i", status: "resolved", payload: { approved: true } }];
export const texts = ({ messages }) => messages.map(({ content }) => content);
export const said = (...contents) => contents.map((content) => ({ content }));

/** A relay that queues, before an agent that the test plays by hand. */
export async function queueing(transport, variables = {}) {
  const agent = puppet();
  const relay = await deployWithAgent(agent.script, { AGENT_OPTIONS: { whileRunning: "queue" }, ...variables });
  const device = (options) => relay.device({ transport, ...options });
  const { threads } = device();
  return {
    ...relay,
    device,
    threads,
    /** Has the agent begin its first answer. Returns the function that ends it. */
    async begin() {
      const request = await agent.next();
      request.send(started(), open("a1"), delta("a1", "One, "));
      const end = (terminal = finished()) => request.end(delta("a1", "two."), close("a1"), terminal);
      return Object.assign(end, { send: request.send });
    },
    answer: async (id, ...before) => (await agent.next()).end(run(...before, say(id, id))),
    holds: (count) => until(async () => (await threads.get("t")).queued.length === count),
  };
}
