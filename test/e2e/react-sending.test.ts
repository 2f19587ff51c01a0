import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { delta, open, started } from "../support/events.ts";
import { mount, network } from "../support/hook.ts";
import { queueing, said, texts } from "../support/queueing.ts";
import { deployWithAgent, echo, puppet, TRANSPORTS, turn } from "../support/relay-agents.ts";

const statuses = ({ view }) => [...view.messageStatuses.values()];
const asked = (relay) => relay.inputs.map(({ messages }) => messages.at(-1).content);

async function offline(relay, options, hookOptions) {
  const net = network(true);
  const screen = await mount(relay.device({ ...net.options, ...options }), hookOptions);
  if (hookOptions?.follow !== false) await screen.shows({ threadStatus: "ready" });
  net.isUp = false;
  return { net, screen };
}

function memoryStorage() {
  const items = new Map();
  return {
    items,
    getItem: (key) => items.get(key) ?? null,
    setItem: items.set.bind(items),
    removeItem: items.delete.bind(items),
  };
}

describe.each(TRANSPORTS)("a message that is written offline, over %s", (transport) => {
  it("is sending, and goes in order once the network is back", async () => {
    const relay = await queueing(transport);
    const { net, screen } = await offline(relay, { maxAttempts: 1000 });
    screen.view.send("One");
    screen.view.send("Two");
    await screen.shows({ messages: said("One"), queued: said("Two"), connection: { state: "reconnecting" } });
    expect(statuses(screen)).toEqual(["sending", "sending"]);
    net.isUp = true;
    await expect.poll(() => statuses(screen)).toEqual(["sent", "queued"]);
    await relay.answer("a1");
    await relay.answer("a2");
    await screen.shows({ messages: said("One", "a1", "Two", "a2") });
    expect(statuses(screen)).toEqual(["sent", "sent"]);
  });

  it.each([1000, 3])(
    "fails at once on Stop, and never goes with the next (maxAttempts: %s)",
    async (maxAttempts) => {
      const relay = await deployWithAgent(echo());
      const { net, screen } = await offline(relay, { transport, maxAttempts });
      const sends = [screen.view.send("Close my account"), screen.view.send("Now")];
      await until(() => net.lost > 0);
      screen.view.stop();
      const failed = { status: "failed", error: { code: "stopped" } };
      await screen.shows({ messages: [], queued: [failed, failed], isRunning: false, error: undefined });
      if (maxAttempts === 3) await Promise.all(sends);
      net.isUp = true;
      expect([await screen.view.send("hello"), ...(await Promise.all(sends))]).toEqual([true, true, true]);
      expect(relay.inputs.map(texts)).toEqual([["hello"]]);

      expect(await screen.view.retry(screen.view.queued[1].id)).toBe(true);
      expect(await screen.view.takeBack(screen.view.queued[0].id)).toBe("Close my account");
      await screen.shows({ queued: [] });
      expect(asked(relay)).toEqual(["hello", "Now"]);
    },
  );

  it.each(["request", "answer"])(
    "fails visibly if its %s is always lost, and a retry runs it once",
    async (lost) => {
      const relay = await deployWithAgent(echo());
      const { net, screen } = await offline(
        relay,
        { transport, maxAttempts: 2 },
        { follow: false, failedIn: "queued" },
      );
      net.losesAnswers = lost === "answer";
      expect(await screen.view.send("Pay")).toBe(true);
      await screen.shows({ messages: [], queued: [{ status: "failed" }], error: { code: "gave_up" } });
      net.isUp = true;
      const { id } = screen.view.queued[0];
      expect(await Promise.all([screen.view.retry(id), screen.view.retry(id)])).toEqual([true, false]);
      await screen.shows({ messages: [{ id }, { id: "a1" }], queued: [], isRunning: false });
      expect(asked(relay)).toEqual(["Pay"]);
    },
  );
});

it.each([
  ["run", [["Pay"]]],
  ["send", [["Pay", "More"]]],
  ["retry", [["Pay"]]],
  ["takeBack", []],
])("an app that never draws `queued` keeps a message that gave up, until %s", async (action, inputs) => {
  const relay = await deployWithAgent(echo());
  const { net, screen } = await offline(relay, { maxAttempts: 1 }, { follow: false });
  expect(await screen.view.send("Pay")).toBe(true);
  await screen.shows({ messages: said("Pay"), queued: [], error: { code: "gave_up" } });
  expect(statuses(screen)).toEqual(["failed"]);
  net.isUp = true;
  await screen.view[action](action === "send" ? "More" : screen.view.messages[0].id);
  expect(relay.inputs.map(texts)).toEqual(inputs);
  await screen.shows({ messages: inputs.flatMap((sent) => [...said(...sent), { id: "a1" }]), queued: [] });
  expect(statuses(screen)).not.toContain("failed");
});

it("a runAgent() that is stopped before it is sent gives its message back", async () => {
  const relay = await deployWithAgent(echo());
  const device = relay.device();
  const errors = [];
  device.subscribe({ onRunFailed: ({ error }) => void errors.push(error) });
  const running = turn(device, "u");
  device.abortRun();
  await running;
  expect(errors).toMatchObject([{ name: "AbortError", details: { unsent: [{ id: "u" }] } }]);
  expect([device.messages, relay.inputs]).toEqual([[], []]);
});

it.each(["edit", "regenerate"])("an offline %s is sending, and fails at once on Stop", async (action) => {
  const relay = await deployWithAgent(echo());
  const net = network(true);
  const screen = await mount(relay.device({ ...net.options, maxAttempts: 1000 }));
  await screen.view.send("One");
  await screen.shows({ messages: [{}, {}], isRunning: false });
  net.isUp = false;
  const rewinding = screen.view[action](screen.view.messages[0].id, "Two");
  await until(() => net.lost > 0);
  await expect.poll(() => statuses(screen)).toEqual(["sending"]);
  screen.view.stop();
  expect(await rewinding).toBe(false);
  await screen.shows({ messages: [{ content: "One" }, { id: "a1" }], isRunning: false, error: undefined });
  expect(statuses(screen)).toEqual(["sent"]);
  const sending = screen.view.send("Three");
  net.isUp = true;
  await sending;
  expect(asked(relay)).toEqual(["One", "Three"]);
  await screen.shows({ messages: [{ content: "One" }, { id: "a1" }, { content: "Three" }, { id: "a2" }] });
});

it("a Stop that could not get through cancels the run when the network is back", async () => {
  const agent = puppet();
  const relay = await deployWithAgent(agent.script);
  const net = network(true);
  const screen = await mount(relay.device({ ...net.options, maxAttempts: 2 }));
  const sending = screen.view.send("Pay");
  (await agent.next()).send(started(), open("a"), delta("a", "One"));
  await screen.shows({ text: "One" });
  net.isUp = false;
  screen.view.stop();
  await sending;
  net.isUp = true;
  await until(() => {
    net.wake();
    return screen.view.runs[0].status === "cancelled";
  });
  expect((await relay.device().threads.get("t")).run.status).toBe("cancelled");
});

it("an unsent message outlasts a reload in the app's storage, and leaves nothing there once sent", async () => {
  const relay = await deployWithAgent(echo());
  const storage = memoryStorage();
  const { screen } = await offline(relay, { maxAttempts: 1 }, { storage });
  await screen.view.send("Later");
  screen.unmount();

  const reloaded = await mount(relay.device(), { storage });
  await reloaded.shows({ threadStatus: "ready", queued: [{ content: "Later", status: "failed" }] });
  expect(relay.inputs).toEqual([]);
  await reloaded.view.retry(reloaded.view.queued[0].id);
  await reloaded.shows({ messages: [{ content: "Later" }, { id: "a1" }], queued: [] });
  expect(storage.items.size).toBe(0);
});

describe("a message that is still being tried when its thread is opened again", () => {
  async function reopened() {
    const relay = await deployWithAgent(echo());
    const storage = memoryStorage();
    const { net, screen: left } = await offline(relay, { maxAttempts: 1000 }, { storage });
    const sending = left.view.send("Pay");
    await until(() => net.lost > 0);
    left.unmount();
    const screen = await mount(relay.device({ ...net.options, maxAttempts: 1000 }), { storage });
    await screen.shows({ queued: [{ content: "Pay", status: "sending" }] });
    return { relay, storage, net, sending, screen };
  }

  it("goes once", async () => {
    const { relay, storage, net, screen } = await reopened();
    net.isUp = true;
    await screen.shows({ messages: [{ content: "Pay" }, { id: "a1" }], queued: [] });
    expect([asked(relay), storage.items.size]).toEqual([["Pay"], 0]);
  });

  it.each([true, false])("never goes once it is taken back (after Stop: %s)", async (stops) => {
    const { relay, storage, net, sending, screen } = await reopened();
    if (stops) screen.view.stop();
    await screen.shows({ queued: [{ status: stops ? "failed" : "sending" }] });
    expect(await screen.view.takeBack(screen.view.queued[0].id)).toBe("Pay");
    net.isUp = true;
    await sending;
    await screen.view.send("Hello");
    expect([relay.inputs.map(texts), storage.items.size]).toEqual([[["Hello"]], 0]);
  });
});

it("taking back a message from before a reload cancels the run that it started unseen", async () => {
  const agent = puppet();
  const relay = await deployWithAgent(agent.script);
  const storage = memoryStorage();
  const { net, screen } = await offline(relay, { maxAttempts: 1 }, { storage, follow: false });
  net.losesAnswers = true;
  const sending = screen.view.send("Pay");
  (await agent.next()).send(started());
  await sending;
  screen.unmount();
  const { view } = await mount(relay.device(), { storage, follow: false });
  expect(await view.takeBack(view.queued[0].id)).toBe("Pay");
  await until(async () => (await relay.device().threads.get("t")).run.status === "cancelled");
});

it("settings can go with one message or one run, and what the relay drops is shown", async () => {
  const relay = await deployWithAgent(echo(), { AGENT_OPTIONS: { forwardedProps: ["tone", "page"] } });
  const screen = await mount(relay.device(), { forwardedProps: { tone: "dry" } });
  await screen.view.send("One", { forwardedProps: { page: 1, secret: 2 } });
  await screen.shows({ dropped: [{ kind: "forwardedProps", name: "secret" }] });
  await screen.view.send("Two");
  await screen.shows({ dropped: [] });
  expect(relay.inputs.map(({ forwardedProps }) => forwardedProps)).toEqual([
    { tone: "dry", page: 1 },
    { tone: "dry" },
  ]);
});
