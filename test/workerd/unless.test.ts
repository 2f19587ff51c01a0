import { describe, expect, it } from "vitest";
import { ASK, resolve } from "../support/approvals.ts";
import { answer, company, edit, LARGE, SMALL_AMOUNT, told, YES } from "../support/approvers.ts";
import { refusal, until } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { call, interrupted } from "../support/events.ts";
import { legacy, pay, requests } from "../support/interrupts.ts";
import { fetchRelay, startRelay } from "../support/relay.ts";

const SMALL = '{"amount":5,"to":"acme"}';
const approvers = { scopes: ["approve"] };
const exempting = (unless) => ({ tool: "pay", unless, approvers });
const paying = (text) => [...call("c", "pay", text), interrupted(ASK)];

async function decided(events, approvals = [exempting(SMALL_AMOUNT)], given = YES) {
  const relay = await company({ events, agent: { approvals } });
  const reply = await (await answer(relay.client, given, relay.first.last.outcome.interrupts[0].id)).json();
  return { ...relay, decision: reply.decision ?? reply.error.code };
}

describe("unless, as a schema", () => {
  it.each([
    ['{"amount":10000}', "approved"],
    ['{"amount":10000.01}', "pending"],
    ['{"amount":"5"}', "pending"],
    ['{"amount":null}', "pending"],
    ['{"amount":[5]}', "pending"],
    ['{"amount":1e999}', "pending"],
    ['{"amount":5,"amount":50000}', "invalid_resume"],
    ['{"amount":50000,"to":{"amount":1},"\\u0061mount":5}', "invalid_resume"],
    ['{"amount":5,"to":[{"amount":1,"a":"\\":"},{"a":2}]}', "approved"],
    ['{"Amount":5}', "pending"],
    ['{"amount":5,"Amount":50000}', "pending"],
    ['{"__proto__":{"amount":5}}', "pending"],
    ["[5]", "pending"],
    ['{"amount":5', "pending"],
    ["", "pending"],
  ])("leaves a yes to %s %s", async (text, decision) => {
    expect((await decided(paying(text))).decision).toBe(decision);
  });

  it.each([
    [SMALL, { amount: 50_000 }, "pending"],
    [SMALL, { amount: "50000" }, "pending"],
    [SMALL, {}, "pending"],
    [LARGE, { amount: 5 }, "pending"],
    [SMALL, { amount: 7 }, "approved"],
  ])("judges %s by its edit %j", async (text, edited, decision) => {
    expect((await decided(paying(text), undefined, edit(edited))).decision).toBe(decision);
  });

  it.each([
    { approved: true, amount: 50_000 },
    { approved: true, changes: { amount: 50_000 } },
    "make it 50000",
  ])("exempts no answer of %j, which may hide an edit", async (payload) => {
    const { decision, agent } = await decided(paying(SMALL), undefined, { ...YES, payload });
    expect([decision, agent.requests.length]).toEqual(["invalid_resume", 1]);
  });

  it("lifts the owner's own scopes and step-up too, and only its own rule's", async () => {
    const strict = { tool: "pay", scopes: ["treasury"], maxAuthAgeSeconds: 60 };
    const lifted = [{ ...strict, unless: SMALL_AMOUNT }];
    expect((await decided(paying(SMALL), lifted)).decision).toBe("approved");
    expect((await decided(paying(LARGE), lifted)).decision).toBe("forbidden");
    expect((await decided(paying(SMALL), [...lifted, strict])).decision).toBe("forbidden");
  });

  it.each([
    [[5, 7], "approved"],
    [[5, 50_000], "pending"],
  ])("judges each call of a batch of %j", async (amounts, decision) => {
    const list = amounts.map((amount) => ({ amount }));
    const events = [...list.map((args, index) => pay(`c${index}`, args)), legacy(requests(...list))].flat();
    const approvals = [exempting(SMALL_AMOUNT), { reason: "on_interrupt" }];
    expect((await decided(events, approvals)).decision).toBe(decision);
  });

  it("trusts a call that the relay guessed only if a rule names the interrupt's reason", async () => {
    const events = [...call("c", "pay", SMALL), ...legacy("Pay?")];
    expect((await decided(events)).decision).toBe("pending");
    expect((await decided(events, [exempting(SMALL_AMOUNT), { reason: "on_interrupt" }])).decision).toBe(
      "approved",
    );
  });

  it("exempts no question, which has no arguments", async () => {
    const events = [interrupted({ id: "i", reason: "limit", message: "Raise it?" })];
    expect((await decided(events, [{ reason: "limit", unless: () => true, approvers }])).decision).toBe(
      "pending",
    );
  });
});

describe("unless, as a function", () => {
  const withinOwnLimit = ({ amount }, { claims }) => claims.scope === "pay" && amount <= 10_000;

  it("gets the arguments and the caller", async () => {
    expect((await decided(paying(SMALL), [exempting(withinOwnLimit)])).decision).toBe("approved");
    expect((await decided(paying(LARGE), [exempting(withinOwnLimit)])).decision).toBe("pending");
  });

  it.each([true, false])("is asked once about a resume, if it returns %s", async (exempt) => {
    let asked = 0;
    const unless = () => (asked++ === 0 ? exempt : !exempt);
    const { agent, client } = await company({ agent: { approvals: [exempting(unless)] } });
    await client.run(resolve(true));
    expect([asked, agent.requests.length]).toEqual([1, exempt ? 2 : 1]);
  });

  it("cannot change what is signed", async () => {
    const plain = await decided(paying(SMALL));
    const [{ arguments_sha256 }] = (await told(plain)).approvals;
    const meddled = await decided(
      paying(SMALL),
      [exempting((args) => delete args.amount)],
      edit(JSON.parse(SMALL)),
    );
    expect((await told(meddled)).approvals).toMatchObject([{ arguments_sha256 }]);
  });

  it.each([
    ["throws", ({ payee }) => payee.isKnown],
    ["returns what is only truthy", () => "yes"],
    ["is async", async () => true],
    ["is async and throws", async ({ payee }) => payee.isKnown],
  ])("exempts nothing if it %s, and raises an alert", async (_, unless) => {
    const { decision, alerts } = await decided(paying(SMALL), [exempting(unless)]);
    expect(decision).toBe("pending");
    await until(() => alerts().includes("unless_failed"));
  });

  it("is not asked about arguments that the guard has changed", async () => {
    const events = paying(JSON.stringify({ amount: 5, memo: fakeKey() }));
    const { client } = await company({
      events,
      agent: { approvals: [exempting(() => true)], keepOriginals: false },
    });
    expect(await (await answer(client)).json()).toEqual({ decision: "pending" });
  });
});

describe("a rule that would let payments through by mistake", () => {
  const amount = (schema) => exempting({ required: ["amount"], properties: { amount: schema } });

  it.each([
    [exempting({ properties: SMALL_AMOUNT.properties }), /unless: passes \{\}.*"required"/],
    [exempting({ amount: { maximum: 5 } }), /unless: .*"amount".*keyword/],
    [exempting({ ...SMALL_AMOUNT, required: ["to"] }), /unless: .*"amount".*"required"/],
    [exempting("amount < 5"), /unless: expected a JSON Schema or a function/],
    [amount({ maximum: 5 }), /unless: .*"type": "number"/],
    [amount({ type: ["number", "string"], maximum: 5 }), /unless: .*"type": "number"/],
    [amount({ type: "number", max: 5 }), /unless: .*"max".*keyword/],
    [amount({ anyOf: [{ type: "number", maximun: 5 }] }), /unless: .*"maximun".*keyword/],
    [amount({ type: "number", maximum: "10,000" }), /unless: .*"maximum".*not a number/],
    [amount({ type: "number", maximum: Number.NaN }), /unless: .*"maximum".*not a number/],
    [amount({ type: "number", maximum: undefined }), /unless: .*"maximum".*not a number/],
    [amount(10_000), /unless: .*not a schema/],
    [{ tool: "pay", approvers: { count: 1 } }, /approvers\.scopes: name the scopes/],
    [{ tool: "pay", approvers: { ...approvers, count: 0 } }, /approvers\.count/],
    [{ tool: "pay", approvers: { ...approvers, expiresAfter: 5 } }, /expiresAfter/],
    [{ tool: "pay", approver: approvers }, /approver/],
  ])("is refused: %j", async (rule, message) => {
    await startRelay({ agent: { approvals: [rule] } });
    expect(await refusal(fetchRelay("/health"))).toMatchObject({
      code: "misconfigured",
      message: expect.stringMatching(message),
    });
  });

  it("is not mistaken for one with an argument named like a keyword, or with alternatives", async () => {
    const unless = {
      description: "Small, or to ourselves.",
      required: ["maximum"],
      properties: { maximum: { const: { max: 1 } } },
      anyOf: [SMALL_AMOUNT, { required: ["to"], properties: { to: { enum: ["self"] } } }],
    };
    expect((await decided(paying('{"maximum":{"max":1},"to":"self"}'), [exempting(unless)])).decision).toBe(
      "approved",
    );
  });
});
