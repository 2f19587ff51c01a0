// Frameworks that ask for approval without a plain interrupt. The streams follow those that test/frameworks sees.
import { describe, expect, it } from "vitest";
import { digestJson } from "../../src/base/digest.ts";
import { approvalsIn, RULE, resolve } from "../support/approvals.ts";
import { refusal } from "../support/client.ts";
import { call, finished, interrupted, result, snapshot, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const ARGS = { amount: 5 };
const pay = (id) => call(id, "pay", JSON.stringify(ARGS));
const held = (id, name, args) => ({
  id,
  type: "function",
  function: { name, arguments: JSON.stringify(args) },
});

async function begin(events, options, input) {
  const relay = await startRelay({ agent: { approvals: [RULE], strictApprovals: true, ...options } });
  relay.agent.reply(started(), ...events);
  const first = await relay.client.run({ messages: [user("u1")], ...input });
  const approver = await relay.relogin({ scope: "pay" });
  const asked = first.last.outcome?.interrupts ?? [];
  return { ...relay, first, asked, approver, sent: () => relay.agent.requests.at(-1) };
}

const signed = (request) => approvalsIn(request).map((it) => [it.tool, it.tool_call, it.arguments_sha256]);

describe("ADK's confirmation", () => {
  const NOTICE = '{"error": "This tool call requires confirmation, please approve or reject."}';
  const about = (id) => ({
    originalFunctionCall: { id, name: "pay", args: ARGS },
    toolConfirmation: { hint: "Pay?" },
  });
  const dialog = (id) => call(`ask-${id}`, "adk_request_confirmation", JSON.stringify(about(id)));
  // The notice comes before the dialog's end.
  const asking = (id) => [
    pay(id),
    dialog(id).slice(0, -1),
    result(id, NOTICE, `notice-${id}`),
    dialog(id).at(-1),
  ];

  it.each([
    ["by default", finished()],
    ["with emit_interrupt_outcome", interrupted({ id: "ask-c", reason: "confirmation", toolCallId: "ask-c" })],
  ])("is an interrupt on the call itself, %s", async (_, end) => {
    const { agent, client, approver, first, asked, sent } = await begin([...asking("c"), end]);
    expect(asked).toMatchObject([
      { message: "Pay?", toolCallId: "c", metadata: { relay: { tool: { name: "pay" } } } },
    ]);
    expect(JSON.stringify(first.events)).not.toMatch(/adk_request_confirmation|requires confirmation/);
    expect(await refusal(client.post(resolve(true, "ask-c")))).toMatchObject({ code: "forbidden" });

    agent.reply(started(), result("c", "Sent", "r"), finished());
    expect((await approver.run(resolve(true, "ask-c"))).last.type).toBe("RUN_FINISHED");
    expect(sent().input.resume).toEqual([{ interruptId: "ask-c", status: "resolved", payload: true }]);
    expect(signed(sent())).toEqual([["pay", "c", digestJson(ARGS)]]);
  });

  it("gets several dialogs back in one message, and a no as a cancel", async () => {
    const { agent, approver, sent } = await begin([...asking("a"), ...asking("b"), finished()]);
    agent.reply(started(), finished());
    await approver.run({ resume: [...resolve("no", "ask-a").resume, ...resolve("yes", "ask-b").resume] });
    expect(
      sent()
        .input.messages.at(-1)
        .toolCalls.map(({ id }) => id),
    ).toEqual(["ask-a", "ask-b"]);
    expect(sent().input.resume.map(({ status }) => status)).toEqual(["cancelled", "resolved"]);
    expect(signed(sent())).toEqual([["pay", "b", digestJson(ARGS)]]);
  });

  it("excuses the notice alone", async () => {
    const { first } = await begin([...asking("c"), result("c", "Sent", "r"), finished()]);
    expect(first.last.code).toBe("policy_violation");
  });

  it("stays out of snapshots, in later runs too", async () => {
    const session = [
      user("u1"),
      { id: "a1", role: "assistant", toolCalls: [held("c", "pay", ARGS)] },
      { id: "a2", role: "assistant", toolCalls: [held("ask-c", "adk_request_confirmation", about("c"))] },
      { id: "notice-c", role: "tool", toolCallId: "c", content: NOTICE },
    ];
    const { agent, approver, sent } = await begin([...asking("c"), snapshot(...session), finished()]);
    const answer = { id: "answer", role: "tool", toolCallId: "ask-c", content: '{"confirmed":true}' };
    const real = { id: "r", role: "tool", toolCallId: "c", content: "Sent" };
    agent.reply(started(), snapshot(...session, answer, real), finished());
    await approver.run(resolve(true, "ask-c"));
    agent.reply(started(), finished());
    await approver.run({ messages: [user("u2")] });
    expect(sent().input.messages.slice(1, -1)).toMatchObject([
      { toolCalls: [{ id: "c" }] },
      { content: "Sent" },
    ]);
  });

  it("is left to an app that offers the tool", async () => {
    const tools = [{ name: "adk_request_confirmation", description: "" }];
    const { first } = await begin([...asking("c"), finished()], { approvals: [], tools }, { tools });
    expect(first.last.outcome).toEqual({ type: "success", pendingToolCallIds: ["ask-c"] });
  });
});

describe("Microsoft's confirm_changes", () => {
  const request = { type: "CUSTOM", name: "function_approval_request", value: {} };
  const dialog = call("d", "confirm_changes", '{"function_call_id":"c"}');
  const end = interrupted({ id: "i", reason: "tool_call", toolCallId: "c" });

  it("is kept from the app and the agent when an interrupt asks the same", async () => {
    const toolCalls = [held("c", "pay", ARGS), held("d", "confirm_changes", {})];
    const restated = snapshot(user("u1"), { id: "a", role: "assistant", toolCalls });
    const { agent, approver, first, sent } = await begin([pay("c"), request, dialog, restated, end]);
    agent.reply(started(), finished());
    await approver.run(resolve(true));
    expect(JSON.stringify([first.events, sent().input])).not.toContain("confirm_changes");
    expect(signed(sent())).toEqual([["pay", "c", digestJson(ARGS)]]);
  });

  it("stays when it is the only question", async () => {
    const { first } = await begin([dialog, finished()]);
    expect(JSON.stringify(first.events)).toContain("confirm_changes");
  });
});

it("cancels the yes that Microsoft's adapter stalls on when it asks about a no again", async () => {
  const ask = (id) => ({
    id: `ask-${id}`,
    reason: "tool_call",
    toolCallId: id,
    metadata: { agent_framework: {} },
  });
  const { agent, approver, sent } = await begin([pay("a"), pay("b"), interrupted(ask("a"), ask("b"))]);
  agent.reply(started(), result("a", "Rejected"), interrupted(ask("a")));
  const again = await approver.run({
    resume: [...resolve(false, "ask-a").resume, ...resolve(true, "ask-b").resume],
  });
  agent.reply(started(), finished());
  await approver.run(resolve(false, again.last.outcome.interrupts[0].id));
  expect(sent().input.resume).toMatchObject([
    { interruptId: "ask-b", status: "cancelled" },
    { interruptId: "ask-a", payload: false },
  ]);
  expect(sent().input.messages.at(-1)).toMatchObject({
    toolCallId: "b",
    error: expect.stringContaining("unknown"),
  });
  expect(approvalsIn(sent()) ?? []).toEqual([]);
});

describe('a rule with answerAs: "result"', () => {
  const approvals = [{ ...RULE, answerAs: "result" }];
  const results = (request) =>
    request.input.messages.flatMap(({ role, content }) => (role === "tool" ? content : []));

  it.each([[[]], ["client"]])("asks about a call left unanswered, with tools %j", async (tools) => {
    const { agent, client, approver, asked, sent } = await begin([pay("c"), finished()], { approvals, tools });
    const yes = resolve({ approved: true }, asked[0].id);
    expect(await refusal(client.post(yes))).toMatchObject({ code: "forbidden" });
    const edit = resolve({ approved: true, editedArgs: { amount: 9 } }, asked[0].id);
    expect(await refusal(approver.post(edit))).toMatchObject({ code: "invalid_resume" });

    agent.reply(started(), result("c", "Sent", "r"), finished());
    await approver.run(yes);
    expect(sent().input.messages.at(-1)).toMatchObject({ toolCallId: "c", content: '{"accepted":true}' });
    expect(sent().input.resume).toBeUndefined();
    expect(signed(sent())).toEqual([["pay", "c", digestJson(ARGS)]]);

    agent.reply(started(), finished());
    await approver.run({ messages: [user("u2")] });
    expect(results(sent())).toEqual(["Sent"]);
  });

  it.each([{ status: "resolved", payload: { approved: false } }, { status: "cancelled" }])(
    "gives %j as a refusal, before a new question",
    async (answer) => {
      const { agent, client, asked, sent } = await begin([pay("c"), finished()], { approvals });
      agent.reply(started(), finished());
      await client.run({ messages: [user("u2")], resume: [{ interruptId: asked[0].id, ...answer }] });
      expect(sent().input.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "user"]);
      expect(results(sent())).toEqual(['{"accepted":false}']);
      expect(approvalsIn(sent()) ?? []).toEqual([]);
    },
  );

  it("takes no answer that the app writes as a result", async () => {
    const { agent, client, asked, sent } = await begin([pay("c"), finished()], { approvals });
    agent.reply(started(), finished());
    await client.run({
      messages: [{ id: "t", role: "tool", toolCallId: "c", content: '{"accepted":true}' }],
      resume: [{ interruptId: asked[0].id, status: "cancelled" }],
    });
    expect(results(sent())).toEqual(['{"accepted":false}']);
  });

  it("still notices a tool that ran unasked", async () => {
    const { first } = await begin([pay("c"), result("c", "Sent", "r"), finished()], { approvals });
    expect(first.last.code).toBe("policy_violation");
  });
});

it("does not take a call that Claude Code put off for one that ran", async () => {
  const content = JSON.stringify({
    error: true,
    content:
      "A PreToolUse hook deferred this call, but another call from the same response is already waiting. This call did not run.",
  });
  const restated = snapshot(
    user("u1"),
    { id: "m", role: "assistant", toolCalls: [held("a", "pay", ARGS), held("b", "pay", ARGS)] },
    { id: "r", role: "tool", toolCallId: "b", content },
  );
  const end = interrupted({ id: "a", reason: "tool_call", toolCallId: "a" });
  for (const told of [[result("b", content, "r"), restated], [restated]])
    expect((await begin([pay("a"), pay("b"), ...told, end])).asked).toMatchObject([{ id: "a" }]);
});

it("hides ADK's bookkeeping in state, and gives it back to the agent", async () => {
  const state = { budget: 5, _ag_ui_context: [{ description: "tier", value: "gold" }] };
  const { agent, client, first, sent } = await begin([{ type: "STATE_SNAPSHOT", snapshot: state }, finished()]);
  expect(first.events.findLast(({ type }) => type === "STATE_SNAPSHOT").snapshot).toEqual({ budget: 5 });
  agent.reply(started(), finished());
  await client.run({ messages: [user("u2")], state: { budget: 5 } });
  expect(sent().input.state).toEqual(state);
});
