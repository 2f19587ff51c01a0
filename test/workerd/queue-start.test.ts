import { describe, expect, it } from "vitest";
import { officialFold, refusal, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { finished, say } from "../support/events.ts";
import { busyRelay, ids, message, scriptedHook } from "../support/queue.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { connect } from "../support/sockets.ts";

const ASYNC = { Prefer: "respond-async" };
const fail = () => Promise.reject(new Error("down"));
const exported = async (operator) => JSON.stringify(await Array.fromAsync(operator().export()));

/** B is queued and A has ended, but B's hook has failed once. The clock stands still. */
async function retrying() {
  const clock = await stopClock();
  const hook = scriptedHook();
  const relay = await busyRelay({ beforeRun: hook.beforeRun });
  const thread = await threadObject(relay.client);
  const began = Date.now();
  hook.verdicts.B = fail;
  const { cursor } = await (await relay.client.post(message("B"), ASYNC)).json();
  relay.finish();
  await relay.live.end();
  const isDueAt = (ms) => until(async () => (await thread.alarm()) === began + ms);
  await isDueAt(1000);
  const ringAt = async (ms) => {
    clock.set(ms);
    await clock.ring(thread);
  };
  return { ...relay, ...hook, thread, cursor, isDueAt, ringAt };
}

describe("a queued run is judged when it starts", () => {
  it.each([
    ["its hook", { code: "forbidden", message: "Not today." }, [finished()]],
    ["the day's tokens", { code: "rate_limited" }, [finished({ usage: [{ totalTokens: 10 }] })]],
    ["admission", { code: "invalid_input" }, [...say("B", "The same id."), finished()]],
  ])("by %s, whose refusal is its stream and its record", async (by, error, ending) => {
    const { beforeRun, verdicts, asked } = scriptedHook();
    const { agent, client, finish, runs, queued } = await busyRelay({
      beforeRun,
      limits: { tokensPerDay: 10 },
    });
    if (by === "its hook") verdicts.B = "Not today.";
    const stream = await client.start(message("B"));
    expect(asked).toEqual(["A"]);
    finish(...ending);
    expect((await stream.end()).events).toMatchObject([
      { type: "RUN_STARTED" },
      { type: "RUN_ERROR", ...error },
    ]);
    expect((await officialFold(stream.events)).messages).toEqual([]);
    expect((await runs())[1]).toMatchObject({ runId: "B", status: "failed", startedAt: null, error });
    expect([await queued(), agent.requests.length, (await client.thread()).run.runId]).toEqual([[], 1, "A"]);
  });

  it("and a refusal does not hold up the next", async () => {
    const { beforeRun, verdicts } = scriptedHook();
    const { device, type, finish, seenBy } = await busyRelay({ beforeRun });
    verdicts.B = false;
    const stock = await device();
    await type(stock, "B");
    const { done } = await type(stock, "C");
    finish();
    await done;
    expect(await seenBy(stock)).toEqual(["A", "a", "C", "a2"]);
  });

  it("with the claims of the one who posted it", async () => {
    const tools = [{ name: "pick", description: "Picks.", scopes: ["pick"] }];
    const { agent, relogin, finish } = await busyRelay({
      agent: { tools, serverProps: ({ claims }) => ({ plan: claims.plan }) },
    });
    const offer = { tools: [{ name: "pick", description: "" }] };
    const [scoped, plain] = [await relogin({ scope: "pick", plan: "pro" }), await relogin({ plan: "free" })];
    await scoped.post(message("B", offer), ASYNC);
    const last = await plain.start(message("C", offer));
    finish();
    expect((await last.end()).dropped).toMatchObject([{ kind: "tool", name: "pick" }]);
    expect(agent.inputs.slice(1).map((sent) => [sent.tools.length, sent.forwardedProps.plan])).toEqual([
      [1, "pro"],
      [0, "free"],
    ]);
  });

  it("but what is wrong already is refused at once", async () => {
    const { client, queued } = await busyRelay({ agent: { untrusted: "reject" } });
    const refused = await refusal(client.post(message("B", { tools: [{ name: "other", description: "" }] })));
    expect([refused.code, await queued()]).toEqual(["tool_not_allowed", []]);
  });

  it("and waits for a quota that frees itself", async () => {
    const clock = await stopClock();
    const began = Date.now();
    const { client, finish, queued } = await busyRelay({ limits: { runsPerMinute: 1 } });
    const stream = await client.start(message("B"));
    finish();
    const thread = await threadObject(client);
    await until(async () => (await thread.alarm()) === began + 60_000);
    expect(await queued()).toEqual(["B"]);
    clock.set(60_000);
    await clock.ring(thread);
    expect((await stream.end()).text).toBe("Hello.");
  });

  it("and is tried five times while its hook fails", async () => {
    const { asked, isDueAt, ringAt, watch } = await retrying();
    const stream = await watch("B");
    for (const at of [1000, 3000, 7000, 15_000]) await isDueAt(at).then(() => ringAt(at));
    expect([(await stream.end()).last.code, asked]).toEqual(["unavailable", ["A", ...Array(5).fill("B")]]);
  });

  it("and reaches a WebSocket that hibernated meanwhile", async () => {
    const { client, cursor, thread, verdicts, ringAt } = await retrying();
    const sockets = [await connect(client, `&run=B&cursor=${cursor}`), await connect(client, "&run=B")];
    await thread.hibernate();
    verdicts.B = true;
    await ringAt(1000);
    expect([await sockets[0].closed(), await sockets[1].closed()]).toEqual([1000, 1000]);
    const { messages } = await client.thread();
    expect((await officialFold(sockets[0].events())).messages).toEqual(messages.slice(2));
    expect([(await officialFold(sockets[1].events())).messages, messages.length]).toEqual([messages, 4]);
  });
});

describe("a thread with a queue", () => {
  it("is exported with it, and erased with it", async () => {
    const { agent, client, operator } = await busyRelay();
    const stream = await client.start(message("B"));
    const socket = await connect(client, "&run=B");
    expect(await exported(operator)).toContain("text of B");
    await client.json("DELETE", client.threadPath());
    expect([(await stream.end()).last.outcome, socket.events(), await socket.closed()]).toEqual([
      { type: "cancelled" },
      stream.events,
      1000,
    ]);
    const thread = await threadObject(client);
    expect([await thread.tables(), await thread.alarm(), agent.requests.length]).toEqual([[], null, 1]);
    await client.run(message("C"));
    expect(ids(agent.input.messages)).toEqual(["C"]);
  });

  it("is erased by retention, though a message waits", async () => {
    const clock = await stopClock();
    const { agent, client, finish } = await busyRelay({ limits: { retentionMs: 600_000 } });
    const stream = await client.start(message("B"));
    finish(finished({ outcome: { type: "interrupt", interrupts: [{ id: "i", reason: "confirm" }] } }));
    await stream.end();
    const thread = await threadObject(client);
    clock.set(600_000);
    await clock.ring(thread);
    expect([await thread.tables(), agent.requests.length]).toEqual([[], 1]);
  });

  it.each(["completed", "cancelled", "failed"])("keeps no claims of a run that is %s", async (status) => {
    const { beforeRun, verdicts } = scriptedHook();
    const { client, relogin, finish, reaches } = await busyRelay({ beforeRun });
    const thread = await threadObject(client);
    verdicts.B = status !== "failed";
    await (await relogin({ email: "PRIVATE" })).post(message("B"), ASYNC);
    expect(await thread.dump()).toContain("PRIVATE");
    if (status === "cancelled") await client.cancel("B");
    finish();
    await reaches("B", status);
    const stored = await thread.dump();
    expect([stored.includes("PRIVATE"), stored.includes("text of B")]).toEqual([false, status === "completed"]);
  });
});

it.each(["a request", "a queued run"])("reads do not wait for the hook of %s", async (whose) => {
  const { beforeRun, asked, hold } = scriptedHook();
  const { client, finish, live, operator, statuses, reaches } = await busyRelay({
    beforeRun,
    limits: { hookMs: 60_000 },
  });
  const release = hold("B");
  if (whose === "a queued run") await client.post(message("B"), ASYNC);
  finish();
  await live.end();
  const posting = client.post(message("B"), ASYNC);
  await until(() => asked.includes("B"));

  expect(ids((await client.thread()).messages)).toEqual(["A", "a"]);
  expect((await client.replay()).last.runId).toBe("A");
  expect((await client.run({ runId: "A" })).last.runId).toBe("A");
  expect((await statuses()).A).toBe("completed");
  expect(await (await client.cancel("A")).json()).toEqual({ runId: "A", status: "completed" });
  expect(await exported(operator)).toContain("text of A");
  release();
  expect((await posting).status).toBe(202);
  await reaches("B", "completed");
});

it("messages that are posted together all run, each once", async () => {
  const { agent, client } = await startRelay({ edition: 2 });
  const streams = await Promise.all([..."ABCDEF"].map((runId) => client.run(message(runId))));
  expect(streams.map(({ events, text }) => events[0].runId + text)).toEqual(
    [..."ABCDEF"].map((id) => `${id}Hello.`),
  );
  expect(agent.inputs.map(({ messages }) => messages.length)).toEqual([1, 3, 5, 7, 9, 11]);
});
