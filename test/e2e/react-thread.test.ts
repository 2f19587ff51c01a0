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
} from "../support/events.ts";
import { mount, network } from "../support/hook.ts";
import { ASK, said, texts } from "../support/queueing.ts";
import { deployWithAgent, echo, ids, puppet, TRANSPORTS, turn } from "../support/relay-agents.ts";

const usage = (inputTokens) => ({ usage: [{ inputTokens, outputTokens: 1 }] });
const PAY = [
  call("c", "pay", '{"id":9007199254740993}'),
  interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
];

describe.each(TRANSPORTS)("a thread's status over %s", (transport) => {
  it("is loading while offline, and ready only with its messages", async () => {
    const relay = await deployWithAgent(echo());
    await turn(relay.device(), "u1");
    const net = network(false);
    const screen = await mount(relay.device({ transport, ...net.options, maxAttempts: 1000 }));
    await screen.shows({ threadStatus: "loading", connection: { state: "reconnecting" } });
    net.isUp = true;
    await screen.shows({ threadStatus: "ready", messages: [{ id: "u1" }, { id: "a1" }] });
    expect(screen.renders.filter((view) => view.threadStatus === "ready" && !view.messages[0])).toEqual([]);
    await (await mount(relay.device({ transport, threadId: "new" }))).shows({
      threadStatus: "ready",
      messages: [],
    });
  });

  it.each(["idle", "asking", "running"])(
    "is erased when it is deleted while %s, and can begin again",
    async (when) => {
      const agent = puppet();
      const relay = await deployWithAgent(agent.script);
      const screen = await mount(relay.device({ transport }));
      screen.view.send("Secret");
      const request = await agent.next();
      request.send(started(), { type: "STATE_SNAPSHOT", snapshot: { pin: 1 } }, say("a1", "Noted."));
      if (when !== "running") request.end(when === "asking" ? ASK : finished(usage(5)));
      await screen.shows({ messages: said("Secret", "Noted."), isRunning: when === "running" });
      await relay.device().threads.delete("t");
      await screen.shows({ threadStatus: "erased", messages: [], interrupts: [], runs: [], error: undefined });
      expect([screen.view.state, screen.view.usage.totalTokens]).toEqual([{}, 0]);

      screen.view.send("Hello");
      (await agent.next()).end(run(say("a2", "Hi.")));
      await screen.shows({
        threadStatus: "ready",
        messages: said("Hello", "Hi."),
        runs: [{ status: "completed" }],
      });
      expect(texts(relay.inputs[1])).toEqual(["Hello"]);
    },
  );

  it("keeps an interrupt on show through a catch-up", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const device = relay.device({ transport });
    const screen = await mount(device);
    screen.view.send("Pay");
    (await agent.next()).end(started(), ASK);
    await screen.shows({ interrupts: [{ id: "i" }], isRunning: false });
    const counts = [];
    device.subscribe({ onEvent: () => void counts.push(device.pendingInterrupts.length) });
    const from = screen.renders.length;
    await device.connectAgent();
    counts.push(...screen.renders.slice(from).map(({ interrupts }) => interrupts.length));
    expect(new Set(counts)).toEqual(new Set([1]));
  });
});

it("a thread that was erased unseen loses its old turns with the next message", async () => {
  const relay = await deployWithAgent(echo());
  const screen = await mount(relay.device(), { follow: false });
  await screen.view.send("Secret");
  await screen.view.send("More");
  await relay.device().threads.delete("t");
  await screen.view.send("Hello");
  await screen.shows({ messages: [{ content: "Hello" }, { id: "a3" }], runs: [{ lastMessageId: "a3" }] });
  expect(texts(relay.inputs[2])).toEqual(["Hello"]);
});

it.each([
  ["an answer", [say("a1", "Noted."), finished()]],
  ["a failure", [{ type: "RUN_ERROR", message: "Shut." }]],
  ["a call", [call("c", "look", "{}"), finished()]],
  [
    "a call in a message",
    [call("c", "look", "{}").map((event) => ({ ...event, parentMessageId: "a1" })), finished()],
  ],
])("a thread that was erased unseen after %s does not get its state back", async (_, ending) => {
  const agent = puppet();
  const relay = await deployWithAgent(agent.script, { AGENT_OPTIONS: { state: { writable: ["payee"] } } });
  const screen = await mount(relay.device(), { follow: false });
  const sending = screen.view.send("Secret");
  (await agent.next()).end(started(), { type: "STATE_SNAPSHOT", snapshot: { payee: "Ada" } }, ...ending);
  await sending;
  await relay.device().threads.delete("t");
  await Promise.all([screen.view.send("Hello"), agent.next().then((next) => next.end(run(say("a2", "Hi."))))]);
  await screen.shows({ messages: said("Hello", "Hi."), isRunning: false });
  const stored = await relay.device().threads.get("t");
  expect([relay.inputs[1].state, stored.state, screen.view.state]).toEqual([{}, {}, {}]);
});

describe("a message that got no answer", () => {
  async function unanswered() {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const screen = await mount(relay.device(), { follow: false });
    const sending = screen.view.send("Secret");
    (await agent.next()).end(started(), { type: "RUN_ERROR", message: "Shut." });
    await sending;
    const answer = async () => (await agent.next()).end(run(say("a", "Hi.")));
    return { relay, screen, answer };
  }

  it("does not come back once its thread was erased unseen", async () => {
    const { relay, screen, answer } = await unanswered();
    await relay.device().threads.delete("t");
    expect(await screen.view.regenerate()).toBe(false);
    await Promise.all([screen.view.send("Hello"), answer()]);
    expect(texts(relay.inputs[1])).toEqual(["Hello"]);
    await screen.shows({ messages: said("Hello", "Hi."), runs: [{ status: "completed" }] });
  });

  it("is no other input when its run is posted again", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const device = relay.device();
    device.addMessage({ id: "m", role: "user", content: "Pay" });
    const running = device.runAgent({ runId: "once" });
    (await agent.next()).end(run());
    await running;
    await device.runAgent({ runId: "once" });
    expect([relay.inputs.length, texts(device)]).toEqual([1, ["Pay"]]);
  });

  it("is run again from the relay's copy", async () => {
    const { relay, screen, answer } = await unanswered();
    await Promise.all([screen.view.run(), answer()]);
    expect(texts(relay.inputs[1])).toEqual(["Secret"]);
    await screen.shows({ messages: said("Secret", "Hi."), dropped: [] });
  });
});

describe("what became of each turn", () => {
  it("is the same after a reload: stopped, failed and completed, with the usage of all", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const screen = await mount(relay.device());
    const first = screen.view.send("One");
    (await agent.next()).send(started(), open("a1"), delta("a1", "Half"));
    await screen.shows({ runs: [{ status: "running", lastMessageId: "a1" }] });
    screen.view.stop();
    await first;
    const second = screen.view.send("Two");
    (await agent.next()).end(started(), { type: "RUN_ERROR", code: "bank", message: "Shut.", ...usage(10) });
    await second;
    const third = screen.view.send("Three");
    (await agent.next()).end(started(), say("a3", "Done."), finished(usage(100)));
    await third;

    await screen.shows({ isRunning: false });
    const runs = [
      { status: "cancelled", lastMessageId: "a1" },
      {
        status: "failed",
        error: { code: "bank", message: "Shut." },
        lastMessageId: screen.view.messages[2].id,
      },
      { status: "completed", lastMessageId: "a3", usage: { totalTokens: 101 } },
    ];
    const reloaded = await mount(relay.device());
    for (const one of [screen, reloaded]) await one.shows({ runs, usage: { totalTokens: 112 } });
    expect(reloaded.view.runs).toEqual(screen.view.runs);
  });

  it.each([
    ["approve", [{ type: "RUN_ERROR", message: "Crashed." }], "approved", "unknown"],
    ["approve", [result("c", "paid"), finished()], "approved", "succeeded"],
    ["deny", [result("c", "not paid"), finished()], "denied", "denied"],
    ["withdraw", [finished()], "cancelled", "cancelled"],
  ])("lasts for a call: %s, then %j", async (action, events, decision, outcome) => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script, { AGENT_OPTIONS: { approvals: [{ tool: "pay" }] } });
    const screen = await mount(relay.device());
    screen.view.send("Pay");
    (await agent.next()).end(started(), ...PAY);
    await screen.shows({ toolCalls: [{ outcome: "waiting" }], isRunning: false });
    screen.view[action]("i");
    (await agent.next()).end(started(), ...events);
    const toolCalls = [{ outcome, decision: { decision }, arguments: '{"id":9007199254740993}' }];
    for (const one of [screen, await mount(relay.device())]) await one.shows({ toolCalls, isRunning: false });
  });

  it("keeps a refused answer's interrupt in every render, with the reason", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script, {
      AGENT_OPTIONS: { approvals: [{ tool: "pay", scopes: ["pay"] }] },
    });
    const screen = await mount(relay.device());
    screen.view.send("Pay");
    (await agent.next()).end(started(), ...PAY);
    await screen.shows({ interrupts: [{ id: "i" }], isRunning: false });
    const from = screen.renders.length;
    await screen.view.approve("i");
    await screen.shows({ pendingInterrupts: [{ isAnswering: false, error: { code: "forbidden" } }] });
    expect(screen.renders.slice(from).filter((view) => view.pendingInterrupts.length !== 1)).toEqual([]);
  });
});

describe("edit and regenerate", () => {
  it("rewind on every device, cancel what was asked, and leave no mark of the old run", async () => {
    const agent = puppet();
    const relay = await deployWithAgent(agent.script);
    const [screen, other] = [await mount(relay.device()), await mount(relay.device())];
    const answer = async (acting, ...events) => {
      (await agent.next()).end(started(), ...events);
      expect(await acting).toBe(true);
    };
    await answer(screen.view.send("One"), say("a1", "1"), finished());
    await answer(screen.view.send("Two"), { type: "RUN_ERROR", message: "No." });
    await answer(screen.view.regenerate(), say("a2", "2"), ASK);
    const asked = {
      messages: said("One", "1", "Two", "2"),
      runs: [{}, { status: "interrupted" }],
      isRunning: false,
    };
    for (const one of [screen, other]) await one.shows(asked);

    const from = other.renders.length;
    await answer(screen.view.edit(screen.view.messages[0].id, "Uno"), say("a3", "3"), finished());
    for (const one of [screen, other, await mount(relay.device())])
      await one.shows({ messages: said("Uno", "3"), runs: [{ lastMessageId: "a3" }], interrupts: [] });
    expect(texts(relay.inputs[3])).toEqual(["Uno"]);
    expect(other.renders.slice(from).filter(({ messages }) => messages.length === 0)).toEqual([]);
  });

  it("change nothing if they are refused", async () => {
    const relay = await deployWithAgent(echo(), { LIMITS: { runsPerMinute: 1 } });
    const device = relay.device({ maxAttempts: 1 });
    const screen = await mount(device);
    await screen.view.send("One");
    expect(await screen.view.edit(device.messages[0].id, "Uno")).toBe(false);
    expect(await screen.view.regenerate("absent")).toBe(false);
    await screen.shows({ messages: [{ content: "One" }, { id: "a1" }], error: { code: "not_found" } });
    expect(screen.renders.flatMap(texts)).not.toContain("Uno");
    expect(device.messages[0].content).toBe("One");
  });
});

describe("a refused runAgent()", () => {
  it("leaves the live run's text, status and detach alone, and gives its message back", async () => {
    const agent = puppet();
    const device = (await deployWithAgent(agent.script)).device();
    const screen = await mount(device, { follow: false });
    const running = turn(device, "u1");
    const request = await agent.next();
    request.send(started(), open("a1"), delta("a1", "One, "));
    await screen.shows({ text: "One, " });
    const from = screen.renders.length;
    await expect(turn(device, "u2")).rejects.toMatchObject({ details: { unsent: [{ id: "u2" }] } });
    request.send(delta("a1", "two."));
    await screen.shows({ text: "One, two.", connection: { state: "open" } });
    const harmed = ({ isRunning, text, connection }) => !isRunning || !text || connection.state === "failed";
    expect(screen.renders.slice(from).filter(harmed)).toEqual([]);
    await device.detachActiveRun();
    await running;
    request.end(close("a1"), finished());
  });

  it("keeps its message in a followed thread, marked as failed, for the next try", async () => {
    const relay = await deployWithAgent(echo());
    let isOut = false;
    const device = relay.device({
      fetch: (url, init) => fetch(url, isOut && init.body ? { ...init, headers: {} } : init),
    });
    const screen = await mount(device);
    await screen.shows({ threadStatus: "ready" });
    await turn(device, "u1");
    isOut = true;
    await expect(turn(device, "u2")).rejects.toMatchObject({ status: 401 });
    await screen.shows({ connection: { state: "open" } });
    expect(screen.view.messageStatuses.get("u2")).toBe("failed");
    isOut = false;
    await screen.view.run();
    expect(ids(device)).toEqual(["u1", "a1", "u2", "a2"]);
    await until(() => screen.view.messageStatuses.get("u2") === "sent");
  });
});
