import { describe, expect, it } from "vitest";
import { readAnswer } from "../../src/admission/answers/meaning.ts";
import { digestJson } from "../../src/base/digest.ts";
import { agentSchema } from "../../src/config/agent.ts";
import { ARGUMENTS, ASK, approvalsIn, cancel, locked, RULE, resolve } from "../support/approvals.ts";
import { refusal } from "../support/client.ts";
import { call, result, run } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { now } from "../support/tokens.ts";

const decisions = (...list) => ({
  decisions: list.map((type) => (typeof type === "string" ? { type } : type)),
});
const edit = (args, name = "pay") => ({ type: "edit", edited_action: { name, args } });
const nested = (depth, inner) => `${'{"a":'.repeat(depth)}${inner}${"}".repeat(depth)}`;

const YES = [
  ...[undefined, true, "yes", " Yes! ", "OK.", "approve", "true", '"yes"', '{"approved":true}'],
  ...[{ approved: true }, { approved: "yes" }, { approved: 1 }, { accepted: true, steps: [] }],
  ...[
    { is_approved: true },
    { confirmed: true, cancelled: false },
    { behavior: "allow" },
    { action: "accept" },
  ],
  ...[
    { approved: true, comment: "no" },
    { approved: true, type: "wire", response: "" },
  ],
  ...[{ approved: true, editedArgs: { confirm: false } }, { response: { approved: true } }],
  ...[decisions("approve"), decisions("approve", edit({ cancel: true })), [{ type: "accept", args: null }]],
  ...[
    { action: "accept", content: {} },
    { action: "accept", content: { approved: true, note: "Go" } },
  ],
  ...[{ ok: true }, { type: "confirm", value: true }, { type: "approve", message: null, toolCallId: "c" }],
  ...[
    { accepted: true, steps: [{ status: "enabled" }] },
    { ...decisions("approve"), reviewer: "ada" },
  ],
  { action: "approve", comment: "Looks good" },
  decisions({ type: "approve", message: "fine" }),
  { status: "approved", approvedBy: "u1" },
];
const NO = [
  ...[
    false,
    null,
    0,
    "",
    " ",
    "no",
    "No.",
    "NO!",
    "false",
    "null",
    '"no"',
    "No, thanks",
    "don’t pay",
    "reject",
  ],
  ...[{ approved: false }, { approved: "false" }, { approved: null }, { approved: 0 }, '{"approved":false}'],
  ...[{ accepted: false }, { confirmed: false }, { userApproved: false }, { pay: false }, { response: null }],
  ...[{ denied: true }, { rejected: "too much" }, { __agui_cancelled__: true }, { status: "cancelled" }],
  ...[{ behavior: "deny", message: "x" }, { action: "decline" }, { decision: "REJECTED" }],
  ...[decisions("reject"), decisions("respond"), decisions("approve", "reject"), [{ type: "ignore" }]],
  ...[
    { approved: true, accepted: false },
    { approved: true, steps: [{ review: { denied: true } }] },
  ],
  ...[{ pay: false }, { sendPayment: "no" }].map((content) => ({ action: "accept", content })),
  nested(5000, "1"),
];
const UNCLEAR = [
  ...["maybe", "yes, but only half", "yes?", "November", 1, 42, {}, [], { colour: "blue" }, { denied: false }],
  ...[{ approved: "later" }, { approved: {} }, { ok: true, decision: "later" }, { form: { approved: true } }],
  ...[decisions(), decisions("approve", "escalate"), decisions("edit"), { editedArgs: { amount: 1 } }],
  ...[0, null, "", "maybe later"].map((value) => ({ type: "confirm", value })),
  ...[false, "no", "hold", null, []].map((selected) => ({ type: "confirm", selected })),
  ...[
    { status: "ok", answer: "I do not approve" },
    { ok: true, data: false },
    { action: "continue", feedback: "no" },
  ],
  ...[
    { ok: true, paymentApproved: false },
    { approved: true, paymentApproved: false },
  ],
  ...[
    { result: { status: "ok" }, checked: false },
    { action: "accept", content: { pay: false, note: "" } },
  ],
  { accepted: true, steps: [{ description: "pay", status: "disabled" }] },
  ...["no", "I do not approve", "but only half", false].map((comment) => ({ action: "approve", comment })),
  { type: "approve", selected: "hold" },
  { type: "confirm", comment: "Looks good" },
];

it.each([
  ["yes", YES],
  ["no", NO],
  ["unclear", UNCLEAR],
])("the forms that mean %s", (meaning, payloads) => {
  expect(payloads.filter((payload) => readAnswer(payload).meaning !== meaning)).toEqual([]);
});

/** What the agent and the audit made of one answer. */
async function answer(payload, { by = "approver", ...options } = {}) {
  const relay = await locked(options);
  relay.agent.reply(run(result("c", "done")));
  await relay[by].run(resolve(payload));
  return {
    resume: relay.agent.input.resume,
    signed: approvalsIn(relay.agent.requests[1]),
    record: relay.audit.find(({ type }) => type === "approval"),
    alerts: relay.alerts(),
  };
}

describe("a no", () => {
  const foreign = ["no", { accepted: false }, decisions("reject"), { approved: false, accepted: true }];
  const denied = { signed: [], record: { decision: "denied", signed: false }, alerts: [] };

  it.each(foreign)(
    "%j is never signed, and reaches the agent as it is from one who could approve",
    async (no) => {
      expect(await answer(no)).toMatchObject({ ...denied, ...resolve(no) });
    },
  );

  it.each(foreign)("%j reaches the agent as a cancel from one who could not", async (no) => {
    const outcome = await answer(no, { by: "client" });
    expect([outcome, outcome.resume]).toMatchObject([denied, cancel().resume]);
    expect(outcome.resume[0]).not.toHaveProperty("payload");
  });

  it("of null reaches the agent as a cancel, since no payload would be a yes", async () => {
    expect(await answer(null)).toMatchObject({ ...denied, ...cancel() });
  });

  it("is not signed for an agent with no rules either", async () => {
    expect(await answer("no", { approvals: [] })).toMatchObject({ ...denied, ...resolve("no") });
  });

  it("cannot carry an edit that its rule forbids", async () => {
    const { approver } = await locked({ approvals: [{ ...RULE, allowEdits: false }] });
    expect((await refusal(approver.post(resolve(decisions(edit({}), "reject"))))).code).toBe("invalid_resume");
  });
});

describe("a yes", () => {
  it("is audited with what was approved, by which rights and after which login", async () => {
    const { agent, audit, relogin } = await locked({ strictApprovals: true });
    const authTime = now() - 5;
    await (await relogin({ scope: "pay read", auth_time: authTime })).run(resolve(decisions("approve")));
    const hash = digestJson({ amount: 5 });
    expect(approvalsIn(agent.requests[1])).toMatchObject([{ tool: "pay", arguments_sha256: hash }]);
    expect(audit.filter(({ type }) => type === "approval")).toMatchObject([
      { decision: "approved", signed: true, argumentsSha256: hash, scopes: ["pay", "read"], authTime },
    ]);
  });

  it.each([
    decisions(edit({ amount: 9 })),
    [{ type: "edit", args: { action: "pay", args: { amount: 9 } } }],
    { behavior: "allow", updatedInput: { amount: 9 } },
    '{"approved":true,"editedArgs":{"amount":9}}',
    { type: "edit", args: { amount: 9 } },
  ])("covers the edit in %j, if the rule allows edits", async (payload) => {
    expect(await answer(payload)).toMatchObject({
      signed: [{ arguments_sha256: digestJson({ amount: 9 }) }],
      record: { edited: true },
    });
    const { approver } = await locked({ approvals: [{ ...RULE, allowEdits: false }] });
    expect((await refusal(approver.post(resolve(payload)))).code).toBe("invalid_resume");
  });

  it("cannot edit a call into another tool's, or in two ways", async () => {
    const { approver } = await locked();
    for (const payload of [decisions(edit({}, "wipe")), { ...decisions(edit({})), editedArgs: { amount: 9 } }])
      expect((await refusal(approver.post(resolve(payload)))).code).toBe("invalid_resume");
  });
});

describe("an edit that the relay cannot sign", () => {
  it.each([
    { approved: true, amount: 1 },
    { approved: true, arguments: '{"amount":1}' },
    { approved: true, override_args: { amount: 1 } },
    [{ type: "accept", args: { action: "pay", args: { amount: 1 } } }],
  ])("makes %j unclear", async (payload) => {
    const { approver } = await locked({ strictApprovals: true });
    expect((await refusal(approver.post(resolve(payload)))).message).toContain("neither a yes nor a no");
  });

  it("is not an argument that is only repeated", async () => {
    const payload = [{ type: "accept", args: { action: "pay", args: { amount: "5" } } }];
    expect((await answer(payload, { strictApprovals: true })).signed).toHaveLength(1);
  });

  it.each([decisions(edit({ amount: 1 }, "draft")), { approved: true, updatedInput: "text" }])(
    "%j passes unsigned where no rule applies",
    async (payload) => {
      expect(await answer(payload, { approvals: [] })).toMatchObject({ ...resolve(payload), signed: [] });
    },
  );

  it("cannot turn a free call into a gated one", async () => {
    const { client } = await locked({ approvals: [{ tool: "wipe", scopes: ["admin"] }] });
    expect((await refusal(client.post(resolve(decisions(edit({}, "wipe")))))).code).toBe("invalid_resume");
  });

  it.each([[[{ type: "edit", args: { draft: "x" } }]], [{ updatedInput: "text" }]])(
    "%j reaches an agent that asked about no call",
    async (payload) => {
      const interrupts = [{ id: "i", reason: "review", toolCallId: "gone" }];
      for (const approvals of [[], [RULE]])
        expect(await answer(payload, { interrupts, approvals })).toMatchObject(resolve(payload));
    },
  );
});

describe("a rule's own forms", () => {
  it.each([
    ["yes", { properties: { choice: { const: "pay" } } }],
    ["yes", { required: ["choice"] }],
    ["no", { type: "object", properties: { choice: { const: "hold" } } }],
  ])("cannot have a %s of %j, which matches nearly everything", (key, schema) => {
    const { error } = agentSchema.safeParse({
      url: "https://agent.example",
      approvals: [{ ...RULE, [key]: schema }],
    });
    expect(error.issues).toMatchObject([
      { path: ["approvals", 0, key], message: expect.stringContaining("required") },
    ]);
  });

  it("never let a yes through to the agent as a plain no", async () => {
    const approvals = [{ ...RULE, no: { type: "object", required: ["hold"] } }];
    const outcome = await answer({ hold: 1, approved: true }, { approvals, by: "client" });
    expect(outcome).toMatchObject({ ...cancel(), signed: [] });
  });
});

describe("an unclear answer", () => {
  it("is signed, with an alert, unless approvals are strict", async () => {
    expect(await answer("maybe")).toMatchObject({
      signed: [{ tool: "pay" }],
      record: { decision: "unclear", signed: true },
      alerts: ["unclear_answer"],
    });
  });

  it.each([RULE, { reason: "tool_call" }, { tool: "*" }])(
    "is refused under the strict rule %j, and the lock stays open",
    async (rule) => {
      const { approver } = await locked({ approvals: [rule], strictApprovals: true });
      expect(await refusal(approver.post(resolve("maybe")))).toMatchObject({
        code: "invalid_resume",
        message: expect.stringContaining('{"approved": true}'),
      });
      expect((await approver.run(resolve("yes"))).last.type).toBe("RUN_FINISHED");
    },
  );

  it("to a question that no rule names passes, unsigned", async () => {
    expect(await answer("blue", { approvals: [{ tool: "wipe" }], strictApprovals: true })).toMatchObject({
      ...resolve("blue"),
      signed: [],
      record: { decision: "unclear", signed: false },
      alerts: [],
    });
  });

  it("is a yes or a no once its rule says so, but no rule makes a yes of a refusal", async () => {
    const colour = (name) => ({ type: "object", required: ["light"], properties: { light: { const: name } } });
    const options = {
      approvals: [{ ...RULE, yes: colour("green"), no: colour("red") }],
      strictApprovals: true,
    };
    expect((await answer({ light: "green" }, options)).signed).toHaveLength(1);
    expect((await answer({ light: "green", approved: false }, options)).signed).toEqual([]);
    expect(await answer({ light: "red" }, { ...options, by: "client" })).toMatchObject({
      ...resolve({ light: "red" }),
      signed: [],
    });
  });
});

describe("a misspelt rule", () => {
  const options = { approvals: [{ ...RULE, tool: "Pay" }], by: "client" };

  it("raises an alert", async () => {
    expect(await answer(true, options)).toMatchObject({ signed: [{}], alerts: ["unruled_interrupt"] });
  });

  it("signs nothing when approvals are strict", async () => {
    expect(await answer(true, { ...options, strictApprovals: true })).toMatchObject({
      ...resolve(true),
      signed: [],
      record: { decision: "approved", signed: false },
      alerts: ["unruled_interrupt"],
    });
  });

  it("is not having no rules", async () => {
    expect(await answer(true, { approvals: [], strictApprovals: true })).toMatchObject({
      signed: [{}],
      alerts: [],
    });
  });
});

describe('tool: "*"', () => {
  const approvals = [{ ...RULE, tool: "*" }];

  it("names every tool, and an interrupt with none", async () => {
    for (const interrupt of [ASK, { id: "i", reason: "input" }]) {
      const options = { approvals, interrupts: [interrupt], strictApprovals: true };
      expect((await refusal((await locked(options)).client.post(resolve(true)))).code).toBe("forbidden");
      expect(await answer(true, options)).toMatchObject({ signed: [{}], alerts: [] });
    }
  });

  it("gates every tool", async () => {
    const { agent, client } = await startRelay({ agent: { approvals } });
    agent.reply(run(call("c", "anything", ARGUMENTS), result("c", "done")));
    expect((await client.run()).last.code).toBe("policy_violation");
  });
});
