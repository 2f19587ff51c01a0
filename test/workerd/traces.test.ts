import { describe, expect, it } from "vitest";
import { RunSpans } from "../../src/run/spans.ts";
import { ASK, resolve } from "../support/approvals.ts";
import { sleep, until } from "../support/client.ts";
import {
  call,
  delta,
  finished,
  interrupted,
  open,
  result,
  run,
  say,
  started,
  state,
  user,
} from "../support/events.ts";
import { choose, message, scriptedHook } from "../support/queue.ts";
import { Receiver, status } from "../support/receiver.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT = "00f067aa0ba902b7";
const within = (flags) => ({ traceparent: `00-${TRACE}-${PARENT}-${flags}` });

function collector(respond) {
  const receiver = new Receiver(respond);
  const spans = () =>
    receiver.delivered
      .flatMap(({ resourceSpans }) => resourceSpans[0].scopeSpans[0].spans)
      .map((span) => ({
        ...span,
        ...Object.fromEntries(span.attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      }));
  return {
    receiver,
    spans,
    url: receiver.url,
    exported: (count = 1) => until(() => spans().length >= count && spans()),
  };
}

describe("a traced run", () => {
  it("is one span between the client's and the agent's, with its calls and subagents, and no content", async () => {
    const { url, receiver, exported } = collector();
    const { agent, client } = await startRelay({ telemetry: { url, headers: { "X-Key": "k" } } });
    const sub = { subagentRunId: "s" };
    agent.reply(
      started(),
      call("c", "research", '{"topic":"PRIVATE"}'),
      { type: "SUBAGENT_STARTED", ...sub, name: "researcher", description: "PRIVATE", parentToolCallId: "c" },
      call("d", "search", "{}").map((event) => ({ ...event, ...sub })),
      { ...result("d", "PRIVATE"), ...sub },
      { type: "SUBAGENT_ERROR", ...sub, message: "PRIVATE", code: "PRIVATE words" },
      result("c", "PRIVATE"),
      state({ note: "PRIVATE" }),
      say("m", "PRIVATE"),
      { ...run().at(-1), usage: [{ provider: "acme", model: "m1", inputTokens: 7, outputTokens: 3 }] },
    );
    await client.run({ runId: "r", messages: [user("u", "PRIVATE")] }, within("01"));

    const [root, research, researcher, search] = await exported();
    expect(root).toMatchObject({
      traceId: TRACE,
      parentSpanId: PARENT,
      name: "invoke_agent default",
      "gen_ai.provider.name": "acme",
      "gen_ai.conversation.id": "t",
      "gen_ai.usage.input_tokens": "7",
      "gen_ai.usage.output_tokens": "3",
      "gen_ai.response.time_to_first_chunk": expect.any(Number),
      "agui.run.status": "completed",
    });
    expect(agent.requests[0].headers.traceparent).toBe(`00-${TRACE}-${root.spanId}-01`);
    expect([research, researcher, search]).toMatchObject([
      { name: "execute_tool research", parentSpanId: root.spanId, "gen_ai.tool.call.id": "c" },
      { name: "invoke_agent researcher", parentSpanId: research.spanId, "error.type": "agent_error" },
      { name: "execute_tool search", parentSpanId: researcher.spanId },
    ]);
    expect([receiver.attempts[0].body.includes("PRIVATE"), receiver.attempts[0].headers.get("X-Key")]).toEqual([
      false,
      "k",
    ]);
  });

  it("has a span for the call that it was approved to make", async () => {
    const { url, exported } = collector();
    const { agent, client } = await startRelay({ telemetry: { url: `${url}/v1/traces` } });
    agent.reply(started(), call("c", "pay", "{}"), interrupted(ASK));
    await client.run({ messages: [user("u")] });
    agent.reply(run(result("c", "sent")));
    await client.run(resolve(true));
    expect((await exported(4)).map((span) => span["agui.run.status"] ?? span.name)).toEqual([
      "interrupted",
      "execute_tool pay",
      "completed",
      "execute_tool pay",
    ]);
  });

  it("has only the counts that the agent gave, and none that a collector would refuse", async () => {
    const { url, exported } = collector();
    const { agent, client } = await startRelay({ telemetry: { url } });
    const most = Number.MAX_SAFE_INTEGER;
    const usages = [
      [{ model: "m".repeat(500), totalTokens: 5 }],
      [{ outputTokens: 0 }],
      [{ model: "a", inputTokens: most }, { model: "b", inputTokens: most }, { model: "c" }],
    ];
    for (const usage of usages) {
      agent.reply(started(), finished({ usage }));
      await client.run();
    }
    const spans = await exported(3);
    expect(
      spans.map((span) => [span["gen_ai.usage.input_tokens"], span["gen_ai.usage.output_tokens"]]),
    ).toEqual([
      [undefined, undefined],
      [undefined, "0"],
      [String(most), undefined],
    ]);
    expect(spans[0]["gen_ai.response.model"]).toHaveLength(128);
  });

  it("marks the calls and subagents that its failure cut off", async () => {
    const { url, exported } = collector();
    const { agent, client } = await startRelay({ telemetry: { url } });
    const researcher = { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "researcher" };
    const answer = agent
      .hold()
      .send(started(), call("a", "done", "{}"), result("a", "1"), call("b", "hung", "{}"), researcher);
    const stream = await client.start({});
    await stream.until(({ events }) => events.some(({ type }) => type === "SUBAGENT_STARTED"));
    await sleep(20);
    answer.cut();
    const [root, ...children] = await exported();
    expect(children.map((span) => [span["error.type"], span.endTimeUnixNano === root.endTimeUnixNano])).toEqual(
      [
        [undefined, false],
        ["run_ended", true],
        ["run_ended", true],
      ],
    );
  });

  it("has its span even if it is refused or cancelled in the queue", async () => {
    const { url, exported } = collector();
    const { beforeRun, verdicts } = scriptedHook();
    const { agent, client } = await startRelay({ telemetry: { url }, beforeRun });
    const answer = agent.hold().send(started());
    await client.start(message("live"));
    verdicts.refused = false;
    for (const runId of ["refused", "cancelled"])
      await client.start(message(runId, choose("queue")), within("01"));
    await client.cancel("cancelled");
    answer.end(finished());
    const spans = await exported(3);
    expect(
      spans.map((span) => [
        span["agui.run.id"],
        span["agui.run.status"],
        span["error.type"],
        span.parentSpanId,
      ]),
    ).toEqual([
      ["cancelled", "cancelled", undefined, PARENT],
      ["live", "completed", undefined, undefined],
      ["refused", "failed", "forbidden", PARENT],
    ]);
  });

  it("is exported as an error if a reset ends it", async () => {
    const { url, exported } = collector();
    const { agent, client } = await startRelay({ telemetry: { url } });
    agent.hold().send(started(), open("m"), delta("m", "Half. "));
    await (await client.start({}, within("01"))).until(({ text }) => text !== "");
    await (await threadObject(client)).crash();
    await client.thread();
    const spanId = agent.requests[0].headers.traceparent.split("-")[2];
    expect(await exported()).toMatchObject([{ spanId, "error.type": "relay_restarted", status: { code: 2 } }]);
  });
});

it("a child's error outlasts whatever closes it again", () => {
  const traced = { trace: { traceId: TRACE, spanId: PARENT }, agent: { key: "a" }, startedAt: 1 };
  const spans = new RunSpans(traced, () => undefined);
  const [start, end] = call("c", "pay");
  const sub = { subagentRunId: "s", name: "researcher" };
  const events = [
    ...[start, { ...result("c", ""), metadata: { relay: { error: "Cancelled." } } }, end, result("c", "")],
    ...["SUBAGENT_STARTED", "SUBAGENT_ERROR", "SUBAGENT_FINISHED"].map((type) => ({ type, ...sub })),
  ];
  for (const event of events) spans.observe(event, 2);
  expect(spans.finish(finished(), 3).map(({ error }) => error)).toEqual([undefined, "not_run", "agent_error"]);
});

it("sampling follows the client, and else sampleRatio", async () => {
  const { url, exported } = collector();
  const { agent, client } = await startRelay({ telemetry: { url, sampleRatio: 0 } });
  await client.run({ runId: "unsampled" }, within("00"));
  await client.run({ runId: "untraced" });
  await client.run({ runId: "sampled" }, within("01"));
  expect((await exported()).map((span) => span["agui.run.id"])).toEqual(["sampled"]);
  expect(agent.requests.map(({ headers }) => headers.traceparent)).toEqual([
    within("00").traceparent,
    expect.stringMatching(/-00$/),
    expect.stringMatching(/-01$/),
  ]);
});

it("a collector that hangs gets one request at a time, delays no run, and is reported once it fails", async () => {
  const { url, receiver } = collector();
  receiver.respond = undefined;
  const { client, audit } = await startRelay({ telemetry: { url } });
  for (let count = 0; count < 8; count++) expect((await client.run()).last.type).toBe("RUN_FINISHED");
  expect(receiver.attempts).toHaveLength(1);
  receiver.respond = status(503);
  await until(() => receiver.attempts.length === 2);
  expect(await until(() => audit.find(({ type }) => type === "fault"))).toMatchObject({
    kind: "collector",
    error: "It answered with HTTP 503.",
  });
});
