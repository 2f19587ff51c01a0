import { describe, expect, it, onTestFinished, vi } from "vitest";
import { OwnerObject } from "../../durable-objects/owner/owner.ts";
import { refusal, Stream, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { delta, finished, interrupted, say, started, user } from "../support/events.ts";
import { busyRelay, choose, ids, message, scriptedHook } from "../support/queue.ts";
import { ownerObject, startRelay, threadObject } from "../support/relay.ts";

const ASYNC = { Prefer: "respond-async" };
const QUESTION = { id: "i", reason: "confirm" };
const words = (chars) => "x ".repeat(chars / 2);

describe("a queued request", () => {
  it("is stored without what admission dropped, which its run still names", async () => {
    const { client, finish } = await busyRelay();
    const extra = { forwardedProps: { token: "CANARY" }, context: [{ description: "note", value: "CANARY" }] };
    const queued = await client.start(message("B", extra));
    expect(await (await threadObject(client)).dump()).not.toContain("CANARY");

    finish();
    expect((await queued.end()).dropped.map(({ name }) => name).sort()).toEqual(["note", "token"]);
  });

  it("counts whole against transcriptChars, with the thread and the rest of the queue", async () => {
    const agent = { forwardedProps: ["large"] };
    const input = { messages: [user("A", words(4000))] };
    const { client, queued } = await busyRelay({ agent, input, limits: { transcriptChars: 10_000 } });
    const post = (runId, extra) => refusal(client.post(message(runId, extra), ASYNC));
    const full = { status: 429, limit: "transcriptChars" };

    expect(await post("B", { forwardedProps: { large: words(10_000) } })).toMatchObject(full);
    expect(await post("C", { messages: [user("C", words(4000))] })).toMatchObject({ status: 202 });
    expect(await post("D", { messages: [user("D", words(4000))] })).toMatchObject(full);
    expect(await queued()).toEqual(["C"]);
  });

  it("counts against runsPerMinute even if it is taken back, and its end is audited", async () => {
    const { audit, client } = await busyRelay({ limits: { runsPerMinute: 2 } });
    for (const runId of ["B", "C"]) {
      expect((await client.post(message(runId), ASYNC)).status).toBe(202);
      await client.cancel(runId);
    }

    expect(await refusal(client.post(message("D"), ASYNC))).toMatchObject({
      status: 429,
      limit: "runsPerMinute",
    });
    expect(audit.filter(({ type }) => type === "dequeued")).toMatchObject([
      { runId: "B", status: "cancelled" },
      { runId: "C", status: "cancelled" },
    ]);
  });

  it("still counts once all the user's threads are erased, and their last start is a minute old", async () => {
    const clock = await stopClock();
    const { client } = await busyRelay({ claims: { exp: 4e9 } });
    clock.set(20_000);
    await client.post(message("B"), ASYNC);
    await client.json("DELETE", "/v1/me");
    const owner = await ownerObject(client);

    clock.set(70_000);
    await clock.ring(owner);
    expect(await owner.tables()).not.toEqual([]);
    clock.set(81_000);
    await until(async () => {
      await clock.ring(owner);
      return (await owner.tables()).length === 0;
    });
  });

  it("is taken while its Owner still runs code that cannot count it", async () => {
    const { client, queued } = await busyRelay();
    const { countQueued } = OwnerObject.prototype;
    delete OwnerObject.prototype.countQueued;
    onTestFinished(
      () =>
        void Object.defineProperty(OwnerObject.prototype, "countQueued", {
          value: countQueued,
          configurable: true,
          writable: true,
        }),
    );
    await client.post(message("B"), ASYNC);
    expect(await queued()).toEqual(["B"]);
  });

  it("fails once starting it has been cut short by more than `resets` resets", async () => {
    const { beforeRun, asked, hold } = scriptedHook();
    onTestFinished(hold("B"));
    const { agent, client, finish, runs, reaches } = await busyRelay({ beforeRun, limits: { resets: 1 } });
    await client.post(message("B"), ASYNC);
    finish();
    const thread = await threadObject(client);
    for (const tries of [1, 2, 3]) {
      await until(() => asked.filter((runId) => runId === "B").length === tries);
      await thread.crash();
      await client.thread();
    }

    await reaches("B", "failed");
    expect((await runs())[1].error).toMatchObject({ message: expect.stringContaining("limits.resets (1)") });
    expect(agent.requests).toHaveLength(1);
  });

  it("keeps its time to try again through a reset", async () => {
    const { beforeRun, asked } = scriptedHook();
    const { audit, client, finish, queued } = await busyRelay({ beforeRun, limits: { runsPerMinute: 1 } });
    await client.post(message("B"), ASYNC);
    finish();
    await until(() => audit.some(({ code }) => code === "rate_limited"));
    await queued();
    await (await threadObject(client)).crash();

    expect(await queued()).toEqual(["B"]);
    // This waits for the mutex, and so for any start that the wake began.
    await client.cancel("unknown");
    expect(asked).toEqual(["A", "B"]);
  });

  it("tells a stock client that it was refused, on the stream of the answer that it waited for", async () => {
    const { beforeRun, verdicts } = scriptedHook();
    verdicts.B = "Not today.";
    const { device, finish, type } = await busyRelay({ beforeRun });
    const stock = await device();
    const { done } = await type(stock, "B");
    finish(interrupted(QUESTION));
    await done;
    const errors = [];
    const resume = [{ interruptId: "i", status: "resolved", payload: true }];
    await stock
      .runAgent({ resume }, { onRunErrorEvent: ({ event }) => void errors.push(event) })
      .catch(() => {});

    expect(errors).toMatchObject([{ code: "forbidden", message: "Not today." }]);
    expect(ids(stock.messages)).toContain("B");
  });
});

describe("streams that wait for a queued run", () => {
  it("share one copy of the catch-up that shows the question ahead", async () => {
    const { client, finish, watch } = await busyRelay({ input: { messages: [user("A", words(200_000))] } });
    await client.post(message("B"), ASYNC);
    const streams = await Promise.all(Array.from({ length: 8 }, () => watch("B")));
    const encode = vi.spyOn(TextEncoder.prototype, "encode");
    onTestFinished(() => encode.mockRestore());
    finish(interrupted(QUESTION));
    for (const stream of streams)
      expect((await stream.end()).last.outcome.interrupts).toMatchObject([QUESTION]);

    expect(encode.mock.calls.filter(([text]) => text.includes("MESSAGES_SNAPSHOT"))).toHaveLength(1);
  });

  it("are never refused, but past followedThreads are dropped while no run is live", async () => {
    const { agent, client } = await startRelay({
      agent: { whileRunning: "queue" },
      limits: { followedThreads: 1, runsPerMinute: 2, heartbeatMs: 50 },
    });
    const threads = ["x", "y"];
    for (const threadId of threads) {
      agent.hold().send(started());
      for (const runId of ["A", "B"]) await client.post({ threadId, ...message(runId) }, ASYNC);
    }
    for (const threadId of threads) await client.cancel("A", threadId);
    const watch = (threadId) => client.request("GET", `${client.threadPath(threadId)}/events?run=B`);

    const streams = [await Stream.of(watch("x")), await Stream.of(watch("y"))];
    const dropped = [];
    for (const stream of streams) stream.end().catch(() => dropped.push(stream));
    await until(() => dropped.length > 0);
    const kept = streams.find((stream) => stream !== dropped[0]);
    const { comments } = kept;
    await until(() => kept.comments > comments + 2);
    expect(dropped).toHaveLength(1);
    await kept.hangUp();
  });
});

it("a request that interrupts leaves the live run alone if the thread outgrows it during its hook", async () => {
  const { beforeRun, asked, hold } = scriptedHook();
  const release = hold("B");
  const { answer, client, live, statuses } = await busyRelay({ beforeRun, limits: { transcriptChars: 4000 } });
  const posted = client.post({ runId: "B", messages: [user("B", words(1400))], ...choose("interrupt") });
  await until(() => asked.includes("B"));
  answer.send(delta("a", words(1600)));
  await live.until(({ text }) => text.length > 1500);
  release();

  expect(await refusal(posted)).toMatchObject({ code: "too_large" });
  expect(await statuses()).toEqual({ A: "running" });
  await until(async () => (await client.json("GET", "/v1/me")).usage.runsInProgress === 1);
});

it("a run's record fits in a row, however many models its agent reports", async () => {
  const { agent, client } = await startRelay();
  const usage = Array.from({ length: 12_000 }, (_, index) => ({
    model: `${index}${words(200)}`,
    inputTokens: 1,
  }));
  agent.reply(started(), say("a", "Hello."), finished({ usage }));

  expect((await client.run(message("A"))).last.code).toBe("upstream_invalid");
  const [{ bytes }] = await (await threadObject(client)).sql(
    "SELECT length(CAST(record AS BLOB)) AS bytes FROM runs",
  );
  expect(bytes).toBeLessThan(100_000);
});
