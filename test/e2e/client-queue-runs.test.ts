import { HttpAgent } from "@ag-ui/client";
import { describe, expect, it } from "vitest";
import { relayFetch } from "../../src/client/index.ts";
import { until } from "../support/client.ts";
import { mount } from "../support/hook.ts";
import { APPROVED, ASK, queueing, texts } from "../support/queueing.ts";
import { ids, record, sender, TRANSPORTS, turn } from "../support/relay-agents.ts";

describe.each(TRANSPORTS)("a queued runAgent() over %s", (transport) => {
  it("waits behind the agent's own run, which goes on streaming", async () => {
    const relay = await queueing(transport);
    const device = relay.device();
    sender(device);
    const first = turn(device, "u1");
    const end = await relay.begin();
    await until(() => device.messages[1]?.content);
    const second = turn(device, "u2");
    await relay.holds(1);
    end();
    await first;
    expect(device.isRunning).toBe(true);
    await relay.answer("a2");
    await second;
    expect(device.messages).toEqual((await relay.threads.get("t")).messages);
    expect([ids(device), sender(device).queued, device.isRunning]).toEqual([
      ["u1", "a1", "u2", "a2"],
      [],
      false,
    ]);
  });

  it.each([true, false])("asks what waits, and reads on after the answer (restored: %s)", async (restored) => {
    const relay = await queueing(transport);
    turn(relay.device(), "u1");
    const end = await relay.begin();
    const device = relay.device();
    sender(device);
    if (restored) {
      device.connectAgent();
      await until(() => device.messages[1]?.content);
      await device.detachActiveRun();
    }
    const waiting = turn(device, "u2");
    await relay.holds(1);
    end(ASK);
    await waiting;
    expect([ids(device), device.pendingInterrupts]).toMatchObject([["u1", "a1", "u2"], [{ id: "i" }]]);

    const resuming = device.runAgent({ resume: APPROVED });
    await relay.answer("paid");
    await relay.answer("a2");
    await resuming;
    expect([ids(device), sender(device).queued]).toEqual([["u1", "a1", "paid", "u2", "a2"], []]);
    expect(texts(device)).toEqual(texts(await relay.threads.get("t")));
  });

  it.each(["here", "elsewhere"])("is not sent with the next message once cancelled %s", async (where) => {
    const relay = await queueing(transport);
    const first = turn(relay.device(), "u1");
    const end = await relay.begin();
    const device = relay.device();
    sender(device);
    const waiting = turn(device, "oops", { runId: "r2" });
    await relay.holds(1);
    if (where === "here") device.abortRun();
    else await relay.threads.cancel("t", "r2");
    await waiting;
    expect([ids(device), sender(device).queued]).toEqual([[], []]);
    end();
    await first;
    await Promise.all([sender(device).send("Next", { id: "u3" }), relay.answer("a3")]);
    expect(ids(await relay.threads.get("t"))).toEqual(["u1", "a1", "u3", "a3"]);
  });

  it.each([true, false])(
    "is not sent with an answer once taken back elsewhere (follow: %s)",
    async (follow) => {
      const relay = await queueing(transport);
      turn(relay.device(), "u1");
      const end = await relay.begin();
      const device = relay.device();
      sender(device);
      const waiting = turn(device, "oops", { runId: "r2" });
      await relay.holds(1);
      end(ASK);
      await waiting;
      expect(ids(device)).toContain("oops");
      if (follow) await mount(device);
      await relay.threads.cancel("t", "r2");
      if (follow) await until(() => !ids(device).includes("oops") && sender(device).queued.length === 0);
      await Promise.all([device.runAgent({ resume: APPROVED }), relay.answer("paid")]);
      expect(sender(device).queued).toEqual([]);
      for (const holder of [device, await relay.threads.get("t")])
        expect(ids(holder)).toEqual(["u1", "a1", "paid"]);
    },
  );

  it("posts nothing until it knows whether its message was taken back", async () => {
    const relay = await queueing(transport);
    turn(relay.device(), "u1");
    const end = await relay.begin();
    let failures = 0;
    const device = relay.device({
      maxAttempts: 3,
      async fetch(url, init) {
        if (url.endsWith("/runs") && failures-- > 0) throw new TypeError("fetch failed");
        return fetch(url, init);
      },
    });
    const waiting = turn(device, "oops", { runId: "r2" });
    await relay.holds(1);
    end(ASK);
    await waiting;
    await relay.threads.cancel("t", "r2");
    failures = 3;
    await expect(device.runAgent({ resume: APPROVED })).rejects.toMatchObject({ code: "gave_up" });
    expect(relay.inputs).toHaveLength(1);
    failures = 2;
    await Promise.all([device.runAgent({ resume: APPROVED }), relay.answer("paid")]);
    for (const holder of [device, await relay.threads.get("t")])
      expect(ids(holder)).toEqual(["u1", "a1", "paid"]);
  });

  it("hears of a cancel that came while its response was lost", async () => {
    const relay = await queueing(transport);
    turn(relay.device(), "u1");
    await relay.begin();
    let isLost = false;
    const device = relay.device({
      async fetch(url, init) {
        const response = await fetch(url, init);
        if (!init.body || isLost) return response;
        isLost = true;
        await relay.threads.cancel("t", "r2");
        throw new TypeError("fetch failed");
      },
    });
    const events = record(device);
    await turn(device, "u2", { runId: "r2" });
    expect([events.at(-1).outcome, sender(device).queued]).toEqual([{ type: "cancelled" }, []]);
  });

  it("ends when it is cancelled or expires in the queue, and leaves the run ahead alone", async () => {
    const relay = await queueing(transport, {
      AGENT_OPTIONS: { whileRunning: "queue", limits: { queuedMs: 3000 } },
    });
    turn(relay.device(), "u1");
    await relay.begin();
    const [stopped, late] = [relay.device(), relay.device()];
    const events = [record(stopped), record(late)];
    const stopping = turn(stopped, "u2");
    await relay.holds(1);
    stopped.abortRun();
    await Promise.all([stopping, turn(late, "u3")]);
    expect(events).toMatchObject([
      [{ type: "RUN_STARTED" }, { outcome: { type: "cancelled" } }],
      [{ type: "RUN_STARTED" }, { type: "RUN_ERROR", code: "limit_exceeded" }],
    ]);
    expect([ids(late), (await relay.threads.get("t")).run.status]).toEqual([["u3"], "running"]);
  });
});

it("a stock client with relayFetch hears that its queued run was cancelled", async () => {
  const relay = await queueing("sse");
  turn(relay.device(), "u1");
  await relay.begin();
  const stock = new HttpAgent({
    url: relay.url,
    threadId: "t",
    fetch: relayFetch({ token: () => relay.mint() }),
  });
  const events = record(stock);
  const waiting = turn(stock, "u2", { runId: "r2" });
  await relay.holds(1);
  await relay.threads.cancel("t", "r2");
  await waiting;
  expect(events.at(-1).outcome).toEqual({ type: "cancelled" });
});
