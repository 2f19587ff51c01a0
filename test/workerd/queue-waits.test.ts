import { describe, expect, it } from "vitest";
import { ARGUMENTS, ASK, approvalsIn, cancel, RULE, resolve } from "../support/approvals.ts";
import { toolResult } from "../support/chat.ts";
import { refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, finished, interrupted, result, run, say, started, state, user } from "../support/events.ts";
import { custom } from "../support/interrupts.ts";
import { busyRelay, ids, message } from "../support/queue.ts";
import { threadObject } from "../support/relay.ts";
import { connect } from "../support/sockets.ts";

const ASYNC = { Prefer: "respond-async" };
const PAYING = { agent: { approvals: [RULE] }, claims: { scope: "pay" } };
const tools = [{ name: "pick", description: "Picks." }];
const PICKING = { agent: { tools }, input: { tools } };
const askToPay = (ask = ASK) => [...call("c", "pay", ARGUMENTS), interrupted(ask)];
const askToPick = () => [...call("c", "pick", "{}"), finished()];

/** The official client has typed B, and has been shown what A ended with. */
async function waiting(config, ending) {
  const relay = await busyRelay(config);
  const stock = await relay.device();
  const events = [];
  stock.subscribe({ onEvent: ({ event }) => void events.push(event) });
  const { done } = await relay.type(stock, "B", config.input);
  relay.finish(...ending);
  await done;
  expect([await relay.queued(), relay.agent.requests.length]).toEqual([["B"], 1]);
  expect(stock.messages).toEqual([...(await relay.client.thread()).messages, user("B")]);
  expect(events.at(-1)).toMatchObject({ runId: "B", metadata: { relay: { status: "queued" } } });
  return { ...relay, stock, last: events.at(-1) };
}

describe("behind a run that asks for approval, a queued message", () => {
  it.each([
    ["approves", resolve({ approved: true }), 1],
    ["denies", resolve({ approved: false }), 0],
    ["cancels", cancel(), 0],
  ])("waits, and is answered on the stream that %s", async (_, answer, signed) => {
    const { agent, stock, seenBy } = await waiting(PAYING, askToPay());
    expect(stock.pendingInterrupts).toMatchObject([{ id: "i" }]);
    agent.reply(run(result("c", "Settled."), say("paid", "Done.")));
    await stock.runAgent(answer);
    expect((await seenBy(stock)).slice(-3)).toEqual(["paid", "B", "a3"]);
    expect(ids(agent.inputs[1].messages)).not.toContain("B");
    expect(agent.requests.map((request) => approvalsIn(request).length)).toEqual([0, signed, 0]);
  });

  it("waits through a second question", async () => {
    const { agent, stock, seenBy, queued } = await waiting(PAYING, askToPay());
    agent.reply(started(), result("c", "Settled."), interrupted({ id: "again", reason: "confirm" }));
    await stock.runAgent(resolve({ approved: true }));
    expect([
      stock.pendingInterrupts[0].id,
      stock.messages.some(({ id }) => id === "B"),
      await queued(),
    ]).toEqual(["again", true, ["B"]]);
    await stock.runAgent(resolve(true, "again"));
    expect((await seenBy(stock)).slice(-3)).toEqual(["a3", "B", "a4"]);
  });

  it("runs when the interrupt expires, which cancels it", async () => {
    const clock = await stopClock();
    const expiresAt = new Date(Date.now() + 60_000).toISOString();
    const { agent, client, reaches, queued } = await waiting(PAYING, askToPay({ ...ASK, expiresAt }));
    const thread = await threadObject(client);
    clock.set(59_999);
    await clock.ring(thread);
    expect(await queued()).toEqual(["B"]);
    clock.set(60_001);
    await clock.ring(thread);
    await reaches("B", "completed");
    expect([agent.input.resume, approvalsIn(agent.requests[1])]).toMatchObject([[{ status: "cancelled" }], []]);
  });

  it("shows the question to a WebSocket, and outlasts hibernation", async () => {
    const { client, finish, live, reaches } = await busyRelay(PAYING);
    await (await client.post(message("B"), ASYNC)).json();
    const socket = await connect(client, "&run=B");
    finish(...askToPay());
    expect([await socket.closed(), socket.events().at(-1).outcome]).toMatchObject([
      1000,
      { interrupts: [{ id: "i" }] },
    ]);
    await live.end();
    await (await threadObject(client)).hibernate();
    expect(await refusal(client.post(message("C")))).toMatchObject({ code: "interrupt_pending" });
    expect((await client.run(cancel())).ofType("RUN_STARTED")).toHaveLength(1);
    await reaches("B", "completed");
  });
});

describe("behind a run that leaves frontend calls, a queued message", () => {
  it("waits for the results, and is answered on their stream", async () => {
    const { agent, stock, seenBy, last } = await waiting(PICKING, askToPick());
    expect(last.outcome).toEqual({ type: "success", pendingToolCallIds: ["c"] });
    stock.addMessage(toolResult("picked", "c", "Blue."));
    await stock.runAgent({ tools });
    expect((await seenBy(stock)).slice(-4)).toEqual(["picked", "a2", "B", "a3"]);
    expect(agent.inputs.map(({ messages }) => messages.at(-1).id)).toEqual(["A", "picked", "B"]);
  });

  it("does not wait for a call in a message that its client had already", async () => {
    const { agent, device, type, finish, seenBy } = await busyRelay(PICKING);
    const stock = await device();
    const { done } = await type(stock, "B", { tools });
    const [start, ...rest] = askToPick();
    finish({ ...start, parentMessageId: "a" }, ...rest);
    await done;
    expect((await seenBy(stock)).slice(-2)).toEqual(["B", "a2"]);
    expect(agent.input.messages.at(-2)).toMatchObject({ toolCallId: "c", error: "The app sent no result." });
  });

  it.each(["with", "after"])("is answered though a result came too early, %s it", async (when) => {
    const { agent, answer, client, device, type, finish, seenBy } = await busyRelay(PICKING);
    answer.send(call("c", "pick", "{}"));
    await until(async () => (await client.thread()).messages.length === 3);
    const stock = await device();
    const early = toolResult("early", "c", "Red.");
    if (when === "with") stock.addMessage(early);
    let { done } = await type(stock, "B", { tools });
    if (when === "after") {
      await stock.detachActiveRun();
      stock.setMessages(stock.messages.toSpliced(3, 0, early));
      const responded = Promise.withResolvers();
      stock.fetch = (...request) => client.fetcher(...request).finally(responded.resolve);
      done = stock.runAgent({ tools });
      await responded.promise;
    }
    finish();
    await done;
    expect((await seenBy(stock)).slice(-2)).toEqual(["B", "a2"]);
    expect(JSON.stringify(agent.inputs)).not.toContain("Red.");
  });

  it("stops waiting when the user types on", async () => {
    const { agent, stock, seenBy } = await waiting(PICKING, askToPick());
    stock.addMessage(user("C"));
    await stock.runAgent({ tools });
    expect((await seenBy(stock)).slice(-4)).toEqual(["B", "a2", "C", "a3"]);
    expect(agent.inputs[1].messages.at(-2)).toMatchObject({
      toolCallId: "c",
      error: "The app sent no result.",
    });
  });
});

describe("only a message is queued", () => {
  it.each([
    ["an answer to an interrupt that is yet to come", message("B", resolve({ approved: true }))],
    ["a cancel of one", message("B", cancel())],
    ["a rewind", message("B", { forwardedProps: { relay: { rewindTo: "A" } } })],
    ["a button", message("B", { forwardedProps: { a2uiAction: { userAction: { name: "go" } } } })],
    ["a regenerate", { messages: [user("A")] }],
    ["an empty run", {}],
  ])("%s gets 409", async (_, input) => {
    const { client, queued } = await busyRelay();
    expect(await refusal(client.post(input))).toMatchObject({
      code: "run_in_progress",
      message: expect.stringContaining("Only new user messages can be queued"),
    });
    expect(await queued()).toEqual([]);
  });

  it("a result for a call that is yet to come answers nothing", async () => {
    const { agent, client, finish, reaches } = await busyRelay(PICKING);
    const early = await client.start({
      runId: "B",
      tools,
      messages: [toolResult("early", "c", "Red."), user("B")],
    });
    finish(...askToPick());
    await early.end();
    await client.run(message("C"));
    await reaches("B", "completed");
    expect(JSON.stringify(agent.inputs)).not.toContain("Red.");
  });

  it("an answer in the older form answers nothing", async () => {
    const { agent, client, finish, queued, reaches } = await busyRelay();
    const early = await client.start(message("B", { forwardedProps: { command: { resume: "EARLY" } } }));
    finish(custom("Sure?"), finished());
    const [{ id }] = (await early.end()).last.outcome.interrupts;
    expect(await queued()).toEqual(["B"]);
    await client.run(resolve("Yes.", id));
    await reaches("B", "completed");
    expect(JSON.stringify(agent.inputs)).not.toContain("EARLY");
  });

  it("an approval that was spent is not queued again", async () => {
    const { agent, client, finish, live, reaches } = await busyRelay(PAYING);
    finish(...askToPay());
    await live.end();
    const paying = agent.hold().send(started());
    await client.start(resolve({ approved: true }));
    expect(await refusal(client.post(message("B", resolve({ approved: true }))))).toMatchObject({
      code: "interrupt_spent",
    });
    await client.post(message("B", cancel()), ASYNC);
    paying.end(result("c", "Paid."), finished());
    await reaches("B", "completed");
    expect([agent.input.resume, approvalsIn(agent.requests[2])]).toEqual([undefined, []]);
  });
});

describe("the state of a queued request", () => {
  /** A began with `draft` and `tone` at "0". `write` has its agent change them. */
  async function drafting() {
    const input = { state: { draft: "0", tone: "0" } };
    const relay = await busyRelay({ agent: { state: { writable: ["draft", "tone"] } }, input });
    const stock = await relay.device();
    async function write(draft) {
      relay.answer.send(state({ draft, tone: "0" }));
      await until(async () => (await relay.client.thread()).state.draft === draft);
    }
    async function outcome({ done }) {
      relay.finish();
      await done;
      await relay.seenBy(stock);
      return relay.agent.inputs.slice(1).map((sent) => sent.state);
    }
    return { ...relay, stock, write, outcome };
  }

  it.each(["before", "after"])("keeps the user's edit, and what the agent wrote %s it", async (when) => {
    const { stock, type, write, outcome } = await drafting();
    if (when === "before") await write("1");
    stock.setState({ draft: "0", tone: "warm" });
    const typed = await type(stock, "B");
    if (when === "after") await write("1");
    expect(await outcome(typed)).toEqual([{ draft: "1", tone: "warm" }]);
  });

  it("does not bring back what the client saw when it first typed", async () => {
    const { stock, type, write, outcome } = await drafting();
    await write("1");
    stock.setState({ draft: "1", tone: "warm" });
    await type(stock, "B");
    await write("2");
    stock.setState({ draft: "1", tone: "cold" });
    expect(await outcome(await type(stock, "C"))).toEqual([
      { draft: "2", tone: "warm" },
      { draft: "2", tone: "cold" },
    ]);
  });

  it("gives way where the agent writes the same key later, and says so", async () => {
    const { stock, type, write, outcome, client } = await drafting();
    const { cursor } = await client.thread();
    stock.setState({ draft: "mine", tone: "0" });
    const typed = await type(stock, "B");
    await write("1");
    expect(await outcome(typed)).toEqual([{ draft: "1", tone: "0" }]);
    const [opening] = (await client.replay({ cursor })).ofType("RUN_STARTED");
    expect(opening.metadata.relay.dropped).toEqual([
      { kind: "state", name: "draft", reason: "a run has changed it since" },
    ]);
  });
});
