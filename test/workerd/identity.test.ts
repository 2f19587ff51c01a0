import { decodeJwt, SignJWT, UnsecuredJWT } from "jose";
import { afterEach, describe, expect, it, vi } from "vitest";
import { Client, refusal } from "../support/client.ts";
import { user } from "../support/events.ts";
import { authEntry, fetchRelay, identityKey, ownerOf, startRelay } from "../support/relay.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, now, sign } from "../support/tokens.ts";
import { current, relay } from "../support/worker.ts";

const APP = "https://app.example";
const me = (client, headers) => refusal(client.request("GET", "/v1/me", { headers }));
const bearing = (token) => new Client(fetchRelay, token);
const entryWith = (keys) => ({ issuer: ISSUER, audience: AUDIENCE, ...keys });

afterEach(() => vi.restoreAllMocks());

describe("a token is refused", () => {
  it.each([
    ["if missing", async () => undefined, "Authorization"],
    ["if not a JWT", async () => "opaque", "not a JWT"],
    [
      "if unsigned",
      async () => new UnsecuredJWT({ iss: ISSUER, aud: AUDIENCE, sub: "s", exp: now() + 60 }).encode(),
      "algorithm",
    ],
    ["if signed by a stranger", async () => sign(await keyPair()), "signature"],
    [
      "if signed with the public key as a secret",
      () => sign({ alg: "HS256", key: new TextEncoder().encode(JSON.stringify(identityKey.publicJwk)) }),
      "algorithm",
    ],
    ["from another issuer", () => sign(identityKey, { iss: "https://other.example" }), '"iss"'],
    ["for another audience", () => sign(identityKey, { aud: "other" }), '"aud"'],
    ["without an expiry", () => sign(identityKey, { exp: undefined }), '"exp" claim is missing'],
    ["with an empty subject", () => sign(identityKey, { sub: "" }), "subject"],
  ])("%s", async (_, token, cause) => {
    await startRelay();
    const response = await bearing(await token()).request("GET", "/v1/me");
    expect(response.headers.get("WWW-Authenticate")).toMatch(/^Bearer/);
    expect(await refusal(response)).toEqual({
      status: 401,
      code: "unauthenticated",
      message: expect.stringContaining(cause),
    });
  });

  it.each([1, 3600])("%i seconds after it expired", async (seconds) => {
    const { login } = await startRelay();
    expect(await me(await login({ exp: now() - seconds }))).toMatchObject({
      status: 401,
      code: "token_expired",
    });
  });

  it("in a URL", async () => {
    const { client } = await startRelay();
    expect((await fetchRelay(`/v1/me?access_token=${client.token}&token=${client.token}`)).status).toBe(401);
  });

  it("without the configured tenant, a required claim or an allowed algorithm", async () => {
    const rsa = await keyPair("RS256");
    const entry = entryWith({
      jwks: { keys: [identityKey.publicJwk, rsa.publicJwk] },
      tenantClaim: "org",
      require: { use: "access" },
      algorithms: ["ES256"],
    });
    const { login } = await startRelay({ auth: [entry] });
    const good = { org: "acme", use: "access" };

    expect((await me(await login(good))).status).toBe(200);
    for (const client of [
      await login({ ...good, org: undefined }),
      await login({ ...good, org: "" }),
      await login({ ...good, use: "id" }),
      await login(good, rsa),
    ]) {
      expect((await me(client)).status).toBe(401);
    }
  });
});

describe("keys", () => {
  it("belong to one issuer each", async () => {
    const shared = hmac();
    const { login } = await startRelay({
      auth: [authEntry, { issuer: "partner", audience: AUDIENCE, secret: shared.secret }],
    });
    expect((await me(await login())).status).toBe(200);
    expect((await me(await login({ iss: "partner" }, shared))).status).toBe(200);
    expect((await me(await login({ iss: ISSUER }, shared))).status).toBe(401);
    expect((await me(await login({ iss: "partner" }))).status).toBe(401);
  });

  it("rotate as a list of secrets, or of inline keys without ids", async () => {
    const [secrets, pairs] = [
      [hmac(), hmac()],
      [await keyPair(), await keyPair()],
    ];
    const auth = [
      entryWith({ secret: secrets.map(({ secret }) => secret) }),
      entryWith({ jwks: { keys: pairs.map(({ publicJwk }) => publicJwk) } }),
    ];
    const { login } = await startRelay({ auth });
    for (const key of [...secrets, ...pairs]) expect((await me(await login({}, key))).status).toBe(200);
    expect((await me(await login({}, hmac()))).status).toBe(401);
  });

  it("are fetched once, and again when a new key id appears", async () => {
    const [old, fresh] = [await keyPair("ES256", "old"), await keyPair("RS256", "new")];
    let published = [old];
    const fetched = vi
      .spyOn(globalThis, "fetch")
      .mockImplementation(async () => Response.json({ keys: published.map(({ publicJwk }) => publicJwk) }));
    const { login } = await startRelay({
      auth: [entryWith({ jwksUrl: `${ISSUER}/jwks` })],
      limits: { jwksCooldownMs: 0 },
    });

    for (const _ of [1, 2]) expect((await me(await login({}, old))).status).toBe(200);
    expect(fetched).toHaveBeenCalledTimes(1);
    published = [fresh];
    expect((await me(await login({}, fresh))).status).toBe(200);
    expect((await me(await login({}, old))).status).toBe(401);
  });

  it.each([
    ["is unreachable", () => Promise.reject(new TypeError("Network connection lost."))],
    ["answers 500", async () => new Response("", { status: 500 })],
    ["answers nonsense", async () => Response.json({ keys: "none" })],
  ])("give 503, not 401, when their server %s", async (_, server) => {
    vi.spyOn(globalThis, "fetch").mockImplementation(server);
    const { client } = await startRelay({
      auth: [entryWith({ jwksUrl: `${ISSUER}/jwks` })],
    });
    expect(await me(client)).toMatchObject({ status: 503, code: "unavailable" });
  });
});

it("an entry's typ keeps other kinds of token out", async () => {
  const { client } = await startRelay({ auth: [{ ...authEntry, typ: "at+jwt" }] });
  const typed = async (typ) =>
    me(
      bearing(
        await new SignJWT(decodeJwt(client.token))
          .setProtectedHeader({ alg: "ES256", typ })
          .sign(identityKey.key),
      ),
    );
  for (const typ of ["at+jwt", "application/at+JWT"]) expect((await typed(typ)).status).toBe(200);
  for (const typ of ["JWT", undefined])
    expect(await typed(typ)).toMatchObject({ status: 401, message: expect.stringContaining('"typ" header') });
});

it.each([
  [["pay", "read:all"], 'Bearer error="insufficient_scope", scope="pay read:all"'],
  [['Zahlungs "Prüfer" 支付'], 'Bearer error="insufficient_scope"'],
])("a 403 for the scopes %j says so in WWW-Authenticate", async (scopes, challenge) => {
  const { client } = await startRelay({ agent: { scopes } });
  const { status, headers } = await client.post();
  expect([status, headers.get("WWW-Authenticate")]).toEqual([403, challenge]);
});

it("CopilotKit's fallback to its single endpoint learns that its token has expired", async () => {
  const { client, login } = await startRelay();
  const fallBack = (asker) => refusal(asker.request("POST", "/copilotkit", { body: { method: "info" } }));
  expect(await fallBack(await login({ exp: now() - 1 }))).toMatchObject({ status: 401, code: "token_expired" });
  expect(await fallBack(client)).toMatchObject({ status: 200 });
});

describe("relay.owner() throws for", () => {
  const auth = [
    { ...authEntry, id: "firms", tenantClaim: "org" },
    { ...authEntry, issuer: "people" },
  ];
  it.each([
    ["an unknown issuer", { issuer: "other", subject: "s" }, '"firms", "people"'],
    ["the issuer's URL in place of its id", { issuer: ISSUER, tenant: "a", subject: "s" }, '"firms"'],
    ["a missing tenant", { issuer: "firms", subject: "s" }, "needs a tenant"],
    ["an empty tenant", { issuer: "firms", tenant: "", subject: "s" }, "not empty"],
    ["a tenant that no token has", { issuer: "people", tenant: "a", subject: "s" }, "no tenantClaim"],
    ["a subject that is a number", { issuer: "people", subject: 7 }, "as strings"],
  ])("%s", async (_, owner, problem) => {
    const { operator } = await startRelay({ auth });
    expect(() => operator(owner)).toThrow(problem);
  });
});

it.each([
  ["its issuer is retired", { id: "another" }],
  ["its entry has gained a tenantClaim", { tenantClaim: "org" }],
])("an owner's data can be exported and erased with `retired` once %s", async (_, change) => {
  const { client } = await startRelay();
  await client.run({ messages: [user("u")] });
  const { operator } = await startRelay({ auth: [{ ...authEntry, ...change }] });
  const owner = ownerOf(client);
  const tenant = (options) => relay.tenant(current.env, owner, options);
  for (const open of [() => operator(owner), tenant]) expect(open).toThrow("{ retired: true }");
  expect(await tenant({ retired: true }).read()).toMatchObject({ issuer: owner.issuer, tenant: null });

  const data = operator(owner, { retired: true });
  const thread = { agent: "default", threadId: "new" };
  for (const method of ["run", "import"])
    await expect(data[method](thread, { messages: [user("v")] })).rejects.toMatchObject({ code: "forbidden" });
  expect((await Array.fromAsync(data.export()))[0].messages[0]).toMatchObject(user("u"));
  expect(await data.erase()).toMatchObject({ erased: [{ threadId: "t" }], pending: 0 });
});

describe("identify", () => {
  it("overrides the parts it returns, and refuses by throwing", async () => {
    const identify = (claims) => ({ tenant: claims.o.id, scopes: claims.groups });
    const { login } = await startRelay({ auth: [{ ...authEntry, id: "main", identify }] });
    const client = await login({ sub: "s", o: { id: "acme" }, groups: ["pay"], auth_time: 7 });

    expect(await client.json("GET", "/v1/me")).toMatchObject({
      issuer: "main",
      tenant: "acme",
      subject: "s",
      scopes: ["pay"],
      authTime: 7,
    });
    expect(await me(await login())).toMatchObject({
      status: 401,
      message: expect.stringContaining("identify"),
    });
  });
});

describe.each([
  ["cookie", { cookie: "session" }, (token) => ({ Cookie: `xsession=1; session=${token}; b=2` })],
  ["header", { header: "X-Token" }, (token) => ({ "X-Token": token })],
])("a token in a %s", (_, place, headersFor) => {
  it("reads from anywhere, but writes and upgrades only from an allowed Origin", async () => {
    const { agent, client } = await startRelay({ auth: [{ ...authEntry, ...place }], origins: [APP] });
    const browser = bearing(undefined);
    const headers = headersFor(client.token);

    expect((await me(client)).status).toBe(401);
    expect((await me(browser, headers)).status).toBe(200);
    expect((await me(browser, { ...headers, Upgrade: "websocket" })).status).toBe(403);
    for (const origin of [{}, { Origin: "https://evil.example" }, { Origin: "null" }]) {
      expect(await refusal(browser.post({}, { ...headers, ...origin }))).toMatchObject({
        status: 403,
        code: "forbidden",
      });
    }
    expect(agent.requests).toEqual([]);
    expect((await browser.run({}, { ...headers, Origin: APP })).last.type).toBe("RUN_FINISHED");
  });
});

describe("CORS", () => {
  it("opens preflights, streams and errors to listed origins alone", async () => {
    const { client } = await startRelay({ origins: [APP] });
    const preflight = (Origin) =>
      fetchRelay(client.agentPath, {
        method: "OPTIONS",
        headers: { Origin, "Access-Control-Request-Headers": "authorization" },
      });
    const allowed = await preflight(APP);
    expect([allowed.status, allowed.headers.get("Access-Control-Allow-Headers")]).toEqual([
      204,
      "authorization",
    ]);

    const { response: stream } = await client.run({}, { Origin: APP });
    for (const response of [allowed, stream, await fetchRelay("/v1/me", { headers: { Origin: APP } })]) {
      expect([response.headers.get("Access-Control-Allow-Origin"), response.headers.get("Vary")]).toEqual([
        APP,
        "Origin",
      ]);
    }
    expect((await preflight(`${APP}.evil.example`)).headers.has("Access-Control-Allow-Origin")).toBe(false);
  });
});

describe("one thread id", () => {
  it("is a separate thread for each user, tenant and issuer, here and at the agent", async () => {
    const auth = [ISSUER, "second"].map((issuer) => ({ ...authEntry, issuer, tenantClaim: "org" }));
    const { agent, login } = await startRelay({ auth });
    const sub = crypto.randomUUID();
    const owners = [
      { sub, org: "a" },
      { sub, org: "b" },
      { sub: `${sub}2`, org: "a" },
      { sub, org: "a", iss: "second" },
    ];

    for (const [index, claims] of owners.entries()) {
      const client = await login(claims);
      expect(await refusal(client.request("GET", client.threadPath()))).toMatchObject({
        status: 404,
        code: "not_found",
      });
      const stream = await client.run({ runId: "same", messages: [user(`u${index}`)] });
      expect(agent.input.messages).toEqual([user(`u${index}`)]);
      expect((await client.thread()).messages).toHaveLength(2);
      expect(JSON.stringify(stream.events)).not.toContain(agent.input.threadId);
    }
    const upstreamIds = agent.inputs.flatMap(({ threadId, runId }) => [threadId, runId]);
    expect(new Set(upstreamIds).size).toBe(8);
    for (const id of upstreamIds)
      expect(id).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}$/);

    await (await login(owners[0])).run();
    expect(agent.input.threadId).toBe(agent.inputs[0].threadId);
  });
});
