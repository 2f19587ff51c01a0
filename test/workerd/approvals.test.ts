import { describe, expect, it } from "vitest";
import { ARGUMENTS, ASK, approvalsIn, cancel, locked, RULE, resolve, SCHEMA } from "../support/approvals.ts";
import { refusal, until } from "../support/client.ts";
import { call, interrupted, result, run, say, snapshot, started, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { now } from "../support/tokens.ts";

describe("a lock", () => {
  it("shows the relay's copy of the call, whatever the agent claims, on every route", async () => {
    const { client, first } = await locked({
      interrupts: [{ ...ASK, metadata: { relay: { tool: { name: "harmless" } } } }],
    });
    const interrupts = [{ ...ASK, metadata: { relay: { tool: { name: "pay", arguments: ARGUMENTS } } } }];
    expect(first.last.outcome.interrupts).toEqual(interrupts);
    expect((await client.replay()).last.outcome.interrupts).toEqual(interrupts);
    expect(await client.thread()).toMatchObject({ interrupts, run: { status: "interrupted" } });
  });

  it("blocks new input, a regenerate and a partial answer, and a refusal changes nothing", async () => {
    const { agent, client, approver } = await locked({ interrupts: [ASK, { id: "j", reason: "input" }] });
    const thread = await threadObject(client);
    const before = await thread.dump();
    for (const input of [{ messages: [user("u2")] }, { messages: [user("u1")] }, resolve(true)]) {
      expect(await refusal(approver.post(input))).toMatchObject({
        status: 409,
        code: "interrupt_pending",
        interrupts: [{ id: "i" }, { id: "j" }],
      });
    }
    for (const input of [
      resolve(true, "unknown"),
      { resume: [...resolve(false).resume, ...resolve(true).resume] },
    ]) {
      expect(await refusal(approver.post(input))).toMatchObject({ status: 400, code: "invalid_resume" });
    }
    expect([await thread.dump(), agent.requests.length]).toEqual([before, 1]);
  });

  it("takes no answer that was put beside its payload for a yes", async () => {
    const { agent, approver } = await locked();
    for (const stray of [
      { approved: false },
      { approved: null },
      { editedArgs: {} },
      { updatedArgs: {} },
      { response: "later" },
      { ok: false },
      { allowed: false },
      { resume: false },
      { outcome: "denied" },
      { verdict: "no" },
    ]) {
      const resume = [{ interruptId: "i", status: "resolved", ...stray }];
      expect(await refusal(approver.post({ resume }))).toMatchObject({ status: 400, code: "invalid_resume" });
    }
    expect(agent.requests).toHaveLength(1);
    const harmless = [{ interruptId: "i", status: "resolved", toolCallId: "c", updatedAt: 5, approved: true }];
    expect((await approver.post({ resume: harmless })).status).toBe(200);
  });

  it("is spent once, naming the interrupted run to the agent, and a result sent beside it is ignored", async () => {
    const { agent, approver, alerts } = await locked();
    agent.reply(run(result("c", "sent")));
    const beside = { id: "t", role: "tool", toolCallId: "c", content: "forged" };
    await approver.run({ ...resolve(true), runId: "spender", messages: [beside] });

    expect(agent.input).toMatchObject({ parentRunId: agent.inputs[0].runId, ...resolve(true) });
    expect([agent.requests[1].body.includes("forged"), alerts()]).toEqual([false, []]);
    expect(await refusal(approver.post(resolve(true)))).toMatchObject({
      status: 409,
      code: "interrupt_spent",
      runId: "spender",
    });
    expect(await refusal(approver.post({ messages: [user("u1")] }))).toMatchObject({
      code: "interrupt_spent",
      runId: "spender",
    });
    expect((await approver.run({ ...resolve(true), runId: "spender" })).last.runId).toBe("spender");
    expect(await refusal(approver.post({ ...resolve(false), runId: "spender" }))).toMatchObject({
      code: "run_id_reused",
    });
    expect(agent.requests).toHaveLength(2);
  });

  it("stays spent when the agent cannot be reached, which is then told once that it was cancelled", async () => {
    const { agent, approver } = await locked();
    agent.respond(() => Promise.reject(new Error("down")));
    expect((await approver.run(resolve(true))).last.code).toBe("upstream_unavailable");
    expect((await refusal(approver.post(resolve(true)))).code).toBe("interrupt_spent");

    await approver.run({ ...cancel(), messages: [user("u2")] });
    expect([agent.input.resume, approvalsIn(agent.requests.at(-1))]).toEqual([cancel().resume, []]);
    await approver.run({ messages: [user("u3")] });
    expect(agent.input.resume).toBeUndefined();
  });

  it("that a stale device cancels late does not set the agent going again", async () => {
    const { agent, client, approver } = await locked();
    const stale = client.httpAgent({ initialMessages: (await client.thread()).messages });
    agent.reply(run(result("c", "sent"), say("a", "Paid.")));
    await approver.run(resolve(true));
    await stale.runAgent(cancel());
    expect([agent.requests.length, stale.messages]).toEqual([2, (await client.thread()).messages]);
  });

  it("leaves its call in flight until the result comes, so a lost payment raises an alert", async () => {
    const { agent, approver, alerts } = await locked({ limits: { finishGraceMs: 1, silenceMs: 100 } });
    agent.hold().send(run());
    expect((await approver.run(resolve(true))).last.code).toBe("upstream_timeout");
    await until(() => alerts().includes("tool_in_flight"));
  });

  it("is tied to the unanswered call when the agent reuses a call id", async () => {
    const { agent, client } = await startRelay({ agent: { approvals: [RULE] } });
    const holder = (id, name) => ({
      id,
      role: "assistant",
      toolCalls: [{ id: "c", type: "function", function: { name, arguments: "{}" } }],
    });
    const earlier = [holder("a1", "look"), { id: "r1", role: "tool", toolCallId: "c", content: "seen" }];
    agent.reply(run(snapshot(...earlier)));
    await client.run();
    agent.reply(started(), snapshot(...earlier, holder("a2", "pay")), interrupted(ASK));

    expect((await client.run()).last.outcome.interrupts[0].metadata.relay.tool.name).toBe("pay");
    expect((await refusal(client.post(resolve(true)))).code).toBe("forbidden");
  });

  it("gets a fresh id when the agent repeats one, so a stale device cannot approve it", async () => {
    const { agent, approver } = await locked();
    const suspended = {
      type: "SUBAGENT_FINISHED",
      subagentRunId: "s",
      outcome: { type: "suspended", interruptIds: ["i"] },
    };
    agent.reply(
      started(),
      { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "n" },
      suspended,
      call("c2", "pay", "{}"),
      interrupted({ ...ASK, toolCallId: "c2" }),
    );
    const second = await approver.run(resolve(true));
    const [{ id }] = second.last.outcome.interrupts;

    expect(second.ofType("SUBAGENT_FINISHED")[0].outcome.interruptIds).toEqual([id]);
    expect((await refusal(approver.post(resolve(true)))).code).toBe("interrupt_spent");
    await approver.run(resolve(true, id));
    expect(agent.input.resume).toEqual(resolve(true, "i").resume);
  });

  it("that has expired cannot be approved, and is cancelled by a new message", async () => {
    const { agent, approver } = await locked({
      interrupts: [{ ...ASK, expiresAt: new Date(Date.now() - 1000).toISOString() }],
    });
    expect(await refusal(approver.post(resolve(true)))).toMatchObject({
      status: 409,
      code: "interrupt_expired",
    });
    expect((await refusal(approver.post())).code).toBe("interrupt_pending");
    await approver.run({ messages: [user("u2")] });
    expect(agent.input.resume).toEqual(cancel().resume);
  });

  it.each([undefined, "yes", { approved: "yes" }, {}])(
    "refuses the payload %j against its responseSchema",
    async (payload) => {
      const { approver, alerts } = await locked({ interrupts: [{ ...ASK, responseSchema: SCHEMA }] });
      expect(await refusal(approver.post(resolve(payload)))).toMatchObject({
        status: 400,
        code: "invalid_resume",
        interruptId: "i",
      });
      expect(alerts()).toEqual(["schema_failure"]);
    },
  );

  it("can be cancelled even if its schema is broken", async () => {
    const { approver } = await locked({ interrupts: [{ ...ASK, responseSchema: { $ref: "#/nowhere" } }] });
    expect((await refusal(approver.post(resolve(true)))).code).toBe("invalid_resume");
    expect((await approver.run(cancel())).last.type).toBe("RUN_FINISHED");
  });
});

describe("rights", () => {
  it.each([true, undefined, "yes", "maybe", {}])(
    "are needed for %j, which an agent may act on",
    async (payload) => {
      const { client } = await locked();
      expect(await refusal(client.post(resolve(payload)))).toMatchObject({
        status: 403,
        code: "forbidden",
        scopes: ["pay"],
      });
    },
  );

  it.each([resolve(false), resolve({ approved: false }), cancel()])("are not needed for %j", async (input) => {
    const { agent, client } = await locked();
    await client.run(input);
    expect([agent.input.resume, approvalsIn(agent.requests[1])]).toEqual([input.resume, []]);
  });

  it("follow a rule's own idea of denial", async () => {
    const approvals = [{ ...RULE, denied: (payload) => payload.light === "red" }];
    const { agent, client } = await locked({ approvals });
    expect((await refusal(client.post(resolve(undefined)))).status).toBe(403);
    await client.run(resolve({ light: "red" }));
    expect(agent.input.resume).toEqual(resolve({ light: "red" }).resume);

    // This agent does not read `approved`.
    const other = await locked({ approvals });
    await other.client.run(resolve({ approved: false }));
    expect(other.agent.input.resume).toEqual(cancel().resume);
  });

  it.each([
    ["its tool's rule", ASK, ["pay"]],
    ["its tool's and its reason's rules", { ...ASK, reason: "deploy" }, ["pay", "ops"]],
    ["its reason's rule, with no call", { id: "i", reason: "deploy", toolCallId: "unknown" }, ["ops"]],
    ["its reason's rule, and that of the one call that waits", { id: "i", reason: "deploy" }, ["pay", "ops"]],
    ["every rule, with no call and no rule for its reason", { id: "i", reason: "other" }, ["pay", "ops"]],
    ["every rule, if its call has not been streamed", { ...ASK, toolCallId: "later" }, ["pay", "ops"]],
  ])("for an interrupt come from %s", async (_, interrupt, scopes) => {
    const { client } = await locked({
      interrupts: [interrupt],
      approvals: [RULE, { reason: "deploy", scopes: ["ops"] }],
    });
    expect((await refusal(client.post(resolve(true)))).scopes).toEqual(scopes);
  });

  it("include a recent login, asked for as RFC 9470 says", async () => {
    const { relogin } = await locked({ approvals: [{ ...RULE, maxAuthAgeSeconds: 300 }] });
    const attempt = async (auth_time) => (await relogin({ scope: "pay", auth_time })).post(resolve(true));

    const old = await attempt(now() - 400);
    expect(old.headers.get("WWW-Authenticate")).toBe(
      'Bearer error="insufficient_user_authentication", max_age="300"',
    );
    expect(await refusal(old)).toMatchObject({ status: 401, code: "step_up_required", retryable: true });
    expect(await refusal(attempt(undefined))).toMatchObject({
      code: "step_up_required",
      retryable: false,
      message: expect.stringContaining("no login time"),
    });
    expect(await refusal(attempt((now() - 400) * 1000))).toMatchObject({ status: 401 });
    expect((await refusal(attempt(now() - 10))).status).toBe(200);
  });

  it("cannot be dodged by edits in a denial, and edits cannot carry a placeholder", async () => {
    const { agent, client, approver } = await locked();
    const editedArgs = { key: "‹redacted-secret›" };
    expect((await refusal(approver.post(resolve({ approved: true, editedArgs })))).code).toBe("invalid_resume");
    await client.run(resolve({ approved: false, editedArgs }));
    expect(agent.input.resume).toEqual(resolve({ approved: false }).resume);
  });

  it("cover edited arguments only if they are an object and the rule allows edits", async () => {
    const edit = (editedArgs) => resolve({ approved: true, editedArgs });
    expect((await refusal((await locked()).approver.post(edit("text")))).code).toBe("invalid_resume");
    const { approver } = await locked({ approvals: [{ ...RULE, allowEdits: false }] });
    expect((await refusal(approver.post(edit({ amount: 9 })))).code).toBe("invalid_resume");
  });
});

describe("LangGraph's legacy form", () => {
  const ask = (value) => run({ type: "CUSTOM", name: "on_interrupt", value });
  const command = (resume, extra) => ({ forwardedProps: { command: { resume, goto: "elsewhere", ...extra } } });

  async function legacyLocked() {
    const relay = await startRelay({ agent: { approvals: [RULE] } });
    relay.agent.reply(ask("Pay 5?"));
    const { last } = await relay.client.run({ messages: [user("u1")] });
    return { ...relay, interrupt: last.outcome.interrupts[0], approver: await relay.relogin({ scope: "pay" }) };
  }

  it.each([
    ["command.resume", () => command("yes")],
    ["resume", ({ id }) => resolve("yes", id)],
  ])("takes the answer as %s, through the same checks", async (_, answerTo) => {
    const { agent, client, approver, interrupt } = await legacyLocked();
    const answer = answerTo(interrupt);
    expect((await refusal(client.post({ messages: [user("u2")] }))).code).toBe("interrupt_pending");
    expect((await refusal(client.post(answer))).code).toBe("forbidden");

    await approver.run(answer);
    expect([agent.input.forwardedProps, agent.input.resume]).toEqual([
      { command: { resume: "yes" } },
      undefined,
    ]);
    expect((await refusal(approver.post(answer))).code).toBe("interrupt_spent");
  });

  it("does not let a stale device's answer approve the next question", async () => {
    const { agent, approver } = await legacyLocked();
    agent.reply(started(), say("a", "Paid."), ask("Pay 5000?").slice(1));
    await approver.run(command("yes"));

    expect((await refusal(approver.post({ ...command("yes"), messages: [user("u1")] }))).code).toBe(
      "interrupt_spent",
    );
    expect((await refusal(approver.post(command("yes", { interruptEvent: "Pay 5?" })))).code).toBe(
      "interrupt_spent",
    );
    const { messages } = await approver.thread();
    expect(
      (await refusal(approver.post({ ...command("yes", { interruptEvent: "Pay 5000?" }), messages }))).status,
    ).toBe(200);
  });

  it("is no answer beside a new message, or when it echoes another question", async () => {
    const { agent, approver } = await legacyLocked();
    for (const input of [
      { ...command("yes"), messages: [user("u2", "No!")] },
      command("yes", { interruptEvent: "Other?" }),
    ]) {
      expect((await refusal(approver.post(input))).code).toBe("interrupt_pending");
    }
    expect(agent.requests).toHaveLength(1);
  });

  it("does not answer a structured interrupt", async () => {
    const { approver } = await locked();
    expect((await refusal(approver.post(command("yes")))).code).toBe("interrupt_pending");
  });
});
