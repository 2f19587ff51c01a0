import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { queueing, said, texts } from "../support/queueing.ts";
import { sender, TRANSPORTS, turn } from "../support/relay-agents.ts";

describe.each(TRANSPORTS)("send() with no follower over %s", (transport) => {
  it("runs as usual once the queue has emptied unseen", async () => {
    const relay = await queueing(transport);
    const device = relay.device();
    const first = sender(device).send("First");
    const end = await relay.begin();
    await sender(device).send("Second");
    await sender(device).send("Never mind");
    await relay.threads.cancel("t", sender(device).queued[1].runId);
    end();
    await first;
    await relay.answer("a2");
    await until(async () => (await relay.threads.get("t")).run.status === "completed");
    await Promise.all([sender(device).send("Third"), relay.answer("a3")]);
    expect([texts(device), sender(device).queued]).toEqual([
      ["First", "One, two.", "Second", "a2", "Third", "a3"],
      [],
    ]);
  });

  it.each([
    ["send", (device) => sender(device).send("Third")],
    ["runAgent", (device) => turn(device, "u3")],
  ])("lets %s carry the app's edits, and undo nothing that a queued run wrote", async (_, next) => {
    const state = { writable: ["count", "tone", "unit"] };
    const relay = await queueing(transport, { AGENT_OPTIONS: { whileRunning: "queue", state } });
    const device = relay.device({ initialState: { tone: "dry", unit: "m" } });
    const first = sender(device).send("First");
    const end = await relay.begin();
    end.send({ type: "STATE_DELTA", delta: [{ op: "add", path: "/count", value: 1 }] });
    await sender(device).send("Second");
    end();
    await first;
    await relay.answer("a2", { type: "STATE_SNAPSHOT", snapshot: { count: 2, tone: "warm", unit: "m" } });
    await until(async () => {
      const thread = await relay.threads.get("t");
      return thread.state.count === 2 && thread.run.status === "completed";
    });
    device.state.unit = "ft";
    await Promise.all([next(device), relay.answer("a3")]);
    for (const holder of [relay.inputs[2], await relay.threads.get("t"), device])
      expect(holder.state).toEqual({ count: 2, tone: "warm", unit: "ft" });
  });

  it("keeps its order behind a queue that has not emptied", async () => {
    const relay = await queueing(transport);
    turn(relay.device(), "u1");
    await relay.begin();
    const device = relay.device();
    await sender(device).send("Second");
    await Promise.all([sender(device).send("Third"), sender(device).send("Fourth")]);
    const waiting = said("Second", "Third", "Fourth");
    expect([device.messages, sender(device).queued]).toMatchObject([[], waiting]);
    expect((await relay.threads.get("t")).queued.flatMap(({ messages }) => messages)).toMatchObject(waiting);
  });

  it("can be stopped after it has interrupted a run", async () => {
    const relay = await queueing(transport);
    const device = relay.device();
    const first = sender(device).send("First");
    await relay.begin();
    await sender(device).send("Now", { whileRunning: "interrupt" });
    await first;
    sender(device).stop();
    await expect
      .poll(async () => (await relay.threads.runs("t")).runs.map(({ status }) => status))
      .toEqual(["cancelled", "cancelled"]);
  });
});
