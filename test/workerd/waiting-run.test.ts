import { decodeJwt } from "jose";
import { describe, expect, it } from "vitest";
import { digestJson } from "../../src/base/digest.ts";
import { ASK, cancel, resolve } from "../support/approvals.ts";
import {
  answer,
  ask,
  CANCEL,
  company,
  decisionsOf,
  edit,
  LARGE,
  rules,
  told,
  vote,
} from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, interrupted, result, run, started, user } from "../support/events.ts";
import { fetchRelay, startRelay, threadObject } from "../support/relay.ts";

describe("the run that waits for approvers", () => {
  it("lends its token's scopes to no other token's message", async () => {
    const relay = await company();
    const request = await ask(relay.client);
    const weak = await relay.relogin({ scope: "read" });
    await weak.run({ ...resolve(true), messages: [user("u2")] });
    await vote(relay.manager, request);
    await told(relay);
    const sent = relay.agent.requests.slice(1).map(({ headers, input }) => ({
      scopes: decodeJwt(headers["relay-assertion"]).scopes,
      hasMessage: input.messages.some(({ id }) => id === "u2"),
    }));
    expect(sent).toEqual([
      { scopes: ["pay"], hasMessage: false },
      { scopes: ["read"], hasMessage: true },
    ]);
  });

  it("is no way round the queue's limit or its order", async () => {
    const { client } = await company({ limits: { queuedRuns: 2 } });
    for (const id of ["m1", "m2"]) await client.run({ ...resolve(true), messages: [user(id)] });
    for (const payload of [true, { approved: true, editedArgs: { amount: 60_000 } }]) {
      const posted = client.post({ ...resolve(payload), messages: [user("m3")] });
      expect(await refusal(posted)).toMatchObject({ code: "rate_limited", limit: "queuedRuns" });
    }
    expect((await client.thread()).queued.map(({ messages }) => messages[0].id)).toEqual(["m1", "m2"]);
  });

  it("hands its frontend results to a run that withdraws the yes", async () => {
    const tools = [{ name: "locate", description: "Finds the user" }];
    const events = [call("f", "locate", "{}"), call("c", "pay", LARGE), interrupted(ASK)];
    const { agent, client } = await company({ agent: { tools }, input: { tools }, events });
    const located = { id: "r", role: "tool", toolCallId: "f", content: "Paris" };
    await client.run({ tools, messages: [located], ...resolve(true) });
    // Resent beside a message, the result does not make that message the waiting run.
    await client.run({ tools, runId: "typed", messages: [located, user("u2")] });
    await client.cancel("typed");
    expect(await decisionsOf(client)).toMatchObject([{ decision: "pending" }]);
    await client.run({ tools, ...cancel() });
    expect(agent.input.messages).toContainEqual(located);
  });

  it("keeps an approved yes for queuedMs from the last vote, not for the approvers' whole time", async () => {
    const clock = await stopClock();
    const events = [call("c", "pay", LARGE), interrupted(ASK, { id: "j", reason: "input" })];
    const relay = await company({ limits: { queuedMs: 60_000 }, events });
    const request = await ask(relay.client);
    clock.set(120_000);
    await vote(relay.manager, request);
    clock.set(179_999);
    await clock.ring(await threadObject(relay.client));
    expect(await decisionsOf(relay.client)).toMatchObject([{ decision: "approved" }]);
    clock.set(180_000);
    await clock.ring(await threadObject(relay.client));
    await answer(relay.client, CANCEL, "j");
    expect((await told(relay)).approvals).toEqual([]);
  });
});

describe("a request", () => {
  it("cannot be avoided by a rule for the reason of an interrupt that names no call", async () => {
    const events = [call("c", "pay", LARGE), call("d", "pay", LARGE), interrupted({ id: "i", reason: "ask" })];
    const relay = await company({ agent: { approvals: [...rules(), { reason: "ask" }] }, events });
    expect(await refusal(answer(relay.client))).toMatchObject({ code: "forbidden" });
    await answer(relay.client, { status: "resolved", payload: "no" });
    expect((await told(relay)).resume).toEqual([{ interruptId: "i", ...CANCEL }]);
  });

  it("is missed, with a violation, if the call comes only after a yes to an untied interrupt", async () => {
    const events = [interrupted({ id: "i", reason: "ask" })];
    const relay = await company({ agent: { approvals: [...rules(), { reason: "ask" }] }, events });
    relay.agent.reply(run(call("c", "pay", LARGE), result("c", "sent")));
    expect((await relay.client.run(resolve(true))).last).toMatchObject({ code: "policy_violation" });
  });

  it("that was refused blocks no later question", async () => {
    const other = { ...ASK, id: "j", toolCallId: "d" };
    const events = [call("c", "pay", LARGE), call("d", "pay", LARGE), interrupted(ASK, other)];
    const { agent, client } = await company({
      agent: { approvals: [...rules(), { reason: "input" }] },
      events,
    });
    agent.reply(started(), interrupted({ id: "k", reason: "input", message: "What instead?" }));
    await client.run({ resume: [...cancel().resume, ...cancel("j").resume] });
    expect((await answer(client, { status: "resolved", payload: "Wait" }, "k")).status).toBe(202);
  });

  describe("that was refused, and whose call got no result,", () => {
    async function askedNext(agent, ...events) {
      const relay = await company({ agent });
      relay.agent.reply(started(), ...events);
      const [interrupt] = (await relay.client.run(resolve(false))).last.outcome.interrupts;
      const reply = (payload) => answer(relay.client, { status: "resolved", payload }, "k");
      return { ...relay, reply, tool: interrupt.metadata?.relay?.tool?.name };
    }
    const question = { id: "k", reason: "input", message: "What instead?" };
    const withReason = { approvals: [...rules(), { reason: "input" }] };

    it.each([
      ["approvers", withReason],
      ["strictApprovals", { approvals: [{ tool: "pay" }], strictApprovals: true }],
    ])("is not what the next question is about, under %s", async (_, agent) => {
      const relay = await askedNext(agent, interrupted(question));
      expect([relay.tool, (await relay.reply("Wait until Monday")).status]).toEqual([undefined, 202]);
      expect((await told(relay)).approvals.filter(({ tool }) => tool)).toEqual([]);
    });

    it("cannot be paid after all by a yes to that question", async () => {
      const { reply } = await askedNext(withReason, interrupted(question));
      expect(await refusal(reply(true))).toMatchObject({ code: "forbidden" });
    });

    it.each([
      ["shows its arguments", [interrupted({ ...question, metadata: { raw: JSON.parse(LARGE) } })]],
      ["makes it again", [call("c", "pay", LARGE), interrupted(question)]],
    ])("goes to approvers if the agent %s", async (_, events) => {
      const { tool, reply } = await askedNext(withReason, ...events);
      expect([tool, await (await reply(true)).json()]).toEqual(["pay", { decision: "pending" }]);
    });
  });

  it("for an edited call has receipts that name the original too", async () => {
    const { client, receipts } = await company();
    await ask(client, edit({ amount: 5 }));
    expect(await until(async () => (await receipts())[0])).toMatchObject({
      arguments_sha256: digestJson({ amount: 5 }),
      original_sha256: digestJson(JSON.parse(LARGE)),
    });
  });

  it("keeps its votes and its edit when an earlier yes, or the same arguments, come again", async () => {
    const { client, manager } = await company({ approvers: { count: 2 } });
    await vote(manager, await ask(client));
    expect(await refusal(answer(client, edit(JSON.parse(LARGE))))).toMatchObject({ code: "interrupt_spent" });
    expect((await decisionsOf(client))[0].votes).toHaveLength(1);
    const approval = await ask(client, edit({ amount: 20_000 }));
    expect(await refusal(answer(client))).toMatchObject({ code: "interrupt_spent", decision: "pending" });
    expect(await decisionsOf(client)).toMatchObject([{ edited: true, approval }]);
  });

  it("raises an alert if its receipt would record nothing", async () => {
    const { client, alerts } = await company({ agent: { approvals: [{ tool: "pay", record: ["ammount"] }] } });
    await client.run(resolve(true));
    expect(alerts()).toContain("nothing_recorded");
  });

  it.each([
    [{ tool: "Pay", approvers: { scopes: [] } }, /approvals\.1\.tool: another rule spells it "pay"/],
    [{ tool: "pay", unless: { required: ["to"], properties: { too: { const: "self" } } } }, /"too".*spelling/],
  ])("cannot be lost to the misspelling in %j", async (rule, message) => {
    await startRelay({ agent: { approvals: [{ tool: "pay" }, rule] } });
    expect((await refusal(fetchRelay("/health"))).message).toMatch(message);
  });

  it("has no hash from which an approver could guess what the guard hid", async () => {
    const events = [call("c", "pay", '{"amount":50000,"password":"4821"}'), interrupted(ASK)];
    const relay = await company({ events });
    const request = await ask(relay.client);
    expect(request.tool.arguments).not.toContain("4821");
    expect(request.argumentsSha256).toBe(digestJson(JSON.parse(request.tool.arguments)));
    await vote(relay.manager, request);
    const hash = digestJson({ amount: 50_000, password: "4821" });
    expect((await told(relay)).approvals).toMatchObject([{ arguments_sha256: hash }]);
  });

  it("is announced with none of the agent's prose", async () => {
    const events = [];
    const relay = await company({
      onEvent: (event) => events.push(event),
      events: [call("c", "pay", '{"amount":5}'), interrupted({ ...ASK, expiresAt: "when Ada is paid" })],
    });
    relay.agent.reply({ type: "RUN_ERROR", message: "Failed", code: "Ada has no money" });
    await answer(relay.client);
    await until(() => events.some(({ data }) => data.code === "agent_error"));
    expect(JSON.stringify(events)).not.toContain("Ada ");
  });
});
