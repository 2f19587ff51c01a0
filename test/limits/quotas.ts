import { expect, onTestFinished } from "vitest";
import { officialFold, refusal, sleep, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { finished, run, say, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { DAY, startTenant } from "../support/tenants.ts";
import { citing, filler, fixed, saying } from "./cases.ts";
import { postSuggestion } from "./suggestions.ts";
import { happens, NOON, waitCase } from "./wait-case.ts";

const limited = (limit, value, retryAfter) => ({
  within: { status: 200 },
  beyond: { status: 429, code: "rate_limited", limit, message: citing(limit, value), retryAfter },
});

async function answerOf(responding) {
  const response = await responding;
  return { ...(await refusal(response)), retryAfter: Number(response.headers.get("Retry-After")) };
}

const threadPath = (threadId) => `/v1/agents/default/threads/${threadId}`;

/** The answer to the last of some open requests, which are then closed. */
async function lastOf(responses) {
  const answer = responses.at(-1).ok ? { status: 200 } : await answerOf(responses.pop());
  for (const { body } of responses) await body.cancel();
  return answer;
}

/** `use` takes one unit of the quota. The last unit is a request of its own, by `ask`. */
const counted = (limit, of, retryAfter, use, ask = (client) => client.post({ threadId: "last" })) => ({
  limit,
  of,
  last: 3,
  ...limited(limit, 3, retryAfter),
  async attempt(size) {
    await stopClock(NOON);
    const relay = await startRelay({ limits: { [limit]: 3 } });
    for (let count = 1; count < size; count++) await use(relay, `t${count}`);
    const answer = await answerOf(ask(relay.client));
    if (answer.status !== 200) {
      expect(relay.agent.requests).toHaveLength(3);
      expect(await (await threadObject(relay.client, "last")).tables()).toEqual([]);
    }
    return answer;
  },
});

const runOnce = ({ client }, threadId) => client.run({ threadId });

async function spendTokens({ agent, client }, totalTokens) {
  agent.reply(finished({ usage: [{ totalTokens }] }));
  await client.run();
  await until(async () => (await client.json("GET", "/v1/me")).usage.tokensToday === totalTokens);
}

/** A quota that is used up, and frees itself after `ms`. */
const frees = (limit, of, ms, use) =>
  waitCase(
    { limit, of, ms, within: limited(limit, 1, 1).beyond, beyond: { status: 200 } },
    async ({ start, pass }) => {
      const relay = await start({ limits: { [limit]: 1 } });
      await use(relay);
      pass();
      return answerOf(relay.client.post());
    },
  );

/** Streams that read nothing until the last has joined. A dropped one is reset, since a clean end reads as success. */
const crowd = (bound, limits, text, query) => ({
  ...bound,
  async attempt(size) {
    const { client } = await startRelay({ limits });
    await client.run({ runId: "r0", messages: [user("u", text)] });
    await client.run({ runId: "r1" });
    const responses = [];
    while (responses.length < size)
      responses.push(await client.request("GET", `${client.threadPath()}/events?${query(responses.length)}`));
    const endings = responses.map((response) =>
      response.arrayBuffer().then(
        () => false,
        () => true,
      ),
    );
    await client.json("DELETE", client.threadPath());
    return { dropped: (await Promise.all(endings)).flatMap((isReset, index) => (isReset ? index : [])) };
  },
  within: { dropped: [] },
  beyond: { dropped: [0] },
});

/** Two runs, whose batches come to exactly `size` bytes. */
async function logOf(size, logBytes) {
  const { agent, client } = await startRelay({ limits: { logBytes, flushMs: 0 } });
  const first = await client.run({ runId: "r1" });
  agent.reply(run(say("m", "Hi.")));
  const second = await client.run({ runId: "r2", messages: [user("u", filler(size))] });
  const [{ bytes }] = await (await threadObject(client)).sql("SELECT sum(length(body)) AS bytes FROM log");
  return { client, first, second, bytes };
}

export const QUOTA_CASES = [
  counted("runsPerMinute", "an owner's runs", 60, runOnce),
  counted("threads", "an owner's threads", 3600, runOnce),
  counted("concurrentRuns", "an owner's live runs", 5, async ({ agent, client }, threadId) => {
    const answer = agent.hold();
    onTestFinished(() => answer.end());
    const calls = agent.requests.length;
    await client.post({ threadId }, { Prefer: "respond-async" });
    await until(() => agent.requests.length > calls);
  }),
  counted(
    "suggestionsPerMinute",
    "an owner's suggestions",
    60,
    ({ client }) => refusal(postSuggestion(client)),
    postSuggestion,
  ),
  {
    limit: "tokensPerDay",
    of: "tokens spent before a run",
    last: 99,
    ...limited("tokensPerDay", 100, 12 * 3600),
    async attempt(size) {
      await stopClock(NOON);
      const relay = await startRelay({ limits: { tokensPerDay: 100 } });
      await spendTokens(relay, size);
      return answerOf(relay.client.post());
    },
  },
  {
    limit: "tenantTokensPerDay",
    of: "tokens that a tenant has spent before a run",
    last: 99,
    ...limited("tenantTokensPerDay", 100, 12 * 3600),
    async attempt(size) {
      const { client, colleague, spend } = await startTenant({ limits: { tenantTokensPerDay: 100 } });
      await spend(await colleague(), 50);
      await spend(client, size - 50);
      return answerOf(client.post());
    },
  },
  {
    limit: "unreportedTokens",
    of: "a cancelled run's charge, beside 2 for its text and against a quota of 100",
    last: 97,
    ...limited("tokensPerDay", 100, 12 * 3600),
    async attempt(unreportedTokens) {
      const { client, begin } = await startTenant({
        limits: { tokensPerDay: 100 },
        agent: { limits: { unreportedTokens } },
      });
      await begin(client, { runId: "r" });
      await client.cancel("r");
      return answerOf(client.post());
    },
  },
  {
    ...happens("usageRetentionMs", "a day's usage, from noon"),
    last: 2.5 * DAY - 1,
    async attempt(elapsed) {
      const { client, spend, pass, tenant, usage } = await startTenant({
        limits: { usageRetentionMs: 2 * DAY },
      });
      await spend(client, 1);
      await pass(elapsed, tenant);
      const rows = [...(await usage()), ...(await usage("by=user"))];
      return { happened: rows.length === 0 };
    },
  },
  frees("runsPerMinute", "the minute", 60_000, ({ client }) => client.run()),
  frees("tokensPerDay", "the day, from noon", 12 * 3_600_000, (relay) => spendTokens(relay, 1)),

  {
    limit: "followedThreads",
    of: "threads that one user follows over SSE",
    last: 3,
    ...limited("followedThreads", 3, 15),
    async attempt(size) {
      const { client } = await startRelay({ limits: { followedThreads: 3 } });
      const open = [];
      while (open.length < size)
        open.push(await client.request("GET", `${threadPath(`t${open.length}`)}/events?follow=true`));
      return lastOf(open);
    },
  },
  {
    limit: "unreadBytes",
    of: "threads of 400 kB that one user asks for and does not read",
    last: 3,
    ...limited("unreadBytes", 1e6, 15),
    async attempt(size) {
      const { client } = await startRelay({ limits: { unreadBytes: 1e6 } });
      const open = [];
      while (open.length < size) {
        const threadId = `t${open.length}`;
        await client.run({ threadId, messages: [user("u1", filler(4e5))] });
        open.push(await client.request("GET", threadPath(threadId)));
      }
      return lastOf(open);
    },
  },
  crowd({ limit: "subscribers", of: "SSE streams", last: 3 }, { subscribers: 3 }, "Hi.", () => "follow=true"),
  // Equal catch-ups would be shared, so each is framed as another run than the last.
  crowd(
    fixed("unread catch-ups of just under 8 MiB, in 32 MiB", 4),
    {},
    filler(8 * 1024 * 1024 - 2000),
    (index) => `run=r${index % 2}`,
  ),
  {
    limit: "subscribers",
    of: "WebSockets",
    last: 3,
    async attempt(size) {
      const { client } = await startRelay({ limits: { subscribers: 3 } });
      await client.run();
      const closings = [];
      while (closings.length < size) {
        const path = `${client.threadPath()}/events?follow=true`;
        const { webSocket } = await client.request("GET", path, { headers: { Upgrade: "websocket" } });
        closings.push(
          new Promise((resolve) => webSocket.addEventListener("close", ({ code }) => resolve(code))),
        );
        webSocket.accept();
        // Sockets are ranked by the millisecond in which they opened.
        await sleep(2);
      }
      await client.json("DELETE", client.threadPath());
      return { codes: await Promise.all(closings) };
    },
    within: { codes: [1000, 1000, 1000] },
    beyond: { codes: [1013, 1000, 1000, 1000] },
  },
  {
    ...fixed("threads erased within one request", 40),
    async attempt(size) {
      await stopClock(NOON);
      const { client } = await startRelay();
      for (let count = 0; count < size; count++) await client.run({ threadId: `t${count}` });
      const response = await client.request("DELETE", "/v1/me");
      return { status: response.status, ...(await response.json()) };
    },
    within: { status: 200, erased: 40, pending: 0 },
    beyond: { status: 202, erased: 40, pending: 1 },
  },
  {
    limit: "logBytes",
    of: "a log",
    last: 5000,
    async attempt(size) {
      const overhead = (await logOf(0, 5000)).bytes;
      const { client, first, second } = await logOf(size - overhead, 5000);
      expect((await client.replay({ cursor: first.cursor })).frames).toEqual(second.frames);
      expect((await officialFold((await client.replay()).events)).messages).toHaveLength(3);
      return refusal(client.request("GET", `${client.threadPath()}/events?cursor=${first.frames[0].id}`));
    },
    within: { status: 200 },
    beyond: { status: 410, code: "cursor_expired", message: saying("catch-up") },
  },
];
