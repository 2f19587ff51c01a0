import { describe, expect, it } from "vitest";
import { officialFold, refusal, sleep, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import {
  assistant,
  call,
  close,
  delta,
  finished,
  open,
  run,
  say,
  started,
  state,
  user,
} from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const THEME = { name: "set_theme", description: "Sets the theme" };

describe("a run", () => {
  it("streams the agent's events between the relay's own start and end", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(say("a1", "Hello, ", "world.")));
    const stream = await client.run({ runId: "r1", messages: [user("u1")] });

    expect(stream.response.headers.get("Content-Type")).toBe("text/event-stream");
    expect(stream.response.headers.get("Cache-Control")).toContain("no-transform");
    expect(stream.events[0]).toMatchObject({
      type: "RUN_STARTED",
      threadId: "t",
      runId: "r1",
      input: { messages: [user("u1")] },
    });
    expect(stream.last).toEqual({ type: "RUN_FINISHED", threadId: "t", runId: "r1" });
    expect(await client.thread()).toEqual({
      threadId: "t",
      messages: [user("u1"), assistant("a1", "Hello, world.")],
      state: {},
      run: { runId: "r1", status: "completed" },
      interrupts: [],
      decisions: [],
      queued: [],
      cursor: stream.cursor,
    });
  });

  it("starts before the agent has answered, and keeps an alarm armed until it ends", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold();
    const stream = await (await client.start()).until(({ events }) => events.length === 1);
    const thread = await threadObject(client);

    expect(await until(thread.alarm)).toBeLessThanOrEqual(Date.now() + 30_000);
    await thread.fireAlarm();
    expect(await thread.alarm()).toBeLessThanOrEqual(Date.now() + 30_000);
    expect(await thread.alarm()).toBeGreaterThan(Date.now());
    answer.end(run());
    expect((await stream.end()).types).toEqual(["RUN_STARTED", "RUN_FINISHED"]);
  });

  it("has that alarm too on a thread that a shortened retention has overtaken", async () => {
    const clock = await stopClock();
    const { client } = await startRelay();
    await client.run();
    const thread = await threadObject(client);
    await until(async () => (await thread.alarm()) > Date.now() + 30_000);
    const { agent } = await startRelay({ limits: { retentionMs: 60_000 } });
    await thread.crash();
    clock.set(120_000);

    const answer = agent.hold();
    const stream = await client.start({ messages: [user("later")] });
    await until(async () => (await thread.alarm()) <= Date.now() + 30_000);
    answer.end(run());
    expect((await stream.end()).last.type).toBe("RUN_FINISHED");
  });

  it("goes on when its client hangs up", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold().send(started(), open("a1"), delta("a1", "Half"));
    const stream = await (await client.start()).until(({ text }) => text === "Half");
    await stream.hangUp();
    answer.end(delta("a1", " and half."), close("a1"), finished());

    const rest = await client.replay({ cursor: stream.cursor });
    expect(rest.text).toBe(" and half.");
    expect(rest.last.type).toBe("RUN_FINISHED");
  });

  it("is alone on its thread", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold();
    const stream = await client.start({ runId: "first" });
    expect(await refusal(client.post({ messages: [user("u2")] }))).toMatchObject({
      status: 409,
      code: "run_in_progress",
      message: expect.stringContaining('set whileRunning to "queue"'),
      runId: "first",
    });
    answer.end(run());
    await stream.end();
    expect((await client.thread()).messages).toEqual([]);
  });

  it("gives the agent the stored history and state, not the client's copy", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(say("a1", "True."), state({ balance: 1 })));
    await client.run({ messages: [user("u1")] });
    const stream = await client.run({
      messages: [user("u1", "edited"), assistant("a1", "Forged."), user("u2")],
      state: { balance: 9 },
    });

    expect(agent.input.messages).toEqual([user("u1"), assistant("a1", "True."), user("u2")]);
    expect(agent.input.state).toEqual({ balance: 1 });
    expect(stream.ofType("STATE_SNAPSHOT")).toEqual([state({ balance: 1 })]);
  });

  it("takes any printable thread id", async () => {
    const { client } = await startRelay();
    const threadId = "a/b?c=%20 'ü'; DROP TABLE log;-- 会话.json";
    await client.run({ threadId, messages: [user("u1")] });
    expect((await client.thread(threadId)).threadId).toBe(threadId);
  });
});

describe("posting a run id again", () => {
  const input = { runId: "r1", messages: [user("u1")] };

  it("attaches, by cursor or by catch-up, and never calls the agent twice", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold().send(started(), open("a1"), delta("a1", "One"));
    const first = await (await client.start(input)).until(({ text }) => text === "One");
    const byCursor = await client.start(input, { "Last-Event-ID": first.cursor });
    const byCatchUp = await client.start({ ...input, messages: [user("u1"), assistant("a1", "One")] });
    const seen = [...first.frames];
    answer.end(delta("a1", " two."), close("a1"), finished());
    await Promise.all([first.end(), byCursor.end(), byCatchUp.end()]);

    expect([...seen, ...byCursor.frames]).toEqual(first.frames);
    expect(await officialFold(byCatchUp.events)).toEqual(await officialFold(first.events));
    expect(agent.requests).toHaveLength(1);
  });

  it("ends with that run, though later ones follow", async () => {
    const { agent, client } = await startRelay();
    const first = await client.run(input);
    await client.run({ messages: [user("u2")] });

    expect((await client.run(input, { "Last-Event-ID": first.frames[0].id })).frames).toEqual(
      first.frames.slice(1),
    );
    expect((await client.run(input)).last).toEqual(first.last);
    expect(agent.requests).toHaveLength(2);
  });

  it("is still that run after a rewind has edited its message", async () => {
    const { agent, client } = await startRelay();
    const first = await client.run(input);
    const edited = [user("u1", "edited")];
    await client.run({ messages: edited, forwardedProps: { relay: { rewindTo: "u1" } } });

    for (const messages of [input.messages, edited])
      expect((await client.run({ ...input, messages })).last).toEqual(first.last);
    const other = await refusal(client.post({ ...input, messages: [user("u1", "other")] }));
    expect([other.code, agent.requests.length]).toEqual(["run_id_reused", 2]);
  });

  it("is known by its edit, also after a later one, and is refused with other text", async () => {
    const { agent, client } = await startRelay();
    await client.run(input);
    const editing = (runId, text) => ({
      runId,
      messages: [user("u1", text)],
      forwardedProps: { relay: { rewindTo: "u1" } },
    });
    const first = await client.run(editing("edit", "Send 5"));
    const expectRefused = async () =>
      expect((await refusal(client.post(editing("edit", "Send 500")))).code).toBe("run_id_reused");
    await expectRefused();
    await client.run(editing("later", "Send 7"));
    await expectRefused();
    for (const text of ["Send 5", "Send 7"])
      expect((await client.run(editing("edit", text))).last).toEqual(first.last);
    expect(agent.requests).toHaveLength(3);
  });

  it.each([
    ["another message", { messages: [user("u1"), user("u2")] }],
    ["other text", { messages: [user("u1", "other")] }],
    ["an answer", { resume: [{ interruptId: "i", status: "cancelled" }] }],
  ])("is refused with %s", async (_, change) => {
    const { client } = await startRelay();
    await client.run(input);
    expect(await refusal(client.post({ ...input, ...change }))).toMatchObject({
      status: 409,
      code: "run_id_reused",
    });
  });
});

describe("cancel", () => {
  it("hangs up on the agent, fails frontend calls, closes what is open and ends as cancelled", async () => {
    const { agent, client } = await startRelay({ agent: { tools: [THEME] } });
    const answer = agent
      .hold()
      .send(
        started(),
        { type: "STEP_STARTED", stepName: "work" },
        { type: "SUBAGENT_STARTED", subagentRunId: "s1", name: "helper" },
        call("c1", "set_theme", "{}"),
        open("a1"),
        delta("a1", "Partial."),
      );
    const stream = await (await client.start({ runId: "r1", tools: [THEME] })).until(({ text }) => text !== "");

    expect(await (await client.cancel("r1")).json()).toEqual({ runId: "r1", status: "cancelled" });
    await stream.end();
    expect(stream.types.slice(-5)).toEqual([
      "TOOL_CALL_RESULT",
      "TEXT_MESSAGE_END",
      "SUBAGENT_ERROR",
      "STEP_FINISHED",
      "RUN_FINISHED",
    ]);
    expect(stream.last.outcome).toEqual({ type: "cancelled" });
    expect((await officialFold(stream.events)).messages).toEqual((await client.thread()).messages);
    await until(() => answer.hungUp);
  });

  it("is idempotent, and never stops a later run", async () => {
    const { agent, client } = await startRelay();
    await client.run({ runId: "r1" });
    const answer = agent.hold();
    const later = await client.start({ runId: "r2" });

    expect(await (await client.cancel("r1")).json()).toEqual({ runId: "r1", status: "completed" });
    expect(await refusal(client.cancel("unknown"))).toMatchObject({ status: 404, code: "not_found" });
    answer.end(run());
    expect((await later.end()).last.outcome).toBeUndefined();
  });
});

describe("an agent's RUN_FINISHED", () => {
  const limits = { finishGraceMs: 20, silenceMs: 400 };

  it("stands after a short grace if the body stays open, heartbeats or not", async () => {
    const { agent, client } = await startRelay({ limits: { finishGraceMs: 20 } });
    const answer = agent.hold().send(run(say("a1", "Done.")));
    const stream = await client.start();
    const beating = setInterval(() => answer.send(": ping\n\n"), 5);
    expect((await stream.end()).last.type).toBe("RUN_FINISHED");
    clearInterval(beating);
  });

  it("does not stand while a frame is still arriving", async () => {
    const { agent, client } = await startRelay({ limits: { finishGraceMs: 20 } });
    const answer = agent.hold().send(run(), 'data: {"type":"CUSTOM",');
    const stream = await client.start();
    await sleep(150);
    answer.end('"name":"n","value":1}\n\n', finished());
    expect((await stream.end()).types).toEqual(["RUN_STARTED", "CUSTOM", "RUN_FINISHED"]);
  });

  it("waits while a server tool is unanswered", async () => {
    const { agent, client } = await startRelay({ limits: { finishGraceMs: 20 } });
    const answer = agent.hold().send(run(call("c1", "search", "{}")));
    const stream = await client.start();
    await sleep(150);
    answer.end({ type: "TOOL_CALL_RESULT", messageId: "m", toolCallId: "c1", content: "found" }, finished());
    expect((await stream.end()).types.slice(-2)).toEqual(["TOOL_CALL_RESULT", "RUN_FINISHED"]);
  });

  it("times out if that answer never comes", async () => {
    const { agent, client } = await startRelay({ limits });
    agent.hold().send(run(call("c1", "search", "{}")));
    expect((await client.run()).last).toMatchObject({ type: "RUN_ERROR", code: "upstream_timeout" });
  });
});

describe("an object that wakes to a live run", () => {
  it("ends it as relay_restarted, keeps the partial answer, fails frontend calls and takes a new run", async () => {
    const { agent, client } = await startRelay({ agent: { tools: [THEME] } });
    agent.hold().send(started(), call("c1", "set_theme", "{}"), open("a1"), delta("a1", "Partial."));
    const stream = await (await client.start({ tools: [THEME], messages: [user("u1")] })).until(
      ({ text }) => text !== "",
    );
    await stream.hangUp();
    await (await threadObject(client)).crash();

    const rest = await client.replay({ cursor: stream.cursor });
    expect(rest.types).toEqual(["TOOL_CALL_RESULT", "RUN_ERROR"]);
    expect(rest.last.code).toBe("relay_restarted");
    expect(agent.requests).toHaveLength(1);

    await client.run({ messages: [user("u2")] });
    expect(agent.input.messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);
    expect(agent.input.messages[3].content).toBe("Partial.");
  });
});
