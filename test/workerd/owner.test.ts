import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { refusal, sleep, until } from "../support/client.ts";
import { delta, finished, open, started, user } from "../support/events.ts";
import { ownerObject, ownerOf, startRelay, threadObject } from "../support/relay.ts";

const list = (client, query = "") => client.json("GET", `${client.agentPath}/threads${query}`);
const listedIds = async (client, query) => (await list(client, query)).threads.map(({ threadId }) => threadId);
const usage = async (client) => (await client.json("GET", "/v1/me")).usage;
const isEmpty = async (object) => (await object.tables()).length === 0 && (await object.alarm()) === null;

/** A binding whose stubs pass one method through `wrap`, to lose a call or its answer as a crash would. */
function tampered(namespace, method, wrap) {
  const stubFor = (name) =>
    new Proxy(
      {},
      {
        get: (_, key) => {
          if (key === "then") return undefined;
          const call = (...args) => namespace.getByName(name)[key](...args);
          return key === method ? (...args) => wrap(() => call(...args)) : call;
        },
      },
    );
  return { getByName: stubFor };
}

function failingOnce(when) {
  let failed = false;
  return async (call) => {
    if (failed) return call();
    failed = true;
    if (when === "after") await call();
    throw new Error("crash");
  };
}

describe("the thread list", () => {
  it("is filtered by status even by an Owner that ignores the filter or gives no status", async () => {
    const statuses = { a: { status: "failed" }, b: { status: "completed" }, c: {} };
    const OWNERS = tampered(env.OWNERS, "list", async () => ({
      threads: Object.entries(statuses).map(([threadId, status]) => ({ threadId, ...status })),
      next: null,
    }));
    const { client } = await startRelay({ bindings: { OWNERS } });
    expect((await list(client)).threads.map(({ status }) => status)).toEqual(["failed", "completed", null]);
    expect(await listedIds(client, "?status=failed")).toEqual(["a"]);
  });

  it.each(["done", "", "FAILED"])("refuses ?status=%s, naming the statuses", async (status) => {
    const { client } = await startRelay();
    expect(await refusal(client.request("GET", `${client.agentPath}/threads?status=${status}`))).toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining("one of running, completed"),
    });
  });

  it("refuses ?status=queued, which no thread has, and says why", async () => {
    const { client } = await startRelay();
    expect(await refusal(client.request("GET", `${client.agentPath}/threads?status=queued`))).toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining("latest run to have started"),
    });
  });

  it("is newest first, paged, and can be renamed and archived", async () => {
    const { client } = await startRelay();
    for (const threadId of ["a", "b", "c", "a"]) {
      await client.run({ threadId });
      await sleep(2);
    }
    const first = await list(client, "?limit=2");
    expect(first.threads.map(({ threadId }) => threadId)).toEqual(["a", "c"]);
    expect(await list(client, `?limit=2&page=${first.nextPage}`)).toMatchObject({
      threads: [{ threadId: "b", name: null, archived: false }],
      nextPage: null,
    });

    const name = "'); DROP TABLE threads; -- <b>";
    await client.json("PATCH", client.threadPath("b"), { name });
    expect(await client.json("PATCH", client.threadPath("b"), { archived: true })).toMatchObject({
      threadId: "b",
      name,
      archived: true,
    });
    expect([await listedIds(client, "?archived=true"), await listedIds(client, "?archived=false")]).toEqual([
      ["b"],
      ["a", "c"],
    ]);
  });

  it.each([
    ["GET", "threads?limit=0"],
    ["GET", "threads?page=junk"],
    ["PATCH", "threads/t", {}],
    ["PATCH", "threads/t", { owner: "other" }],
  ])("refuses %s %s %j", async (method, path, body) => {
    const { client } = await startRelay();
    expect(await refusal(client.request(method, `${client.agentPath}/${path}`, { body }))).toMatchObject({
      status: 400,
      code: "invalid_input",
    });
  });

  it("stores nothing for a user who only looks", async () => {
    const { client } = await startRelay();
    expect([await list(client), (await usage(client)).threads]).toEqual([{ threads: [], nextPage: null }, 0]);
    await client.json("DELETE", "/v1/me");
    expect(await isEmpty(await ownerObject(client))).toBe(true);
  });
});

it("/v1/agents lists the agents and tools that the caller may use, and none of their secrets", async () => {
  const url = "https://agent.internal.example/";
  const tools = [
    { name: "open", description: "" },
    { name: "ban", description: "", scopes: ["admin"] },
  ];
  const agents = {
    help: { url, whileRunning: "interrupt", name: "Help", icon: "https://cdn.example/i.png", tools },
    ops: { url, scopes: ["admin"] },
  };
  const { client, login } = await startRelay({ agents });

  const seen = await client.json("GET", "/v1/agents");
  expect(seen.agents).toMatchObject([
    {
      id: "help",
      name: "Help",
      icon: agents.help.icon,
      capabilities: {
        tools: { items: [{ name: "open" }] },
        custom: { relay: { whileRunning: "interrupt", rejoinsAgent: "ifResumable" } },
      },
    },
  ]);
  expect(JSON.stringify(seen)).not.toContain("internal");
  expect((await (await login({ scope: "admin" })).json("GET", "/v1/agents")).agents).toHaveLength(2);
});

describe("quotas", () => {
  async function limited(response, limit) {
    const answered = await response;
    expect(Number(answered.headers.get("Retry-After"))).toBeGreaterThan(0);
    expect(await refusal(answered)).toMatchObject({ status: 429, code: "rate_limited", limit });
  }

  it("bound runs a minute for each owner, erased threads included, but not reconnects", async () => {
    const { client, login } = await startRelay({ limits: { runsPerMinute: 2 } });
    await client.run({ threadId: "a" });
    await client.json("DELETE", "/v1/me");
    await client.run({ runId: "r" });
    await limited(client.post({ threadId: "b" }), "runsPerMinute");
    expect(await isEmpty(await threadObject(client, "b"))).toBe(true);
    expect((await client.run({ runId: "r" })).last.type).toBe("RUN_FINISHED");
    expect((await (await login()).run()).last.type).toBe("RUN_FINISHED");
  });

  it("bound concurrent runs exactly, under a race", async () => {
    const { agent, client } = await startRelay({ limits: { concurrentRuns: 2 } });
    const answers = [agent.hold(), agent.hold()];
    const responses = await Promise.all([..."abcdef"].map((threadId) => client.post({ threadId })));
    expect(responses.map(({ status }) => status).sort()).toEqual([200, 200, 429, 429, 429, 429]);
    for (const answer of answers) answer.end(finished());
    await Promise.all(responses.map((response) => response.text()));
    expect((await client.run()).last.type).toBe("RUN_FINISHED");
  });

  it("bound threads, until one is erased", async () => {
    const { client } = await startRelay({ limits: { threads: 1 } });
    await client.run();
    await client.run();
    await limited(client.post({ threadId: "b" }), "threads");
    await client.json("DELETE", client.threadPath());
    expect((await client.run({ threadId: "b" })).last.type).toBe("RUN_FINISHED");
  });

  it("bound tokens a day", async () => {
    const { agent, client } = await startRelay({ limits: { tokensPerDay: 100 } });
    for (const used of [{ totalTokens: 60 }, { inputTokens: 30, outputTokens: 10 }]) {
      agent.reply(finished({ usage: [used] }));
      await client.run();
    }
    await limited(client.post(), "tokensPerDay");
    expect(await usage(client)).toEqual({ threads: 1, runsInProgress: 0, runsLastMinute: 2, tokensToday: 100 });
  });
});

describe("beforeRun", () => {
  it.each([
    ["false", () => false, { status: 403, code: "forbidden" }],
    [
      "a message",
      async (caller, run) => `${caller.claims.plan} ends at ${run.threadId}`,
      { status: 403, message: "free ends at t" },
    ],
    [
      "an error",
      () => Promise.reject(new Error("secret")),
      { status: 503, message: expect.not.stringContaining("secret") },
    ],
    [
      "nothing in time",
      () => new Promise(() => {}),
      { status: 503, message: expect.stringContaining("limits.hookMs") },
    ],
  ])("refuses a run by giving %s", async (_, beforeRun, expected) => {
    const { agent, client } = await startRelay({ beforeRun, claims: { plan: "free" }, limits: { hookMs: 50 } });
    expect(await refusal(client.post())).toMatchObject(expected);
    expect([
      agent.requests,
      await isEmpty(await threadObject(client)),
      await isEmpty(await ownerObject(client)),
    ]).toEqual([[], true, true]);
  });
});

describe("erasing", () => {
  it("in mid-run ends the run and its streams, and leaves no table and no alarm", async () => {
    const { agent, client, audit } = await startRelay();
    const answer = agent.hold().send(started(), open("m"), delta("m", "Half."));
    const stream = await (await client.start({ runId: "r", messages: [user("u")] })).until(
      ({ text }) => text !== "",
    );
    const follower = await client.listen({ follow: true });
    await Promise.all([client.json("DELETE", client.threadPath()), stream.end(), follower.end()]);
    answer.end(delta("m", "More."), finished());

    for (const { last } of [stream, follower]) expect(last.outcome).toEqual({ type: "cancelled" });
    await until(() => answer.hungUp);
    expect([
      await isEmpty(await threadObject(client)),
      await listedIds(client),
      (await usage(client)).runsInProgress,
    ]).toEqual([true, [], 0]);
    expect(audit.find(({ type }) => type === "erasure")).toMatchObject({
      cause: "owner",
      threadId: "t",
      upstreamThreadId: agent.input.threadId,
    });
  });

  it("leaves nothing of the earlier life: no cursor, no history, no id at the agent", async () => {
    const { agent, client } = await startRelay();
    const input = { runId: "r", messages: [user("u")] };
    const { cursor } = await client.run(input);
    await client.json("DELETE", client.threadPath());
    expect((await refusal(client.post(input, { "Last-Event-ID": cursor }))).code).toBe("cursor_expired");

    await client.run({ runId: "r" });
    expect(agent.input.messages).toEqual([]);
    expect(agent.input.threadId).not.toBe(agent.inputs[0].threadId);
    await expect(client.listen({ cursor })).rejects.toThrow("cursor_expired");
  });

  it("all reaches every thread, by alarm past the first batch", async () => {
    const { client } = await startRelay();
    const threadIds = Array.from({ length: 45 }, (_, index) => `t${index}`);
    for (const threadId of threadIds) await client.run({ threadId });
    const response = await client.request("DELETE", "/v1/me");
    const { erased, pending } = await response.json();
    expect([response.status, erased]).toEqual([pending > 0 ? 202 : 200, 40]);
    expect(await listedIds(client)).toEqual([]);

    const owner = await ownerObject(client);
    await until(async () => (await owner.sql("SELECT 1 FROM threads")).length === 0);
    for (const threadId of threadIds) expect(await isEmpty(await threadObject(client, threadId))).toBe(true);
    await owner.sql(`UPDATE counters SET record = '{"starts":[],"suggestions":[],"day":0,"tokens":0}'`);
    await owner.fireAlarm();
    expect(await isEmpty(owner)).toBe(true);
  });

  it("happens by alarm after the retention time, and not before", async () => {
    const { client, audit } = await startRelay({ limits: { retentionMs: 1500 } });
    await client.run();
    const thread = await threadObject(client);
    await thread.fireAlarm();
    expect(await listedIds(client)).toEqual(["t"]);

    await until(async () => (await listedIds(client)).length === 0 && (await isEmpty(thread)));
    expect(audit.at(-1)).toMatchObject({ type: "erasure", cause: "retention" });
  });
});

describe("a crash between the Owner's write and the Thread's", () => {
  const limits = { reservationMs: 50, concurrentRuns: 1, tokensPerDay: 1000 };
  const losing = (binding, method, when) =>
    startRelay({ limits, bindings: { [binding]: tampered(env[binding], method, failingOnce(when)) } });

  it("after a reservation leaks no quota and leaves no listed thread", async () => {
    const { agent, client } = await losing("OWNERS", "reserve", "after");
    expect((await refusal(client.post())).status).toBe(503);
    await until(async () => (await usage(client)).threads === 0);
    expect((await client.run({ threadId: "b" })).last.type).toBe("RUN_FINISHED");
    expect(agent.requests).toHaveLength(1);
  });

  it("before a release frees the run and counts its tokens once", async () => {
    const { agent, client } = await losing("OWNERS", "release", "before");
    agent.reply(finished({ usage: [{ totalTokens: 7 }] }));
    await client.run();
    await until(async () => (await usage(client)).runsInProgress === 0);
    await client.run();
    expect((await usage(client)).tokensToday).toBe(7);
  });

  it("in mid-run frees the run, while a run that is only long keeps its place", async () => {
    const { agent, client } = await startRelay({ limits });
    agent.hold();
    await (await (await client.start()).until(({ events }) => events.length > 0)).hangUp();
    await sleep(200);
    expect((await refusal(client.post({ threadId: "b" }))).code).toBe("rate_limited");
    await (await threadObject(client)).crash();
    await until(async () => (await usage(client)).runsInProgress === 0);
  });

  it.each([
    ["OWNERS", "noteErasure", "after", "thread"],
    ["OWNERS", "unlist", "before", "thread"],
    ["THREADS", "finishErasure", "before", "me"],
  ])("at %s.%s hides no thread from erasure", async (binding, method, when, target) => {
    const { client } = await losing(binding, method, when);
    await client.run();
    const response = await client.request("DELETE", target === "me" ? "/v1/me" : client.threadPath());
    expect(response.status).not.toBe(200);

    const [thread, owner] = [await threadObject(client), await ownerObject(client)];
    await until(async () => (await isEmpty(thread)) && (await owner.sql("SELECT 1 FROM threads")).length === 0);
  });
});

describe("the operator's own code", () => {
  it("lists, exports and erases one owner's threads, and learns their upstream ids", async () => {
    const { agent, client, login, operator } = await startRelay();
    const other = await login();
    await client.run({ messages: [user("u")] });
    await other.run();

    expect(await operator().list()).toMatchObject([{ agent: "default", threadId: "t" }]);
    expect(await Array.fromAsync(operator().export())).toMatchObject([
      { agent: "default", ...(await client.thread()) },
    ]);
    expect(await operator().erase()).toEqual({
      erased: [
        {
          agent: "default",
          threadId: "t",
          upstreamThreadId: agent.inputs[0].threadId,
          upstreamThreadIds: [agent.inputs[0].threadId],
        },
      ],
      pending: 0,
    });
    expect([await operator().list(), (await operator(ownerOf(other)).list()).length]).toEqual([[], 1]);
  });
});

describe("jurisdiction", () => {
  it("is applied to both namespaces before any object is named", async () => {
    const asked = [];
    const pinned = (namespace) => ({
      getByName: () => expect.unreachable(),
      jurisdiction: (where) => asked.push(where) && namespace,
    });
    const { client } = await startRelay({
      jurisdiction: "eu",
      bindings: { THREADS: pinned(env.THREADS), OWNERS: pinned(env.OWNERS) },
    });
    expect([(await client.run()).last.type, asked]).toEqual(["RUN_FINISHED", ["eu", "eu"]]);
  });

  it("fails closed where the runtime has none", async () => {
    const { client } = await startRelay({ jurisdiction: "eu" });
    expect(await refusal(client.post())).toMatchObject({
      code: "misconfigured",
      message: expect.stringContaining("jurisdiction"),
    });
  });
});
