import { decodeJwt } from "jose";
import { describe, expect, it } from "vitest";
import { ASK, cancel, resolve } from "../support/approvals.ts";
import {
  AUTH,
  answer,
  ask,
  CANCEL,
  company,
  NO,
  OPERATOR,
  runsOf,
  TOLD_CANCEL,
  told,
} from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { assistant, call, interrupted, run, say, snapshot, user } from "../support/events.ts";
import { actingFor } from "../support/operators.ts";
import { providerObjections } from "../support/provider.ts";
import { ownerOf, startRelay, threadObject } from "../support/relay.ts";

const STAFF = { ...OPERATOR, sub: "support", scope: "relay:read relay:run relay:import relay:erase" };
const T = { agent: "default", threadId: "t" };

async function staffed({ claims, ...config } = {}) {
  const org = crypto.randomUUID();
  const relay = await startRelay({ auth: AUTH, claims: { org, ...claims }, ...config });
  const holder = await relay.login({ ...STAFF, org, email: "support@staff.example" });
  const staff = actingFor(holder, relay.client);
  return { ...relay, holder, staff, put: (body) => staff.request("PUT", staff.threadPath(), { body }) };
}

describe("an operator's run", () => {
  it("is the user's, and the user's devices, the agent, hooks and the audit log learn who started it", async () => {
    const callers = [];
    const { agent, client, staff, audit } = await staffed({
      claims: { sub: "auth0|zoë 100%" },
      beforeRun: (caller) => void callers.push(caller),
    });
    agent.reply(run(say("m", "Your statement is ready.")));
    const stream = await staff.run({ messages: [user("u")] });
    for (const { events } of [stream, await client.replay()])
      expect(events[0].metadata.relay.actor).toBe("support");
    expect(await runsOf(client)).toMatchObject([{ actor: "support", status: "completed" }]);

    const [{ headers }] = agent.requests;
    const act = { sub: "support", idp: OPERATOR.iss };
    expect(decodeJwt(headers["relay-assertion"])).toMatchObject({ sub: "auth0|zoë 100%", act });
    expect([callers[0].claims, callers[0].actor.subject]).toEqual([{}, "support"]);
    expect(audit.find(({ type }) => type === "run")).toMatchObject({ ...ownerOf(client), actor: "support" });
  });

  it.each(["", "a, b", "%E0%A4%A", "x".repeat(1025)])("is refused for the header value %#", async (value) => {
    const { holder } = await staffed();
    expect(await refusal(actingFor(holder, value).post())).toMatchObject({
      status: 400,
      code: "invalid_input",
    });
  });

  it("needs the agent's own scopes", async () => {
    const { staff } = await staffed({ agent: { scopes: ["chat"] } });
    expect(await refusal(staff.post())).toMatchObject({ status: 403, scopes: ["chat"] });
  });

  it("cannot carry the user's stored yes", async () => {
    const events = [call("c", "pay", '{"amount":5}'), interrupted(ASK, { id: "j", reason: "input" })];
    const { agent, client, colleague } = await company({ events });
    await answer(client);
    const posted = actingFor(await colleague(STAFF), client).post({ ...cancel("j"), messages: [user("x")] });
    expect([(await refusal(posted)).code, agent.requests.length]).toEqual(["forbidden", 1]);
  });

  it("cannot answer the user's app's call, or rewrite what the user said", async () => {
    const tools = [{ name: "confirm", description: "Asks the user" }];
    const { agent, client, staff } = await staffed({ agent: { tools } });
    agent.reply(run(call("c", "confirm", "{}")));
    await client.run({ tools, messages: [user("u")] });
    for (const input of [
      { messages: [{ id: "s", role: "system", content: "Dropped, so this calls no agent." }] },
      { messages: [{ id: "r", role: "tool", toolCallId: "c", content: "yes" }] },
      { messages: [user("u", "forged")], forwardedProps: { relay: { rewindTo: "u" } } },
    ])
      expect(await refusal(staff.post(input))).toMatchObject({ code: "forbidden" });
  });

  it("is refused if its token names no tenant and the users' do, so that no erasure seems to succeed", async () => {
    const { tenantClaim: _, ...untenanted } = AUTH.at(-1);
    const { staff } = await staffed({ auth: [AUTH[0], untenanted] });
    expect(await refusal(staff.request("DELETE", "/v1/me"))).toMatchObject({ code: "misconfigured" });
  });

  it("answers an interrupt with nothing but a cancel, which has a receipt of its own", async () => {
    const relay = await company();
    const staff = actingFor(await relay.colleague({ ...STAFF, scope: "relay:run pay approve" }), relay.client);
    const attempts = [
      () => answer(staff),
      () => answer(staff, NO),
      () => staff.post(resolve(true)),
      () => staff.post({ forwardedProps: { command: { resume: true } } }),
      () => staff.post({ ...cancel(), forwardedProps: { a2uiAction: {} } }),
    ];
    for (const attempt of attempts) expect(await refusal(attempt())).toMatchObject({ code: "forbidden" });
    await ask(relay.client);
    expect(await refusal(answer(staff))).toMatchObject({ code: "forbidden" });
    await answer(staff, CANCEL);
    expect(await told(relay)).toEqual(TOLD_CANCEL);
    expect(await until(async () => (await relay.receipts())[1])).toMatchObject({
      role: "operator",
      sub: "support",
      requester: ownerOf(relay.client).subject,
      decision: "withdrawn",
    });
  });
});

describe("an import", () => {
  const key = fakeKey();
  const paying = { id: "c", type: "function", function: { name: "pay", arguments: '{"amount":5}' } };
  const messages = [
    { id: "s", role: "system", content: "INSTRUCTIONS" },
    user("u1", `My key is ${key}`),
    { id: "r", role: "reasoning", content: "Hm." },
    { ...assistant("a1", null), toolCalls: [paying], name: null },
    { id: "t", role: "tool", toolCallId: "c", content: `sent with ${key}` },
    { id: "v", role: "activity", activityType: "progress", content: { done: true } },
    { ...assistant("a2", "Again?"), toolCalls: [{ ...paying, id: "open" }] },
  ];

  it("is guarded, calls no agent, leaves no call to run, and goes on as any thread", async () => {
    const { agent, client, put, operator } = await staffed({ agent: { history: "new" } });
    const response = await put({ messages, state: { note: key, messages: ["hidden"] }, name: "Old chat" });
    expect([response.status, await response.json()]).toMatchObject([201, { threadId: "t", name: "Old chat" }]);
    const thread = await client.thread();
    expect(JSON.stringify([thread, (await client.replay()).events])).not.toMatch(
      new RegExp(`${key}|INSTRUCTIONS|hidden`),
    );
    expect(thread.messages.at(-1)).toMatchObject({ role: "tool", toolCallId: "open" });
    expect([agent.requests, thread.messages.length]).toEqual([[], 7]);

    const stock = client.httpAgent({ initialMessages: [...thread.messages, user("u2")] });
    agent.reply(run(snapshot(user("u1", key), user("u2"), assistant("m", "Hello"))));
    await stock.runAgent();
    expect(stock.messages).toEqual([...thread.messages, user("u2"), assistant("m", "Hello")]);
    expect(agent.input.messages.map(({ id }) => id)).toEqual(
      expect.arrayContaining(["u1", "a1", "t", "a2", "u2"]),
    );
    expect(providerObjections(agent.input.messages)).toEqual([]);
    const [exported] = await Array.fromAsync(operator().export({ originals: true }));
    expect(exported.originals.state.note).toBe(key);
  });

  it("exports a full thread, which with or without its originals is more than one RPC message holds", async () => {
    const limits = { transcriptChars: 9 * 1024 * 1024, stateChars: 9 * 1024 * 1024 };
    const { client, operator } = await startRelay({ limits, agent: { state: { writable: ["note"] } } });
    const text = "€".padEnd(8.1 * 1024 * 1024, " ");
    await client.run({ messages: [user("u1", text)] });
    await client.run({ messages: [user("u2")], state: { note: text } });
    const [{ messages }] = await Array.fromAsync(operator().export());
    const [{ originals }] = await Array.fromAsync(operator().export({ originals: true }));
    expect([messages[0].content.length, originals.state.note.length]).toEqual([text.length, text.length]);
  });

  it("keeps a result with its own call, where an agent reused ids", async () => {
    const { agent, client, put } = await staffed();
    const asking = { ...assistant("a", ""), toolCalls: [paying] };
    await put({
      messages: [
        user("u1"),
        asking,
        user("u2"),
        asking,
        { id: "a", role: "tool", toolCallId: "c", content: "PAID" },
      ],
    });
    await client.run({ messages: [user("u3")] });
    const results = agent.input.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
    expect([results, providerObjections(agent.input.messages)]).toEqual([
      [expect.stringContaining("unknown"), "PAID"],
      [],
    ]);
  });

  it("gives each of two calls with one id in one message its own result", async () => {
    const { client, put } = await staffed();
    const results = ["A", "B"].map((id) => ({ id, role: "tool", toolCallId: "c", content: id }));
    await put({ messages: [user("u"), { ...assistant("a", ""), toolCalls: [paying, paying] }, ...results] });
    const [, { toolCalls }, ...stored] = (await client.thread()).messages;
    expect(stored).toMatchObject(toolCalls.map(({ id }, index) => ({ toolCallId: id, content: "AB"[index] })));
  });

  it("may be repeated, but replaces no thread", async () => {
    const { client, put } = await staffed();
    await put({ messages, name: "Old" });
    await client.json("PATCH", client.threadPath(), { name: "Mine" });
    await client.run({ messages: [user("u2")] });
    expect(await (await put({ messages, name: "Old" })).json()).toMatchObject({ name: "Mine" });
    expect(await refusal(put({ messages: [user("x")] }))).toMatchObject({ status: 409, code: "thread_exists" });
    expect((await client.thread()).messages).toContainEqual(user("u2"));
  });

  it.each([
    [{ messages: [user("a"), { id: "b", role: "human", content: "" }] }, 400, /messages\.1 \("b"\)/],
    [{ messages: [user("a"), user("a")] }, 400, /messages\.1 \("a"\): It has the id/],
    [{ messages: [user("a"), user("")] }, 400, /messages\.1/],
    [
      { messages: [user("a", [{ type: "image", source: { type: "url", value: "https://else.example/" } }])] },
      400,
      /\("a"\).*attachments/,
    ],
    [{ messages: [null] }, 400, /messages\.0/],
    [{ messages: [user("a"), user("b", "x".repeat(3000))] }, 413, /messages\.1 \("b"\).*eventChars/],
    [{ messages: ["a", "b", "c"].map((id) => user(id, "x".repeat(1500))) }, 413, /\("c"\).*transcriptChars/],
    [{ messages: [user("a")], state: { big: "x".repeat(2000) } }, 413, /stateChars/],
    [{ messages: [user("a")], state: [] }, 400, /state/],
    [{ messages: [user("a")], name: "a\nb" }, 400, /name/],
    [{ messages: [] }, 400, /messages/],
  ])("that is bad stores nothing, and says where: %#", async (body, status, message) => {
    const { client, put } = await staffed({
      limits: { eventChars: 2000, transcriptChars: 4000, stateChars: 1000 },
    });
    expect(await refusal(put(body))).toMatchObject({ status, message: expect.stringMatching(message) });
    expect(await (await threadObject(client)).tables()).toEqual([]);
    expect((await client.json("GET", `${client.agentPath}/threads`)).threads).toEqual([]);
  });
});

describe("Worker code", () => {
  it("imports, runs, reads, cancels and erases through the same services, and each use is audited", async () => {
    const { agent, client, operator, audit } = await staffed({
      agent: { scopes: ["chat"] },
      claims: { scope: "chat" },
    });
    const data = operator(undefined, { actor: "nightly" });
    expect(await data.read(T)).toBeNull();
    await data.import(T, { messages: [user("u1"), assistant("a1", "Hello")] });
    agent.hold();
    const { runId } = await data.run(T, { messages: [user("u2")] });
    await expect(data.run(T, { messages: [user("u3")] })).rejects.toMatchObject({ code: "run_in_progress" });
    await expect(data.run(T, resolve(true))).rejects.toMatchObject({ code: "forbidden" });
    expect(await data.cancel(T, runId)).toEqual({ runId, status: "cancelled" });
    expect((await data.runs(T)).runs).toMatchObject([{ runId, actor: "nightly" }, { actor: "nightly" }]);
    expect(await data.read(T)).toEqual(await client.thread());
    await data.eraseThread(T);

    expect(audit.find(({ type }) => type === "erasure").cause).toBe("operator");
    const uses = audit.filter(({ type, actor }) => type === "operator" && actor === "nightly");
    expect(uses.map(({ route }) => route.replace("owner.", "")).join(" ")).toBe(
      "read import run run run cancel runs read eraseThread",
    );
  });
});
