import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { configFromVariables, createRelay } from "../../src/index.ts";
import worker from "../../src/worker.ts";
import { refusal } from "../support/client.ts";
import { authEntry, fetchRelay, signingKey, startRelay } from "../support/relay.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, sign } from "../support/tokens.ts";

const APP = "https://app.example";

describe("bad configuration fails closed and names the key", () => {
  const entry = (change) => ({ auth: [{ ...authEntry, ...change }] });

  it.each([
    ["edition", { edition: 3 }],
    ["auth", { auth: [] }],
    [
      "auth.0.secret: HS512",
      { edition: 2, ...entry({ jwks: undefined, secret: "s".repeat(63), algorithms: ["HS512"] }) },
    ],
    ["auth.0.audience", entry({ audience: undefined })],
    ["auth.0.jwksUrl", entry({ jwks: undefined })],
    ["auth.0.jwksUrl", entry({ jwks: undefined, jwksUrl: "http://id.example/jwks" })],
    ["auth.0.jwks.keys.0", entry({ jwks: { keys: [signingKey.privateJwk] } })],
    ["auth.0.secret", entry({ jwks: undefined, secret: "short" })],
    ["auth.0.algorithms", entry({ algorithms: ["none"] })],
    ["auth.0.algorithms", entry({ algorithms: ["HS256"] })],
    ["signingKey", { signingKey: undefined }],
    ["signingKey", { signingKey: "not json" }],
    ["signingKey", { signingKey: JSON.stringify(signingKey.publicJwk) }],
    ["origins.0", { origins: ["*"] }],
    ["origins.0", { origins: ["https://app.example/"] }],
    ["agents", { agents: {} }],
    ["agents.a b", { agents: { "a b": { url: "https://agent.example" } } }],
    ["agents.default.url", { agent: { service: undefined } }],
    ["agents.default.url", { agent: { url: "ftp://agent.example" } }],
    ["aprovals", { agent: { aprovals: [] } }],
    ["agents.default.approvals.0.tool", { agent: { approvals: [{ scopes: ["pay"] }] } }],
    ["agents.default.tools.0.description", { agent: { tools: [{ name: "t" }] } }],
    ["agents.default.headers.X-Key", { agent: { headers: { "X-Key": "a\r\nb" } } }],
    ["agents.default.forwardedProps.0", { agent: { forwardedProps: ["command"] } }],
    ["agents.default.limits", { agent: { limits: { runsPerMinute: 1 } } }],
    ["limits.flushMs", { limits: { flushMs: -1 } }],
    ["THREADS", { bindings: { THREADS: undefined } }],
    ["OWNERS", { bindings: { OWNERS: undefined } }],
  ])("%s", async (key, config) => {
    const { client } = await startRelay(config);
    for (const response of [client.post(), fetchRelay("/health")]) {
      const answer = await refusal(response);
      expect(answer).toEqual({ status: 500, code: "misconfigured", message: expect.stringContaining(key) });
      expect(answer.message).not.toContain(signingKey.privateJwk.d);
    }
  });

  it.each([
    ["a key", { limits: { flushMs: -1 } }],
    ["another origin", { origins: [APP, "*"] }],
    ["a binding", { bindings: { THREADS: undefined } }],
  ])("to a page on a listed origin, when %s is wrong", async (_, config) => {
    await startRelay({ origins: [APP], ...config });
    const ask = async (method, Origin) => {
      const { status, headers } = await fetchRelay("/v1/me", { method, headers: { Origin } });
      return [status, headers.get("Access-Control-Allow-Origin")];
    };
    expect([await ask("OPTIONS", APP), await ask("GET", APP)]).toEqual([
      [204, APP],
      [500, APP],
    ]);
    for (const method of ["OPTIONS", "GET"]) expect(await ask(method, "*")).toEqual([500, null]);
  });

  it("a signing key that only looks right", async () => {
    const { agent, client } = await startRelay({
      signingKey: { ...signingKey.privateJwk, x: (await keyPair()).publicJwk.x },
    });
    expect(await refusal(client.post())).toMatchObject({
      code: "misconfigured",
      message: expect.stringContaining("signingKey"),
    });
    expect(agent.requests).toEqual([]);
  });
});

it("/health needs no token", async () => {
  await startRelay();
  expect(await (await fetchRelay("/health")).json()).toEqual({ status: "ok" });
  const head = await fetchRelay("/health", { method: "HEAD" });
  expect([head.status, await head.text()]).toEqual([200, ""]);
});

describe("an entry for operators that shares the users' issuer", () => {
  const secret = hmac().secret;
  const users = { issuer: ISSUER, audience: "chat", secret };
  const health = async (first, second) => {
    await startRelay({
      auth: [
        { ...users, ...first },
        { ...users, ...second },
      ],
    });
    return fetchRelay("/health");
  };
  const actsFor = ISSUER;

  it.each([
    ["the same settings", {}, { actsFor }],
    ["a claim that only it requires", {}, { actsFor, require: { role: "staff" } }],
    ["one of the users' audiences", { audience: ["chat", "ops"] }, { actsFor, audience: "ops" }],
    [
      "an audience, where users need none",
      { audience: undefined, authorizedParties: ["a"] },
      { actsFor, authorizedParties: ["a"] },
    ],
    ["one of the users' secrets", { secret: [hmac().secret, secret] }, { actsFor }],
    ["a tenant claim and a typ of its own", {}, { actsFor, tenantClaim: "org", typ: "at+jwt" }],
    ["the same typ, spelt otherwise", { typ: "at+jwt" }, { actsFor, typ: "application/AT+JWT" }],
    ["first place, where it would make operators of all users", { actsFor }, {}],
  ])("is refused with %s", async (_, first, second) => {
    expect(await refusal(health(first, second))).toMatchObject({
      code: "misconfigured",
      message: expect.stringContaining("auth.1: auth.0 comes first and accepts all of its tokens"),
    });
  });

  it.each([
    ["its own audience", {}, { actsFor, audience: "ops" }],
    ["its own secret", {}, { actsFor, secret: hmac().secret }],
    ["its own header", {}, { actsFor, header: "X-Staff-Token" }],
    ["a claim that only users need", { require: { role: "user" } }, { actsFor }],
    [
      "a tenant claim that only users need",
      { tenantClaim: "org" },
      { actsFor, identify: () => ({ tenant: "a" }) },
    ],
    ["a hook that may turn its tokens away", { identify: () => ({}) }, { actsFor }],
    ["first place, and a claim that it requires", { actsFor, require: { role: "staff" } }, {}],
  ])("is accepted with %s", async (_, first, second) => {
    expect((await health(first, second)).status).toBe(200);
  });

  it.each([
    ["only its users have a tenantClaim", { tenantClaim: "org" }, {}, "give it"],
    ["only it has a tenantClaim", {}, { tenantClaim: "org" }, "leave it out"],
  ])("is refused if %s", async (_, users, operators, cure) => {
    const { message } = await refusal(health(users, { ...operators, actsFor, audience: "ops" }));
    expect(message).toContain(`auth.1.tenantClaim: ${cure}`);
  });

  it("leaves two such entries for users alone, as the first release did", async () => {
    expect((await health({}, { id: "other" })).status).toBe(200);
  });
});

describe("the ready-made Worker", () => {
  const shared = hmac();
  const variables = {
    AGENT_URL: " https://agent.example/ ",
    AUTH_ISSUER: ISSUER,
    AUTH_AUDIENCE: AUDIENCE,
    AUTH_SECRET: `${shared.secret}\n`,
    RELAY_SIGNING_KEY: JSON.stringify(signingKey.privateJwk),
  };
  const get = async (path, more) => {
    const request = new Request(`https://relay.example${path}`, {
      headers: { Authorization: `Bearer ${await sign(shared)}`, Origin: APP },
    });
    return worker.fetch(request, { ...env, ...variables, ...more }, createExecutionContext());
  };

  it.each([
    ["JSON", '{"name":"Support"}'],
    ["a table", { name: "Support" }],
  ])("takes options as %s", async (_, AGENT_OPTIONS) => {
    const response = await get("/v1/agents", { AGENT_NAME: "support", AGENT_OPTIONS });
    expect((await response.json()).agents).toMatchObject([{ id: "support", name: "Support" }]);
  });

  it("lets ALLOWED_ORIGINS read which variable is missing", async () => {
    const { status, headers } = await get("/v1/me", {
      AGENT_URL: "",
      ALLOWED_ORIGINS: `https://a.example, ${APP}`,
    });
    expect([status, headers.get("Access-Control-Allow-Origin")]).toEqual([500, APP]);
  });

  it.each([
    ["EDITION", "latest"],
    ["AGENT_URL", ""],
    ["AGENT_URL", "localhost:8000"],
    ["AUTH_ISSUER", ""],
    ["AUTH_AUDIENCE", ""],
    ["AUTH_SECRET", ""],
    ["RELAY_SIGNING_KEY", undefined],
    ["LIMITS", "{flushMs: 1}"],
  ])("names the variable when %s is %j", async (name, value) => {
    expect(await refusal(get("/health", { [name]: value }))).toMatchObject({
      code: "misconfigured",
      message: expect.stringContaining(name),
    });
  });
});

describe("configFromVariables", () => {
  const own = {
    agents: { a: { url: "https://agent.example/" } },
    auth: [{ issuer: ISSUER, audience: AUDIENCE, secret: hmac().secret }],
    signingKey: signingKey.privateJwk,
  };
  const health = (keys) =>
    createRelay((given) => ({ ...configFromVariables(given), ...keys })).worker.fetch(
      new Request("https://relay.example/health"),
      { THREADS: env.THREADS, OWNERS: env.OWNERS, AGENT_URL: "" },
      createExecutionContext(),
    );

  it("needs no variable for a key that the Worker replaces", async () => {
    expect((await health(own)).status).toBe(200);
  });

  it.each([
    ["agents", ["AGENT_URL"]],
    ["auth", ["AUTH_ISSUER", "AUTH_AUDIENCE", "AUTH_JWKS_URL"]],
    ["signingKey", ["RELAY_SIGNING_KEY"]],
  ])("names only the variables for %s, if that is kept", async (key, names) => {
    const { [key]: _kept, ...replaced } = own;
    expect((await refusal(health(replaced))).message.match(/\w+(?=: set)/g)).toEqual(names);
  });
});
