import { describe, expect, it } from "vitest";
import { ARGUMENTS, ASK, resolve } from "../support/approvals.ts";
import {
  answer,
  CANCEL,
  company,
  decisionsOf,
  NO,
  runsOf,
  TOLD_CANCEL,
  told,
  YES,
} from "../support/approvers.ts";
import { refusal } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, interrupted, user } from "../support/events.ts";
import { threadObject } from "../support/relay.ts";

const SECOND = { id: "j", reason: "tool_call", toolCallId: "d" };
const asking = (...interrupts) =>
  [call("c", "pay", ARGUMENTS), call("d", "pay", ARGUMENTS), interrupted(...interrupts)].flat();
const one = (options) =>
  company({ events: [call("c", "pay", ARGUMENTS), interrupted(ASK)].flat(), ...options });
const two = (options) => company({ events: asking(ASK, SECOND), ...options });
const body = async (responding) => (await responding).json();
const ids = (interrupts) => interrupts.map(({ id }) => id);

describe("two interrupts, answered one at a time", () => {
  it.each(["nothing", "hibernate", "crash"])("hold across two devices, with %s in between", async (upset) => {
    const relay = await two();
    const { agent, client, relogin } = relay;
    expect(await body(answer(client))).toEqual({ decision: "approved" });
    await (await threadObject(client))[upset]?.();

    const phone = await relogin({ scope: "" });
    const { interrupts, decisions } = await phone.thread();
    expect([ids(interrupts), agent.requests.length]).toEqual([["j"], 1]);
    expect(decisions).toEqual([{ interruptId: "i", decision: "approved", toolCallId: "c", tool: "pay" }]);
    const { runId } = await body(answer(phone, NO, "j"));

    expect(await told(relay)).toMatchObject({
      calls: 2,
      resume: [
        { interruptId: "i", ...YES },
        { interruptId: "j", ...NO },
      ],
      approvals: [{ tool_call: "c" }],
    });
    expect(await decisionsOf(client)).toMatchObject([
      { decision: "approved", runId },
      { decision: "denied", runId },
    ]);
  });

  it("are not asked again after a reload, and resume need not repeat them", async () => {
    const relay = await two();
    await answer(relay.client);
    const { last } = await relay.client.replay();
    expect([ids(last.outcome.interrupts), last.metadata.relay.decisions]).toMatchObject([
      ["j"],
      [{ interruptId: "i" }],
    ]);

    await relay.client.run({ runId: "mine", ...resolve(true, "j") });
    expect(await told(relay)).toMatchObject({ calls: 2, approvals: [{ tool_call: "c" }, { tool_call: "d" }] });
    expect((await runsOf(relay.client)).map(({ status }) => status)).toEqual([
      "completed",
      "cancelled",
      "interrupted",
    ]);
  });

  it("keep a new message out until the last is answered", async () => {
    const { client } = await two();
    await answer(client);
    expect(await refusal(client.post({ messages: [user("u2")] }))).toMatchObject({
      code: "interrupt_pending",
      interrupts: [{ id: "j" }],
    });
  });

  it("do not let resume contradict a stored no", async () => {
    const { agent, client } = await two();
    await answer(client, NO);
    const resume = ["i", "j"].map((interruptId) => ({ interruptId, ...YES }));
    expect(await refusal(client.post({ resume }))).toMatchObject({
      code: "interrupt_spent",
      decision: "denied",
    });
    expect([agent.requests.length, ids((await client.thread()).interrupts)]).toEqual([1, ["j"]]);
  });

  it.each([
    ["the agent's expiresAt", (start) => ({ expiresAt: new Date(start + 60_000).toISOString() }), {}],
    ["limits.queuedMs", () => ({}), { limits: { queuedMs: 60_000 } }],
  ])("lose a stored yes to %s", async (_, extra, config) => {
    const start = Date.now();
    const clock = await stopClock(start);
    const relay = await company({ events: asking({ ...ASK, ...extra(start) }, SECOND), ...config });
    await answer(relay.client);
    clock.set(60_001);
    await clock.ring(await threadObject(relay.client));
    expect(await decisionsOf(relay.client)).toMatchObject([{ decision: "expired" }]);

    await answer(relay.client, YES, "j");
    expect(await told(relay)).toMatchObject({ resume: [CANCEL, YES], approvals: [{ tool_call: "d" }] });
  });
});

describe("an answer", () => {
  it("is harmless when repeated, at once or after its run", async () => {
    const relay = await one();
    const replies = await Promise.all([1, 2, 3].map(() => body(answer(relay.client))));
    await told(relay);
    replies.push(await body(answer(relay.client)));
    const { runId } = (await relay.client.thread()).run;
    expect([replies, relay.agent.requests.length]).toEqual([
      new Array(4).fill({ decision: "approved", runId }),
      2,
    ]);
  });

  it.each([
    [YES, NO, "approved"],
    [YES, CANCEL, "approved"],
    [NO, YES, "denied"],
    [CANCEL, YES, "cancelled"],
  ])("of %j stands against %j, before and after the run", async (first, second, decision) => {
    const relay = await two();
    const conflict = { status: 409, code: "interrupt_spent", decision };
    await answer(relay.client, first);
    expect(await refusal(answer(relay.client, second))).toMatchObject(conflict);
    await answer(relay.client, CANCEL, "j");
    expect((await told(relay)).resume[0]).toEqual({ interruptId: "i", ...first });
    expect(await refusal(answer(relay.client, second))).toMatchObject(conflict);
  });

  it("wins or loses whole against another device's", async () => {
    const relay = await one();
    const replies = await Promise.all([YES, NO].map((given) => answer(relay.client, given)));
    expect(replies.map(({ status }) => status).sort()).toEqual([202, 409]);
    expect(await told(relay)).toMatchObject({ calls: 2, resume: [replies[0].ok ? YES : NO] });
  });

  it.each([
    [{ status: "resolved", approved: false }, "approved"],
    [{ payload: true }, "status"],
    [{ status: "approved" }, "status"],
    [{ ...YES, interruptId: "j" }, "interruptId"],
    ["true", "object"],
    ["{", "JSON"],
  ])("of %j is refused, and stores nothing", async (given, cause) => {
    const { client } = await one();
    expect(await refusal(answer(client, given))).toMatchObject({
      code: "invalid_input",
      message: expect.stringContaining(cause),
    });
    expect([await decisionsOf(client), (await runsOf(client)).length]).toEqual([[], 1]);
  });

  it("of null is a no, and reaches the agent as a cancel", async () => {
    const relay = await one();
    const reply = await body(answer(relay.client, { status: "resolved", payload: null }));
    expect([reply.decision, await told(relay)]).toEqual(["denied", TOLD_CANCEL]);
  });

  it("needs the rule's scopes and the interrupt's schema, as in resume", async () => {
    const responseSchema = { type: "boolean" };
    const { client, relogin } = await company({ events: asking({ ...ASK, responseSchema }) });
    expect(await refusal(answer(await relogin({ scope: "" })))).toMatchObject({ status: 403, scopes: ["pay"] });
    expect((await refusal(answer(client, { ...YES, payload: "yes" }))).code).toBe("invalid_resume");
    expect(await decisionsOf(client)).toEqual([]);
  });

  it("to an unknown interrupt is told which are open", async () => {
    const { client } = await one();
    expect(await refusal(answer(client, YES, "__proto__"))).toMatchObject({
      status: 404,
      missing: "interrupt",
      interrupts: [{ id: "i" }],
    });
  });

  it.each(["a/b?c#d", "100%", "%2F", "a b+c", "承認🙂", "__proto__", "a.json", "x".repeat(300)])(
    "finds the interrupt with the id %s",
    async (id) => {
      const relay = await company({ events: asking({ ...ASK, id }) });
      await answer(relay.client, YES, relay.first.last.outcome.interrupts[0].id);
      expect((await told(relay)).resume).toEqual([{ interruptId: id, ...YES }]);
    },
  );
});

describe("the run that the relay starts", () => {
  const tools = [
    { name: "pick", description: "Picks." },
    { name: "audit", description: "Audits." },
  ];
  const options = {
    agent: {
      tools: [tools[0], { ...tools[1], scopes: ["audit"] }],
      clientContext: ["page"],
      forwardedProps: ["locale"],
    },
    input: { tools, context: [{ description: "page", value: "/pay" }], forwardedProps: { locale: "de" } },
  };

  it("repeats the app's tools, context and properties, also after a crash", async () => {
    const relay = await one(options);
    await (await threadObject(relay.client)).crash();
    await answer(relay.client);
    await told(relay);
    expect(relay.agent.input).toMatchObject({ ...options.input, tools: [tools[0]] });
  });

  it("offers no tool that the answering token may not use", async () => {
    const relay = await one({ ...options, scope: "pay audit" });
    await answer(await relay.relogin({ scope: "pay" }));
    await told(relay);
    expect(relay.agent.inputs.map((input) => input.tools.length)).toEqual([2, 1]);
    expect(relay.alerts()).not.toContain("untrusted_input");
  });
});
