import { describe, expect, it } from "vitest";
import { postSuggestion } from "../limits/suggestions.ts";
import { ASK } from "../support/approvals.ts";
import { answer, decisionsOf, runsOf, told, YES } from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { call, finished, interrupted, started, user } from "../support/events.ts";
import { fileOf, postFile, TYPES } from "../support/files.ts";
import { actingFor } from "../support/operators.ts";
import { fetchRelay, ownerObject, startRelay, threadObject } from "../support/relay.ts";
import { DAY, linkOf, reported, startTenant } from "../support/tenants.ts";

const saying = (text) => expect.stringContaining(text);
const BUDGET = { limits: { tenantTokensPerDay: 100 } };
const SPENT = { status: 429, code: "rate_limited", limit: "tenantTokensPerDay" };
const OK = { status: 200 };
const QUEUED = { forwardedProps: { relay: { whileRunning: "queue" } } };
const spending = (totalTokens) => finished({ usage: [{ totalTokens }] });

describe("quotas(caller)", () => {
  it("gives each plan its own limits, which GET /v1/me shows", async () => {
    const plans = { free: { threads: 1 }, pro: { tokensPerDay: null } };
    const { colleague, spend } = await startTenant({
      limits: { tokensPerDay: 10 },
      quotas: async ({ claims }) => plans[claims.plan],
    });
    const [free, pro, usual] = await Promise.all(["free", "pro", "other"].map((plan) => colleague({ plan })));
    await spend(free, 1);
    for (const client of [pro, usual]) await spend(client, 10);
    expect(
      await Promise.all([free, pro, usual].map((one) => refusal(one.post({ threadId: "b" })))),
    ).toMatchObject([
      { status: 429, limit: "threads", message: saying("the plan's threads (1)") },
      OK,
      { status: 429, limit: "tokensPerDay", message: saying("limits.tokensPerDay (10)") },
    ]);
    expect((await free.json("GET", "/v1/me")).limits).toMatchObject({ threads: 1, tokensPerDay: 10 });
  });

  it.each([
    ["throws", () => Promise.reject(new Error("secret")), 503, "quotas hook failed"],
    ["misspells a key", () => ({ tokensperday: 1 }), 500, "tokensperday"],
    ["sets another limit", () => ({ runMs: 1 }), 500, "runMs"],
    ["gives a number as text", () => ({ tokensPerDay: "5" }), 500, "tokensPerDay"],
    ["gives a budget without TENANTS", () => BUDGET.limits, 500, "bind it as TENANTS"],
  ])("refuses runs and suggestions if it %s", async (_, quotas, status, text) => {
    const { agent, client } = await startRelay({ quotas, bindings: { TENANTS: undefined } });
    for (const asking of [client.post(), postSuggestion(client)])
      expect(await refusal(asking)).toMatchObject({ status, message: saying(text) });
    expect(agent.requests).toEqual([]);
  });

  it.each(["tokensPerDay", "tenantTokensPerDay", "runsPerMinute", "concurrentRuns", "threads"])(
    "suspends a user with a %s of 0",
    async (limit) => {
      const { agent, client } = await startTenant({ quotas: () => ({ [limit]: 0 }) });
      const message = saying(`the plan's ${limit} (0). Waiting will not help`);
      expect(await refusal(client.post())).toMatchObject({ status: 429, limit, message });
      expect([(await refusal(client.request("GET", "/v1/me"))).status, agent.requests]).toEqual([200, []]);
    },
  );

  it("allows no suggestions or uploads at a rate of 0", async () => {
    const { client } = await startTenant({
      agent: { attachments: { store: true, types: TYPES } },
      quotas: () => ({ suggestionsPerMinute: 0, uploadsPerMinute: 0 }),
    });
    expect(await refusal(postSuggestion(client))).toMatchObject({ status: 429, limit: "suggestionsPerMinute" });
    expect(await refusal(postFile(client, fileOf()))).toMatchObject({ status: 429, limit: "uploadsPerMinute" });
  });

  it("holds uploads too, whose user the Tenant then lists", async () => {
    const { client, subjects } = await startTenant({
      agent: { attachments: { store: true, types: TYPES } },
      quotas: () => ({ threads: 1, ownerFileBytes: 50_000 }),
    });
    const answers = [];
    for (const threadId of ["t", "t", "b"]) answers.push(await refusal(postFile(client, fileOf(), threadId)));
    expect(answers).toMatchObject([
      { status: 201 },
      { status: 413, message: saying("the plan's ownerFileBytes (50000)") },
      { status: 429, limit: "threads" },
    ]);
    await until(async () => (await subjects()).length === 1);
  });

  it("has a plan's tokens outlast the erasure of every thread", async () => {
    const { client, spend, pass } = await startTenant({ quotas: () => ({ tokensPerDay: 5 }) });
    await spend(client, 5);
    await client.json("DELETE", "/v1/me");
    await reported(client);
    await pass(3_600_000, await ownerObject(client));
    expect(await refusal(client.post())).toMatchObject({ limit: "tokensPerDay" });
  });
});

describe("a tenant's budget", () => {
  it("is shared by its users, in runs, suggestions and the queue, until midnight", async () => {
    const { client, colleague, login, spend, begin, pass } = await startTenant({ quotas: () => BUDGET.limits });
    await spend(await colleague(), 60);
    const { answer } = await begin(client);
    await client.post({ messages: [user("next")], ...QUEUED }, { Prefer: "respond-async" });
    await until(async () => (await linkOf(client)).reading?.tokens === 60);
    answer.end(spending(40));
    await until(async () => (await runsOf(client))[0].status === "failed");
    expect((await runsOf(client))[0].error).toMatchObject({
      code: "rate_limited",
      message: saying("organisation"),
    });

    await (await ownerObject(client)).crash();
    expect(await Promise.all([client.post(), postSuggestion(client)].map(refusal))).toMatchObject([
      SPENT,
      SPENT,
    ]);
    expect(await refusal((await login({ org: crypto.randomUUID() })).post())).toMatchObject(OK);
    await pass(DAY / 2);
    expect(await refusal(client.post())).toMatchObject(OK);
  });

  it("holds an operator's runs too", async () => {
    const { client, colleague, spend } = await startTenant(BUDGET);
    await spend(client, 100);
    const job = await colleague({ iss: "https://staff.example", scope: "relay:run" });
    expect(await refusal(actingFor(job, client).post())).toMatchObject(SPENT);
  });

  it("is overshot by one run for each user who runs one at a time", async () => {
    const { client, colleague, spend, usage } = await startTenant(BUDGET);
    const [earlier, newcomer] = [await colleague(), await colleague()];
    await spend(earlier, 1);
    await spend(client, 99);
    for (const other of [earlier, newcomer]) {
      await spend(other, 7);
      expect(await refusal(other.post())).toMatchObject(SPENT);
    }
    expect(await usage()).toMatchObject([{ totalTokens: 100 + 2 * 7 }]);
  });

  it("is overshot by at most concurrentRuns runs for each user", async () => {
    const { client, colleague, spend, begin, usage } = await startTenant({
      limits: { ...BUDGET.limits, concurrentRuns: 3 },
    });
    const greedy = await colleague();
    await spend(greedy, 0);
    await spend(client, 100);
    const runs = [];
    for (const threadId of ["t", "b", "c"]) runs.push(await begin(greedy, { threadId }));
    expect((await refusal(greedy.post({ threadId: "d" }))).status).toBe(429);
    for (const { answer, stream } of runs) {
      answer.end(spending(7));
      await stream.end();
      await until(async () => (await linkOf(greedy)).reading.tokens > 100);
      expect(await refusal(greedy.post({ threadId: "d" }))).toMatchObject(SPENT);
    }
    await reported(greedy);
    expect(await usage()).toMatchObject([{ totalTokens: 100 + 3 * 7 }]);
  });

  it("is read again when a run starts on a reading that is ten seconds old", async () => {
    const { client, colleague, spend, begin, pass } = await startTenant(BUDGET);
    await spend(client, 1);
    await spend(await colleague(), 99);
    await pass(10_000);
    await begin(client);
    await until(async () => (await linkOf(client)).reading.tokens === 100);
    expect(await refusal(client.post({ threadId: "b" }))).toMatchObject(SPENT);
  });

  it("makes no run wait for the Tenant, and counts the user's own tokens meanwhile", async () => {
    const { agent, client, line } = await startTenant(BUDGET);
    line.state = "slow";
    for (const _ of [1, 2]) {
      agent.reply(spending(50));
      expect((await client.run()).last.type).toBe("RUN_FINISHED");
    }
    expect(await refusal(client.post())).toMatchObject(SPENT);
    line.state = "up";
    await reported(client);
  });

  it("refuses runs once the Tenant has failed for five minutes, with one alert, until it answers", async () => {
    const { client, colleague, line, spend, pass, alerts } = await startTenant({
      quotas: ({ claims }) => (claims.unlimited ? {} : BUDGET.limits),
    });
    const unlimited = await colleague({ unlimited: true });
    const owner = await ownerObject(client);
    const retry = async (ms) => {
      await pass(ms, owner);
      await until(async () => ((await linkOf(client)).outage?.triedAt ?? Date.now()) === Date.now());
    };
    line.state = "down";
    for (const one of [client, unlimited]) await spend(one, 1);
    await retry(299_999);
    await spend(client, 1);
    await pass(1);
    expect(await refusal(client.post())).toMatchObject({ status: 503, message: saying("budget") });
    expect(await refusal(unlimited.post())).toMatchObject(OK);
    for (const _ of [1, 2]) await retry(60_000);
    expect(alerts()).toEqual(["tenant_unreachable"]);

    line.state = "up";
    await retry(60_000);
    expect(await refusal(client.post())).toMatchObject(OK);
  });

  it("in limits needs TENANTS from the start", async () => {
    await startRelay({ ...BUDGET, bindings: { TENANTS: undefined } });
    expect((await refusal(fetchRelay("/health"))).message).toContain(
      "limits.tenantTokensPerDay needs the Tenant",
    );
  });
});

describe.each([
  ["tokensPerDay", { TENANTS: undefined }],
  ["tenantTokensPerDay", {}],
])("%s is reached by a user who", (limit, bindings) => {
  it.each([
    ["cancels every run", (client, runId) => client.cancel(runId)],
    ["erases the thread in every run", (client) => client.json("DELETE", client.threadPath())],
    ["erases everything in every run", (client) => client.json("DELETE", "/v1/me")],
  ])("%s", async (_, cut) => {
    const { client, begin } = await startTenant({ limits: { [limit]: 2500 }, bindings });
    for (const runId of ["a", "b", "c"]) {
      await begin(client, { runId });
      await cut(client, runId);
    }
    expect(await refusal(client.post())).toMatchObject({ status: 429, limit });
  });

  it("interrupts every run with the next", async () => {
    const { client, begin } = await startTenant({
      limits: { [limit]: 2500 },
      bindings,
      agent: { whileRunning: "interrupt" },
    });
    for (const id of ["a", "b", "c", "d"]) await begin(client, { messages: [user(id)] });
    expect(await refusal(client.post({ messages: [user("e")] }))).toMatchObject({ status: 429, limit });
  });
});

describe.each(["tokensPerDay", "tenantTokensPerDay"])("once %s is spent", (limit) => {
  const asking = (id) => [
    started(),
    call(`call-${id}`, "pay", "{}"),
    { ...interrupted({ ...ASK, id, toolCallId: `call-${id}` }), usage: [{ totalTokens: 100 }] },
  ];
  const resume = (interruptId) => ({ resume: [{ interruptId, ...YES }] });
  const statusOf = async (client) => (await runsOf(client))[0].status;

  /** A thread with an open interrupt, whose run used up the budget. */
  async function spent(rule = {}) {
    const plan = { [limit]: 100 };
    const relay = await startTenant({
      agent: { approvals: [{ tool: "pay", ...rule }], attachments: { store: true, types: TYPES } },
      quotas: () => plan,
    });
    relay.agent.reply(...asking("i"));
    await relay.client.run({ messages: [user("u")] });
    await reported(relay.client);
    return { ...relay, plan, thread: await threadObject(relay.client) };
  }

  /** Waits until the queued run has been refused, and has a time for its next try. */
  const held = ({ thread }) => until(async () => (await thread.alarm()) === Date.now() + 300_000);

  it("uploads and imports are still taken", async () => {
    const { client, operator } = await spent();
    expect((await postFile(client, fileOf())).status).toBe(201);
    const thread = { agent: "default", threadId: "old" };
    expect(await operator().import(thread, { messages: [user("u")] })).toMatchObject(thread);
    expect(await refusal(client.post({ threadId: "old", messages: [user("v")] }))).toMatchObject({ limit });
  });

  it.each([
    ["stored", (client) => answer(client)],
    ["posted", (client) => client.run(resume("i"))],
  ])("a %s yes reaches the agent", async (_, approve) => {
    const relay = await spent();
    await approve(relay.client);
    expect(await told(relay)).toMatchObject({ calls: 2, approvals: [{ tool: "pay" }] });
  });

  it("a posted yes may wait for approvers", async () => {
    const { client } = await spent({ approvers: { scopes: ["approve"] } });
    expect((await client.post(resume("i"), { Prefer: "respond-async" })).status).toBe(202);
    expect(await decisionsOf(client)).toMatchObject([{ decision: "pending" }]);
  });

  it("a yes takes no message along", async () => {
    const { client } = await spent();
    expect(await refusal(client.post({ ...resume("i"), messages: [user("v")] }))).toMatchObject({ limit });
  });

  it("the next yes in a row waits for midnight, and is not withdrawn", async () => {
    const relay = await spent();
    const { agent, client, pass, thread } = relay;
    agent.reply(...asking("j"));
    await client.run(resume("i"));
    await reported(client);
    expect(await refusal(client.post(resume("j")))).toMatchObject({ status: 429, limit });
    await answer(client, YES, "j");
    await held(relay);
    expect([await statusOf(client), agent.requests.length]).toEqual(["queued", 2]);
    await pass(DAY / 2, thread);
    expect(await told(relay)).toMatchObject({ calls: 3, approvals: [{ tool: "pay" }] });
  });

  it.each([
    ["is told when the plan is raised", { [limit]: 1000 }, 300_000, "approved", 2],
    ["expires after queuedMs", {}, DAY, "expired", 1],
  ])("a suspended user's yes waits, and %s", async (_, change, ms, decision, calls) => {
    const relay = await spent();
    const { client, plan, pass, thread } = relay;
    plan[limit] = 0;
    await answer(client);
    await held(relay);
    Object.assign(plan, change);
    await pass(ms, thread);
    expect(await told(relay)).toMatchObject({ calls });
    expect(await decisionsOf(client)).toMatchObject([{ decision }]);
  });
});
