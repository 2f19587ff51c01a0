import { env } from "cloudflare:workers";
import { Webhook } from "standardwebhooks";
import { describe, expect, it } from "vitest";
import manual from "../../docs/webhooks.md?raw";
import { hexDigest } from "../../src/base/digest.ts";
import { answer, company, firstRequest, vote } from "../support/approvers.ts";
import { refusal, sleep, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { result, run, say, user } from "../support/events.ts";
import {
  drained,
  failed,
  outboxOf,
  Receiver,
  redeploy,
  silentReceiver,
  status,
  webhookSecret,
} from "../support/receiver.ts";
import { fetchRelay, inspector, ownerOf, startRelay, threadObject } from "../support/relay.ts";
import { now } from "../support/tokens.ts";

const SECOND = 1000;
const HOUR = 3600 * SECOND;

/** A relay on a stopped clock, after one run. */
async function afterRun(config) {
  const start = now() * SECOND;
  const clock = await stopClock(start);
  const relay = await startRelay({ claims: { exp: now() + 1e8 }, ...config });
  await relay.client.run({ runId: "r1", messages: [user("u1", "private words")] });
  const thread = await threadObject(relay.client);
  return {
    ...relay,
    start,
    thread,
    abandoned: () => relay.audit.filter(({ alert }) => alert === "delivery_abandoned"),
    async passTo(time, object = thread) {
      clock.set(time - start);
      await clock.ring(object);
    },
  };
}

const runIds = (events) => events.map(({ data }) => data.runId);
const isEmpty = async (thread) => (await thread.tables()).length === 0 && (await thread.alarm()) === null;

describe("a webhook", () => {
  it("verifies with the standardwebhooks library, under its own secret only", async () => {
    const [receiver, other] = [new Receiver(), new Receiver()];
    const { client } = await afterRun({ webhooks: [receiver.for(), other.for()] });
    const { body, headers } = await until(() => other.attempts[0] && receiver.attempts[0]);
    const { issuer, subject } = ownerOf(client);
    const about = {
      issuer,
      subject,
      agent: "default",
      threadId: "t",
      runId: "r1",
      traceId: expect.any(String),
    };
    expect(new Webhook(receiver.secret).verify(body, headers)).toEqual({
      id: headers["webhook-id"],
      type: "run.ended",
      timestamp: new Date().toISOString(),
      data: { ...about, status: "completed" },
    });
    expect(() => new Webhook(other.secret).verify(body, headers)).toThrow("No matching signature");
    expect(() => new Webhook(receiver.secret).verify(body.replace("r1", "r2"), headers)).toThrow();
  });

  it("is signed with every secret in a list, and a retry with those of its own day", async () => {
    const receiver = new Receiver(status(500));
    const secrets = [receiver.secret, webhookSecret(24), webhookSecret(64)];
    const { thread, passTo } = await afterRun({
      webhooks: [{ ...receiver.for(), secret: secrets.slice(0, 2) }],
    });
    const accepting = ({ body, headers }) =>
      secrets.map((secret) => {
        try {
          return Boolean(new Webhook(secret).verify(body, headers));
        } catch {
          return false;
        }
      });
    await failed(thread);
    expect(accepting(receiver.attempts[0])).toEqual([true, true, false]);

    await redeploy({ webhooks: [{ ...receiver.for(), secret: secrets.slice(1) }] }, thread);
    await passTo(Date.now() + HOUR);
    expect(accepting(await until(() => receiver.attempts[1]))).toEqual([false, true, true]);
  });

  it("gets the events that it names, with ids and outcomes and no content", async () => {
    const [all, some] = [new Receiver(), new Receiver()];
    const webhooks = [all.for(), some.for("approval.decided", "thread.erased")];
    const { agent, client, manager, org } = await company({ webhooks });
    await answer(client, { status: "resolved", payload: { approved: true, note: "private" } });
    agent.reply(run(result("c", "private"), say("m", "private")));
    const request = await firstRequest(manager);
    await vote(manager, request, "approve", { comment: "private" });
    await until(async () => (await client.thread()).run.status === "completed");
    await client.json("DELETE", client.threadPath());
    await until(() => all.types.includes("thread.erased") && some.types.includes("thread.erased"));

    const about = { tenant: org, subject: ownerOf(client).subject, interruptId: "i", tools: ["pay"] };
    const votes = [{ subject: ownerOf(manager).subject, decision: "approve" }];
    const needs = [{ count: 1, scopes: ["approve"] }];
    expect(all.delivered).toMatchObject([
      { type: "run.ended", data: { status: "interrupted" } },
      { type: "approval.requested", data: { ...about, awaiting: "owner" } },
      { type: "approval.requested", data: { ...about, awaiting: "approvers", approvalId: request.id, needs } },
      { type: "approval.decided", data: { ...about, decision: "approved", approvalId: request.id, votes } },
      { type: "run.ended", data: { status: "completed" } },
      { type: "thread.erased", data: { cause: "owner", upstreamThreadIds: [agent.input.threadId] } },
    ]);
    expect(some.delivered).toEqual([all.delivered[3], all.delivered[5]]);
    expect(JSON.stringify(all.delivered)).not.toMatch(/private|acme|amount/);
  });

  it.each([
    ["webhooks.0.url", { url: "http://receiver.invalid/" }],
    ["webhooks.0.secret", { secret: undefined }],
    ["webhooks.0.secret", { secret: webhookSecret().slice(6) }],
    ["webhooks.0.secret", { secret: webhookSecret(23) }],
    ["webhooks.0.secret", { secret: webhookSecret(65) }],
    ["webhooks.0.events", { events: ["run.finished"] }],
  ])("with a bad %s fails closed (%#)", async (key, mistake) => {
    await startRelay({ webhooks: [{ ...new Receiver().for(), ...mistake }] });
    const answered = await refusal(fetchRelay("/health"));
    expect(answered).toMatchObject({ code: "misconfigured", message: expect.stringContaining(key) });
  });

  it.each([
    ["no subscriber", () => []],
    ["a subscriber to other events", () => [new Receiver().for("approval.decided")]],
  ])("with %s, nothing is written", async (_, webhooks) => {
    const { client, thread } = await afterRun({ webhooks: webhooks() });
    expect(await thread.tables()).not.toContainEqual({ name: "outbox" });
    await client.json("DELETE", client.threadPath());
    expect(await isEmpty(thread)).toBe(true);
  });
});

describe("a receiver that fails", () => {
  it("is tried ten times over three days, with one id, and then an alert is raised", async () => {
    const [receiver, alerted] = [new Receiver(status(500)), new Receiver()];
    const { thread, passTo, abandoned } = await afterRun({ webhooks: [alerted.for("alert"), receiver.for()] });
    for (const [index, seconds] of [5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400].entries()) {
      const [{ due_at: dueAt }] = await failed(thread, index + 1);
      await until(async () => (await thread.alarm()) === dueAt);
      expect(dueAt - Date.now()).toBeGreaterThanOrEqual(seconds * SECOND);
      expect(dueAt - Date.now()).toBeLessThanOrEqual(seconds * SECOND * 1.1);
      expect([receiver.attempts.length, abandoned()]).toEqual([index + 1, []]);
      // The count is stored, so a restart does not begin it again.
      if (index % 3 === 1) await thread.crash();
      await passTo(dueAt);
    }
    await drained(thread);
    const { body, event } = receiver.attempts[0];
    expect(receiver.attempts.map((attempt) => attempt.body)).toEqual(Array(10).fill(body));
    const reason = `run.ended ${event.id} was not delivered to webhooks.1. It answered with HTTP 500.`;
    expect([abandoned(), alerted.attempts]).toMatchObject([[{ threadId: "t", runId: "r1", reason }], []]);
  });

  it("with 410 is not tried again", async () => {
    const receiver = new Receiver(status(410));
    const { thread, abandoned } = await afterRun({ webhooks: [receiver.for()] });
    expect((await until(() => abandoned()[0])).reason).toContain("HTTP 410");
    expect([receiver.attempts.length, await outboxOf(thread)]).toEqual([1, []]);
  });

  it.each([
    ["seconds", () => "120", 120 * SECOND],
    ["a date", () => new Date(Date.now() + HOUR).toUTCString(), HOUR],
    ["more than a day", () => "9".repeat(400), 24 * HOUR],
  ])("with Retry-After as %s is left alone until then, by later events too", async (_, header, waitMs) => {
    const receiver = new Receiver(() => status(429, { "Retry-After": header() })());
    const { client, thread, start, passTo } = await afterRun({ webhooks: [receiver.for()] });
    await failed(thread);
    receiver.respond = status(200);
    // An idle object leaves memory long before such a wait is over.
    await thread.crash();
    await client.run({ runId: "r2" });
    await passTo(start + waitMs - 1);
    await sleep(40);
    expect(receiver.attempts).toHaveLength(1);
    await passTo(start + waitMs);
    await drained(thread);
    expect(runIds(receiver.delivered)).toEqual(["r1", "r2"]);
  });

  it("with Retry-After every time has its whole backlog given up after four days", async () => {
    const receiver = new Receiver(() => status(429, { "Retry-After": "86400" })());
    const { client, thread, start, passTo, alerts } = await afterRun({ webhooks: [receiver.for()] });
    await failed(thread);
    await client.run({ runId: "r2" });
    for (const day of [1, 2, 3, 4]) {
      await passTo(start + day * 86_400_000);
      await until(() => receiver.attempts.length === day + 1);
      await sleep(20);
    }
    await drained(thread);
    expect(alerts()).toEqual(["delivery_abandoned", "delivery_abandoned"]);
  });

  it("on one event still gets the next, and holds up no other receiver", async () => {
    const picky = new Receiver(({ event }) => status(event.data.runId === "r1" ? 400 : 200)());
    const dead = new Receiver(() => Promise.reject(new Error("Network connection lost.")));
    const { client, thread } = await afterRun({ webhooks: [dead.for(), picky.for()] });
    await client.run({ runId: "r2" });
    await until(() => picky.delivered.length > 0);
    expect([runIds(picky.delivered), (await failed(thread)).length]).toEqual([["r2"], 3]);
  });

  it("to answer delays no run and no erasure, and gets three requests at most", async () => {
    const receivers = Array.from({ length: 10 }, silentReceiver);
    const { client, thread } = await afterRun({ webhooks: receivers.map((receiver) => receiver.for()) });
    // The clock stands still, so a run that waited for a receiver would never end.
    expect((await client.run({ runId: "r2" })).last.type).toBe("RUN_FINISHED");
    await client.json("DELETE", client.threadPath());
    expect(receivers.flatMap(({ attempts }) => attempts)).toHaveLength(3);

    for (const receiver of receivers) receiver.respond = status(200);
    await until(() => isEmpty(thread));
    for (const { types } of receivers) expect(types).toEqual(["run.ended", "run.ended", "thread.erased"]);
  });

  it("has a bounded backlog, which loses its oldest, even one that is being sent", async () => {
    const [receiver, healthy] = [silentReceiver(), new Receiver()];
    const { client, thread, abandoned } = await afterRun({
      webhooks: [receiver.for(), healthy.for()],
      limits: { outboxEntries: 2 },
    });
    for (const runId of ["r2", "r3", "r4"]) await client.run({ runId });
    await until(() => healthy.delivered.length === 4);
    expect(abandoned().map(({ runId }) => runId)).toEqual(["r1", "r2"]);
    receiver.respond = ({ event }) => status(event.data.runId === "r1" ? 500 : 200)();
    await drained(thread);
    expect([runIds(receiver.delivered), abandoned().length]).toEqual([["r3", "r4"], 2]);
  });

  it("and is then removed from the configuration is never called again, and neither is its successor", async () => {
    const [receiver, successor] = [new Receiver(status(500)), new Receiver()];
    const { thread, passTo, abandoned } = await afterRun({ webhooks: [receiver.for()] });
    const entries = await failed(thread);
    expect(JSON.stringify(entries)).not.toMatch(/receiver\.invalid|whsec/);
    await redeploy({ webhooks: [successor.for()] }, thread);
    await passTo(entries[0].due_at);
    await drained(thread);
    expect([receiver.attempts.length, successor.attempts, abandoned()]).toMatchObject([
      1,
      [],
      [{ reason: expect.stringContaining("no longer configured") }],
    ]);
  });
});

describe("an event", () => {
  it("is sent again by the alarm, with the same id, after a crash in mid-delivery", async () => {
    const receiver = silentReceiver();
    const { thread, start, passTo } = await afterRun({ webhooks: [receiver.for()] });
    await until(() => receiver.attempts[0]);
    expect(await thread.alarm()).toBeLessThanOrEqual(start + 30 * SECOND);
    await thread.crash();
    await passTo(start + 30 * SECOND);
    await until(() => receiver.attempts[1]);
    receiver.respond = status(200);
    await drained(thread);
    expect(receiver.attempts.map(({ body }) => body)).toEqual(Array(2).fill(receiver.attempts[0].body));
  });

  it("outlasts erasure and a crash, with no content stored meanwhile and nothing afterwards", async () => {
    const receiver = new Receiver(status(503));
    const { client, thread, passTo } = await afterRun({ webhooks: [receiver.for()] });
    expect(await thread.dump()).toContain("private words");
    await client.json("DELETE", client.threadPath());
    const entries = await failed(thread);
    expect([await thread.tables(), entries.length]).toEqual([[{ name: "outbox" }], 2]);
    expect(JSON.stringify(entries)).not.toMatch(/private|Hello/);
    expect(await refusal(client.request("GET", client.threadPath()))).toMatchObject({ status: 404 });

    await thread.crash();
    receiver.respond = status(200);
    await passTo(Date.now() + 6 * SECOND);
    await until(() => isEmpty(thread));
    expect(receiver.types).toEqual(["run.ended", "thread.erased"]);
  });

  it("tells of an erasure by retention", async () => {
    const receiver = new Receiver();
    const limits = { retentionMs: 24 * HOUR };
    const { thread, start, passTo } = await afterRun({ webhooks: [receiver.for("thread.erased")], limits });
    await passTo(start + limits.retentionMs);
    await until(() => isEmpty(thread));
    expect(receiver.delivered).toMatchObject([{ data: { cause: "retention" } }]);
  });

  it("of an erased thread drains while the thread has a new life, which it leaves whole", async () => {
    const receiver = new Receiver(status(503));
    const { agent, client, thread, passTo } = await afterRun({ webhooks: [receiver.for()] });
    await client.json("DELETE", client.threadPath());
    await client.run({ runId: "r2", messages: [user("u2")] });
    expect([agent.input.messages.length, (await failed(thread)).length]).toEqual([1, 3]);
    const before = await client.thread();

    receiver.respond = status(200);
    await passTo(Date.now() + 6 * SECOND);
    await drained(thread);
    await until(async () => (await thread.alarm()) > Date.now() + 24 * HOUR);
    await thread.crash();
    expect(receiver.types).toEqual(["run.ended", "thread.erased", "run.ended"]);
    expect(await client.thread()).toEqual(before);
  });

  it("reaches onEvent again if it throws or hangs", async () => {
    const seen = [];
    const turns = [() => Promise.reject(new Error("private")), () => new Promise(() => {}), () => {}];
    const onEvent = (event) => turns[seen.push(event) - 1]();
    const { thread, audit, passTo } = await afterRun({ onEvent });
    await passTo((await failed(thread))[0].due_at);
    await until(() => seen.length === 2);
    await passTo(Date.now() + 60 * SECOND);
    await passTo((await failed(thread, 2))[0].due_at);
    await drained(thread);
    expect(seen).toEqual(Array(3).fill(seen[0]));
    const faults = audit.filter(({ type }) => type === "fault");
    expect(faults).toMatchObject(Array(2).fill({ kind: "hook", where: "onEvent" }));
  });

  it("tells of a refusal's alert, with retries, and stores nothing for a thread that does not exist", async () => {
    const receiver = new Receiver(status(503));
    const { client, passTo } = await afterRun({ webhooks: [receiver.for("alert")] });
    const { issuer, tenant, subject } = ownerOf(client);
    const name = hexDigest(JSON.stringify(["alerts", issuer, tenant, subject]));
    const carrier = inspector(() => env.THREADS.getByName(name));
    expect((await client.request("GET", client.threadPath("guessed"))).status).toBe(404);
    const [entry] = await failed(carrier);
    receiver.respond = status(200);
    await passTo(entry.due_at, carrier);
    await until(() => isEmpty(carrier));
    expect(receiver.delivered).toMatchObject([{ data: { alert: "thread_not_found", subject } }]);
    expect(await isEmpty(await threadObject(client, "guessed"))).toBe(true);
  });
});

it("the manual's recipe turns approval.requested into a phone notification", async () => {
  const block = /```js\n(.*?)```/s.exec(manual.split("## A notification on a phone\n")[1])[1];
  const pushes = [];
  const push = async (url, { body, headers }) =>
    pushes.push({ url, body, link: headers.Click }) && status(200)();
  const source = block.replace(/^import .*/m, "").replace("export default", "return");
  const worker = new Function("Webhook", "fetch", source)(Webhook, push);
  const TOPICS = { get: async (key) => `topic of ${key}` };
  const deliver = (init) =>
    worker.fetch(new Request(receiver.url, { method: "POST", ...init }), { TOPICS, SECRET: receiver.secret });
  const receiver = new Receiver(({ body, headers }) => deliver({ body, headers }));

  const { client, manager, org } = await company({ webhooks: [receiver.for("approval.requested")] });
  await answer(client);
  const { id } = await firstRequest(manager);
  await until(() => receiver.delivered.length === 2);
  const body = "pay is waiting for your approval.";
  expect(pushes).toEqual([
    { url: `topic of ${org}/users/${ownerOf(client).subject}`, body, link: "https://app.example/threads/t" },
    { url: `topic of ${org}/approvers`, body, link: `https://app.example/approvals/${id}` },
  ]);
  const forged = await deliver({ ...receiver.attempts[0], body: receiver.attempts[1].body });
  expect([forged.status, pushes.length]).toEqual([401, 2]);

  const event = JSON.parse(receiver.attempts[1].body);
  const [untenanted, now] = [
    JSON.stringify({ ...event, data: { ...event.data, tenant: undefined } }),
    new Date(),
  ];
  const headers = {
    "webhook-id": event.id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(receiver.secret).sign(event.id, now, untenanted),
  };
  await deliver({ body: untenanted, headers });
  expect(pushes[2].url).toBe("topic of approvers");
});
