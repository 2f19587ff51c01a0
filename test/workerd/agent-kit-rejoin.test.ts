import { describe, expect, it, onTestFinished, vi } from "vitest";
import { caller, relayAgent, takeApproval } from "../../src/agent/index.ts";
import {
  GRANTED,
  idsIn,
  kitOptions,
  PAY,
  puppet,
  readThrough,
  SSE,
  signed,
  signedRejoin,
  signedToResume,
} from "../support/kit.ts";

const KB = 1000;
const tenKb = (count) => Array.from({ length: count }, () => "x".repeat(10 * KB));
const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);
const pass = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1000);

/** A kit whose timers the test moves. Each `post` brings the handler for its own run. */
function kit(options = {}) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());
  const log = vi.fn();
  const agent = relayAgent((request, handler) => handler(request), {
    ...kitOptions,
    resumable: true,
    log,
    ...options,
  });
  const send = (init, handler) => agent(new Request("https://agent.example", init), handler);
  async function post({ handler }, claims = {}, init = {}) {
    // Other test files share this process's runs, so end this one by starting the next.
    onTestFinished(async () => send(await signed({ claims }), () => new Response()));
    return send({ ...(await signedToResume({ granted: GRANTED, claims })), ...init }, handler);
  }
  const get = async (lastId = 0, claims = {}) =>
    send(await signedRejoin({ lastEventId: String(lastId), claims }));
  const stop = async () => send(await signedRejoin({ method: "DELETE" }));
  return { agent, send, post, get, stop, log };
}

function finished(...data) {
  const agent = puppet(...data);
  agent.stream.close();
  return agent;
}

/** An agent that makes each 10 KB frame only when it is asked for one. */
function lazy(total) {
  const agent = { made: 0 };
  const pull = (stream) => (agent.made++ < total ? stream.enqueue(`data: ${tenKb(1)}\n\n`) : stream.close());
  agent.handler = () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), { headers: SSE });
  return agent;
}

async function expectStopped(agent) {
  expect([agent.signal.aborted, agent.isCancelled]).toEqual([true, true]);
  await expect(agent.inside(() => takeApproval(PAY))).rejects.toThrow("has ended");
}

it.each([true, false])("an event stream tells proxies not to buffer it (resumable: %s)", async (resumable) => {
  const headers = { ...SSE, "Cache-Control": "no-cache" };
  const response = await kit({ resumable }).post({ handler: () => new Response("data: 1\n\n", { headers }) });
  await response.text();
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "cache-control": "no-cache, no-transform",
    "x-accel-buffering": "no",
  });
});

describe("a resumable run", () => {
  it("goes on after a hang-up, with its caller and approvals, and is replayed byte for byte", async () => {
    const { post, get } = kit();
    const [agent, hangUp] = [puppet(1), new AbortController()];
    const response = await post(agent, {}, { signal: hangUp.signal });
    expect(response.headers.get("Relay-Resumable")).toBe("true");
    await readThrough(response, 1);
    hangUp.abort();
    expect([agent.signal.aborted, agent.inside(() => caller().subject)]).toEqual([false, "user-1"]);
    expect(await agent.inside(() => takeApproval(PAY))).toBe(true);
    agent.stream.enqueue("event: a\r\ndata:2\r\n\r\n");
    agent.stream.close();
    const replay = await get();
    expect(Object.fromEntries(replay.headers)).toMatchObject({
      "content-type": "text/event-stream",
      "relay-resumable": "true",
    });
    expect(await replay.text()).toBe(":\n\nid: 1\ndata: 1\n\nid: 2\nevent: a\r\ndata:2\r\n\r\n");
  });

  it.each([1, 60])("that takes %i s to clean up holds its thread's next run for at most 2", async (seconds) => {
    const { post, stop } = kit();
    const cancel = () => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    await post({ handler: () => new Response(new ReadableStream({ cancel }), { headers: SSE }) });
    await stop();
    const next = puppet();
    const posting = post(next);
    await scheduler.wait(30);
    await pass(Math.min(seconds, 2) - 0.001);
    expect(next.signal).toBeUndefined();
    await pass(0.001);
    expect([(await posting).status, next.signal.aborted]).toEqual([200, false]);
  });

  it("runs a lazy stream's tools in its own context, with no reader and with a later one", async () => {
    const { post, get } = kit();
    const rejoined = Promise.withResolvers();
    async function* tools() {
      yield `data: ${caller().subject}\n\n`;
      await rejoined.promise;
      yield "data: 2\n\n";
      yield `data: ${await takeApproval(PAY)}\n\n`;
    }
    await (
      await post({ handler: () => new Response(ReadableStream.from(tools()), { headers: SSE }) })
    ).body.cancel();
    const replay = await get();
    rejoined.resolve();
    expect((await replay.text()).match(/data: .*/g)).toEqual(["data: user-1", "data: 2", "data: true"]);
  });

  it.each([
    ["a DELETE", ({ stop }) => stop()],
    ["the thread's next run", ({ post }) => post(puppet(), { run: "run-2" })],
    ["a next run that is not resumable", async ({ send }) => send(await signed(), puppet().handler)],
    ["a reader that stalls", () => pass(120)],
    ["nobody rejoining", (_, reader) => reader.cancel().then(() => pass(120))],
  ])("is stopped and forgotten by %s", async (_, end) => {
    const served = kit();
    const agent = puppet(1);
    await end(served, await readThrough(await served.post(agent), 1));
    await expectStopped(agent);
    expect([(await served.get()).status, (await served.stop()).status]).toEqual([404, 404]);
  });

  it("is stopped by the thread's next run before it has answered, and not by another user's", async () => {
    const { post, get } = kit();
    const [slow, next, entered] = [puppet(), puppet(), Promise.withResolvers()];
    const handler = async (request) => {
      const response = slow.handler(request);
      entered.resolve();
      await slow.stopped;
      return response;
    };
    const answer = post({ handler });
    await entered.promise;
    await post(next);
    await answer;
    await expectStopped(slow);
    await post(puppet(), { sub: "user-2" });
    expect([next.signal.aborted, (await get()).status]).toEqual([false, 200]);
  });

  it("has rejoinSeconds anew after each reader, and after its end", async () => {
    const { post, get, log } = kit({ rejoinSeconds: 10 });
    const agent = puppet(1);
    await (await post(agent)).body.cancel();
    await pass(9);
    await (await get()).body.cancel();
    await pass(9);
    agent.stream.close();
    await pass(9);
    expect(idsIn(await (await get()).text())).toEqual([1]);
    await pass(10);
    expect(log).not.toHaveBeenCalled();
    expect([(await get()).status, agent.signal.aborted]).toEqual([404, false]);
  });

  it.each([
    [15, 40],
    [null, 0],
  ])(
    "outlasts a silence while it is read, with heartbeatSeconds %s and the agent's own",
    async (heartbeatSeconds, beats) => {
      const { post } = kit({ heartbeatSeconds });
      const agent = puppet();
      const text = (await post(agent)).text();
      await pass(610);
      agent.stream.enqueue(": ping\n\n");
      agent.say(1);
      agent.stream.close();
      expect(await text).toBe(`${":\n\n".repeat(beats + 2)}id: 1\ndata: 1\n\n`);
    },
  );

  it("breaks off its reader for a newer one, but not for one that is refused", async () => {
    const { post, get } = kit();
    const agent = puppet(1);
    const older = await readThrough(await post(agent), 1);
    expect((await get(5)).status).toBe(410);
    agent.say(2);
    expect(new TextDecoder().decode((await older.read()).value)).toBe("id: 2\ndata: 2\n\n");
    const broken = older.read().catch((error) => error.message);
    const newer = await get(1);
    expect(await broken).toContain("newer reader");
    agent.say(3);
    agent.stream.close();
    expect(idsIn(await newer.text())).toEqual([2, 3]);
  });

  it("ends with a frame that says so, and logs why, if its producer breaks", async () => {
    const { post, get, log } = kit();
    const agent = puppet(1);
    const reader = await readThrough(await post(agent), 1);
    agent.stream.error(new Error("model down"));
    expect(new TextDecoder().decode((await reader.read()).value)).toContain("event: relay-broken");
    expect((await reader.read()).done).toBe(true);
    expect(idsIn(await (await get()).text())).toEqual([1, 2]);
    expect(log).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("model down"));
    await expect(agent.inside(() => takeApproval(PAY))).rejects.toThrow("has ended");
  });

  it("drops a declared length, which the ids would make wrong", async () => {
    const headers = { ...SSE, "Content-Length": "9", "X-Agent": "a" };
    const response = await kit().post({ handler: () => new Response("data: 1\n\n", { headers }) });
    expect([response.headers.get("Content-Length"), response.headers.get("X-Agent")]).toEqual([null, "a"]);
  });

  it.each([Request, class Subclass extends Request {}])(
    "gives its handler all of the request",
    async (Kind) => {
      const { agent, stop } = kit();
      const request = Object.assign(new Kind("https://agent.example", await signedToResume({ body: "hi" })), {
        params: "p",
      });
      let given = request;
      await agent(request, (incoming) => {
        given = incoming;
        return puppet().handler(incoming);
      });
      await stop();
      expect([given instanceof Kind, given.params, await given.text(), given.signal.aborted]).toEqual([
        true,
        "p",
        "hi",
        true,
      ]);
    },
  );
});

describe("a run is not resumable, and a hang-up stops it,", () => {
  it.each([
    ["for a relay that sends no Relay-Thread", { sign: signed }],
    ["with resumable: false", { options: { resumable: false } }],
    ["by default in a Worker", { options: { resumable: undefined } }],
    ["for an error", { answer: { status: 500, headers: SSE } }],
    ["for JSON", { answer: { headers: { "Content-Type": "application/json" } } }],
    ["for a compressed stream", { answer: { headers: { ...SSE, "Content-Encoding": "gzip" } } }],
  ])("%s", async (_, { sign = signedToResume, options, answer = { headers: SSE } }) => {
    const { send, get } = kit(options);
    const [agent, hangUp] = [puppet(1), new AbortController()];
    const handler = (request) => new Response(agent.handler(request).body, answer);
    const response = await send({ ...(await sign()), signal: hangUp.signal }, handler);
    expect([response.headers.get("Relay-Resumable"), (await get()).status]).toEqual([null, 404]);
    const reader = response.body.getReader();
    expect(new TextDecoder().decode((await reader.read()).value)).toBe("data: 1\n\n");
    hangUp.abort();
    await reader.cancel();
    await expectStopped(agent);
  });
});

it.each([
  [undefined, 1],
  [false, 0],
])("with resumable %s in a Worker, logs %i times that rejoining is off", async (resumable, times) => {
  const { post, log } = kit({ resumable });
  for (const thread of ["a", "b"]) await (await post(finished(1), { thread })).text();
  expect(log.mock.calls).toEqual(Array(times).fill([expect.stringContaining("cannot be rejoined")]));
});

describe("memory", () => {
  const statuses = (get, threads) =>
    Promise.all(threads.map(async (thread) => (await get(0, { thread })).status));

  it.each(["maxRunBytes", "maxTotalBytes"])(
    "beyond %s keeps the newest frames, and the reader gets all",
    async (limit) => {
      const { post, get } = kit({ [limit]: 35 * KB });
      expect(idsIn(await (await post(lazy(10))).text())).toEqual(upTo(10));
      expect([(await get()).status, (await get(6)).status]).toEqual([410, 410]);
      expect(idsIn(await (await get(7)).text())).toEqual([8, 9, 10]);
    },
  );

  it.each(["maxRunBytes", "maxTotalBytes"])(
    "at %s holds up a run with no reader, and loses nothing",
    async (limit) => {
      const { post, get } = kit({ [limit]: 35 * KB });
      const agent = lazy(100);
      await (await readThrough(await post(agent), 2)).cancel();
      await pass(60);
      expect(agent.made).toBe(4);
      expect(idsIn(await (await get()).text())).toEqual(upTo(100));
    },
  );

  it("is not filled ahead of a slow reader", async () => {
    const agent = lazy(100);
    await readThrough(await kit().post(agent), 2);
    await pass(60);
    expect(agent.made).toBe(2);
  });

  it("lets frames through that are larger than its limits", async () => {
    const { post } = kit({ maxRunBytes: KB, maxTotalBytes: KB });
    expect(idsIn(await (await post(lazy(3))).text())).toEqual([1, 2, 3]);
  });

  it("stops a run whose frame never ends", { tags: ["long"] }, async () => {
    const { post, log } = kit({ maxRunBytes: KB });
    const cancel = vi.fn();
    const pull = (stream) => stream.enqueue(new Uint8Array(1000 * KB).fill(120));
    const handler = () => new Response(new ReadableStream({ pull, cancel }), { headers: SSE });
    expect(await (await post({ handler })).text()).toBe(":\n\nid: 1\nevent: relay-broken\ndata: {}\n\n");
    expect([cancel.mock.calls.length, log.mock.calls]).toEqual([
      1,
      [[expect.stringContaining("A frame exceeds")]],
    ]);
  });

  it("is taken from ended runs first, and first from those that were read to their end", async () => {
    const { post, get } = kit({ maxTotalBytes: 55 * KB });
    await (await post(finished(...tenKb(2)), { thread: "unread" })).body.cancel();
    await (await post(finished(...tenKb(2)), { thread: "read" })).text();
    await readThrough(await post(lazy(9), { thread: "live" }), 3);
    expect(await statuses(get, ["unread", "read", "live"])).toEqual([200, 404, 200]);
  });

  it("is not taken from an ended run that is still being read", async () => {
    const { post, get } = kit({ maxTotalBytes: 25 * KB });
    await (await post(finished(...tenKb(2)))).text();
    const replay = await get();
    await (await post(lazy(9), { thread: "live" })).text();
    expect(idsIn(await replay.text())).toEqual([1, 2]);
  });

  it("is taken from a large run before a small one", async () => {
    const { post, get } = kit({ maxTotalBytes: 55 * KB });
    await readThrough(await post(lazy(99), { thread: "small" }), 2);
    await readThrough(await post(lazy(99), { thread: "large" }), 20);
    expect(await statuses(get, ["small", "large"])).toEqual([200, 410]);
  });

  it("holds maxRuns: an ended one makes way, and otherwise a new one is not resumable", async () => {
    const { post, get, log } = kit({ maxRuns: 2 });
    await (await post(finished(1), { thread: "ended" })).text();
    const says = [];
    for (const thread of ["a", "b", "c"])
      says.push((await post(puppet(1), { thread })).headers.get("Relay-Resumable"));
    expect(says).toEqual(["true", "true", null]);
    expect(log).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("maxRuns"));
    expect(await statuses(get, ["ended", "a", "b", "c"])).toEqual([404, 200, 200, 404]);
  });
});
