import { describe, expect, it, onTestFinished, vi } from "vitest";
import { caller, createVerifier, NoRunError, relayAgent, takeApproval } from "../../src/agent/index.ts";
import { sleep, until } from "../support/client.ts";
import { call, encode, interrupted, run, say, started } from "../support/events.ts";
import { GRANTED, kitOptions, otherKey, PAY, passesVectors, SSE, signed } from "../support/kit.ts";
import { fetchRelay, startRelay } from "../support/relay.ts";
import vectors from "../vectors/agent-kits.json" with { type: "json" };

const ok = () => new Response("ran");

function serve(handler, options) {
  const agent = relayAgent(handler, { ...kitOptions, ...options });
  return (init, path = "/", ...rest) => agent(new Request(`https://agent.example${path}`, init), ...rest);
}

const refusalOf = async (response) => [response.status, (await response.json()).error.code];
const lazily = (generator, headers = SSE) => {
  const pull = async (controller) => {
    const { done, value } = await generator.next();
    return done ? controller.close() : controller.enqueue(value);
  };
  return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), { headers });
};

/** A run that stays open, and a way to do things later in its async context. */
async function openRun(request = {}, init = {}) {
  const jobs = [];
  let isDone = false;
  onTestFinished(() => {
    isDone = true;
  });
  const work = async () => {
    for (; !isDone; await sleep(1)) await jobs.shift()?.();
  };
  const stream = new TransformStream();
  const send = serve(() => {
    work();
    return new Response(stream.readable);
  });
  const response = await send({ ...(await signed({ granted: GRANTED, ...request })), ...init });
  const inside = (job) =>
    new Promise((resolve, reject) => jobs.push(() => Promise.try(job).then(resolve, reject)));
  return { response, inside, writer: stream.writable.getWriter() };
}

passesVectors(serve);

describe("behind the relay", () => {
  it.each(vectors.arguments)("takes an approval of arguments with $name", async ({ streamed }) => {
    const { agent, client } = await startRelay();
    const keys = await (await fetchRelay("/.well-known/jwks.json")).text();
    agent.reply(
      started(),
      call("c", "pay", streamed),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    );
    await client.run();
    const paid = [];
    async function* pay(input) {
      yield encode([], input);
      paid.push(await takeApproval({ tool: "pay", arguments: JSON.parse(streamed), toolCallId: "c" }));
      yield encode(run(say("m", "Paid.")), input);
    }
    const send = serve(async (request) => lazily(pay(await request.json())), { keys });
    agent.respond(() => {
      const { headers, body } = agent.requests.at(-1);
      return send({ method: "POST", headers, body });
    });
    const { events } = await client.run({ resume: [{ interruptId: "i", status: "resolved", payload: true }] });
    expect([paid, events.at(-1).type]).toEqual([[true], "RUN_FINISHED"]);
  });
});

describe("options", () => {
  it.each([
    [{ audience: "" }, "audience"],
    [{ keys: undefined }, "keys must be"],
    [{ keys: "relay.example/.well-known/jwks.json" }, "keys must be"],
    [{ keys: "localhost:8787" }, "keys must be"],
    [{ keys: otherKey }, "keys must be"],
    [{ heartbeatSeconds: 0 }, "above 0"],
    [{ heartbeatSeconds: Number.POSITIVE_INFINITY }, "at most 3600"],
    [{ maxBodyBytes: Number.NaN }, "above 0"],
    [{ maxRunBytes: 0 }, "maxRunBytes must be above 0"],
    [{ maxTotalBytes: -1 }, "maxTotalBytes must be above 0"],
    [{ maxRuns: 0 }, "maxRuns must be above 0"],
    [{ rejoinSeconds: 120_000 }, "rejoinSeconds must be above 0 and at most 3600"],
    [{ resumable: "false" }, "true or false"],
  ])("refuses %j at once", (options, message) => {
    expect(() => serve(ok, options)).toThrow(message);
  });

  it.each([[["/health"]], ["/health"]])("opens only the exact public paths in %j", async (publicPaths) => {
    const send = serve(ok, { publicPaths });
    const paths = ["/health", "/health?deep=1", "/", "/health/run"];
    expect(await Promise.all(paths.map(async (path) => (await send({}, path)).status))).toEqual([
      200, 200, 401, 401,
    ]);
  });

  it("passes a Worker's other arguments on, and keeps the answer's status and headers", async () => {
    const send = serve((_, env) => new Response(env.name, { status: 422, headers: { "X-Agent": "a" } }));
    const response = await send(await signed(), "/", { name: "env" });
    expect([response.status, response.headers.get("X-Agent"), await response.text()]).toEqual([
      422,
      "a",
      "env",
    ]);
  });

  it("takes a body of maxBodyBytes and no more", async () => {
    const send = serve(ok, { maxBodyBytes: 4 });
    expect(await (await send(await signed({ body: "1234" }))).text()).toBe("ran");
    expect(await refusalOf(await send(await signed({ body: "12345" })))).toEqual([413, "body_too_large"]);
  });

  it("reads nothing of a stranger's body, and waits for a signed one only until it expires", async () => {
    const pull = vi.fn(() => sleep(3000));
    const body = () => new ReadableStream({ pull }, { highWaterMark: 0 });
    expect((await serve(ok)({ method: "POST", body: body() })).status).toBe(401);
    expect(pull).not.toHaveBeenCalled();
    const late = await serve(ok)({ ...(await signed({ claims: { exp: -28 } })), body: body() });
    expect(await late.text()).toContain("has expired");
  });
});

describe("fetched keys", () => {
  function keyServer(answer) {
    const fetched = vi.spyOn(globalThis, "fetch").mockImplementation(async () => answer());
    onTestFinished(() => fetched.mockRestore());
    return { fetched, send: serve(ok, { keys: "https://relay.example/.well-known/jwks.json" }) };
  }

  it("are kept, and fetched again for a new key", async () => {
    const keys = [...kitOptions.keys.keys];
    const { fetched, send } = keyServer(() => Response.json({ keys }));
    for (const _ of [1, 2]) expect(await (await send(await signed())).text()).toBe("ran");
    expect(fetched).toHaveBeenCalledOnce();
    keys.push(otherKey);
    await sleep(1100);
    expect(await (await send(await signed({ header: { kid: "next" }, signer: "other" }))).text()).toBe("ran");
  });

  it.each([() => new Response("", { status: 500 }), () => new Response("<html>"), () => Response.json({})])(
    "give 503 when they cannot be had",
    async (answer) => {
      const { fetched, send } = keyServer(answer);
      const init = await signed();
      for (const _ of [1, 2, 3]) expect(await refusalOf(await send(init))).toEqual([503, "keys_unavailable"]);
      expect(fetched).toHaveBeenCalledOnce();
    },
  );

  it("are asked for again a second after a failure, however many requests came between", async () => {
    const answers = [new Response("", { status: 500 }), Response.json(kitOptions.keys)];
    const { fetched, send } = keyServer(() => answers.shift());
    const init = await signed();
    while ((await send(init)).status === 503) await sleep(100);
    expect(fetched).toHaveBeenCalledTimes(2);
  });
});

it("createVerifier logs why an approval did not match", async () => {
  const log = vi.fn();
  const { headers, body } = await signed({ granted: GRANTED });
  const assertion = await createVerifier({ ...kitOptions, log })(headers["Relay-Assertion"], body);
  expect(await assertion.takeApproval({ ...PAY, arguments: { amount: 6 } })).toBe(false);
  expect(log).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("other arguments"));
});

it("createVerifier counts approvers, and takes no missing number for 0", async () => {
  const approvers = [{ sub: "mia" }, { sub: vectors.claims.sub }];
  const { headers, body } = await signed({ granted: [{ ...GRANTED[0], approvers }] });
  const assertion = await createVerifier(kitOptions)(headers["Relay-Assertion"], body);
  const take = (approvers) => assertion.takeApproval({ ...PAY, approvers });
  for (const bad of [undefined, Number.NaN, Number.POSITIVE_INFINITY])
    await expect(take(bad)).rejects.toThrow(`approvers must be a whole number, 0 or more, and not ${bad}.`);
  expect([await take(2), await take(1), await take(1)]).toEqual([false, true, false]);
});

describe("replayStore", () => {
  it("stops a replay at another process, and outlasts the assertion", async () => {
    const used = new Map();
    const replayStore = async (jti, seconds) => !used.has(jti) && used.set(jti, seconds).has(jti);
    const init = await signed();
    const answers = await Promise.all([1, 2].map(async () => (await serve(ok, { replayStore })(init)).text()));
    expect(answers.sort()).toEqual(["ran", expect.stringContaining("used before")]);
    expect([...used.values()][0]).toBeGreaterThan(150);
  });

  it.each([() => Promise.reject(new Error("down")), () => ({ rowCount: 0 })])(
    "refuses the request if it fails or is unclear",
    async (replayStore) => {
      const response = await serve(ok, { replayStore })(await signed());
      expect(await refusalOf(response)).toEqual([503, "replay_store_unavailable"]);
    },
  );
});

describe("a tool's run", () => {
  it("is its own among several, and an approval goes to one of many takers", async () => {
    const first = await openRun({ claims: { sub: "first", thread: "a" } });
    const second = await openRun({ claims: { sub: "second", thread: "b" }, granted: [] });
    expect(await second.inside(async () => [caller().subject, await takeApproval(PAY)])).toEqual([
      "second",
      false,
    ]);
    const answers = await first.inside(() => Promise.all([1, 2, 3].map(() => takeApproval(PAY))));
    expect(answers.sort()).toEqual([false, false, true]);
    await expect(second.inside(() => caller({ threadId: "a" }))).rejects.toThrow("started by another's");
  });

  it("is found by threadId from outside its context, and not without", async () => {
    await openRun({ claims: { thread: "outside" } });
    await expect(takeApproval(PAY)).rejects.toThrow(NoRunError);
    expect(() => caller({ threadId: "absent" })).toThrow("no runs in progress");
    expect(await takeApproval({ ...PAY, threadId: "outside", toolCallId: "c1" })).toBe(true);
  });

  it("is not the thread's next one, for a tool left over from a run that ended", async () => {
    const claims = { thread: "stale" };
    const earlier = await openRun({ claims });
    await openRun({ claims, granted: [{ ...GRANTED[0], tool_call: "c2" }] });
    const take = (toolCallId) => takeApproval({ ...PAY, threadId: "stale", toolCallId });
    for (const from of [earlier.inside, (job) => job()]) {
      await expect(from(() => take())).rejects.toThrow("Pass toolCallId");
      expect(await from(() => take("c1"))).toBe(false);
    }
    expect(await take("c2")).toBe(true);
  });

  it.each([
    ["its response ends", ({ writer, response }) => Promise.all([writer.close(), response.text()])],
    ["its response fails", ({ writer, response }) => Promise.allSettled([writer.abort("no"), response.text()])],
    ["its response is cancelled", ({ response }) => response.body.cancel()],
    ["its request is aborted", (_, abort) => abort.abort()],
    ["the thread's next run comes", () => openRun()],
  ])("is over once %s", async (_, end) => {
    const abort = new AbortController();
    const opened = await openRun({}, { signal: abort.signal });
    await end(opened, abort);
    await expect(opened.inside(() => takeApproval(PAY))).rejects.toThrow("has ended");
  });

  it("is over once its handler throws", async () => {
    const send = serve(() => Promise.reject(new Error("broken")));
    await expect(send(await signed({ claims: { thread: "thrown" } }))).rejects.toThrow("broken");
    expect(() => caller({ threadId: "thrown" })).toThrow(NoRunError);
  });

  it.each([
    [Number.NaN, "null", false],
    [new Map([["to", "b"]]), "{}", false],
    [new Date(0), "{}", false],
    [2n ** 53n + 1n, "9007199254740992", false],
    [new Date(0), '"1970-01-01T00:00:00.000Z"', true],
    [new Date("x"), "null", false],
    [[undefined], "[null]", false],
    [[null], "[null]", true],
    [5n, "5", true],
  ])("matches %o to %s: %s", async (a, json, matches) => {
    const { inside } = await openRun({ granted: [{ tool: "pay", canonical: `{"a":${json}}` }] });
    expect(await inside(() => takeApproval({ tool: "pay", arguments: { a, absent: undefined } }))).toBe(
      matches,
    );
  });
});

describe("heartbeats", () => {
  async function streamed(headers, heartbeatSeconds = 0.005) {
    let text = "";
    async function* slowly() {
      yield "data: 1\n";
      await sleep(50);
      yield "\n";
      await Promise.race([until(() => text.includes(":\n\n")).catch(() => {}), sleep(500)]);
      yield "data: 2\n\n";
    }
    const response = await serve(() => lazily(slowly(), headers), { heartbeatSeconds })(await signed());
    for await (const chunk of response.body) text += new TextDecoder().decode(chunk);
    return text;
  }

  it("fill a silence between frames, and never split one", async () => {
    expect(await streamed(SSE)).toMatch(/^(:\n\n)*data: 1\n\n(:\n\n)+data: 2\n\n(:\n\n)*$/);
  });

  it.each([
    [{ "Content-Type": "application/json" }, undefined],
    [{ ...SSE, "Content-Encoding": "gzip" }, undefined],
    [{ ...SSE, "Content-Length": "18" }, undefined],
    [SSE, null],
  ])("stay out of %j with heartbeatSeconds %s", async (headers, seconds) => {
    expect(await streamed(headers, seconds)).toBe("data: 1\n\ndata: 2\n\n");
  });
});
