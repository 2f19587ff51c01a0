import { env } from "cloudflare:workers";
import { createLocalJWKSet, decodeJwt, jwtVerify } from "jose";
import { describe, expect, it } from "vitest";
import { digest, digestJson } from "../../src/base/digest.ts";
import { ASK, locked, resolve } from "../support/approvals.ts";
import { answer, company, firstRequest, inbox, LARGE, rules, vote, YES } from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, interrupted, started, user } from "../support/events.ts";
import { drained, failed, outboxOf, Receiver, redeploy } from "../support/receiver.ts";
import { fetchRelay, ownerOf, startRelay, tenantObject, threadObject } from "../support/relay.ts";
import { ISSUER, keyPair } from "../support/tokens.ts";
import { current, relay as worker } from "../support/worker.ts";

const DAY = 86_400_000;
const saying = (text) => expect.stringContaining(text);
const seqs = (receipts) => receipts.map(({ seq }) => seq);

/** A company on a stopped clock. `link.state` says what becomes of calls to its Tenant. */
async function withLink(config) {
  const start = Date.now();
  const clock = await stopClock(start);
  const link = { state: "up" };
  const getByName = (name) => {
    const tenant = env.TENANTS.getByName(name);
    async function record(...values) {
      const { state } = link;
      if (state === "slow") await until(() => link.state === "released");
      if (state !== "down") await tenant.record(...values);
      if (state === "slow") link.state = "up";
      if (state === "down" || state === "unanswered") throw new Error("Network connection lost.");
    }
    const passing =
      (method) =>
      (...values) =>
        tenant[method](...values);
    return { record, inbox: passing("inbox"), receipts: passing("receipts"), report: passing("report") };
  };
  const relay = await company({ bindings: { TENANTS: { getByName } }, ...config });
  const thread = await threadObject(relay.client);
  async function pass(ms, object = thread) {
    clock.set(Date.now() + ms - start);
    await clock.ring(object);
  }
  return { ...relay, link, thread, pass };
}

const pendingOf = async (client) => (await client.thread()).decisions[0].approval;
const firstFailed = (thread, failures) => until(async () => (await outboxOf(thread))[0]?.failures === failures);

/** Opens one more request, in a thread of its own. */
async function request({ agent }, client, threadId) {
  agent.reply(started(), call("c", "pay", LARGE), interrupted(ASK));
  await client.run({ threadId, messages: [user("u")] });
  await answer(client, YES, "i", threadId);
  await drained(await threadObject(client, threadId));
}

describe("while the Tenant cannot be reached", () => {
  it.each(["down", "unanswered"])("(%s), people decide, and no receipt is lost or doubled", async (state) => {
    const { agent, client, manager, link, thread, pass, receipts } = await withLink();
    link.state = state;
    await answer(client);
    await vote(manager, await pendingOf(client));
    await until(async () => (await client.thread()).run.status === "completed");
    await firstFailed(thread, 1);
    await pass(1000);
    await firstFailed(thread, 2);
    await thread.crash();

    link.state = "up";
    await pass(2000);
    await drained(thread);
    expect(await receipts()).toMatchObject([
      { seq: 1, role: "owner" },
      { seq: 2, role: "approver" },
    ]);
    expect([agent.requests.length, await inbox(manager)]).toEqual([2, []]);
  });

  it("the inbox lags, and then comes right by itself, after an erasure too", async () => {
    const { client, manager, link, thread, pass, receipts } = await withLink();
    link.state = "down";
    await answer(client);
    await failed(thread);
    expect(await inbox(manager)).toEqual([]);
    link.state = "up";
    await pass(1000);
    const stale = await firstRequest(manager);
    await drained(thread);

    link.state = "down";
    await client.json("DELETE", client.threadPath());
    await failed(thread);
    expect(JSON.stringify(await outboxOf(thread))).not.toContain("acme");
    expect([await inbox(manager), (await vote(manager, stale)).status]).toEqual([[stale], 404]);
    link.state = "up";
    await pass(1000);
    await until(async () => (await thread.tables()).length === 0);
    expect([await inbox(manager), (await receipts()).at(-1).outcome]).toEqual([[], "withdrawn"]);
  });

  it("a call that arrives after its own retry does not bring a decided request back", async () => {
    const { client, manager, link, thread, pass, receipts } = await withLink();
    link.state = "slow";
    await answer(client);
    await vote(manager, await pendingOf(client), "deny");
    link.state = "up";
    await pass(15_000);
    await firstFailed(thread, 1);
    await pass(1000);
    await drained(thread);
    link.state = "released";
    await until(() => link.state === "up");
    expect([await inbox(manager), seqs(await receipts())]).toEqual([[], [1, 2]]);
  });

  it("an alert is raised once, and the receipt is never given up", async () => {
    const receiver = new Receiver();
    const { client, link, thread, pass, receipts, alerts } = await withLink({
      webhooks: [receiver.for("alert")],
    });
    link.state = "down";
    await answer(client);
    for (const [index, seconds] of [1, 2, 4, 8, 16, 32, 64, 128, 256, 256, 256, 256].entries()) {
      await firstFailed(thread, index + 1);
      await until(async () => (await thread.alarm()) === Date.now() + seconds * 1000);
      expect(alerts()).toEqual(index < 8 ? [] : ["tenant_unreachable"]);
      if (index === 11) link.state = "up";
      await pass(seconds * 1000);
    }
    await drained(thread);
    expect([seqs(await receipts()), receiver.delivered]).toMatchObject([
      [1],
      [{ data: { alert: "tenant_unreachable", threadId: "t" } }],
    ]);
  });

  it("a full backlog refuses every way to decide, and changes nothing", async () => {
    const { agent, client, manager, link, thread, pass } = await withLink({ limits: { outboxEntries: 1 } });
    link.state = "down";
    await answer(client);
    await failed(thread);
    const pending = await pendingOf(client);
    for (const attempt of [
      () => vote(manager, pending),
      () => answer(client, { status: "cancelled" }),
      () => client.post(resolve(false)),
    ])
      expect(await refusal(attempt())).toMatchObject({ status: 503, message: saying("outboxEntries (1)") });
    expect([agent.requests.length, await pendingOf(client)]).toEqual([1, pending]);

    link.state = "up";
    await pass(1000);
    await drained(thread);
    expect(await (await vote(manager, pending)).json()).toMatchObject({ decision: "approved" });
  });
});

it("the inbox is paged oldest first, and a decision between pages skips nothing", async () => {
  const relay = await company({ approvers: { count: 2 } });
  const { client, manager, colleague } = relay;
  const both = await colleague({ scope: "pay approve" });
  for (const [index, owner] of [client, both, client, client, both].entries())
    await request(relay, owner, `t${index}`);
  const ids = (approvals) => approvals.map(({ id }) => id);
  const page = (query, reader = manager) => reader.json("GET", `/v1/approvals?limit=2${query}`);
  const all = await inbox(manager);
  const first = await page("");
  await vote(manager, all[1], "deny");
  await vote(await colleague(), all[2]);
  await until(async () => (await inbox(manager))[1].votes.length === 1 && (await inbox(manager)).length === 4);
  const second = await page(`&page=${first.nextPage}`);
  const third = await page(`&page=${second.nextPage}`);
  expect([all.length, third.nextPage]).toEqual([5, null]);
  expect([first, second, third].flatMap(({ approvals }) => ids(approvals))).toEqual(ids(all));

  // Nobody's own request is in their inbox, and it does not make a last page look like an earlier one.
  const rest = await page(`&page=${(await both.json("GET", "/v1/approvals?limit=1")).nextPage}`, both);
  expect([ids(rest.approvals), rest.nextPage]).toEqual([ids(all.slice(2, 4)), null]);
  expect((await manager.request("GET", "/v1/approvals?page=s1")).status).toBe(400);
});

describe("receipts", () => {
  it("outlast the thread, and hold nothing of it but the fields in `record`", async () => {
    const { client, manager, org, receiptPages } = await company();
    await answer(client);
    const pending = await firstRequest(manager);
    await vote(manager, pending, "approve", { comment: "private" });
    await client.json("DELETE", "/v1/me");
    const thread = await threadObject(client);
    await until(async () => (await thread.tables()).length === 0);

    const [{ receipts, head }] = await receiptPages();
    const keys = createLocalJWKSet(await (await fetchRelay("/.well-known/jwks.json")).json());
    expect((await jwtVerify(receipts[1], keys, { typ: "relay-receipt+jwt" })).payload).toEqual({
      ...{ iss: "agui-relay", idp: ISSUER, tenant: org, seq: 2, prev: digest(receipts[0]) },
      ...{ jti: expect.any(String), iat: expect.any(Number), agent: "default", thread: "t", interrupt: "i" },
      ...{ role: "approver", sub: ownerOf(manager).subject, scopes: ["approve"] },
      ...{
        requester: ownerOf(client).subject,
        decision: "approved",
        outcome: "approved",
        approval: pending.id,
      },
      ...{ tool: "pay", arguments_sha256: digestJson(JSON.parse(LARGE)), record: { amount: 50_000 } },
    });
    const { payload } = await jwtVerify(head, keys, { typ: "relay-receipt-head+jwt" });
    expect(payload).toMatchObject({ first: 1, seq: receipts.length, hash: digest(receipts.at(-1)) });
    expect(JSON.stringify(receipts.map(decodeJwt))).not.toMatch(/acme|private/);
    expect(await tenantObject(client).sql("SELECT * FROM inbox")).toEqual([]);
  });

  it("of threads that decide at once form one chain", async () => {
    const relay = await company();
    const owners = await Promise.all(Array.from({ length: 8 }, () => relay.colleague({ scope: "pay" })));
    await Promise.all(owners.map((owner) => request(relay, owner, "t")));
    const [{ receipts }] = await relay.receiptPages();
    expect(receipts.map(decodeJwt)).toMatchObject(
      owners.map((_, index) => ({ seq: index + 1, prev: index === 0 ? null : digest(receipts[index - 1]) })),
    );
  });

  it("go at their own retention, oldest first, and the chain carries on when none is left", async () => {
    const relay = await withLink({ limits: { receiptRetentionMs: 3 * DAY, usageRetentionMs: 1 } });
    const { client, colleague, pass, receiptPages } = relay;
    const tenant = tenantObject(client);
    const decide = async () => request(relay, await colleague({ scope: "pay" }), "t");
    const state = async () => {
      const [{ receipts, head }] = await receiptPages();
      return { kept: receipts.map(decodeJwt), ...decodeJwt(head) };
    };
    await decide();
    await pass(2 * DAY, tenant);
    await decide();
    await pass(2 * DAY, tenant);
    expect(await state()).toMatchObject({ kept: [{ seq: 2 }], first: 2, seq: 2 });
    await pass(2 * DAY, tenant);
    const emptied = await state();
    expect([emptied, await tenant.alarm()]).toMatchObject([{ kept: [], first: 3, seq: 2 }, null]);
    await decide();
    expect(await state()).toMatchObject({ kept: [{ seq: 3, prev: emptied.hash }], first: 3 });
  });

  it("and heads can be checked after rotation, by the keys that today's head lists", async () => {
    const relay = await company();
    const rotate = async () => {
      const { privateJwk } = await keyPair("ES256", "same");
      await redeploy({ signingKey: privateJwk }, tenantObject(relay.client));
    };
    await request(relay, relay.client, "a");
    await rotate();
    const [{ head: quiet }] = await relay.receiptPages();
    await rotate();
    await request(relay, relay.client, "b");

    const [{ receipts, head }] = await relay.receiptPages();
    const today = await (await fetchRelay("/.well-known/jwks.json")).json();
    const { keys } = (await jwtVerify(head, createLocalJWKSet(today))).payload;
    expect([today.keys.length, keys.map((key) => key.d)]).toEqual([1, Array(3).fill(undefined)]);
    for (const [index, jws] of [receipts[0], quiet, receipts[1]].entries())
      await expect(jwtVerify(jws, keys[index])).resolves.toBeDefined();
  });
});

describe("without TENANTS", () => {
  const bindings = { TENANTS: undefined };
  const needs = (user) => `${user} needs the Tenant object. Export relay.Tenant, and bind it as TENANTS`;

  it.each([
    ["agents.default.approvals.0.record", rules()],
    ["agents.default.approvals.0.approvers", rules().slice(1)],
  ])("%s fails closed, and says what to do", async (key, approvals) => {
    await startRelay({ bindings, agent: { approvals } });
    const expected = { status: 500, code: "misconfigured", message: saying(needs(key)) };
    expect(await refusal(fetchRelay("/health"))).toMatchObject(expected);
  });

  it("so do the inbox and an export", async () => {
    const { client } = await startRelay({ bindings });
    expect((await refusal(client.request("GET", "/v1/approvals"))).message).toContain(needs("This feature"));
    const pages = worker.tenant(current.env, { issuer: ISSUER }).receipts();
    await expect(pages.next()).rejects.toThrow(needs("This feature"));
  });

  it("an owner still approves, with events and no receipt", async () => {
    const { agent, approver } = await locked();
    const thread = await threadObject(approver);
    const receiver = new Receiver();
    current.env = { ...current.env, ...bindings };
    await redeploy({ webhooks: [receiver.for("approval.decided")] }, thread);
    await approver.run(resolve(true));
    await drained(thread);
    expect([agent.requests.length, receiver.types]).toEqual([2, ["approval.decided"]]);
  });
});
