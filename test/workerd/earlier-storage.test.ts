import { describe, expect, it, onTestFinished } from "vitest";
import { OWNER_MIGRATIONS } from "../../durable-objects/owner/schema.ts";
import { THREAD_MIGRATIONS } from "../../durable-objects/thread/schema.ts";
import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { FIXTURES, restore } from "../storage/restore.ts";
import { approvalsIn, resolve } from "../support/approvals.ts";
import { answer, YES } from "../support/approvers.ts";
import { officialFold, refusal, until } from "../support/client.ts";
import { call, result, run, user } from "../support/events.ts";
import { providerObjections } from "../support/provider.ts";
import { ownerObject, startRelay, threadObject } from "../support/relay.ts";

// Long enough for the alarms of the live run and its reservation to be overdue. Interrupts last an hour.
const MINUTES_LATER = 5 * 60_000;
const HOURS_LATER = 2 * 3_600_000;

const DECISIONS = { spent: [{ interruptId: "i", decision: "approved", toolCallId: "c", runId: "spender" }] };

const eventsOf = (frames) => frames.map(({ event }) => event);
const list = (client) => client.json("GET", `${client.agentPath}/threads`);
const usage = async (client) => (await client.json("GET", "/v1/me")).usage;

it("there is storage from a released commit", () => {
  expect(FIXTURES.map(({ commit }) => commit)).toEqual(["a3a7673", "f5ec156"]);
});

describe.each(FIXTURES)("storage written by $commit", (fixture) => {
  const { live, ...idle } = fixture.threads;

  async function expectIdleThreadsWhole(client) {
    const status = expect.toBeOneOf([null, expect.any(String)]);
    const threads = fixture.list.threads.map((thread) => ({ ...thread, status }));
    expect(await list(client)).toEqual({ ...fixture.list, threads });
    for (const [threadId, { view, frames }] of Object.entries(idle)) {
      const decisions = DECISIONS[threadId] ?? [];
      expect(await client.thread(threadId)).toEqual({ ...view, queued: [], decisions });
      for (const [index, { id }] of frames.entries())
        expect((await client.replay({ threadId, cursor: id })).frames).toEqual(frames.slice(index + 1));
      const { messages, state } = view;
      expect(await officialFold((await client.replay({ threadId })).events)).toEqual({ messages, state });
    }
  }

  it("gives the same list, threads and catch-ups, and the same events under the same cursors", async () => {
    await expectIdleThreadsWhole((await restore(fixture, MINUTES_LATER)).client);
  });

  it("learns each thread's status once the list is asked for, and counts no run again", async () => {
    const { client } = await restore(fixture, 0);
    await client.thread("live");
    await until(async () => {
      const { threads } = await list(client);
      await (await ownerObject(client)).fireAlarm();
      return threads.every(({ status }) => status !== null && status !== "running");
    });
    const statuses = Object.fromEntries((await list(client)).threads.map((row) => [row.threadId, row.status]));
    const expected = Object.entries(idle).map(([threadId, { view }]) => [threadId, view.run.status]);
    expect(statuses).toEqual({ ...Object.fromEntries(expected), live: "failed" });
    await client.run({ threadId: "chat", messages: [user("next")] });
    const [killed] = (await client.json("GET", `${client.threadPath("live")}/runs`)).runs;
    expect((await usage(client)).tokensToday).toBe(fixture.usage.tokensToday + killed.estimatedTokens);
  });

  it("lists its runs, newest first, behind those that came since", async () => {
    const { client } = await restore(fixture, MINUTES_LATER);
    const runs = async (threadId) => (await client.json("GET", `${client.threadPath(threadId)}/runs`)).runs;
    const earlier = idle.chat.frames.flatMap(({ event }) => (event.type === "RUN_STARTED" ? event.runId : []));
    await client.run({ threadId: "chat", runId: "since", messages: [user("next")] });

    expect((await runs("chat")).map(({ runId }) => runId)).toEqual(["since", ...earlier.toReversed()]);
    expect((await runs("live"))[0]).toMatchObject({ runId: "killed", error: { code: "relay_restarted" } });
  });

  it("is carried through one more migration of each format", async () => {
    for (const migrations of [THREAD_MIGRATIONS, OWNER_MIGRATIONS]) {
      migrations.push("CREATE TABLE made_up AS SELECT version AS came_from FROM format");
      onTestFinished(() => migrations.pop());
    }
    const { client, objects, ringAlarms } = await restore(fixture, MINUTES_LATER);
    await ringAlarms();
    await expectIdleThreadsWhole(client);
    for (const object of objects) expect(await object.sql("SELECT * FROM made_up")).toHaveLength(1);
  });

  it.each(["chat", "rewound"])("gives the agent its originals and its ids for %s", async (threadId) => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const { agentInput, view } = idle[threadId];
    // As a stock client that still holds the turn that was rewound would send it.
    const stale = threadId === "rewound" ? [{ id: "a2", role: "assistant", content: "Undone." }] : [];
    const stream = await client.run({ threadId, messages: [...view.messages, ...stale, user("next")] });

    expect([stream.last.type, stream.dropped]).toEqual(["RUN_FINISHED", []]);
    expect(agent.input.messages).toEqual([...agentInput.messages, user("next")]);
    expect([agent.input.threadId, agent.input.state]).toEqual([agentInput.threadId, agentInput.state]);
    expect(JSON.stringify(agent.input.messages)).toContain("CASE-");
    expect(JSON.stringify([stream.events, await client.thread(threadId)])).not.toContain("CASE-");
  });

  it("keeps a large original whose call it never had, and gives the agent the rest", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const [question, orphan, ...rest] = idle.large.agentInput.messages;
    await client.run({ threadId: "large", messages: [user("next")] });

    expect(agent.input.messages).toEqual([question, ...rest, user("next")]);
    expect(await (await threadObject(client, "large")).dump()).toContain(orphan.content.slice(0, 1000));
    expect(await client.thread("large")).toMatchObject({
      messages: expect.arrayContaining(idle.large.view.messages),
    });
  });

  it.for(Object.keys(idle).filter((id) => id !== "locked"))(
    "gives the agent a sound history for %s",
    async (threadId) => {
      const { agent, client } = await restore(fixture, HOURS_LATER);
      const { interrupts } = await client.thread(threadId);
      const resume = interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" }));
      if (resume.length > 0) await client.run({ threadId, resume });
      await client.run({ threadId, messages: [user("next")] });

      expect(providerObjections(agent.input.messages)).toEqual([]);
    },
  );

  it("knows its run ids", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const first = { threadId: "chat", runId: "first", state: { draft: "Dear" } };
    expect((await client.run({ ...first, messages: [user("u1")] })).last.runId).toBe("first");
    expect((await refusal(client.post({ ...first, messages: [user("other")] }))).code).toBe("run_id_reused");
    expect(agent.requests).toEqual([]);
  });

  it("holds an open lock, which can be answered once", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const threadId = "locked";
    expect((await refusal(client.post({ threadId, messages: [user("u2")] }))).code).toBe("interrupt_pending");
    agent.reply(run(result("c", "Paid.")));
    expect((await client.run({ threadId, ...resolve(true) })).last.type).toBe("RUN_FINISHED");
    expect((await refusal(client.post({ threadId, ...resolve(true) }))).code).toBe("interrupt_spent");

    expect(agent.inputs).toMatchObject([{ ...resolve(true), parentRunId: idle.locked.agentInput.runId }]);
    expect(approvalsIn(agent.requests[0])).toMatchObject([{ tool: "pay" }]);
  });

  it("takes that lock's answer by its own route, and starts the run", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    agent.reply(run(result("c", "Paid.")));
    const accepted = await (await answer(client, YES, "i", "locked")).json();
    await until(async () => (await client.thread("locked")).run.status === "completed");

    expect(accepted).toEqual({ decision: "approved", runId: (await client.thread("locked")).run.runId });
    expect(agent.inputs).toMatchObject([{ ...resolve(true), parentRunId: idle.locked.agentInput.runId }]);
    expect(approvalsIn(agent.requests[0])).toMatchObject([{ tool: "pay" }]);
    expect(await refusal(answer(client, YES, "i", "spent"))).toMatchObject({
      code: "interrupt_spent",
      decision: "approved",
    });
  });

  it("keeps that lock's expiry", async () => {
    const { client } = await restore(fixture, HOURS_LATER);
    expect((await refusal(client.post({ threadId: "locked", ...resolve(true) }))).code).toBe(
      "interrupt_expired",
    );
  });

  it("holds a spent lock, which stays spent", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const refused = await refusal(client.post({ threadId: "spent", ...resolve(true) }));
    expect([refused, agent.requests]).toMatchObject([{ code: "interrupt_spent", runId: "spender" }, []]);
  });

  it("holds a gated call, which an approval releases", async () => {
    const { agent, client } = await restore(fixture, MINUTES_LATER);
    const approval = resolve({ approved: true }, idle.held.view.interrupts[0].id);
    const { events } = await client.run({ threadId: "held", tools: fixture.agent.tools, ...approval });
    expect([events.slice(1, -1), agent.requests]).toMatchObject([call("c", "wire", '{"amount":5}'), []]);
  });

  it.each(["a request", "overdue alarms"])("ends the run that was live, when woken by %s", async (waker) => {
    const { agent, audit, client, ringAlarms } = await restore(fixture, MINUTES_LATER);
    await (waker === "a request" ? client.thread("live") : ringAlarms());
    await until(() => audit.some(({ runId, code }) => runId === "killed" && code === "relay_restarted"));
    await until(async () => (await usage(client)).runsInProgress === 0);

    const [first, ...rest] = live.frames;
    const { frames, last } = await client.replay({ threadId: "live", cursor: first.id });
    expect([frames.slice(0, -1), last]).toMatchObject([rest, { type: "RUN_ERROR", code: "relay_restarted" }]);
    const { messages } = await officialFold(eventsOf([first, ...frames]));
    expect(messages).toEqual(live.view.messages);
    expect(await client.thread("live")).toMatchObject({ messages, run: { runId: "killed", status: "failed" } });

    await client.run({ threadId: "live" });
    expect(agent.inputs.map((input) => input.messages.at(-1).content)).toEqual(["Half of CASE-4000 is.\n"]);
  });

  it("keeps the owner's counts", async () => {
    const { client } = await restore(fixture, 0);
    expect(await usage(client)).toEqual(fixture.usage);
  });

  it("loses its idle threads to their alarms once the retention time has passed", async () => {
    const { client, ringAlarms } = await restore(fixture, DEFAULT_LIMITS.retentionMs);
    await ringAlarms();
    expect((await list(client)).threads.map(({ threadId }) => threadId)).toEqual(["live"]);
  });

  it("has a value that spans rows", () => {
    const cells = fixture.objects.flatMap(({ tables }) => Object.values(tables).flat(2));
    expect(cells.some((cell) => cell?.latin1?.length === 1024 * 1024)).toBe(true);
  });

  it("holds nothing that the guard takes for a credential", async () => {
    const { agent, client, audit } = await startRelay();
    const text = JSON.stringify(fixture).replace(/[^ -~]+/g, " ");
    agent.reply(run(result("c", text)));
    await client.run();
    const { redactions } = await until(() => audit.find(({ type }) => type === "run"));
    // The scenario's own address, which shows that the guard read it.
    expect(Object.keys(redactions)).toEqual(["email"]);
  });
});
