import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { call, delta, finished } from "../support/events.ts";
import { mount } from "../support/hook.ts";
import { ASK, queueing, said, texts } from "../support/queueing.ts";
import { sender, TRANSPORTS, turn } from "../support/relay-agents.ts";

describe.each(TRANSPORTS)("the hook's queue over %s", (transport) => {
  it.each([true, false])(
    "lists messages beside the live run, and moves each once (follow: %s)",
    async (follow) => {
      const relay = await queueing(transport);
      const screen = await mount(relay.device(), { follow });
      const sends = ["First", "Second", "Third"].map((text) => screen.view.send(text));
      const end = await relay.begin();
      expect(await Promise.all(sends.slice(1))).toEqual([true, true]);
      const queued = said("Second", "Third").map((entry) => ({ ...entry, status: "queued" }));
      await screen.shows({ queued, text: "One, ", isRunning: true, messages: said("First", "One, ") });
      const [{ id }] = screen.view.queued;
      const firstRender = screen.renders.length;
      end.send(delta("a1", "and "));
      await screen.shows({ text: "One, and ", isRunning: true, connection: { state: "open" } });

      end();
      await relay.answer("a2");
      await relay.answer("a3");
      const messages = said("First", "One, and two.", "Second", "a2", "Third", "a3");
      await screen.shows({ messages, queued: [], isRunning: false, error: undefined });
      const places = (view) => [...view.messages, ...view.queued].filter((message) => message.id === id).length;
      expect(new Set(screen.renders.slice(firstRender).map(places))).toEqual(new Set([1]));
      expect(relay.inputs).toHaveLength(3);
      if (!follow) await screen.shows({ connection: { state: "idle" } });
    },
  );

  it.each([true, false])("queues behind another device's run, known or not (follow: %s)", async (follow) => {
    const relay = await queueing(transport);
    turn(relay.device(), "u1");
    const end = await relay.begin();
    const screen = await mount(relay.device(), { follow });
    if (follow) await screen.shows({ text: "One, " });
    expect(await screen.view.send("Second")).toBe(true);
    await screen.shows({ queued: said("Second"), messages: [{ id: "u1" }, { id: "a1" }], isRunning: true });
    end();
    await relay.answer("a2");
    await screen.shows({ messages: [{ id: "u1" }, ...said("One, two.", "Second", "a2")], queued: [] });
  });

  it("keeps a message through a lost response, a reload and an approval", async () => {
    const relay = await queueing(transport);
    const posted = [];
    async function losesOne(url, init) {
      const response = await fetch(url, init);
      if (init.body?.includes("Second") && posted.push(JSON.parse(init.body).runId) === 1)
        throw new TypeError("fetch failed");
      return response;
    }
    const before = await mount(relay.device({ fetch: losesOne }));
    before.view.send("First");
    const end = await relay.begin();
    await before.view.send("Second");
    await before.shows({ queued: [{ status: "queued" }] });
    const { queued } = before.view;
    expect(posted).toEqual([queued[0].runId, queued[0].runId]);

    const after = await mount(relay.device());
    await after.shows({ queued, text: "One, " });
    end(ASK);
    for (const screen of [before, after]) await screen.shows({ queued, interrupts: [{ id: "i" }] });
    after.view.approve("i");
    await until(() => relay.inputs.length === 2);
    for (const screen of [before, after]) await screen.shows({ queued, interrupts: [], isRunning: true });
    await relay.answer("paid");
    await relay.answer("a2");
    for (const screen of [before, after])
      await screen.shows({ queued: [], messages: said("First", "One, two.", "paid", "Second", "a2") });
  });

  it("posts no message while an approval is open, even behind a queued one", async () => {
    const relay = await queueing(transport);
    const bodies = [];
    function recording(url, init) {
      bodies.push(init.body);
      return fetch(url, init);
    }
    const screen = await mount(relay.device({ fetch: recording }));
    const first = screen.view.send("First");
    const end = await relay.begin();
    await screen.view.send("Second");
    end(ASK);
    await first;
    await screen.shows({ interrupts: [{ id: "i" }], isRunning: false, connection: { state: "open" } });
    expect(await screen.view.send("Third")).toBe(false);
    await screen.shows({ error: { code: "interrupt_pending" }, queued: said("Second") });
    expect(bodies.join()).not.toContain("Third");
  });

  it("takes a message back on every device, but not one that has started", async () => {
    const relay = await queueing(transport);
    const screen = await mount(relay.device());
    screen.view.send("First");
    const end = await relay.begin();
    await Promise.all([screen.view.send("Second"), screen.view.send("Third")]);
    const other = await mount(relay.device());
    const stale = relay.device();
    sender(stale);
    stale.connectAgent();
    await other.shows({ queued: said("Second", "Third") });
    await until(() => sender(stale).queued.length === 2);
    const [second, third] = other.view.queued;
    expect(await other.view.takeBack(second.id)).toBe("Second");
    for (const device of [screen, other]) await device.shows({ queued: said("Third"), error: undefined });

    end();
    await until(() => relay.inputs.length === 2);
    await expect(sender(stale).takeBack(third.id)).rejects.toMatchObject({ details: { status: "running" } });
    await screen.shows({ queued: [] });
    expect(await screen.view.takeBack(third.id)).toBeUndefined();
    await screen.shows({ error: { code: "already_started" } });
    await relay.answer("a3");
    await screen.shows({ messages: said("First", "One, two.", "Third", "a3") });
  });

  it("says so when the run starts between its look and its cancel", async () => {
    const relay = await queueing(transport);
    const device = relay.device({
      async fetch(url, init) {
        if (url.endsWith("/cancel")) end();
        if (url.endsWith("/cancel")) await until(() => relay.inputs.length === 2);
        return fetch(url, init);
      },
    });
    sender(device).send("First");
    const end = await relay.begin();
    await sender(device).send("Second", { id: "u2" });
    await expect(sender(device).takeBack("u2")).rejects.toMatchObject({
      code: "already_started",
      details: { status: "cancelled" },
    });
  });

  it("reports an expiry behind an approval, and keeps the text", async () => {
    const relay = await queueing(transport, {
      AGENT_OPTIONS: { whileRunning: "queue", limits: { queuedMs: 1500 } },
    });
    const screen = await mount(relay.device());
    screen.view.send("First");
    const end = await relay.begin();
    await screen.view.send("Second");
    end(ASK);
    const error = { code: "limit_exceeded" };
    await screen.shows({ error, queued: [{ content: "Second", status: "failed", error }], interrupts: [{}] });
    expect(await screen.view.takeBack(screen.view.queued[0].id)).toBe("Second");
    await screen.shows({ error: undefined, queued: [] });
  });

  it("reports a refusal at the start, and a full queue at once", async () => {
    const limits = { queuedRuns: 1, tokensPerDay: 5 };
    const relay = await queueing(transport, { AGENT_OPTIONS: { whileRunning: "queue" }, LIMITS: limits });
    const screen = await mount(relay.device());
    screen.view.send("First");
    const end = await relay.begin();
    await screen.view.send("Second");
    expect(await screen.view.send("Third")).toBe(false);
    await screen.shows({ error: { details: { limit: "queuedRuns" } }, queued: said("Second") });
    end(finished({ usage: [{ inputTokens: 30, outputTokens: 40 }] }));
    await screen.shows({
      error: { code: "rate_limited", message: expect.stringContaining("tokensPerDay") },
      queued: [{ content: "Second", status: "failed" }],
    });
  });

  it("holds a message until the frontend call ahead of it has its result", async () => {
    const tools = [{ name: "locate", description: "Finds the user", parameters: { type: "object" } }];
    const relay = await queueing(transport, { AGENT_OPTIONS: { whileRunning: "queue", tools } });
    const device = relay.device();
    const screen = await mount(device, { tools });
    const first = screen.view.send("First");
    const end = await relay.begin();
    await screen.view.send("Second");
    end([...call("c", "locate", "{}"), finished()]);
    await first;
    await screen.shows({ toolCalls: [{ status: "pending" }], queued: said("Second") });
    device.addMessage({ id: "r", role: "tool", toolCallId: "c", content: "Oslo" });
    screen.view.run();
    await relay.answer("a2");
    await relay.answer("a3");
    await expect.poll(() => texts(screen.view).slice(-4)).toEqual(["Oslo", "a2", "Second", "a3"]);
    expect(screen.view.queued).toEqual([]);
  });

  it("keeps a message that it gave up on, and shows it once if the relay had it after all", async () => {
    const relay = await queueing(transport);
    async function losesAnswers(url, init) {
      const response = await fetch(url, init);
      if (init.body?.includes("Second")) throw new TypeError("fetch failed");
      return response;
    }
    const screen = await mount(relay.device({ fetch: losesAnswers, maxAttempts: 3 }), { failedIn: "queued" });
    screen.view.send("First");
    const end = await relay.begin();
    expect(await screen.view.send("Second")).toBe(true);
    await screen.shows({ error: { code: "gave_up" }, queued: [{ content: "Second", status: "failed" }] });
    end();
    await relay.answer("a2");
    await screen.shows({ messages: said("First", "One, two.", "Second", "a2"), queued: [], error: undefined });
  });

  it("lets each send reject or interrupt", async () => {
    const relay = await queueing(transport);
    const screen = await mount(relay.device());
    screen.view.send("First");
    await relay.begin();
    await screen.shows({ text: "One, " });
    expect(await screen.view.send("No", { whileRunning: "reject" })).toBe(false);
    await screen.shows({ error: { code: "run_in_progress" }, queued: [], isRunning: true });
    expect(await screen.view.send("Now", { whileRunning: "interrupt" })).toBe(true);
    await relay.answer("a2");
    await screen.shows({ messages: said("First", "One, ", "Now", "a2"), queued: [], isRunning: false });
    const { runs } = await relay.threads.runs("t");
    expect(runs.map(({ status }) => status)).toEqual(["completed", "cancelled"]);
  });
});
