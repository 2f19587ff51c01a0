import { describe, expect, it } from "vitest";
import { ASK, approvalsIn, resolve } from "../support/approvals.ts";
import { answer, ask, company, told, vote } from "../support/approvers.ts";
import { refusal } from "../support/client.ts";
import { call, interrupted, run, started, user } from "../support/events.ts";
import { CARD, contents, everywhere, guarded, HIDDEN, OTHER_CARD, REJECT } from "../support/input-guard.ts";
import { command, legacy } from "../support/interrupts.ts";

const IBAN = "DE89 3704 0044 0532 0130 00";
const QUESTION = [interrupted({ id: "i", reason: "input_required", message: "How will you pay?" })];
const PAYMENT = [call("c", "pay", JSON.stringify({ amount: 5, to: IBAN })), interrupted(ASK)];

async function asked(events, agent) {
  const relay = await guarded({ agent });
  relay.agent.reply(started(), ...events);
  await relay.client.run({ messages: [user("u")] });
  return relay;
}

describe("an answer", () => {
  it.each([
    ["to a question", QUESTION, (card) => `With ${card}`],
    ["that refuses a call", PAYMENT, (card) => ({ approved: false, reason: `Use ${card}` })],
  ])("%s is redacted, and no hash tells its card from another", async (_, events, payload) => {
    const { agent, client, expectNoCard } = await asked(events);
    for (const card of [CARD, OTHER_CARD]) await client.run({ runId: "r", ...resolve(payload(card)) });
    expect((await answer(client, { status: "resolved", payload: payload(OTHER_CARD) })).status).toBeLessThan(
      300,
    );
    expect(agent.inputs.map(({ resume }) => resume?.[0].payload)).toEqual([undefined, payload(HIDDEN)]);
    await expectNoCard();
  });

  it("is redacted on its own route, and in LangGraph's older form", async () => {
    const own = await asked(QUESTION);
    await answer(own.client, { status: "resolved", payload: CARD });
    expect((await told(own)).resume[0].payload).toBe(HIDDEN);
    await own.expectNoCard();

    const older = await asked(legacy("How will you pay?"));
    await older.client.run(command(CARD));
    expect(older.agent.input.forwardedProps.command).toEqual({ resume: HIDDEN });
    await older.expectNoCard();
  });

  it.each([
    ["edits a call", PAYMENT, { approved: true, editedArgs: { amount: 5, to: CARD } }],
    ["edits it in JSON text", PAYMENT, JSON.stringify({ approved: true, editedArgs: { amount: 5, to: CARD } })],
    ["approves a call", PAYMENT, { approved: true, comment: CARD }],
    ["may approve a call", PAYMENT, `Use ${CARD}`],
    ["says yes to a question", QUESTION, { approved: true, card: CARD }],
    [
      "would break its schema",
      [interrupted({ id: "i", reason: "input", responseSchema: { type: "number" } })],
      4111111111111111,
    ],
  ])("that %s is refused on both routes, and the interrupt stays open", async (_, events, payload) => {
    const { agent, client, expectNoCard } = await asked(events);
    for (const posting of [client.post(resolve(payload)), answer(client, { status: "resolved", payload })]) {
      expect(await refusal(posting)).toMatchObject({
        code: "invalid_resume",
        message: expect.stringMatching(
          /^The answer to "i" .*\(cards\)\. Redacting it could change what is approved/,
        ),
        interruptId: "i",
      });
    }
    await client.run({ resume: [{ interruptId: "i", status: "cancelled", payload: CARD }] });
    expect(agent.input.resume).toEqual([{ interruptId: "i", status: "cancelled" }]);
    await expectNoCard();
  });

  it.each([(edit) => edit, JSON.stringify])(
    "may restate what the agent proposed, and be retried",
    async (form) => {
      const { agent, client } = await asked(PAYMENT, {
        guard: { input: { rules: ["ibans"], action: "reject" } },
      });
      const payload = form({ approved: true, editedArgs: { amount: 4, to: IBAN } });
      for (const _ of [1, 2]) await client.run({ runId: "r", ...resolve(payload) });
      expect([agent.requests.length, agent.input.resume[0].payload]).toEqual([2, payload]);
    },
  );

  it('is refused with action: "reject", even to a question', async () => {
    const { client } = await asked(QUESTION, { guard: REJECT });
    expect(await refusal(client.post(resolve(CARD)))).toMatchObject({
      code: "invalid_resume",
      rules: ["cards"],
    });
  });

  it("goes through after a refused message that a stock client sends along", async () => {
    const { agent, client, expectNoCard } = await asked(PAYMENT, { guard: REJECT });
    const messages = [...(await client.thread()).messages, user("u2", CARD)];
    const cancelling = client.post({ messages, resume: [{ interruptId: "i", status: "cancelled" }] });
    expect(await refusal(cancelling)).toMatchObject({ messageId: "u2" });
    const input = { runId: "r", messages, ...resolve(true) };
    expect((await client.run(input)).dropped).toMatchObject([{ name: "u2" }]);
    expect((await client.run(input)).last.type).toBe("RUN_FINISHED");
    expect([agent.requests.length, approvalsIn(agent.requests[1]).length]).toEqual([2, 1]);
    await expectNoCard();
  });

  it("that a client only repeats in its properties does not become one when a message is refused", async () => {
    const { agent, client } = await asked(legacy("Pay?"), { guard: REJECT });
    const posting = client.post({ messages: [user("u2", CARD)], ...command(true) });
    expect([(await refusal(posting)).messageId, agent.requests.length]).toEqual(["u2", 1]);
  });
});

describe("an approver's comment", () => {
  it("is redacted", async () => {
    const { config, expectNoCard } = everywhere();
    const relay = await company({ ...config, agent: { guard: { input: {} } } });
    const voting = await vote(relay.manager, await ask(relay.client), "approve", { comment: `Use ${CARD}` });
    expect((await voting.json()).votes).toMatchObject([{ comment: `Use ${HIDDEN}` }]);
    await told(relay);
    await expectNoCard(relay);
    expect(JSON.stringify(await relay.receipts())).not.toContain(CARD);
  });

  it("or refused, with no vote cast", async () => {
    const { client, manager } = await company({ agent: { guard: REJECT } });
    const request = await ask(client);
    expect(await refusal(vote(manager, request, "deny", { comment: CARD }))).toMatchObject({
      rules: ["cards"],
    });
    expect(await (await vote(manager, request)).json()).toMatchObject({ decision: "approved" });
  });
});

describe("an action", () => {
  const context = { card: { path: "/card" }, help: "help@shop.example" };
  const components = [
    { id: "root", component: "Button", child: "label", action: { event: { name: "pay", context } } },
    { id: "label", component: "Text", text: "Pay" },
  ];
  const catalogId = "https://a2ui.org/specification/v0_9/basic_catalog.json";
  const operations = [
    { createSurface: { surfaceId: "s", catalogId } },
    { updateComponents: { surfaceId: "s", components } },
  ];
  const content = { a2ui_operations: operations.map((operation) => ({ version: "v0.9", ...operation })) };
  const FORM = run({ type: "ACTIVITY_SNAPSHOT", messageId: "m", activityType: "a2ui-surface", content }).slice(
    1,
  );
  const press = (card) => {
    const userAction = {
      name: "pay",
      surfaceId: "s",
      sourceComponentId: "root",
      context: { ...context, card },
    };
    return { forwardedProps: { a2uiAction: { userAction } } };
  };

  it("has what the user typed redacted", async () => {
    const { agent, client, expectNoCard } = await asked(FORM, {
      guard: { input: { rules: ["cards", "emails"] } },
    });
    for (const card of [CARD, OTHER_CARD]) await client.run({ runId: "r", ...press(card) });
    expect(agent.input.forwardedProps).toEqual(press(HIDDEN).forwardedProps);
    await expectNoCard();
  });

  it("is refused for what the user typed, and not for the button's own values or an earlier message", async () => {
    const guard = { input: { rules: ["cards", "emails"], action: "reject" } };
    const { agent, client } = await asked(FORM, { guard });
    expect((await refusal(client.post(press(CARD)))).rules).toContain("cards");
    await client.run({ messages: [user("u2", CARD)], ...press("saved") });
    expect([agent.input.forwardedProps, contents(agent.input.messages)]).toEqual([
      press("saved").forwardedProps,
      expect.not.arrayContaining([HIDDEN]),
    ]);
  });

  it("of an MCP app is never run with other arguments", async () => {
    const { agent, client } = await guarded({ agent: { guard: { input: {}, mcpApps: { tools: ["pay"] } } } });
    const request = { serverId: "s", method: "tools/call", params: { name: "pay", arguments: { CARD } } };
    const posting = client.post({ forwardedProps: { __proxiedMCPRequest: request } });
    expect([(await refusal(posting)).rules, agent.requests]).toEqual([["cards"], []]);
  });
});
