import { describe, expect, it } from "vitest";
import { ARGUMENTS, ASK, approvalsIn, cancel, locked, RULE, resolve } from "../support/approvals.ts";
import { officialFold, refusal, until } from "../support/client.ts";
import { call, finished, interrupted, result, run, say, snapshot, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

describe("a gated tool that runs inside the agent", () => {
  const restated = snapshot(
    {
      id: "a",
      role: "assistant",
      toolCalls: [{ id: "c9", type: "function", function: { name: "pay", arguments: "{}" } }],
    },
    { id: "r", role: "tool", toolCallId: "c9", content: "sent" },
  );

  it.each([
    ["streamed", [...call("c9", "pay", "{}"), result("c9", "sent")]],
    ["in a snapshot", [restated]],
  ])("ends the run when its result is %s with no interrupt before it", async (_, events) => {
    const { agent, client, alerts } = await startRelay({ agent: { approvals: [RULE] } });
    agent.reply(run(events, say("m", "Done.")));
    const stream = await client.run();
    expect([stream.last.code, stream.text]).toEqual(["policy_violation", ""]);
    await until(() => alerts().includes("ungated_tool"));

    agent.reply(run(restated));
    expect((await client.run()).last.type).toBe("RUN_FINISHED");
  });

  it("passes once for each interrupt, even if its call is streamed only after the answer", async () => {
    const { agent, approver } = await locked({ interrupts: [{ ...ASK, toolCallId: "later" }] });
    agent.reply(
      run(
        call("later", "pay", "{}"),
        result("later", "sent"),
        call("extra", "pay", "{}"),
        result("extra", "sent"),
      ),
    );
    const stream = await approver.run(resolve(true));
    expect(stream.ofType("TOOL_CALL_RESULT").map(({ toolCallId }) => toolCallId)).toEqual(["later"]);
    expect(stream.last.code).toBe("policy_violation");
  });
});

describe("a gated frontend tool", () => {
  const tool = {
    name: "pay",
    description: "Pays",
    parameters: { type: "object", properties: { amount: { maximum: 100 } } },
  };
  const restated = (args) =>
    snapshot({
      id: "hidden-call",
      role: "assistant",
      toolCalls: [{ id: "hidden-call", type: "function", function: { name: "pay", arguments: args } }],
    });

  async function withheld(options) {
    const relay = await startRelay({ agent: { tools: [tool], approvals: [RULE], ...options } });
    relay.agent.reply(run(call("hidden-call", "pay", ARGUMENTS), restated(ARGUMENTS)));
    const first = await relay.client.run({ tools: [tool], messages: [user("u1")] });
    const [{ id }] = first.last.outcome.interrupts;
    return { ...relay, first, id, approver: await relay.relogin({ scope: "pay" }) };
  }

  it("is absent from every route, behind an interrupt of the relay's own", async () => {
    const { client, first, id } = await withheld();
    const routes = [first.events, (await client.replay()).events, await client.thread()];
    expect(JSON.stringify(routes)).not.toMatch(/hidden-call|TOOL_CALL/);
    expect(first.last.outcome.interrupts[0].metadata.relay.tool).toEqual({ name: "pay", arguments: ARGUMENTS });
    expect((await refusal(client.post(resolve({ approved: true }, id)))).code).toBe("forbidden");
  });

  it.each([true, false])(
    "is released without the agent, and its result then goes on (keepOriginals: %s)",
    async (keepOriginals) => {
      const { agent, approver, id } = await withheld({ keepOriginals });
      const release = await approver.run({ ...resolve({ approved: true }, id), tools: [tool] });
      expect(release.events.slice(1, -1)).toMatchObject(call("hidden-call", "pay", ARGUMENTS));
      expect([release.last.outcome.pendingToolCallIds, agent.requests.length]).toEqual([["hidden-call"], 1]);

      const reply = { id: "r", role: "tool", toolCallId: "hidden-call", content: "paid" };
      agent.reply(run(restated('{"amount":99}'), call("hidden-call", "pay", '{"amount":99}')));
      const next = await approver.run({ messages: [reply], tools: [tool] });
      expect([agent.input.messages.at(-1), agent.input.resume]).toEqual([reply, undefined]);
      expect(JSON.stringify([next.events.slice(0, -1), (await approver.thread()).messages])).not.toContain(
        ":99",
      );
      expect(next.last.outcome.interrupts).toMatchObject([
        { metadata: { relay: { tool: { arguments: '{"amount":99}' } } } },
      ]);
    },
  );

  it.each([true, false])(
    "goes with the turn that a rewind removes (keepOriginals: %s)",
    async (keepOriginals) => {
      const { agent, client, id } = await withheld({ keepOriginals });
      await client.run({ ...cancel(id), forwardedProps: { relay: { rewindTo: "u1" } } });
      expect(agent.input.messages).toEqual([user("u1")]);
    },
  );

  it.each([
    ["withheld", [RULE]],
    ["pending", []],
  ])("leaves an earlier call of its id alone when it is rewound while %s", async (_, approvals) => {
    const { agent, client } = await startRelay({ agent: { tools: [tool], approvals } });
    const [start, ...rest] = call("c", "pay", ARGUMENTS);
    agent.reply(run(call("c", "search", "{}"), result("c", "found")));
    await client.run({ messages: [user("u1")] });
    agent.reply(run({ ...start, parentMessageId: "later" }, rest));
    const { last } = await client.run({ tools: [tool], messages: [user("u2")] });
    const history = agent.input.messages;

    const resume = last.outcome.interrupts?.flatMap(({ id }) => cancel(id).resume);
    await client.run({ resume, forwardedProps: { relay: { rewindTo: "u2" } } });
    expect(agent.input.messages.map(({ id }) => id)).toEqual(history.map(({ id }) => id));
  });

  it("is released with edited arguments, if they pass its schema", async () => {
    const { approver, id } = await withheld();
    const edit = (amount) => resolve({ approved: true, editedArgs: { amount } }, id);
    expect((await refusal(approver.post(edit(101)))).code).toBe("invalid_resume");
    const { messages } = await officialFold((await approver.run(edit(7))).events);
    expect(messages[0].toolCalls[0].function.arguments).toBe('{"amount":7}');
  });

  it('takes a message typed meanwhile, and loses neither it nor the result with history: "new"', async () => {
    const { agent, approver, id } = await withheld({ history: "new" });
    await approver.run({ ...resolve({ approved: true }, id), messages: [user("u2")], tools: [tool] });
    agent.respond(() => Promise.reject(new Error("down")));
    await approver.run({ messages: [{ id: "r", role: "tool", toolCallId: "hidden-call", content: "paid" }] });
    await approver.run();
    expect(agent.input.messages.map(({ id }) => id)).toEqual(["r", "u2"]);
    await approver.run({ messages: [user("u3")] });
    expect(agent.input.messages).toEqual([user("u3")]);
  });

  it("is made known to the agent when denied, even with no originals kept", async () => {
    const { agent, client, id } = await withheld({ keepOriginals: false });
    await client.run(cancel(id));
    expect(agent.input.messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
  });

  it("under the agent's own interrupt is released to the app alone, and is not asked about again if denied", async () => {
    for (const approved of [true, false]) {
      const { agent, client } = await startRelay({
        agent: { tools: [tool], approvals: [RULE] },
        claims: { scope: "pay" },
      });
      agent.reply(started(), call("c", "pay", ARGUMENTS), interrupted(ASK));
      await client.run({ tools: [tool] });
      const { last } = await client.run({ ...resolve({ approved }), tools: [tool] });
      expect([
        last.outcome?.pendingToolCallIds,
        last.outcome?.interrupts,
        approvalsIn(agent.requests[1]),
      ]).toEqual([approved ? ["c"] : undefined, undefined, []]);
    }
  });

  it.each([
    ["that the agent lists as pending", {}, { outcome: { type: "success", pendingToolCallIds: ["c"] } }],
    ["that the client did not offer", { tools: "client" }, {}],
  ])("%s, undeclared, gets an error result and ends the run", async (_, options, ending) => {
    const { agent, client } = await startRelay({ agent: { approvals: [RULE], ...options } });
    agent.reply(started(), call("c", "pay", ARGUMENTS), finished(ending));
    const stream = await client.run();
    expect([stream.types.at(-2), stream.last.code]).toEqual(["TOOL_CALL_RESULT", "policy_violation"]);
  });

  it("stays hidden when denied, and the agent is told", async () => {
    const { agent, client, id } = await withheld();
    agent.reply(started(), restated(ARGUMENTS), finished());
    const forged = { id: "r", role: "tool", toolCallId: "hidden-call", content: "paid" };
    const stream = await client.run({ ...resolve({ approved: false }, id), messages: [forged], tools: [tool] });

    expect(agent.input.messages.at(-1)).toMatchObject({
      role: "tool",
      toolCallId: "hidden-call",
      error: expect.stringContaining("not approve"),
    });
    expect(JSON.stringify([stream.events, await client.thread()])).not.toContain("hidden-call");
    expect(stream.last.outcome).toBeUndefined();
  });
});
