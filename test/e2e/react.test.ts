import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import {
  call,
  close,
  delta,
  finished,
  interrupted,
  open,
  result,
  run,
  say,
  started,
  state,
} from "../support/events.ts";
import { mount } from "../support/hook.ts";
import { deployWithAgent, echo, ids, puppet, turn } from "../support/relay-agents.ts";

describe("useRelay", () => {
  it("shows a run as it streams: text, calls, subagents, state, usage and connection", async () => {
    const agent = puppet();
    const screen = await mount((await deployWithAgent(agent.script)).device());
    const sending = screen.view.send("Hello");
    const request = await agent.next();
    request.send(
      started(),
      state({ step: 1 }),
      { type: "SUBAGENT_STARTED", subagentRunId: "outer", name: "planner" },
      { type: "SUBAGENT_STARTED", subagentRunId: "inner", name: "clerk", parentSubagentRunId: "outer" },
      open("a"),
      delta("a", "One, "),
      open("aside", { subagentRunId: "inner" }),
      call("c", "lookup", '{"days":2}').slice(0, -1),
    );
    await screen.shows({
      text: "One, ",
      isRunning: true,
      state: { step: 1 },
      connection: { state: "open" },
      toolCalls: [{ name: "lookup", status: "streaming" }],
      subagents: [{ name: "planner", children: [{ status: "running", messages: [{ id: "aside" }] }] }],
    });

    request.end(
      { type: "TOOL_CALL_END", toolCallId: "c" },
      result("c", "found"),
      close("aside"),
      { type: "SUBAGENT_ERROR", subagentRunId: "inner", message: "No." },
      { type: "SUBAGENT_FINISHED", subagentRunId: "outer" },
      close("a"),
      finished({ usage: [{ inputTokens: 3, outputTokens: 4 }] }),
    );
    await sending;
    await screen.shows({
      text: "",
      isRunning: false,
      error: undefined,
      toolCalls: [{ arguments: '{"days":2}', status: "done", result: { content: "found" } }],
      subagents: [{ status: "completed", children: [{ status: "failed" }] }],
      usage: { inputTokens: 3, outputTokens: 4, totalTokens: 7 },
    });
    expect(screen.view.messages[0]).toMatchObject({ role: "user", content: "Hello" });
  });

  it("restores subagents after a reload, also during a later run, until a rewind removes them", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const author = relay.device();
    const first = turn(author, "u1");
    (await agent.next()).end(
      started(),
      { type: "SUBAGENT_STARTED", subagentRunId: "outer", name: "planner" },
      { type: "SUBAGENT_STARTED", subagentRunId: "inner", name: "clerk", parentSubagentRunId: "outer" },
      open("aside", { subagentRunId: "inner" }),
      close("aside"),
      { type: "SUBAGENT_ERROR", subagentRunId: "inner", message: "No." },
      { type: "SUBAGENT_FINISHED", subagentRunId: "outer" },
      finished(),
    );
    await first;
    const clerk = { name: "clerk", status: "failed", error: "No.", messages: [{ id: "aside" }] };
    const planner = { name: "planner", status: "completed", children: [clerk] };
    const before = await mount(relay.device());
    await before.shows({ subagents: [planner], earlierSubagents: [] });

    const second = turn(author, "u2");
    const request = await agent.next();
    request.send(started(), { type: "SUBAGENT_STARTED", subagentRunId: "next", name: "auditor" });
    const running = { subagents: [{ name: "auditor", status: "running" }], earlierSubagents: [planner] };
    await before.shows(running);
    const during = await mount(relay.device());
    await during.shows(running);
    request.end({ type: "SUBAGENT_FINISHED", subagentRunId: "next" }, finished());
    await second;
    const after = await mount(relay.device());
    await after.shows({ subagents: [{ name: "auditor", status: "completed" }], earlierSubagents: [planner] });

    const rewinding = author.runAgent({ forwardedProps: { relay: { rewindTo: "u1" } } });
    (await agent.next()).end(run(say("again", "Once more.")));
    await rewinding;
    for (const screen of [before, during, after])
      await screen.shows({ messages: [{ id: "u1" }, { id: "again" }], subagents: [], earlierSubagents: [] });
  });

  it("restores interrupts after a reload, and resumes once all are answered", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const asking = turn(relay.device(), "u");
    (await agent.next()).end(started(), interrupted({ id: "x", reason: "ask" }, { id: "y", reason: "ask" }));
    await asking;

    const screen = await mount(relay.device());
    await screen.shows({ interrupts: [{ id: "x" }, { id: "y" }] });
    await screen.view.approve("x");
    await screen.shows({ interrupts: [{ id: "y" }] });
    const clicks = [screen.view.deny("y"), screen.view.deny("y")];
    const request = await agent.next();
    request.end(run(say("a", "Done.")));
    await Promise.all(clicks);

    expect(request.input.resume).toMatchObject([
      { payload: { approved: true } },
      { payload: { approved: false } },
    ]);
    await screen.shows({ interrupts: [], error: undefined, messages: [{ id: "u" }, { content: "Done." }] });
    expect(relay.inputs).toHaveLength(2);
  });

  it("follows another device until it unmounts", async () => {
    const relay = await deployWithAgent(echo());
    const device = relay.device();
    const screen = await mount(device);
    await turn(relay.device(), "u1");
    await screen.shows({
      messages: [{ id: "u1" }, { id: "a1" }],
      isRunning: false,
      connection: { state: "open" },
    });
    screen.unmount();
    await until(() => device.connection.status.state === "idle");
    await turn(relay.device(), "u2");
    expect([ids(device), device.subscribers]).toEqual([["u1", "a1"], []]);
  });

  it("stops a run, and reports a failed one and a refusal", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const device = relay.device();
    const screen = await mount(device, { follow: false });
    const stopped = screen.view.send("One");
    await agent.next();
    screen.view.stop();
    await stopped;
    expect((await device.threads.get("t")).run.status).toBe("cancelled");

    const failed = screen.view.send("Two");
    (await agent.next()).end(started(), open("a"));
    await failed;
    await screen.shows({ error: { code: "upstream_truncated" }, isRunning: false, text: "" });

    const stranger = await mount(relay.device({ token: () => undefined }));
    await stranger.shows({ error: { code: "unauthenticated" }, connection: { state: "failed" } });
  });

  it("takes back a message that cannot be sent, and leaves the run or the interrupt as it was", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const screen = await mount(relay.device(), { follow: false });
    const first = screen.view.send("Pay.");
    const request = await agent.next();
    expect(await screen.view.send("Too soon.")).toBe(false);
    await screen.shows({ error: { code: "run_in_progress" }, isRunning: true, connection: { state: "open" } });
    request.end(started(), interrupted({ id: "i", reason: "confirmation" }));
    expect(await first).toBe(true);

    const unaware = await mount(relay.device(), { follow: false });
    for (const device of [screen, unaware]) {
      expect(await device.view.send("What is this?")).toBe(false);
      await device.shows({ error: { code: "interrupt_pending" } });
    }
    expect(unaware.view.messages).toEqual([]);
    const approving = screen.view.approve(screen.view.interrupts[0].id);
    (await agent.next()).end(run());
    await approving;
    expect(relay.inputs[1].messages.map(({ content }) => content)).toEqual(["Pay."]);
  });
});
