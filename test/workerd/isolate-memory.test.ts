import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it, onTestFinished } from "vitest";
import { MemoryClaim } from "../../durable-objects/memory-budget.ts";
import { WaitingThreads } from "../../durable-objects/owner/waiting-threads.ts";
import { Checkpoints } from "../../durable-objects/thread/checkpoints.ts";
import { Line } from "../../durable-objects/thread/line.ts";
import { DEFAULT_LIMITS, MI } from "../../src/config/limits.ts";
import { filler, times } from "../limits/cases.ts";
import { occupy } from "../limits/memory.ts";
import { NOON } from "../limits/wait-case.ts";
import { officialFold, refusal, Stream, sleep, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { countCalls } from "../support/counting.ts";
import { assistant, encode, finished, say, snapshot, started, state, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { startResumable } from "../support/resumable-agent.ts";

const ALL = DEFAULT_LIMITS.memoryBytes;
/** Of the default budget. */
const FOR_THREADS = 64 * MI;

/** On this clock, the claims that earlier tests left have lapsed. */
async function startAlone(config) {
  const clock = await stopClock(NOON);
  return { clock, ...(await startRelay({ claims: { exp: NOON / 1000 + 1e6 }, ...config })) };
}

function claimOf(owner) {
  const claim = new MemoryClaim("threads", owner, DEFAULT_LIMITS);
  onTestFinished(() => claim.release());
  return claim;
}

const fits = (bytes, owner = "anyone") => {
  const claim = claimOf(owner);
  return claim
    .reserve(bytes, 0)
    .then(
      () => true,
      () => false,
    )
    .finally(() => claim.release());
};

describe("in an isolate whose memory is taken", () => {
  it("a new run is refused with nothing stored, while a live one goes on and can be rejoined", async () => {
    const { agent, client } = await startAlone({ limits: { memoryWaitMs: 0, flushMs: 0 } });
    const answer = agent.hold().send(started());
    const input = { runId: "r", messages: [user("u1")] };
    const live = await client.start(input);
    await until(() => agent.input);
    occupy("threads", ALL);
    const refused = await client.post({ threadId: "new", messages: [user("u1", filler(MI))] });
    expect(refused.headers.get("Retry-After")).toBe("5");
    expect(await refusal(refused)).toMatchObject({ status: 503, code: "unavailable", limit: "memoryBytes" });
    expect(await (await threadObject(client, "new")).tables()).toEqual([]);
    const again = await client.start(input);
    answer.end(say("a", filler(100_000)), finished());
    for (const stream of [live, again]) expect((await stream.end()).last.type).toBe("RUN_FINISHED");
    expect(agent.requests).toHaveLength(1);
  });

  it.each(["there is room", "it has waited long enough", "it is cancelled"])(
    "a live run reads no more of a large event, while another overdraws, until %s",
    async (ending) => {
      const { agent, client, clock } = await startAlone({ limits: { flushMs: 0, memoryWaitMs: 1000 } });
      const answer = agent.hold().send(started());
      const live = await client.start({ runId: "r", messages: [user("u1")] });
      await until(() => agent.input);
      const other = claimOf("other");
      await other.grow(ALL);
      const frames = encode([...say("a", filler(MI)), finished()], agent.input);
      for (const piece of frames.match(/.{1,65536}/gs)) answer.send(piece);
      answer.end();
      const reading = live.end();
      for (let polls = 0; polls < 3; polls++) await sleep(60);
      expect([live.last.type, live.text]).toEqual(["TEXT_MESSAGE_START", ""]);

      if (ending === "there is room") other.release();
      else if (ending === "it is cancelled") await client.cancel("r");
      else clock.set(1000);
      await reading;
      expect([live.last.type, live.text.length]).toEqual([
        "RUN_FINISHED",
        ending === "it is cancelled" ? 0 : MI,
      ]);
    },
  );

  it.each(["silenceMs", "rejoinAfterMs"])(
    "a pause in a large event does not count towards %s",
    async (limit) => {
      const clock = await stopClock(NOON);
      const { agent, begin } = await startResumable({
        claims: { exp: NOON / 1000 + 1e6 },
        limits: { [limit]: 500 },
      });
      const { kept, stream } = await begin([started()]);
      const other = claimOf("other");
      await other.grow(ALL);
      const waits = countCalls(MemoryClaim.prototype, "grow", () => 1);
      Object.assign(kept.connection, { after: MI / 2, how: "reset" });
      kept.end(say("a", filler(MI)), finished());
      await until(() => waits.take());
      clock.set(1000);
      await sleep(60);
      expect(kept.connection.hungUp).toBeUndefined();

      other.release();
      await stream.end();
      expect([stream.last.type, stream.text.length, agent.methods]).toEqual([
        "RUN_FINISHED",
        MI,
        ["POST", "GET"],
      ]);
    },
  );

  it("a new run waits, and starts once there is room", async () => {
    const { agent, client } = await startAlone();
    const others = occupy("threads", ALL);
    const running = client.run({ messages: [user("u1", filler(200_000))] });
    await sleep(90);
    expect(agent.requests).toEqual([]);
    others.release();
    expect((await running).last.type).toBe("RUN_FINISHED");
  });

  it("a queued message is kept for as long as that lasts", async () => {
    const { agent, client, clock } = await startAlone({
      agent: { whileRunning: "queue" },
      limits: { memoryWaitMs: 0 },
    });
    const answer = agent.hold().send(started());
    const first = await client.start({ messages: [user("u1")] });
    await client.post({ runId: "next", messages: [user("u2")] }, { Prefer: "respond-async" });
    let others = occupy("threads", ALL);
    answer.end(finished());
    await first.end();
    const thread = await threadObject(client);
    for (let tries = 1; tries <= 7; tries++) {
      await sleep(20);
      others.release();
      clock.set(tries * 31_000);
      others = occupy("threads", ALL);
      await clock.ring(thread);
    }
    await sleep(20);
    expect([(await client.thread()).queued.length, agent.requests.length]).toEqual([1, 1]);
    others.release();
    clock.set(8 * 31_000);
    await clock.ring(thread);
    await until(() => agent.input.messages.at(-1).id === "u2");
  });

  it("a large read is refused while other users' are unread, but one user cannot bring that about", async () => {
    const { login } = await startAlone({ limits: { memoryBytes: 2 * MI } });
    const statuses = [];
    for (const client of await Promise.all(times(4, () => login({ exp: NOON / 1000 + 1e6 })))) {
      await client.run({ messages: [user("u1", filler(0.6 * MI))] });
      const response = await client.request("GET", client.threadPath());
      onTestFinished(() => response.body.cancel());
      statuses.push(response.status);
    }
    expect(statuses).toEqual([200, 200, 200, 503]);
  });
});

describe("a run that waits for memory", () => {
  const input = { runId: "pay", messages: [user("u1", filler(200_000))] };

  async function startWaiting({ isFirst = false, headers = {} } = {}) {
    const relay = await startAlone({ agent: { whileRunning: "queue" } });
    if (!isFirst) await relay.client.run({ messages: [user("u0")] });
    const others = occupy("threads", FOR_THREADS - 7 * MI);
    const joined = countCalls(Line.prototype, "join", () => 1);
    const noted = countCalls(WaitingThreads.prototype, "note", () => 1);
    const posted = relay.client.post(input, headers);
    await until(() => joined.take());
    if (isFirst) await until(() => noted.take());
    return { ...relay, others, posted, joined };
  }

  const stop = (client) => client.request("POST", "/copilotkit/agent/default/stop/t");
  const erase = (client) => client.request("DELETE", client.threadPath());
  const eraseAll = (client) => client.request("DELETE", "/v1/me");

  it.each([
    ["a cancel", false, (client) => client.cancel("pay"), 200],
    ["a cancel, as a thread's first", true, (client) => client.cancel("pay"), 404],
    ["a stop that names no run", false, stop, 200],
    ["an erasure", false, erase, 404],
    ["an erasure, as a thread's first", true, erase, 404],
    ["the erasure of all threads", false, eraseAll, 404],
    ["the erasure of all threads, as a thread's first", true, eraseAll, 404],
  ])("is withdrawn by %s, and no retry starts it", async (_, isFirst, withdraw, status) => {
    const { agent, client, others, posted } = await startWaiting({ isFirst });
    expect((await refusal(withdraw(client))).status).toBe(200);
    const { events } = await (await Stream.of(posted)).end();
    await officialFold(events);
    others.release();
    for (const last of [events.at(-1), (await client.run(input)).last])
      expect(last).toMatchObject({ runId: "pay", outcome: { type: "cancelled" } });
    expect(agent.requests).toHaveLength(isFirst ? 0 : 1);
    expect((await refusal(client.request("GET", client.threadPath()))).status).toBe(status);
  });

  it("is refused for good if it is withdrawn and wants no stream", async () => {
    const { client, posted } = await startWaiting({ headers: { Prefer: "respond-async" } });
    expect(await (await client.cancel("pay")).json()).toEqual({ runId: "pay", status: "cancelled" });
    expect(await refusal(posted)).toMatchObject({ status: 404, missing: "run" });
  });

  it("holds up later messages, but no read, and outlasts another run's cancel", async () => {
    const { client, others, posted, joined } = await startWaiting();
    const later = client.run({ messages: [user("u2")] });
    await until(() => joined.take());
    expect((await refusal(client.cancel("other"))).status).toBe(404);
    const asked = async () => (await client.thread()).messages.filter(({ role }) => role === "user");
    expect(await asked()).toHaveLength(1);
    others.release();
    await Promise.all([later, refusal(posted)]);
    expect((await asked()).map(({ id }) => id)).toEqual(["u0", "u1", "u2"]);
  });
});

describe("the isolate's budget", () => {
  it("counts a run on a large thread for as long as it is live", async () => {
    const { agent, client } = await startAlone();
    await client.run({ messages: [user("u1", filler(MI))] });
    await (await threadObject(client)).hibernate();
    occupy("threads", FOR_THREADS - 13 * MI);
    const answer = agent.hold().send(started());
    const stream = await client.start({ messages: [user("u2")] });
    expect(await fits(2 * MI)).toBe(false);
    answer.end(finished());
    await stream.end();
    expect(await fits(2 * MI)).toBe(true);
  });

  it("gets back the share of an object that vanished, and not that of one that lives", async () => {
    const { clock } = await startAlone();
    const stub = env.OWNERS.getByName(crypto.randomUUID());
    await runInDurableObject(stub, () => new MemoryClaim("threads", "someone", DEFAULT_LIMITS).resize(ALL));
    for (const elapsed of [6000, 12_000, 18_000]) {
      clock.set(elapsed);
      await sleep(50);
    }
    expect(await fits(MI)).toBe(false);
    await runInDurableObject(stub, (_, state) => state.abort("crash")).catch(() => {});
    clock.set(18_000 + 15_000);
    expect(await fits(MI)).toBe(true);
  });

  it("serves large claims in order, lets small ones by, and keeps half for other users", async () => {
    await startAlone();
    const first = occupy("threads", FOR_THREADS / 2, "greedy");
    expect([await fits(MI, "greedy"), await fits(1000, "greedy"), await fits(MI)]).toEqual([false, true, true]);
    const huge = claimOf("other").reserve(2 * ALL);
    expect([await fits(MI), await fits(1000)]).toEqual([false, true]);
    first.release();
    await huge;
  });

  it("keeps room for small claims, whatever one user holds", async () => {
    await startAlone();
    await claimOf("greedy").reserve(ALL, 0);
    for (let count = 0; count < 100; count++)
      await claimOf("greedy")
        .reserve(200_000, 0)
        .catch(() => {});
    expect([await fits(200_000, "greedy"), await fits(200_000)]).toEqual([false, true]);
  });

  it("gives no user a second claim that would take them past half", async () => {
    await startAlone();
    occupy("threads", 20 * MI, "greedy");
    expect([await fits(12 * MI, "greedy"), await fits(13 * MI, "greedy")]).toEqual([true, false]);
  });

  it("lets one growing claim at a time overdraw a full pool", async () => {
    await startAlone();
    const [first, second] = [claimOf("a"), claimOf("b")];
    for (const claim of [first, second]) await claim.reserve(28 * MI, 0);
    await first.grow(29 * MI);
    const growing = second.grow(29 * MI).then(() => "grown");
    expect(await Promise.race([growing, sleep(60)])).toBeUndefined();
    first.release();
    await growing;
  });

  it.each([
    ["state that is replaced", true, (n) => state({ n, text: filler(20_000) })],
    ["a message that is replaced", true, (n) => snapshot(user("u1"), assistant("a", n + filler(20_000)))],
    ["messages that are added", false, (n) => say(`a${n}`, filler(20_000))],
    ["state that grows", false, (n) => (n === 0 ? state({ text: filler(1_200_000) }) : [])],
  ])("counts what a run holds, with %s", async (_, hasRoom, step) => {
    const { agent, client } = await startAlone({ limits: { flushMs: 0, stateChars: 2 * MI } });
    const answer = agent.hold().send(started(), times(60, step).flat(), say("z", "Done."));
    const stream = await client.start({ messages: [user("u1")] });
    await stream.until(({ text }) => text.endsWith("Done."));
    occupy("threads", FOR_THREADS - 10 * MI);
    expect(await fits(MI)).toBe(hasRoom);
    answer.end(finished());
    await stream.end();
  });

  it("keeps little for a body that stalls, and reads it if it goes on", async () => {
    const { client, clock, login } = await startAlone();
    const text = JSON.stringify({ threadId: "t", runId: "r", messages: [user("u1")] });
    const bytes = new TextEncoder().encode(text.padEnd(15 * MI));
    const { readable, writable } = new FixedLengthStream(bytes.length);
    const writer = writable.getWriter();
    const headers = { "Content-Length": String(bytes.length) };
    const slow = client.request("POST", client.agentPath, { body: readable, headers });
    await writer.write(bytes.subarray(0, 70_000));
    await clock.waiting(1000);
    clock.set(1000);
    const other = await login({ exp: NOON / 1000 + 1e6 });
    expect((await other.run({ messages: [user("u1", filler(MI))] })).last.type).toBe("RUN_FINISHED");
    await writer.write(bytes.subarray(70_000));
    await writer.close();
    expect((await refusal(slow)).status).toBe(200);
  });

  it("does not count a live run against its own client, who comes back or interrupts it", async () => {
    const { agent, client } = await startAlone({
      agent: { whileRunning: "interrupt" },
      limits: { memoryBytes: 6 * MI, memoryWaitMs: 0 },
    });
    await client.run({ messages: [user("u0", filler(550_000))] });
    const input = { runId: "r", messages: [...(await client.thread()).messages, user("u1")] };
    agent.hold().send(started());
    const live = await client.start(input);
    await until(() => agent.requests.length === 2);
    expect((await refusal(client.post(input, { Prefer: "respond-async" }))).status).toBe(202);
    const next = await client.run({ messages: [...input.messages, user("u2", "Stop!")] });
    expect([(await live.end()).last.outcome.type, next.last.type]).toEqual(["cancelled", "RUN_FINISHED"]);
  });
});

describe("a long thread", () => {
  const MESSAGES = times(100, (index) => user(`u${index}`, `It’s ${filler(5000)}`));

  it("is let go by an idle object, and never during a run", async () => {
    // Stands in for a collection, which a test cannot ask for.
    const real = WeakRef.prototype.deref;
    WeakRef.prototype.deref = () => undefined;
    onTestFinished(() => {
      WeakRef.prototype.deref = real;
    });
    const { agent, client } = await startRelay();
    const loads = countCalls(Checkpoints.prototype, "read", () => 1);
    const answer = agent.hold().send(started(), say("a", "Hi."));
    const stream = await client.start({ messages: MESSAGES });
    await stream.until(({ types }) => types.includes("TEXT_MESSAGE_END"));
    loads.take();
    const { messages } = await client.thread();
    answer.end(finished());
    await stream.end();
    expect(loads.take()).toBe(0);
    expect((await client.thread()).messages).toEqual(messages);
    expect(loads.take()).toBeGreaterThan(0);
  });

  it("is not made into one string to be stored, measured or read", async () => {
    const { client } = await startRelay({ agent: { history: "new" } });
    await client.run({ messages: MESSAGES });
    await (await threadObject(client)).hibernate();
    const isLong = (text) => (text?.length > 100_000 ? 1 : 0);
    const counts = [
      countCalls(JSON, "stringify", (_, text) => isLong(text)),
      countCalls(JSON, "parse", ([text]) => isLong(text)),
      countCalls(TextEncoder.prototype, "encode", ([text]) => isLong(text)),
    ];
    await client.run({ messages: [user("next")] });
    for (const path of ["", "/events"]) {
      const response = await client.request("GET", client.threadPath() + path);
      expect((await response.arrayBuffer()).byteLength).toBeGreaterThan(500_000);
    }
    expect(counts.map((count) => count.take())).toEqual([0, 0, 0]);
  });
});
