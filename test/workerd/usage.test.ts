import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { hexDigest } from "../../src/base/digest.ts";
import { tenantKey } from "../../src/config/caller.ts";
import { postSuggestion } from "../limits/suggestions.ts";
import { Client, refusal, until } from "../support/client.ts";
import { call, finished, interrupted, result, say, started, state, user } from "../support/events.ts";
import { fetchRelay, ownerObject, ownerOf, startRelay, threadObject } from "../support/relay.ts";
import { ScriptedAgent } from "../support/scripted-agent.ts";
import { DAY, linkOf, reported, startTenant } from "../support/tenants.ts";

const saying = (text) => expect.stringContaining(text);
const totals = (rows) => rows.map(({ runs, totalTokens }) => [runs, totalTokens]);

describe("a tenant's usage", () => {
  it("is told apart by day, agent, model and user, and adds up to the same by each", async () => {
    const service = new ScriptedAgent();
    const { colleague, usage, pass, data } = await startTenant({ agents: { a: { service }, b: { service } } });
    const [ada, bob] = [await colleague({ sub: "ada" }), await colleague({ sub: "bob's 100%" })];
    const spend = async ({ token }, agent, ...used) => {
      const client = new Client(fetchRelay, token, agent);
      service.reply(started(), finished({ usage: used }));
      await client.run();
      await reported(client);
    };
    const large = { provider: "p", model: "large", inputTokens: 10, outputTokens: 5, cachedInputTokens: 4 };
    await spend(ada, "a", large, { provider: "p", model: "small", totalTokens: 2 });
    await spend(bob, "a", large);
    await pass(DAY);
    await spend(bob, "b");

    const rows = await usage("");
    expect(rows[0]).toEqual({
      ...{ day: "2020-01-01", agent: "a", provider: "p", model: "large", runs: 2, suggestions: 0 },
      ...{ totalTokens: 30, estimatedTokens: 0, inputTokens: 20, outputTokens: 10, cachedInputTokens: 8 },
      ...{ reasoningTokens: 0, cacheWriteInputTokens: 0 },
    });
    expect(rows.slice(1)).toMatchObject([
      { model: "small", runs: 0, totalTokens: 2 },
      { day: "2020-01-02", agent: "b", provider: null, model: null, runs: 1, totalTokens: 0 },
    ]);
    expect(await usage("by=user")).toMatchObject([
      { user: "ada", runs: 1, totalTokens: 17 },
      { user: "bob's 100%", runs: 2, totalTokens: 15 },
    ]);
    expect(totals(await usage("by=agent"))).toEqual([
      [2, 32],
      [1, 0],
    ]);
    expect(totals(await usage("by=day, user&from=2020-01-02"))).toEqual([[1, 0]]);
    expect(totals(await usage("by=model&user=ada&to=2020-01-01"))).toEqual([
      [1, 15],
      [0, 2],
    ]);
    expect(await Array.fromAsync(data().usage())).toEqual(rows);
  });

  it.each(["user", "user,model", "model", "model,day,user,agent"])(
    "by %s comes whole in pages of any size",
    async (by) => {
      const { colleague, spend, staff, usage, pass } = await startTenant();
      for (const sub of ["c", "ü", "a", "b"]) {
        await spend(await colleague({ sub }), [
          { model: "m", totalTokens: 1 },
          { model: sub, totalTokens: 2 },
        ]);
        await pass(DAY / 2);
      }
      for (const limit of [1, 3]) {
        const rows = [];
        for (let page = ""; page !== null; ) {
          const found = await staff.json("GET", `/v1/tenant/usage?by=${by}&limit=${limit}&page=${page}`);
          expect(found.usage.length).toBeGreaterThan(0);
          rows.push(...found.usage);
          page = found.nextPage;
        }
        expect(rows).toEqual(await usage(`by=${by}`));
        expect(rows.reduce((sum, { totalTokens }) => sum + totalTokens, 0)).toBe(12);
      }
    },
  );

  it.each([
    ["from=yesterday", "YYYY-MM-DD"],
    ["to=2020-02-30", "YYYY-MM-DD"],
    ["from=2020-02-02&to=2020-02-01", "later than to"],
    ["by=thread", "by"],
    ["form=2020-01-01", "form"],
    ["page=u1", "?page"],
    ["limit=0", "?limit"],
  ])("refuses ?%s", async (query, text) => {
    const { staff } = await startTenant();
    const answer = await refusal(staff.request("GET", `/v1/tenant/usage?${query}`));
    expect(answer).toMatchObject({ status: 400, code: "invalid_input", message: saying(text) });
  });

  it("has suggestions, and outlasts the erasure of the user who spent it", async () => {
    const { agent, client, spend, usage, pass } = await startTenant();
    await spend(client, 5);
    agent.reply(started(), finished({ usage: [{ totalTokens: 7 }] }));
    await refusal(postSuggestion(client));
    await client.json("DELETE", "/v1/me");
    await reported(client);
    const owner = await ownerObject(client);
    await pass(60_000, owner);
    expect(await owner.tables()).toEqual([]);

    await spend(client, 11);
    expect(await usage()).toMatchObject([{ runs: 2, suggestions: 1, totalTokens: 23 }]);
  });

  it("stays a whole number that JSON can hold, whatever an agent reports", async () => {
    const { client, spend, usage } = await startTenant();
    for (const _ of [1, 2]) await spend(client, Number.MAX_SAFE_INTEGER);
    expect(totals(await usage())).toEqual([[2, Number.MAX_SAFE_INTEGER]]);
  });

  it("costs nothing without TENANTS, and says what it needs", async () => {
    const { client, staff } = await startTenant({ bindings: { TENANTS: undefined } });
    await client.run();
    expect(await (await ownerObject(client)).tables()).not.toContainEqual({ name: "tenant_link" });
    for (const [method, path] of [
      ["GET", "/usage"],
      ["GET", "/users"],
      ["GET", ""],
      ["DELETE", ""],
    ])
      expect(await refusal(staff.request(method, `/v1/tenant${path}`))).toMatchObject({
        code: "misconfigured",
        message: saying("bind it as TENANTS"),
      });
  });
});

describe("a run counts once", () => {
  it.each(["down", "unanswered"])(
    "if the Tenant is %s, and the Owner crashes and is erased meanwhile",
    async (state) => {
      const { client, line, spend, usage, pass, subjects } = await startTenant();
      const owner = await ownerObject(client);
      await spend(client, 1);
      line.state = state;
      await spend(client, 10);
      await spend(client, 100);
      await owner.crash();
      await client.json("DELETE", "/v1/me");
      await pass(DAY / 4, owner);
      await until(async () => (await linkOf(client)).outage.triedAt === Date.now());

      line.state = "up";
      await pass(60_000, owner);
      await until(async () => {
        await pass(1, owner);
        return (await owner.tables()).length === 0;
      });
      expect([totals(await usage()), await subjects()]).toEqual([[[3, 111]], []]);
    },
  );

  it("if every call arrives again, late and out of order", async () => {
    const { client, line, spend, usage, pass, subjects } = await startTenant();
    await spend(client, 1);
    await client.json("DELETE", "/v1/me");
    await reported(client);
    await pass(60_000, await ownerObject(client));
    await spend(client, 10);
    const tenant = env.TENANTS.getByName(hexDigest(tenantKey(ownerOf(client))));
    for (const call of line.calls.toReversed()) await tenant.report(...call);
    expect([totals(await usage()), await subjects()]).toEqual([[[2, 11]], [ownerOf(client).subject]]);
  });

  it("if it was interrupted by the next, and its own report was lost", async () => {
    const { agent, client, begin, usage } = await startTenant();
    await begin(client, { messages: [user("a")] });
    await runInDurableObject(env.OWNERS.getByName("any"), (owner) => {
      vi.spyOn(owner.constructor.prototype, "release").mockResolvedValueOnce();
    });
    onTestFinished(() => vi.restoreAllMocks());
    agent.reply(started(), finished({ usage: [{ totalTokens: 5 }] }));
    await client.run({ messages: [user("b")], forwardedProps: { relay: { whileRunning: "interrupt" } } });
    await reported(client);
    const [{ runs, totalTokens, estimatedTokens }] = await usage();
    expect([runs, totalTokens - estimatedTokens, estimatedTokens > 1000]).toEqual([2, 5, true]);
  });

  it("if a crash of its thread ends it", async () => {
    const { client, begin, usage, pass } = await startTenant();
    await begin(client);
    const thread = await threadObject(client);
    await until(() => thread.alarm());
    await thread.crash();
    await pass(30_000, thread);
    await reported(client);
    await pass(60_000, thread, await ownerObject(client));
    expect(await usage()).toMatchObject([{ runs: 1, totalTokens: 1002, estimatedTokens: 1002 }]);
  });

  it("after an outage with more models than a statement names", async () => {
    const { client, line, spend, usage, pass } = await startTenant();
    line.state = "down";
    for (const run of [1, 2, 3])
      await spend(
        client,
        Array.from({ length: 100 }, (_, index) => ({ model: `${run}-${index}`, totalTokens: 1 })),
      );
    line.state = "up";
    await pass(1000, await ownerObject(client));
    await until(async () => !(await linkOf(client)).statements.sending);
    expect(totals(await usage())).toEqual([[3, 300]]);
    expect((await usage("by=model"))[0]).toMatchObject({ model: null, totalTokens: 100 });
  });
});

describe("a run that reports no usage", () => {
  const charged = async (client) => {
    await until(async () => (await client.json("GET", "/v1/me")).usage.runsInProgress === 0);
    const [{ estimatedTokens = 0 }] = (await client.json("GET", `${client.threadPath()}/runs`)).runs;
    expect((await client.json("GET", "/v1/me")).usage.tokensToday).toBe(estimatedTokens);
    return estimatedTokens;
  };
  const input = { runId: "r", messages: [user("u", "word ".repeat(80))] };
  const ERROR = { type: "RUN_ERROR", message: "No." };

  it.each([
    ["is cancelled", ({ client }) => client.cancel("r"), 1102],
    ["fails", ({ answer }) => answer.end(ERROR), 1102],
    ["is cut off", ({ answer }) => answer.cut(), 1102],
    ["finishes", ({ answer }) => answer.end(finished()), 0],
  ])("and %s after the agent has spoken is charged accordingly", async (_, end, tokens) => {
    const { client, begin, usage } = await startTenant();
    const { answer, stream } = await begin(client, input);
    await end({ client, answer });
    await stream.end();
    expect(await charged(client)).toBe(tokens);
    await reported(client);
    expect(await usage()).toMatchObject([
      { runs: 1, totalTokens: tokens, estimatedTokens: tokens, inputTokens: 0 },
    ]);
  });

  it("is charged if it is cancelled before the agent's first word, and not if the agent fails there", async () => {
    const { agent, client, colleague } = await startTenant();
    agent.hold();
    await client.post(input, { Prefer: "respond-async" });
    await until(() => agent.requests.length === 1);
    await client.cancel("r");
    const unlucky = await colleague();
    agent.reply(started(), ERROR);
    await unlucky.run(input);
    expect([await charged(client), await charged(unlucky)]).toEqual([1100, 0]);
  });

  it("is not charged for the results that the relay writes when a silent agent fails", async () => {
    const tools = [{ name: "transfer", description: "Moves money", parameters: { type: "object" } }];
    const { agent, client } = await startTenant({ agent: { tools, approvals: [{ tool: "transfer" }] } });
    const ask = { id: "i", reason: "tool_call", toolCallId: "c" };
    agent.reply(started(), call("c", "pay", "{}"), call("t", "transfer", "{}"), interrupted(ask));
    const { interrupts } = (await client.run({ ...input, tools })).last.outcome;
    agent.reply(started(), ERROR);
    const payload = { approved: true };
    const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload }));
    const failed = await client.run({ resume, tools });
    expect(failed.events.slice(-2)).toMatchObject([{ type: "TOOL_CALL_RESULT", toolCallId: "t" }, ERROR]);
    expect(await charged(client)).toBe(0);
  });

  it("for its latest call of the model is charged for that one too, if it is cancelled", async () => {
    const { client, begin, usage } = await startTenant();
    const { answer, stream } = await begin(client, input);
    answer.send(finished({ usage: [{ model: "m", totalTokens: 5 }] }), started(), say("next", "More"));
    await stream.until(({ text }) => text.endsWith("More"));
    await client.cancel("r");
    await reported(client);
    expect(await usage("by=model")).toMatchObject([
      { model: null, totalTokens: 1103, estimatedTokens: 1103 },
      { model: "m", runs: 1, totalTokens: 5, estimatedTokens: 0 },
    ]);
  });

  const LONG = "word ".repeat(8000);
  const rounds = (count) =>
    Array.from({ length: count }, (_, n) => [call(`c${n}`, "look", "{}"), result(`c${n}`, "1")]);
  const activity = { type: "ACTIVITY_SNAPSHOT", messageId: "a", activityType: "plan", content: { text: LONG } };
  const photo = {
    type: "image",
    source: { type: "url", value: "https://cdn.example/a.png", mimeType: "image/png" },
  };
  const prompt = { messages: [user("u", LONG)] };

  it.each([
    ["the state that it wrote, once", {}, {}, [state({ text: LONG }), rounds(1)], 10_000],
    ["an activity", {}, {}, [activity], 10_000],
    ["its text at each call of the model", {}, prompt, rounds(5), 60_000],
    [
      "calls side by side as one",
      {},
      prompt,
      [call("a", "f"), call("b", "f"), result("a", "1"), result("b", "1")],
      20_000,
    ],
    ["the server's context", { context: () => [{ description: "d", value: LONG }] }, {}, rounds(1), 20_000],
    [
      "tools",
      { tools: [{ name: "t", description: LONG }] },
      { tools: [{ name: "t", description: "" }] },
      [],
      10_000,
    ],
    ["the client's state", { state: { writable: ["text"] } }, { state: { text: LONG } }, rounds(1), 20_000],
    [
      "a file",
      { attachments: { types: ["image/png"], hosts: ["cdn.example"] } },
      { messages: [user("u", [photo])] },
      [],
      1500,
    ],
  ])("and is cancelled is charged for %s", async (_, options, sent, events, tokens) => {
    const { agent, client } = await startTenant({ agent: options });
    agent.hold().send(started(), ...events.flat(3), say("last", "Working."));
    const stream = await client.start({ runId: "r", messages: [user("u", "Go")], ...sent });
    await stream.until(({ text }) => text.endsWith("Working."));
    await client.cancel("r");
    // The rest is short texts and JSON's punctuation.
    expect(Math.floor((await charged(client)) / 100) * 100).toBe(1000 + tokens);
  });

  it("is not charged where nothing goes by tokens", async () => {
    const { agent, client } = await startRelay({ bindings: { TENANTS: undefined } });
    agent.hold();
    await client.post(input, { Prefer: "respond-async" });
    await client.cancel("r");
    expect(await charged(client)).toBe(0);
  });
});
