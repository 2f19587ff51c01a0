import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { refusal } from "../support/client.ts";
import { call, finished, interrupted, started, user } from "../support/events.ts";
import { busyRelay, message } from "../support/queue.ts";
import { threadObject } from "../support/relay.ts";
import { citing, padded } from "./cases.ts";
import { happens, waitCase } from "./wait-case.ts";

const NOTHING_ELSE = { tools: [], context: [], forwardedProps: {}, state: {} };
const ASYNC = { Prefer: "respond-async" };
const tools = [{ name: "pick", description: "Picks." }];

const full = (limit, value) => ({
  within: { status: 202 },
  beyond: { status: 429, code: "rate_limited", limit, message: citing(limit, value) },
});

/** Queues B behind a run that ends with these events, lets the time pass, and returns B's record. */
const heldUpBy =
  (ending) =>
  async ({ clock, start, pass, settle }) => {
    const { agent, client } = await start({ agent: { whileRunning: "queue", tools } });
    const answer = agent.hold().send(started());
    await client.post(message("A", { tools }), ASYNC);
    const stream = await client.start(message("B"));
    answer.end(...ending);
    await stream.end();
    const thread = await threadObject(client);
    const record = async () => (await client.json("GET", `${client.threadPath()}/runs`)).runs[0];
    pass();
    await clock.ring(thread);
    await settle(async () => (await record()).endedAt);
    return { ...(await record()), happened: agent.requests.length === 2 };
  };

export const QUEUE_CASES = [
  {
    limit: "queuedRuns",
    of: "a thread's queue",
    last: DEFAULT_LIMITS.queuedRuns,
    ...full("queuedRuns", DEFAULT_LIMITS.queuedRuns),
    async attempt(size) {
      const { client } = await busyRelay();
      for (let count = 1; count < size; count++) await client.post(message(`r${count}`), ASYNC);
      return refusal(client.post(message("last"), ASYNC));
    },
  },
  {
    limit: "transcriptChars",
    of: "a thread and its queued requests",
    last: 100_000,
    ...full("transcriptChars", 100_000),
    async attempt(size) {
      const { client } = await busyRelay({ limits: { transcriptChars: 100_000 } });
      const request = (id, text) => ({
        threadId: "t",
        ...message(id, { messages: [user(id, text)] }),
        ...NOTHING_ELSE,
      });
      const post = (id, length) =>
        client.post(
          padded(length, (text) => request(id, text)),
          ASYNC,
        );
      await post("B", 50_000);
      return refusal(post("C", size - 50_000 - JSON.stringify((await client.thread()).messages).length));
    },
  },
  waitCase(
    {
      limit: "queuedMs",
      of: "a message behind a question",
      within: { status: "queued" },
      beyond: {
        status: "failed",
        happened: false,
        error: { code: "limit_exceeded", message: citing("queuedMs", DEFAULT_LIMITS.queuedMs) },
      },
    },
    heldUpBy([interrupted({ id: "i", reason: "confirm" })]),
  ),
  waitCase(
    happens("resultWaitMs", "a message behind a frontend call"),
    heldUpBy([...call("c", "pick", "{}"), finished()]),
  ),
];
