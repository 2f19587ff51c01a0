import { describe, expect, it } from "vitest";
import { refusal, until } from "../support/client.ts";
import { call, finished, interrupted, run, say, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const runs = (client, query = "") => client.json("GET", `${client.threadPath()}/runs${query}`);
const time = expect.stringMatching(/^\d{4}-.*Z$/);

describe("a thread's runs", () => {
  it("are listed newest first, and a run that starts between pages shifts nothing", async () => {
    const { client } = await startRelay();
    for (const runId of ["a", "b", "c"]) await client.run({ runId, messages: [user(runId)] });
    const first = await runs(client, "?limit=2");
    await client.run({ runId: "d", messages: [user("d")] });
    const second = await runs(client, `?limit=2&page=${first.nextPage}`);
    expect([first, second].map((page) => page.runs.map(({ runId }) => runId))).toEqual([["c", "b"], ["a"]]);
    expect(second.nextPage).toBeNull();
  });

  it("say what each did, and why one failed", async () => {
    const { agent, client } = await startRelay();
    const usage = [{ model: "m", inputTokens: 3, outputTokens: 4 }];
    agent.reply(started(), say("m", "Hi."), finished({ usage }));
    const { events } = await client.run({ runId: "good", messages: [user("u")] });
    agent.reply(started(), { type: "RUN_ERROR", code: "boom", message: "It broke." });
    await client.run({ runId: "bad", messages: [user("v")] });

    const [bad, good] = (await runs(client)).runs;
    expect(bad).toMatchObject({ status: "failed", error: { code: "boom", message: "It broke." }, usage: [] });
    expect(good).toEqual({
      runId: "good",
      status: "completed",
      startedAt: time,
      endedAt: time,
      error: null,
      usage,
      traceId: events[0].metadata.trace_id,
      messageIds: ["u", "m"],
      decisions: [],
      subagents: [],
    });
  });

  it("hold the user's decisions and the subagents", async () => {
    const { agent, client } = await startRelay();
    agent.reply(
      started(),
      call("c", "pay", "{}"),
      interrupted({ id: "i", reason: "tool_call", toolCallId: "c" }),
    );
    const [{ id }] = (await client.run({ messages: [user("u")] })).last.outcome.interrupts;
    agent.reply(
      run(
        { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "clerk" },
        { type: "SUBAGENT_FINISHED", subagentRunId: "s" },
      ),
    );
    await client.run({ resume: [{ interruptId: id, status: "resolved", payload: { approved: true } }] });

    expect((await runs(client)).runs[0]).toMatchObject({
      decisions: [{ interruptId: id, decision: "approved", toolCallId: "c", tool: "pay" }],
      subagents: [{ subagentRunId: "s", name: "clerk", status: "completed" }],
    });
  });

  it.each(["limit=0", "limit=201", "limit=x", "page=3", "page=r-1"])(
    "are not listed for ?%s",
    async (query) => {
      const { client } = await startRelay();
      expect(await refusal(client.request("GET", `${client.threadPath()}/runs?${query}`))).toMatchObject({
        code: "invalid_input",
        message: expect.stringContaining(`?${query.split("=")[0]}`),
      });
    },
  );
});

it("the thread list gives each thread's status, and filters by it", async () => {
  const { agent, client } = await startRelay();
  const list = async (query = "") => (await client.json("GET", `${client.agentPath}/threads${query}`)).threads;
  agent.reply(started(), interrupted({ id: "i", reason: "r" }));
  await client.run({ threadId: "asks" });
  await client.run({ threadId: "done" });
  await until(async () => (await list()).every(({ status }) => status !== "running"));
  expect((await list()).map(({ status }) => status)).toEqual(["completed", "interrupted"]);
  expect(await list("?status=interrupted&limit=1")).toMatchObject([{ threadId: "asks" }]);
});

it("a queued run shows in its header, the 202, the thread and the list of runs, until the queue is full", async () => {
  const Origin = "https://app.example";
  const { agent, client } = await startRelay({
    origins: [Origin],
    agent: { whileRunning: "queue" },
    limits: { queuedRuns: 2 },
  });
  const answer = agent.hold().send(started());
  const live = await client.start({ runId: "a", messages: [user("a")] });
  const queued = await client.start({ runId: "b", messages: [user("b")] }, { Origin });
  const accepted = await client.post({ runId: "c", messages: [user("c")] }, { Prefer: "respond-async" });

  expect([live, queued].map(({ response }) => response.headers.get("Relay-Run-Status"))).toEqual([
    null,
    "queued",
  ]);
  expect(queued.response.headers.get("Access-Control-Expose-Headers")).toContain("Relay-Run-Status");
  expect(await accepted.json()).toMatchObject({ runId: "c", status: "queued" });
  expect((await client.thread()).queued).toEqual(
    ["b", "c"].map((runId) => ({ runId, messages: [user(runId)] })),
  );
  expect((await runs(client)).runs[0]).toMatchObject({
    runId: "c",
    status: "queued",
    startedAt: null,
    endedAt: null,
  });
  expect(await refusal(client.post({ messages: [user("d")] }))).toMatchObject({
    status: 429,
    code: "rate_limited",
    limit: "queuedRuns",
  });

  await client.cancel("c");
  answer.end(finished());
  await Promise.all([live.end(), queued.end()]);
  expect((await runs(client)).runs[0]).toMatchObject({ runId: "c", status: "cancelled", startedAt: null });
});
