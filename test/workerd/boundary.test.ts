import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { hexDigest } from "../../src/base/digest.ts";
import { PUBLIC_ROUTES, ROUTES } from "../../src/edge/routes.ts";
import {
  AUTH,
  ask,
  company,
  decisionsOf,
  firstRequest,
  OPERATOR,
  OUTSIDER,
  YES,
} from "../support/approvers.ts";
import { Client, refusal } from "../support/client.ts";
import { delta, open, run, say, started, user } from "../support/events.ts";
import { actingFor } from "../support/operators.ts";
import { fetchRelay, ownerOf, startRelay, tenantObject } from "../support/relay.ts";
import { reported } from "../support/tenants.ts";
import { now } from "../support/tokens.ts";

const T = "/v1/agents/:agent/threads/:thread";
const COPILOT = "/copilotkit/agent/:agent";
const COPILOT_T = "/copilotkit/threads/:thread";
const INPUT = { threadId: "t", runId: "r", messages: [] };
const agentId = "default";
const FILE = "Some text.";
const TAKES_FILES = { attachments: { store: true, types: ["text/plain"] } };

/** Every route, a body for it, and the status that someone other than the thread's owner gets. */
const ROWS = [
  { route: "post /v1/agents/:agent", body: INPUT, stranger: 200 },
  { route: `get ${T}/events`, stranger: 200 },
  { route: `get ${T}/events`, withCursor: true, stranger: 404 },
  { route: `post ${T}/runs/:run/cancel`, stranger: 404 },
  { route: `get ${T}/runs`, stranger: 404 },
  { route: `get ${T}/interrupts`, stranger: 404 },
  { route: `post ${T}/interrupts/:interrupt`, body: YES, stranger: 404 },
  { route: `post ${T}/tickets`, stranger: 200 },
  { route: `post ${T}/files`, body: FILE, stranger: 201 },
  { route: `get ${T}/files/:file`, stranger: 404 },
  { route: `get ${T}`, stranger: 404 },
  { route: `put ${T}`, body: { messages: [user("u")] }, stranger: 403 },
  { route: `patch ${T}`, body: { name: "Taken" }, stranger: 404 },
  { route: `delete ${T}`, stranger: 404 },
  { route: "get /v1/agents/:agent/threads", stranger: 200 },
  { route: "get /v1/agents", stranger: 200 },
  { route: "get /v1/me", stranger: 200 },
  { route: "delete /v1/me", stranger: 200 },
  { route: "get /copilotkit/info", stranger: 200 },
  {
    route: "post /copilotkit",
    body: { method: "agent/connect", params: { agentId }, body: INPUT },
    stranger: 200,
  },
  {
    route: "post /copilotkit",
    body: { method: "agent/stop", params: { agentId, threadId: "t" } },
    stranger: 404,
  },
  { route: `post ${COPILOT}/run`, body: INPUT, stranger: 200 },
  { route: `post ${COPILOT}/connect`, body: INPUT, stranger: 200 },
  { route: `post ${COPILOT}/stop/:thread`, stranger: 404 },
  { route: `post ${COPILOT}/stop/:thread`, body: { runId: "r" }, stranger: 404 },
  { route: `post ${COPILOT}/suggest`, body: { ...INPUT, messages: [user("u")] }, stranger: 200 },
  { route: "get /copilotkit/threads", query: `?agentId=${agentId}`, stranger: 200 },
  { route: `patch ${COPILOT_T}`, body: { agentId, name: "Taken" }, stranger: 404 },
  { route: `post ${COPILOT_T}/archive`, body: { agentId }, stranger: 404 },
  { route: `delete ${COPILOT_T}`, body: { agentId }, stranger: 404 },
];

const REFUSED = { requester: 403, colleague: 403, actor: 403, auditor: 403, operator: 403 };
const ABSENT = { otherTenant: 404, otherIssuer: 404 };
const OWNER_ONLY = { ...ABSENT, manager: 404, colleague: 404, actor: 404, auditor: 404, operator: 403 };
const EMPTY = { requester: 200, colleague: 200, actor: 200, auditor: 200, otherTenant: 200, otherIssuer: 200 };

/** The routes that a request for approval passes through: whom each is for, and what everyone else gets. */
const APPROVAL_ROWS = [
  { route: `get ${T}/interrupts`, isFor: "requester", others: OWNER_ONLY },
  {
    route: `post ${T}/interrupts/:interrupt`,
    body: { status: "cancelled" },
    isFor: "requester",
    others: OWNER_ONLY,
  },
  { route: "get /v1/approvals", isFor: "manager", others: { ...EMPTY, operator: 403 } },
  { route: "get /v1/approvals/:approval", isFor: "manager", others: { ...REFUSED, ...ABSENT } },
  { route: "post /v1/approvals/:approval", isVote: true, isFor: "manager", others: { ...REFUSED, ...ABSENT } },
  {
    route: "get /v1/tenant/receipts",
    isFor: "operator",
    others: {
      requester: 403,
      manager: 403,
      colleague: 403,
      actor: 403,
      auditor: 403,
      otherTenant: 403,
      otherIssuer: 403,
    },
  },
];

/** The routes about a whole tenant, and the scope that each needs. */
const TENANT_ROWS = [
  { route: "get /v1/tenant", scope: "relay:erase", shows: '"users":1' },
  { route: "delete /v1/tenant", scope: "relay:erase", shows: '"users":1' },
  { route: "get /v1/tenant/users", scope: "relay:read", shows: "subject" },
  { route: "get /v1/tenant/usage", scope: "relay:audit", shows: '"runs":1' },
  { route: "get /v1/tenant/receipts", scope: "relay:audit", shows: '"receipts":["' },
];

const nameOf = ({ method, path }) => `${method} ${path}`;

function attempt(client, { route, query = "", body, withCursor, approval }, cursor) {
  const [method, pattern] = route.split(" ");
  const ids = { agent: "default", thread: "t", run: "r", interrupt: "i", approval, file: hexDigest(FILE) };
  const path = pattern.replace(/:(\w+)/g, (_, name) => ids[name]);
  return refusal(
    client.request(method.toUpperCase(), path + query, {
      body,
      headers: withCursor ? { "Last-Event-ID": cursor } : {},
    }),
  );
}

it("every route has a row, and only three need no token", () => {
  expect(new Set([...ROWS, ...APPROVAL_ROWS, ...TENANT_ROWS].map(({ route }) => route))).toEqual(
    new Set(ROUTES.map(nameOf)),
  );
  expect(PUBLIC_ROUTES.map(nameOf)).toEqual([
    "get /health",
    "get /.well-known/jwks.json",
    "get /v1/files/:key/:file",
  ]);
});

describe.each(ROWS)("$route", (row) => {
  it("gives nothing of a thread to no one, an expired token, another user or tenant, or an operator", async () => {
    const { agent, client, login, relogin, alerts } = await startRelay({
      auth: AUTH,
      agent: TAKES_FILES,
      claims: { org: "a" },
    });
    await client.json("POST", `${client.threadPath()}/files`, FILE);
    const answer = agent.hold().send(started(), open("m"), delta("m", "PRIVATE answer."));
    const stream = await (await client.start({ runId: "r", messages: [user("u", "PRIVATE question")] })).until(
      ({ text }) => text !== "",
    );
    await client.json("PATCH", client.threadPath(), { name: "PRIVATE name" });
    const view = () => Promise.all([client.thread(), client.json("GET", `${client.agentPath}/threads`)]);
    const before = await view();

    expect(await attempt(new Client(fetchRelay), row, stream.cursor)).toMatchObject({
      status: 401,
      code: "unauthenticated",
    });
    expect(await attempt(await relogin({ exp: now() - 1 }), row, stream.cursor)).toMatchObject({
      status: 401,
      code: "token_expired",
    });
    expect(await attempt(await relogin(OPERATOR), row, stream.cursor)).toMatchObject({ status: 403 });
    for (const stranger of [await login({ org: "a" }), await relogin({ org: "b" })]) {
      const answered = await attempt(stranger, row, stream.cursor);
      expect(answered.status).toBe(row.stranger);
      expect(JSON.stringify([answered, agent.requests.slice(1)])).not.toContain("PRIVATE");
    }

    expect(await view()).toEqual(before);
    expect(alerts()).toEqual(row.stranger === 404 ? ["thread_not_found", "thread_not_found"] : []);
    answer.end();
    await stream.end();
  });
});

it.each(APPROVAL_ROWS)(
  "$route serves the $isFor and nobody else",
  async ({ isFor, others, isVote, ...given }) => {
    const { agent, client, manager, colleague, relogin } = await company();
    const { id, argumentsSha256 } = await ask(client);
    await firstRequest(manager);
    const row = { ...given, approval: id, ...(isVote && { body: { decision: "approve", argumentsSha256 } }) };
    const [requester, scope] = [ownerOf(client).subject, "pay approve relay:audit"];
    const people = {
      requester: await relogin({ scope }),
      manager,
      colleague: await colleague({ scope: "pay" }),
      actor: await colleague({ scope, act: { sub: requester } }),
      auditor: await colleague({ scope: "relay:audit" }),
      // These three have the requester's subject, so that only their tenant or issuer tells them apart.
      otherTenant: await relogin({ scope, org: crypto.randomUUID() }),
      otherIssuer: await relogin({ scope, ...OUTSIDER }),
      operator: await relogin({ ...OPERATOR, scope }),
    };
    const before = await decisionsOf(client);

    expect((await attempt(new Client(fetchRelay), row)).status).toBe(401);
    const statuses = {};
    for (const [name, person] of Object.entries(people).filter(([name]) => name !== isFor)) {
      const answered = await attempt(person, row);
      statuses[name] = answered.status;
      expect(JSON.stringify(answered)).not.toMatch(/acme|argumentsSha256/);
    }
    expect([statuses, await decisionsOf(client), agent.requests.length]).toEqual([others, before, 1]);
    expect((await attempt(people[isFor], row)).status).toBeOneOf([200, 202]);
  },
);

/** The scope with which an operator may use a route for a user. Any route that is not here refuses every operator. */
const OPERATOR_SCOPES = {
  "relay:read": [
    ...[`get ${T}/events`, `get ${T}/runs`, `get ${T}/interrupts`, `get ${T}`, `get ${T}/files/:file`],
    ...["get /v1/agents/:agent/threads", "get /v1/agents", "get /v1/me"],
  ],
  "relay:run": [
    "post /v1/agents/:agent",
    `post ${T}/runs/:run/cancel`,
    `post ${T}/interrupts/:interrupt`,
    `post ${T}/files`,
  ],
  "relay:import": [`put ${T}`, `patch ${T}`],
  "relay:erase": [`delete ${T}`, "delete /v1/me"],
  "relay:audit": [],
};

it.each([...ROWS, ...APPROVAL_ROWS].filter(({ route }) => !route.includes("/tenant/")))(
  "$route takes Relay-On-Behalf-Of only from the tenant's operator who has its scope, and audits that",
  async (given) => {
    const row = { ...given, ...(given.body === YES && { body: { status: "cancelled" } }) };
    const { client, colleague, audit, first } = await company({
      agent: TAKES_FILES,
      input: { runId: "r", messages: [user("u", "PRIVATE")] },
    });
    await client.json("POST", `${client.threadPath()}/files`, FILE);
    const all = Object.keys(OPERATOR_SCOPES);
    const needed = all.find((scope) => OPERATOR_SCOPES[scope].includes(row.route));
    const as = async (claims) => attempt(actingFor(await colleague(claims), client), row, first.cursor);
    const before = await client.thread();

    expect(await as({ scope: all.join(" ") })).toMatchObject({ status: 403 });
    expect(await as({ ...OPERATOR, scope: all.filter((scope) => scope !== needed).join(" ") })).toMatchObject({
      status: 403,
    });
    expect(audit.filter(({ type }) => type === "operator")).toEqual([]);
    expect(
      JSON.stringify(await as({ ...OPERATOR, scope: all.join(" "), org: crypto.randomUUID() })),
    ).not.toContain("PRIVATE");
    expect(await client.thread()).toEqual(before);
    if (!needed) return;

    const { status } = await as({ ...OPERATOR, sub: "support", scope: needed });
    expect(status).toBeOneOf(row.route.startsWith("put") ? [409] : [200, 201, 202]);
    expect(audit.findLast(({ type }) => type === "operator")).toMatchObject({
      ...ownerOf(client),
      actor: "support",
    });
  },
);

it.each(TENANT_ROWS)(
  "$route is only for the tenant's operator who has $scope, and audits that",
  async (row) => {
    const { client, manager, colleague, relogin, audit, org } = await company();
    await ask(client);
    await firstRequest(manager);
    await reported(client);
    const all = Object.keys(OPERATOR_SCOPES);
    const [scope, others] = [all.join(" "), all.filter((one) => one !== row.scope).join(" ")];
    const as = async (claims) => attempt(await colleague(claims), row);
    const accesses = () => audit.filter(({ type }) => type === "operator");

    expect((await attempt(new Client(fetchRelay), row)).status).toBe(401);
    expect((await as({ ...OPERATOR, scope, exp: now() - 1 })).status).toBe(401);
    expect((await attempt(await relogin({ scope }), row)).status).toBe(403);
    expect((await attempt(actingFor(await colleague({ scope }), client), row)).status).toBe(403);
    expect((await as({ ...OUTSIDER, scope })).status).toBe(403);
    expect(await as({ ...OPERATOR, scope: others })).toMatchObject({ status: 403, scopes: [row.scope] });
    expect((await attempt(actingFor(await colleague({ ...OPERATOR, scope }), client), row)).status).toBe(400);
    expect(accesses()).toEqual([]);
    expect((await as({ ...OPERATOR, scope, org: crypto.randomUUID() })).text).not.toContain(row.shows);
    expect(await tenantObject(client).sql("SELECT * FROM erasure")).toEqual([]);

    expect((await as({ ...OPERATOR, sub: "admin", scope: row.scope })).text).toContain(row.shows);
    const route = row.route.replace(/^\w+/, (method) => method.toUpperCase());
    expect(accesses().at(-1)).toMatchObject({ tenant: org, subject: "admin", route });
  },
);

it.each(ROWS.filter(({ route, stranger }) => /:agent|\/threads/.test(route) && stranger !== 403))(
  "$route needs the agent's scopes",
  async (row) => {
    const { client } = await startRelay({ agent: { scopes: ["support"] } });
    expect(await attempt(client, row, "")).toMatchObject({
      status: 403,
      code: "forbidden",
      scopes: ["support"],
    });
  },
);

it("an optional read finds one's own thread, and null for another's, without an alert", async () => {
  const { agent, client, login, audit } = await startRelay();
  agent.reply(run(say("m", "PRIVATE")));
  await client.run();
  const read = (reader) => reader.json("GET", `${reader.threadPath()}?optional=true`);
  expect([(await read(client)).threadId, await read(await login())]).toEqual(["t", null]);
  expect(audit.filter(({ type }) => type === "alert")).toEqual([]);
});

describe("a request to a thread's object", () => {
  /** What Cloudflare leaves out of invocation logs. test/compat checks it on a real tail. */
  const UNLOGGED = /auth|jwt|key|secret|token/;

  async function watched(send = (stub, request) => stub.fetch(request)) {
    const logged = [];
    const getByName = (name) => ({
      fetch(url, init) {
        logged.push([url, ...[...init.headers].filter(([header]) => !UNLOGGED.test(header))]);
        return send(env.THREADS.getByName(name), new Request(url, init));
      },
    });
    const claims = { sub: `PRIVATE-${crypto.randomUUID()}`, email: "PRIVATE@mail.example", scope: "PRIVATE" };
    const serverProps = (caller) => ({ email: caller.claims.email });
    const relay = await startRelay({ bindings: { THREADS: { getByName } }, agent: { serverProps }, claims });
    return { ...relay, logged };
  }

  it("is made once, gives hooks the claims, and has none where logs would keep it", async () => {
    const { agent, client, logged } = await watched();
    await client.run({ runId: "r" });
    await client.replay();
    await client.thread();
    await client.cancel("r");
    await client.json("DELETE", client.threadPath());
    expect(agent.input.forwardedProps).toEqual({ email: "PRIVATE@mail.example" });
    expect(logged).toEqual(new Array(5).fill(["https://thread/"]));
  });

  it.each([
    ["is lost", () => Promise.reject(new Error("Network connection lost."))],
    ["arrives garbled", (stub, request) => stub.fetch(new Request(request, { body: "{" }))],
  ])("that %s is not repeated in the form that logs keep", async (_, send) => {
    const { client, logged } = await watched(send);
    expect(await refusal(client.post())).toMatchObject({ status: 503, code: "unavailable" });
    expect(logged).toEqual([["https://thread/"]]);
  });
});
