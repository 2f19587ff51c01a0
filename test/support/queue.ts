import { expect } from "vitest";
import { Stream, until } from "./client.ts";
import { close, delta, finished, open, started, user } from "./events.ts";
import { startRelay } from "./relay.ts";

export const ids = (messages) => messages.map(({ id }) => id);
export const choose = (whileRunning) => ({ forwardedProps: { relay: { whileRunning } } });
/** The run `runId`, which brings one message with that id. */
export const message = (runId, extra) => ({ runId, messages: [user(runId)], ...extra });

/** A hook that lets each run pass, unless `verdicts` has something else for its id: a value or a function. */
export function scriptedHook() {
  const asked = [];
  const verdicts = {};
  return {
    asked,
    verdicts,
    beforeRun(_caller, { runId }) {
      asked.push(runId);
      return typeof verdicts[runId] === "function" ? verdicts[runId]() : verdicts[runId];
    },
    /** Keeps the hook of that run waiting, until the result is called. */
    hold(runId) {
      let isHeld = true;
      verdicts[runId] = () => until(() => !isHeld);
      return () => {
        isHeld = false;
      };
    },
  };
}

/** A relay that queues, with run "A" in the middle of its answer "a". */
export async function busyRelay({ agent: options, input, ...config } = {}) {
  const relay = await startRelay({ agent: { whileRunning: "queue", ...options }, ...config });
  const { agent, client } = relay;
  const answer = agent.hold().send(started(), open("a"), delta("a", "One. "));
  const live = await (await client.start(message("A", input))).until(({ text }) => text !== "");
  const runs = async () => (await client.json("GET", `${client.threadPath()}/runs`)).runs.toReversed();
  const statuses = async () => Object.fromEntries((await runs()).map(({ runId, status }) => [runId, status]));
  const queued = async () => (await client.thread()).queued.map(({ runId }) => runId);
  return {
    ...relay,
    answer,
    live,
    runs,
    statuses,
    queued,
    /** Ends A with these events. */
    finish: (...events) =>
      answer.end(delta("a", "Two."), close("a"), ...(events.length > 0 ? events : [finished()])),
    reaches: (runId, status) => until(async () => (await statuses())[runId] === status),
    watch: (runId, query = "") =>
      Stream.of(client.request("GET", `${client.threadPath()}/events?run=${runId}${query}`)),
    /** The official client, with the thread as it is now. */
    async device() {
      const { messages, state } = await client.thread();
      return client.httpAgent({ initialMessages: messages, initialState: state });
    },
    /** Resolves once the message is queued. `done` is the end of its run. */
    async type(stock, runId, parameters) {
      await stock.detachActiveRun();
      stock.addMessage(user(runId));
      const done = stock.runAgent({ runId, ...parameters });
      await Promise.race([done, until(async () => (await queued()).includes(runId))]);
      return { done };
    },
    /** The ids that a device shows, which a reload must not change. */
    async seenBy(stock) {
      const { messages, state } = await client.thread();
      expect({ messages: stock.messages, state: stock.state }).toEqual({ messages, state });
      return ids(messages);
    },
  };
}
