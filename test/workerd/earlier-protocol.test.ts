import { describe, expect, it } from "vitest";
import { refusal, Stream } from "../support/client.ts";
import { call, close, delta, finished, open, result, run, say, started, user } from "../support/events.ts";
import { asking, fileOf, startWithFiles, upload } from "../support/files.ts";
import { startRelay } from "../support/relay.ts";

const post = (client, input, protocol = "0") =>
  client.request("POST", `${client.agentPath}?protocol=${protocol}`, {
    body: { threadId: "t", runId: "r", messages: [user("u")], ...input },
  });
const listen = (client, headers) =>
  client.request("GET", `${client.threadPath()}/events?protocol=0`, { headers });
const whole = async (responding) => (await Stream.of(responding)).end();

describe("?protocol=0", () => {
  it("ends a cancelled run with an error, live or queued, under the same cursors", async () => {
    const { agent, client } = await startRelay({ agent: { whileRunning: "queue" } });
    agent.hold().send(started(), open("a"), delta("a", "Once. "));
    const live = await (await Stream.of(post(client))).until(({ text }) => text);
    const { cursor } = live;
    const queued = await Stream.of(post(client, { runId: "q", messages: [user("v")] }));
    await client.cancel("q");
    await client.cancel("r");
    for (const stream of [live, queued])
      expect((await stream.end()).last).toMatchObject({ type: "RUN_ERROR", code: "cancelled" });
    const current = await client.replay({ cursor });
    expect([current.cursor, current.last.outcome]).toEqual([live.cursor, { type: "cancelled" }]);
    expect(live.events[0]).not.toHaveProperty("protocolVersion");
  });

  it("gives files, results, reasoning, activities and subagents in forms that 0.x has", async () => {
    const { agent, client } = await startWithFiles();
    const { part } = await upload(client, fileOf());
    const activity = { type: "ACTIVITY_SNAPSHOT", messageId: "p", activityType: "plan", content: { step: 1 } };
    agent.reply(
      run(
        { type: "REASONING_MESSAGE_START", messageId: "why", role: "reasoning" },
        { type: "REASONING_MESSAGE_CONTENT", messageId: "why", delta: "Hm." },
        { type: "REASONING_MESSAGE_END", messageId: "why" },
        { type: "SUBAGENT_STARTED", subagentRunId: "s", name: "scout" },
        { type: "SUBAGENT_FINISHED", subagentRunId: "s" },
        call("c", "look", "{}"),
        result(
          "c",
          ["one", "two"].map((text) => ({ type: "text", text })),
        ),
        activity,
        say("a", "Done."),
      ),
    );
    const messages = [asking("u", { ...part, metadata: { filename: "a.png" } })];
    const live = await whole(post(client, { messages }));
    expect(live.ofType("TOOL_CALL_START")).toMatchObject([{ parentMessageId: "c" }]);
    expect(live.ofType("TOOL_CALL_RESULT")).toMatchObject([{ content: "one\ntwo" }]);
    expect(live.ofType("CUSTOM").map(({ value }) => value.type)).toEqual([
      "SUBAGENT_STARTED",
      "SUBAGENT_FINISHED",
    ]);

    const restated = await whole(listen(client));
    const file = {
      type: "binary",
      mimeType: "image/png",
      url: expect.stringContaining("/v1/files/"),
      filename: "a.png",
    };
    expect(restated.ofType("MESSAGES_SNAPSHOT").at(-1).messages).toMatchObject([
      { id: "u", content: [{ type: "text" }, file] },
      { id: "c" },
      { content: "one\ntwo" },
      { id: "a" },
    ]);
    expect(restated.ofType("ACTIVITY_SNAPSHOT")).toEqual([activity]);
    expect(restated.frames.filter(({ id }) => id)).toEqual([restated.frames.at(-1)]);
  });

  it("streams a catch-up's open text and call again, in place of holding them twice", async () => {
    const { agent, client } = await startRelay();
    const [start, args, end] = call("c", "look", '{"q":"x"}');
    const answer = agent.hold().send(started(), start, args, open("a"), delta("a", "Once. "));
    await (await client.start({ messages: [user("u")] })).until(({ text }) => text);
    const joined = await (await Stream.of(listen(client))).until(({ cursor }) => cursor);
    answer.end(delta("a", "Twice."), close("a"), end, finished());
    await joined.end();
    expect(joined.ofType("MESSAGES_SNAPSHOT")[0].messages).toMatchObject([{ id: "u" }, { toolCalls: [] }]);
    const streamed = joined.ofType("TOOL_CALL_ARGS").map((event) => event.delta);
    expect([joined.text, streamed.join("")]).toEqual(["Once. Twice.", '{"q":"x"}']);
  });

  it("is refused over a WebSocket, as is an unknown version before anything runs", async () => {
    const { agent, client } = await startRelay();
    for (const request of [post(client, {}, "2"), listen(client, { Upgrade: "websocket" })])
      expect(await refusal(request)).toMatchObject({
        status: 400,
        message: expect.stringContaining("?protocol"),
      });
    expect(agent.requests).toEqual([]);
  });
});
