// agui-relay/testing, on a project that has one of everything. test/package runs it from the installed package.

import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { HttpAgent } from "@ag-ui/client";
import { afterAll, beforeAll, beforeEach, describe, expect, inject, it, onTestFinished } from "vitest";
import { askApproval, callTool, emit, fail, say, startRelay, useTokens } from "../../src/testing/index.ts";
import { until } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { hmac } from "../support/tokens.ts";

const PROJECT = { root: "test/e2e/project", env: "staging", basePath: "/chat/" };

describe("a project", () => {
  let relay = null;
  beforeAll(async () => {
    relay = await startRelay({
      ...PROJECT,
      vars: { SESSION_SECRET: hmac().secret, RELAY_SIGNING_KEY: "", AGENT_URL: undefined },
      claims: ({ auth, scopes, tenant }) => (auth === "auth0" ? { permissions: scopes, org_id: tenant } : {}),
      outbound: ({ url }, binding) =>
        binding === "PLANS" || url.endsWith("/allowed") ? new Response() : undefined,
    });
  });
  afterAll(() => relay.close());
  beforeEach(() => relay.reset());

  async function asked(amount, options) {
    const ada = relay.user("ada", { scopes: "pay", ...options });
    relay.agent.reply(say("Paying."), askApproval("pay", { amount }));
    expect(await ada.send("Pay.")).toMatchObject({ status: "interrupted", text: "Paying.", interrupts: [{}] });
    return ada;
  }

  it("calls the scripted agent at its real URL, which records what it was sent", async () => {
    const tools = [{ name: "wire_money", description: "Not declared." }];
    const run = await relay.user("ada", { tenant: "acme", scopes: ["a", "b c"] }).send("Hi", { tools });
    expect(run).toMatchObject({ status: "completed", text: "OK.", dropped: [{ name: "wire_money" }] });
    expect(relay.agent.requests).toMatchObject([
      {
        agent: "bank",
        url: "https://staging.bank.invalid/agent",
        input: { messages: [{ content: "Hi" }], context: [{ value: "Be brief." }] },
        assertion: { sub: "ada", idp: "customers", tenant: "acme", scopes: ["a", "b", "c"] },
        approvals: [],
      },
    ]);
    await until(() => relay.outbound.some(({ url }) => url === "https://collector.invalid/v1/traces"));
    await until(() => relay.logs.some((line) => line.includes(run.runId)));
  });

  it.each([
    ["bank", "https://staging.bank.invalid/agent"],
    ["help", "https://agent.invalid/"],
    ["flat", "https://flat.invalid/"],
  ])("plays every step as the agent %s", async (agent, url) => {
    const user = relay.user(agent, { scopes: "help" });
    relay.agent.reply(callTool("look", { at: 1 }, { found: 2 }), say("Found."), useTokens({ inputTokens: 7 }));
    relay.agent.reply(fail());
    expect((await user.send("Look.", { agent })).text).toBe("Found.");
    expect(JSON.stringify((await user.thread({ agent })).messages)).toMatch(/look.*at.*found.*Found/);
    expect(await user.send("Again.", { agent })).toMatchObject({ status: "failed", error: {} });
    const { runs } = await user.request("GET", `/v1/agents/${agent}/threads/${relay.threadId}/runs`);
    expect(runs[1].usage).toMatchObject([{ inputTokens: 7 }]);
    relay.agent.reply(askApproval("pay", { amount: 1 }));
    await user.send("Pay.", { agent });
    await relay.user(agent, { scopes: "help pay" }).approve({ agent });
    expect(relay.agent.requests.at(-1)).toMatchObject({
      agent,
      url,
      approvals: [{ arguments: { amount: 1 } }],
    });
  });

  it("lets a script send any event or response, and fail the test", async () => {
    const user = relay.user();
    relay.agent.reply(emit({ type: "STATE_SNAPSHOT", snapshot: { step: 1 } }), fail("No funds.", "no_funds"));
    expect((await user.send("1")).error).toEqual({ code: "no_funds", message: "No funds." });
    expect((await user.thread()).state).toEqual({ step: 1 });
    relay.agent.respond(({ input }) => [say(`You said ${input.messages.at(-1).content}.`)]);
    expect((await user.send("2")).text).toBe("You said 2.");
    relay.agent.respond(() => new Response(null, { status: 503 }));
    expect((await user.send("3")).error.code).toBe("upstream_unavailable");
    relay.agent.respond(({ agent }) => expect(agent).toBe("another"));
    await expect(user.send("4")).rejects.toThrow("expected 'bank' to be 'another'");
  });

  it("signs a yes only with the scope and a recent login", async () => {
    const ada = await asked(5);
    await expect(relay.user("ada").approve()).rejects.toMatchObject({
      status: 403,
      code: "forbidden",
      details: { scopes: ["pay"] },
    });
    await expect(relay.user("ada", { scopes: "pay", authAgeSeconds: 600 }).approve()).rejects.toMatchObject({
      code: "step_up_required",
    });
    await expect(relay.user("eve", { scopes: "pay" }).approve()).rejects.toMatchObject({ code: "not_found" });
    expect(relay.agent.approvals).toEqual([]);
    expect(await ada.approve()).toMatchObject({
      decision: "approved",
      run: { status: "completed", text: "OK." },
    });
    expect(relay.agent.approvals).toEqual([{ tool: "pay", arguments: { amount: 5 }, approvers: [] }]);
    await expect(ada.approve()).rejects.toThrow("no interrupt to answer");
  });

  it("signs an edit as edited, and a no not at all", async () => {
    expect(await (await asked(5)).deny()).toMatchObject({ decision: "denied", run: { status: "completed" } });
    await (await asked(5)).approve({ payload: { approved: true, editedArgs: { amount: 4 } } });
    expect(relay.agent.approvals).toMatchObject([{ arguments: { amount: 4 } }]);
  });

  it("has approvers vote, and returns from the last vote once the agent has been told", async () => {
    const ada = await asked(900);
    const { decision, approval } = await ada.approve();
    expect(decision).toBe("pending");
    const manager = (name, tenant) => relay.user(name, { scopes: "manage", tenant });
    await expect(manager("ada").vote(approval)).rejects.toMatchObject({ code: "forbidden" });
    await expect(manager("eve", "other").vote(approval)).rejects.toMatchObject({ code: "not_found" });
    expect(await manager("grace").vote(approval)).toMatchObject({ decision: "pending", run: undefined });
    expect(await manager("joan").vote(approval)).toMatchObject({ decision: "approved", run: { text: "OK." } });
    expect(relay.agent.approvals).toEqual([
      { tool: "pay", arguments: { amount: 900 }, approvers: ["grace", "joan"] },
    ]);
  });

  it("signs nothing after an approver's denial, and says that a message waits meanwhile", async () => {
    const ada = await asked(900);
    const { approval } = await ada.approve();
    expect((await ada.send("Well?")).status).toBe("queued");
    const denial = await relay.user("grace", { scopes: "manage" }).vote(approval, "deny");
    expect([denial.decision, denial.run.status, relay.agent.approvals]).toEqual(["denied", "completed", []]);
    await until(() => relay.agent.requests.length === 3);
  });

  it("answers several interrupts at once, by the token's own claims", async () => {
    const ada = relay.user("ada", { scopes: "pay", claims: { limit: 1000 } });
    relay.agent.reply(askApproval("pay", { amount: 900 }), askApproval("pay", { amount: 800 }));
    await ada.send("Pay both.");
    const { approval } = await ada.approve();
    expect(relay.agent.approvals.map((signed) => signed.arguments.amount)).toEqual([900, 800]);
    await expect(ada.vote(approval)).rejects.toThrow("needed no approvers");
  });

  it("releases a gated frontend call without calling the agent", async () => {
    relay.agent.reply(callTool("share_location"));
    await relay.user().send("Where am I?", { tools: [{ name: "share_location", description: "" }] });
    const { run } = await relay.user().approve();
    expect([JSON.stringify(run.events).includes("share_location"), relay.agent.requests.length]).toEqual([
      true,
      1,
    ]);
  });

  it("has operators, who act for a user within their scopes", async () => {
    await relay.user("a da").send("Hi");
    const support = relay.operator("sam", { onBehalfOf: "a da", scopes: "relay:read" });
    expect((await support.thread()).messages).toHaveLength(2);
    await expect(support.send("Hi")).rejects.toMatchObject({ details: { scopes: ["relay:run"] } });
    await relay.operator("job", { onBehalfOf: "a da", scopes: "relay:run" }).send("Hi");
    expect(relay.agent.requests[1].assertion).toMatchObject({ sub: "a da", act: { sub: "job", idp: "staff" } });
  });

  it.each(["auth0", "cognito", "access", "cookie", "inline"])("makes tokens for the entry %s", async (auth) => {
    await relay.user("ada", { auth, scopes: "help" }).send("Hi", { agent: "help" });
    expect(relay.agent.requests[0].assertion).toMatchObject({ idp: auth, sub: "ada", scopes: ["help"] });
  });

  it("makes tokens that are wrong on purpose, and tokens for any client", async () => {
    const me = (claims) => relay.user("ada", { claims }).request("GET", "/v1/me");
    await expect(me({ exp: 1 })).rejects.toMatchObject({ code: "token_expired" });
    await expect(me({ org: undefined })).rejects.toMatchObject({ code: "unauthenticated" });
    const headers = { Authorization: `Bearer ${await relay.user().token()}` };
    const { newMessages } = await new HttpAgent({ url: `${relay.url}/v1/agents/bank`, headers }).runAgent();
    expect(newMessages).toMatchObject([{ content: "OK." }]);
  });

  it("names a mistake that would make a refusal prove nothing", async () => {
    expect(() => relay.user("ada", { scope: "pay" })).toThrow('no option "scope"');
    expect(() => relay.user({ scopes: "pay" })).toThrow("subject first");
    expect(() => relay.user("ada", { auth: "staff" })).toThrow('no auth entry "staff" for users');
    expect(() => relay.user("ada", { auth: "cognito", tenant: "acme" })).toThrow("no tenantClaim");
    expect(() => relay.agent.reply("Hello")).toThrow("takes steps");
    await expect(
      relay.user("ada", { auth: "groups", scopes: "pay", tenant: "acme" }).send("Hi"),
    ).rejects.toThrow("did not find this user's scopes and tenant");
  });

  it("lets a test answer a hook's requests, and lets none out", async () => {
    let reached = 0;
    const server = createServer((socket) => socket.end(String(++reached))).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { port } = server.address();
    const url = `http://127.0.0.1:${port}`;
    const send = (check) => relay.user("ada", { claims: { check } }).send("Hi");
    for (const check of ["binding", `${url}/allowed`]) expect((await send(check)).text).toBe("OK.");
    await expect(send(`${url}/other`)).rejects.toThrow(`502 for GET ${url}/other`);
    await expect(send({ hostname: "127.0.0.1", port })).rejects.toMatchObject({ name: "Refusal" });
    expect(reached).toBe(0);
  });
});

it("no deployed Worker has the probe", () => {
  expect(readFileSync(inject("bundle"), "utf8")).not.toMatch(/probe\.agui-relay|src\/(probe|testing)\//);
});

describe("starting", { tags: ["long"] }, () => {
  function project(files) {
    const root = scratchFolder("project");
    mkdirSync(join(root, "test"));
    const toml = readFileSync("wrangler.toml", "utf8").replace("src/worker.ts", resolve("src/worker.ts"));
    for (const [name, text] of Object.entries({ "wrangler.toml": toml, ...files }))
      writeFileSync(join(root, name), text);
    return root;
  }

  it("finds the Wrangler file above, and reads .dev.vars unless told not to", async () => {
    const variables = `AGENT_URL=https://agent.invalid/\nAUTH_ISSUER=i\nAUTH_AUDIENCE=a\nAUTH_SECRET=${hmac().secret}`;
    const root = join(project({ ".dev.vars": variables }), "test");
    await using relay = await startRelay({ root, timeoutMs: 8000 });
    expect((await relay.user().send("Hi")).text).toBe("OK.");
    relay.agent.respond(() => new Promise(() => {}));
    await expect(relay.user().send("Hi")).rejects.toThrow("timeoutMs (8000)");
    await expect(startRelay({ root, devVars: false })).rejects.toThrow(/AUTH_ISSUER: set this.*vars/s);
  });

  it("says what is wrong with the project", async () => {
    await expect(startRelay({ enviroment: "staging" })).rejects.toThrow('no option "enviroment"');
    await expect(startRelay({ config: "absent.toml" })).rejects.toThrow("There is no file");
    await expect(startRelay({ env: "staging" })).rejects.toThrow('no environment "staging"');
    await expect(startRelay({ ...PROJECT, env: "stage" })).rejects.toThrow(/"stage".*staging/s);
    await expect(startRelay(PROJECT)).rejects.toThrow(/threw TypeError.*reading 'trim'/s);
    const root = project({ "broken.ts": 'import "absent"; export default {};' });
    await expect(startRelay({ root, main: "broken.ts" })).rejects.toThrow(/could not build.*"absent"/s);
  });
});
