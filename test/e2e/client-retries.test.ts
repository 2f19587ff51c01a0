import { HttpAgent } from "@ag-ui/client";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { RelayAgent, relayFetch } from "../../src/client/index.ts";
import { until } from "../support/client.ts";
import { run, say, started } from "../support/events.ts";
import { record, turn } from "../support/relay-agents.ts";

describe("against scripted answers", () => {
  const frames = (events, hasId = () => true) =>
    events.map((event, index) => `${hasId(index) ? `id: ${index}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  const stream = (parts) => new Response(parts.join(""), { headers: { "Content-Type": "text/event-stream" } });
  const whole = () => stream(frames(run(say("a", "Hello"))));
  const refuse = (status, code, headers) =>
    Response.json({ error: { code, message: code } }, { status, headers });
  const scripted = (answers, options) => {
    const fetch = vi.fn(async () => answers.shift() ?? Promise.reject(new TypeError("fetch failed")));
    return { fetch, agent: new RelayAgent({ url: "/agent", threadId: "t", fetch, minDelayMs: 1, ...options }) };
  };
  const freezeTime = () => {
    vi.useFakeTimers();
    onTestFinished(vi.useRealTimers);
  };

  it("a catch-up that ends before its id is discarded", async () => {
    const partial = frames([started(), ...say("ghost", "Boo")], () => false);
    const { agent } = scripted([stream(partial), Response.json({ run: {} }), whole()]);
    await agent.connectAgent();
    expect(agent.messages).toMatchObject([{ id: "a" }]);
  });

  it("a stream whose line ends a proxy has rewritten is read all the same", async () => {
    const parts = frames(run(say("a", "Hello"))).map((frame) => frame.replaceAll("\n", "\r\n"));
    const { agent } = scripted([stream(parts)]);
    await turn(agent, "u");
    expect(agent.messages[1].content).toBe("Hello");
  });

  it("a refusal that was cut short, and a gateway's error page, are retried", async () => {
    const cut = new Response('{"error":{"code":"token_ex', { status: 401, headers: refuse(401, "").headers });
    const { agent } = scripted([cut, new Response("Bad gateway", { status: 502 }), whole()]);
    await turn(agent, "u");
    expect(agent.messages[1].content).toBe("Hello");
  });

  it("Retry-After is sat out even if the network returns, unless it is too long", async () => {
    freezeTime();
    const wakers = new Set();
    const watchWake = (wake) => wakers.add(wake) && (() => wakers.delete(wake));
    const { agent, fetch } = scripted([refuse(429, "rate_limited", { "Retry-After": "7" }), whole()], {
      watchWake,
    });
    const running = turn(agent, "u");
    await vi.advanceTimersByTimeAsync(6900);
    for (const wake of wakers) wake();
    await vi.advanceTimersByTimeAsync(99);
    expect(fetch).toHaveBeenCalledTimes(1);
    await vi.advanceTimersByTimeAsync(100);
    await running;
    expect([fetch.mock.calls[1][1].body, wakers.size]).toEqual([fetch.mock.calls[0][1].body, 0]);

    const daily = scripted([refuse(429, "rate_limited", { "Retry-After": "3600" })]);
    await expect(turn(daily.agent, "u")).rejects.toMatchObject({
      code: "rate_limited",
      retryAfterMs: 3_600_000,
    });
  });

  it.each(["online", "visibilitychange"])(
    "the browser's %s event ends a wait, and a silent stream",
    async (name) => {
      freezeTime();
      const page = new EventTarget();
      vi.stubGlobal("document", page);
      vi.stubGlobal("addEventListener", page.addEventListener.bind(page));
      onTestFinished(vi.unstubAllGlobals);
      const silent = new ReadableStream({
        start: (output) => output.enqueue(new TextEncoder().encode(":\n\n")),
      });
      const answers = [undefined, new Response(silent, { headers: whole().headers }), whole()];
      const { agent, fetch } = scripted(answers, { minDelayMs: 15_000 });
      const running = turn(agent, "u");
      for (const calls of [1, 2]) {
        await vi.advanceTimersByTimeAsync(5000);
        expect(fetch).toHaveBeenCalledTimes(calls);
        page.dispatchEvent(new Event(name));
      }
      await vi.advanceTimersByTimeAsync(0);
      expect(fetch).toHaveBeenCalledTimes(3);
      await running;
    },
  );

  it("waits grow to their ceiling, with jitter, and each attempt has a new token", async () => {
    freezeTime();
    const times = [];
    const token = () => `token-${times.push(Date.now())}`;
    const { agent, fetch } = scripted([], { token, minDelayMs: 1000, maxDelayMs: 8000 });
    const failing = expect(turn(agent, "u")).rejects.toMatchObject({ code: "gave_up" });
    await vi.runAllTimersAsync();
    await failing;
    const waits = times.slice(1).map((time, index) => time - times[index]);
    const shares = waits.map((wait, index) => wait / Math.min(8000, 2000 * 2 ** index));
    expect(shares.map((share) => share >= 0.5 && share <= 1)).toEqual(Array(11).fill(true));
    expect(new Set(shares).size).toBeGreaterThan(1);
    expect(fetch.mock.lastCall[1].headers.get("Authorization")).toBe("Bearer token-12");
  });

  it.each([
    ["unauthenticated", refuse(401, "unauthenticated")],
    ["misconfigured", refuse(500, "misconfigured")],
    ["bad_response", new Response("<html>Log in to this network</html>")],
  ])("%s is not retried, and reaches the stock client", async (code, answer) => {
    const fetch = vi.fn(async () => answer);
    const stock = new HttpAgent({ url: "/agent", fetch: relayFetch({ fetch }) });
    await expect(turn(stock, "u")).rejects.toMatchObject({ code });
    expect(fetch).toHaveBeenCalledTimes(1);
  });

  it("the stock client's abortRun ends the retries", async () => {
    const fetch = vi.fn(async () => stream(frames([started()])));
    const reconnecting = relayFetch({ fetch, minDelayMs: 60_000, maxDelayMs: 60_000 });
    const stock = new HttpAgent({ url: "/agent", fetch: reconnecting });
    const events = record(stock);
    const running = turn(stock, "u");
    await until(() => events.length > 0 && reconnecting.connection.status.state === "reconnecting");
    stock.abortRun();
    await running;
    expect([events.at(-1).code, fetch.mock.calls.length]).toEqual(["abort", 1]);
  });
});
