import { describe, expect, it } from "vitest";
import { officialFold, refusal, Stream, until } from "../support/client.ts";
import { assistant, finished, say, started, user } from "../support/events.ts";
import { busyRelay, choose, ids, message, scriptedHook } from "../support/queue.ts";
import { threadObject } from "../support/relay.ts";
import { connect } from "../support/sockets.ts";

const ASYNC = { Prefer: "respond-async" };

describe("whileRunning", () => {
  it.each([
    [{}, {}, 409],
    [{ edition: 2 }, {}, 202],
    [{ edition: 2, agent: { whileRunning: "reject" } }, {}, 409],
    [{ edition: 2 }, choose("reject"), 409],
    [{}, choose("queue"), 202],
    [{}, choose("later"), 400],
  ])("under %j, for a request with %j, gives %i", async (config, extra, status) => {
    const { agent, client } = await busyRelay({ agent: { whileRunning: undefined }, ...config });
    expect([(await client.post(message("B", extra), ASYNC)).status, agent.requests.length]).toEqual([
      status,
      1,
    ]);
  });

  it("queue: runs the message next, and brings the official client up to date", async () => {
    const { agent, client, device, type, finish, seenBy, live } = await busyRelay();
    const stock = await device();
    const { done } = await type(stock, "B");
    expect((await client.thread()).queued).toEqual([{ runId: "B", messages: [user("B")] }]);
    finish();
    await done;
    expect(await seenBy(stock)).toEqual(["A", "a", "B", "a2"]);
    expect(agent.input.messages).toEqual([user("A"), assistant("a", "One. Two."), user("B")]);
    expect((await live.end()).ofType("RUN_STARTED")).toHaveLength(1);
  });

  it("queue: keeps no state from a device that still holds an erased thread", async () => {
    const { agent, client, finish, reaches } = await busyRelay({ agent: { state: { writable: ["payee"] } } });
    const erased = { ...assistant("old", "Noted."), metadata: { relay: "stored" } };
    await client.post({ runId: "B", messages: [erased, user("B")], state: { payee: "Ada" } }, ASYNC);
    finish();
    await reaches("B", "completed");
    expect([agent.requests.length, agent.input.state]).toEqual([2, {}]);
  });

  it("interrupt: cancels the live run, and goes ahead of the queue", async () => {
    const { answer, client, device, live, reaches, seenBy, statuses, agent } = await busyRelay();
    const stock = await device();
    stock.addMessage(user("B"));
    await stock.runAgent({ runId: "B", ...choose("interrupt") });
    expect(await seenBy(stock)).toEqual(["A", "a", "B", "a2"]);
    expect([(await live.end()).last.outcome, answer.hungUp]).toEqual([{ type: "cancelled" }, true]);

    agent.hold().send(started());
    await client.start(message("C"));
    await until(() => agent.requests.length === 3);
    await client.post(message("D"), ASYNC);
    await client.run(message("E", choose("interrupt")));
    await reaches("D", "completed");
    expect(await statuses()).toMatchObject({ A: "cancelled", C: "cancelled", E: "completed" });
    expect(ids((await client.thread()).messages).slice(4)).toEqual(["C", "E", "a4", "D", "a5"]);
  });

  it("interrupt: edits the message that is being answered", async () => {
    const { agent, device, seenBy } = await busyRelay({ agent: { whileRunning: "interrupt" } });
    const stock = await device();
    stock.setMessages([user("A", "Edited.")]);
    await stock.runAgent({ forwardedProps: { relay: { rewindTo: "A" } } });
    expect([await seenBy(stock), agent.input.messages]).toEqual([["A", "a2"], [user("A", "Edited.")]]);
  });

  it.each([
    ["its hook", {}, 403],
    ["admission", { limits: { newMessages: 1 } }, 413],
    ["a quota", { limits: { runsPerMinute: 1 } }, 429],
  ])("interrupt: a request that %s refuses cancels nothing", async (_, config, status) => {
    const { beforeRun, verdicts } = scriptedHook();
    const { client, statuses } = await busyRelay({ beforeRun, ...config });
    if (status === 403) verdicts.B = false;
    const response = await client.post({
      runId: "B",
      messages: [user("B"), user("C")],
      ...choose("interrupt"),
    });
    expect([response.status, await statuses()]).toEqual([status, { A: "running" }]);
  });
});

describe("a queued run", () => {
  it("keeps its place, for a client that types on", async () => {
    const { agent, client, device, type, finish, seenBy } = await busyRelay();
    const stock = await device();
    await type(stock, "B");
    await type(stock, "C");
    const { done } = await type(stock, "D");
    expect((await client.thread()).queued.map(({ messages }) => ids(messages))).toEqual([["B"], ["C"], ["D"]]);
    finish();
    await done;
    expect(await seenBy(stock)).toEqual(["A", "a", "B", "a2", "C", "a3", "D", "a4"]);
    expect(agent.inputs.map(({ messages }) => messages.at(-1).id)).toEqual(["A", "B", "C", "D"]);
  });

  it("is the same run by every route", async () => {
    const { agent, client, finish, watch } = await busyRelay();
    const posted = await client.start(message("B"));
    const accepted = await (await client.post(message("B"), ASYNC)).json();
    expect([posted.response.headers.get("Relay-Run-Status"), accepted.status]).toEqual(["queued", "queued"]);
    const body = { threadId: "t", ...message("B") };
    const byCursor = await watch("B", `&cursor=${accepted.cursor}`);
    const joined = [
      await watch("B"),
      await client.start(message("B")),
      await Stream.of(client.request("POST", "/copilotkit/agent/default/run", { body })),
    ];
    const sockets = [
      await connect(client, `&run=B&cursor=${accepted.cursor}`),
      await connect(client, "&run=B"),
    ];
    finish();

    const { events } = await posted.end();
    expect([events[0].runId, posted.text, (await byCursor.end()).events]).toEqual(["B", "Hello.", events]);
    const { messages } = await client.thread();
    for (const stream of joined)
      expect((await officialFold((await stream.end()).events)).messages).toEqual(messages);
    expect([await sockets[0].closed(), await sockets[1].closed()]).toEqual([1000, 1000]);
    expect(sockets[0].events()).toEqual(events);
    expect([(await officialFold(sockets[1].events())).messages, agent.requests.length]).toEqual([messages, 2]);
  });

  it("is named in a catch-up, and heard by those who follow", async () => {
    const { client, finish } = await busyRelay();
    await client.post(message("B"), ASYNC);
    const follower = await client.listen({ follow: true });
    const connected = await Stream.of(
      client.request("POST", "/copilotkit/agent/default/connect", { body: { threadId: "t" } }),
    );
    finish();
    await follower.until((stream) => stream.ofType("RUN_FINISHED").length === 2);
    for (const { events } of [follower, await connected.end()]) {
      expect(events[0].metadata.relay.queued).toEqual([{ runId: "B", messages: [user("B")] }]);
      expect((await officialFold(events)).messages).toEqual((await client.thread()).messages);
    }
  });

  it("leaves a catch-up its earlier subagents", async () => {
    const { agent, client, finish, reaches } = await busyRelay();
    const helper = { subagentRunId: "helper" };
    const words = say("h", "Done.").map((event) => ({ ...event, ...helper }));
    const helping = [{ type: "SUBAGENT_STARTED", name: "Helper", ...helper }, ...words];
    finish(...helping, { type: "SUBAGENT_FINISHED", ...helper }, finished());
    await reaches("A", "completed");
    agent.hold().send(started());
    await client.post(message("B"), ASYNC);
    await client.post(message("C"), ASYNC);
    const { events } = await (await client.listen()).until(({ cursor }) => cursor);
    expect(events[0].metadata.relay).toMatchObject({
      queued: [{ runId: "C" }],
      earlierSubagents: [helper, helper],
    });
  });

  it("may be posted again, but not with other input", async () => {
    const { client, queued } = await busyRelay();
    await client.post(message("B"), ASYNC);
    await client.post(message("C"), ASYNC);
    const post = async (input) => (await refusal(client.post(input, ASYNC))).code;
    expect([
      await post({ runId: "B" }),
      await post({ runId: "C", messages: [user("A"), user("B"), user("C")] }),
      await post({ runId: "A", messages: [user("A"), user("B")] }),
      await post({ runId: "B", messages: [user("B", "Other words.")] }),
      await post({ runId: "B", messages: [user("B"), user("more")] }),
      await post(message("B", { forwardedProps: { relay: { rewindTo: "A" } } })),
      await post({ runId: "other", messages: [user("A"), user("B")] }),
    ]).toEqual([undefined, undefined, undefined, ...Array(3).fill("run_id_reused"), "run_in_progress"]);
    expect(await queued()).toEqual(["B", "C"]);
  });

  it("is taken once from a client whose messages have no ids", async () => {
    const { agent, client, finish, reaches } = await busyRelay();
    const messages = [{ role: "user", content: "text of A" }];
    for (const [runId, content] of Object.entries({ B: "Yes.", C: "Yes.", D: "No." })) {
      messages.push({ role: "user", content });
      for (const _ of ["post", "repost"])
        expect((await client.post({ runId, messages }, ASYNC)).status).toBe(202);
    }
    finish();
    await reaches("D", "completed");
    const asked = agent.input.messages.filter(({ role }) => role === "user");
    expect(asked.map(({ content }) => content)).toEqual(["text of A", "Yes.", "Yes.", "No."]);
  });

  it.each([
    ["fails", ({ answer }) => answer.cut(), "failed"],
    ["is cancelled", ({ client }) => client.cancel("A"), "cancelled"],
    [
      "is stopped by CopilotKit",
      ({ client }) => client.json("POST", "/copilotkit/agent/default/stop/t"),
      "cancelled",
    ],
  ])("runs after a run that %s", async (_, end, status) => {
    const relay = await busyRelay();
    const stock = await relay.device();
    const { done } = await relay.type(stock, "B");
    await end(relay);
    await done;
    expect(await relay.seenBy(stock)).toEqual(["A", "a", "B", "a2"]);
    expect(await relay.statuses()).toEqual({ A: status, B: "completed" });
  });

  it.each([
    ["a request", ({ client }) => client.thread()],
    ["the alarm alone", (_, thread) => thread.fireAlarm()],
  ])("outlives a crash, when %s wakes the thread", async (_, wake) => {
    const relay = await busyRelay();
    const { agent, client, reaches, statuses } = relay;
    for (const runId of ["B", "C"]) await client.post(message(runId), ASYNC);
    const thread = await threadObject(client);
    await thread.crash();
    expect(await thread.alarm()).toBeLessThanOrEqual(Date.now() + 60_000);
    await wake(relay, thread);
    await until(() => agent.requests.length === 3);
    await reaches("C", "completed");
    expect(await statuses()).toEqual({ A: "failed", B: "completed", C: "completed" });
    const stock = client.httpAgent({ initialMessages: [user("C")] });
    await stock.runAgent({ runId: "C" });
    expect(ids(stock.messages).toSorted()).toEqual(ids((await client.thread()).messages).toSorted());
  });
});

describe("a cancel", () => {
  it.each([
    ["the run's route", (client) => client.cancel("B")],
    ["CopilotKit's stop", (client) => client.json("POST", "/copilotkit/agent/default/stop/t", { runId: "B" })],
  ])("by %s takes a queued message back, and nothing else", async (_, cancel) => {
    const { agent, client, finish, statuses } = await busyRelay();
    const [taken, kept] = [await client.start(message("B")), await client.start(message("C"))];
    const socket = await connect(client, "&run=B");
    await cancel(client);
    expect((await taken.end()).events).toMatchObject([
      { type: "RUN_STARTED", runId: "B" },
      { type: "RUN_FINISHED", runId: "B", outcome: { type: "cancelled" } },
    ]);
    expect([taken.cursor, await socket.closed(), socket.messages]).toEqual([
      undefined,
      1000,
      [{ events: taken.events }],
    ]);
    expect(await officialFold(taken.events)).toEqual({ messages: [], state: {} });
    finish();
    await kept.end();
    expect((await client.run(message("B"))).events).toEqual(taken.events);
    expect(await statuses()).toEqual({ A: "completed", B: "cancelled", C: "completed" });
    expect(ids(agent.input.messages)).toEqual(["A", "a", "C"]);
  });

  it("takes it back at once while its hook waits", async () => {
    const { beforeRun, asked, hold } = scriptedHook();
    const { agent, client, finish, statuses } = await busyRelay({ beforeRun, limits: { hookMs: 60_000 } });
    const release = hold("B");
    const [taken, kept] = [await client.start(message("B")), await client.start(message("C"))];
    finish();
    await until(() => asked.includes("B"));
    expect(await (await client.cancel("B")).json()).toEqual({ runId: "B", status: "cancelled" });
    await taken.end();
    release();
    await kept.end();
    expect(await statuses()).toEqual({ A: "completed", B: "cancelled", C: "completed" });
    expect([agent.requests.length, ids(agent.input.messages)]).toEqual([2, ["A", "a", "C"]]);
  });
});
