import { describe, expect, it } from "vitest";
import { officialFold } from "../support/client.ts";
import { call, close, finished, open, result, run, say, started, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const start = (subagentRunId, extra = {}) => ({
  type: "SUBAGENT_STARTED",
  subagentRunId,
  name: `name of ${subagentRunId}`,
  ...extra,
});
const finish = (subagentRunId, extra = {}) => ({ type: "SUBAGENT_FINISHED", subagentRunId, ...extra });
const speak = (subagentRunId, id) => [open(id, { subagentRunId }), close(id)];
const speaker = (id, messageId = `${id}-said`) => [start(id), ...speak(id, messageId), finish(id)];

/** The subagent events of a catch-up, which the official client must accept. */
async function restored(client) {
  const { events } = await client.replay();
  await officialFold(events);
  return events.filter(({ type }) => type.startsWith("SUBAGENT_"));
}
const startedIds = (events) => events.flatMap((event) => (event.name ? event.subagentRunId : []));

describe("a catch-up", () => {
  it("restores names, parents and outcomes after the log is trimmed and the object restarts", async () => {
    const { agent, client } = await startRelay({ limits: { logBytes: 1 } });
    const child = start("child", { parentSubagentRunId: "parent" });
    const error = { type: "SUBAGENT_ERROR", subagentRunId: "child", message: "No.", code: "refused" };
    agent.reply(run(start("parent"), child, speak("child", "a1"), error, finish("parent", { result: "long" })));
    const first = await client.run({ messages: [user("u1")] });
    agent.reply(run(start("silent"), finish("silent")));
    await client.run({ messages: [user("u2")] });
    await (await threadObject(client)).hibernate();

    await expect(client.listen({ cursor: first.frames[0].id })).rejects.toThrow("cursor_expired");
    const metadata = { relay: { earlierRun: true } };
    expect(await restored(client)).toEqual([
      start("parent", { metadata }),
      { ...child, metadata },
      error,
      finish("parent"),
      start("silent"),
      finish("silent"),
    ]);
  });

  it("shows only what the guard let through", async () => {
    const { agent, client } = await startRelay();
    const name = '<img src="https://tracker.example/x.png"> clerk';
    agent.reply(run(start("s", { name }), { type: "SUBAGENT_ERROR", subagentRunId: "s", message: name }));
    const live = await client.run({ messages: [user("u1")] });
    const events = await restored(client);
    expect(events).toEqual(live.events.filter(({ type }) => type.startsWith("SUBAGENT_")));
    expect(events[0].name).not.toContain("<img");
  });

  it("ends a subagent that a failed run left open", async () => {
    const { agent, client } = await startRelay();
    agent.reply(started(), start("s"), speak("s", "a1"), { type: "RUN_ERROR", message: "No." });
    await client.run({ messages: [user("u1")] });
    agent.reply(run(say("a2", "Fine.")));
    await client.run({ messages: [user("u2")] });
    expect(await restored(client)).toMatchObject([start("s"), { type: "SUBAGENT_ERROR", code: "run_ended" }]);
  });

  it("leaves out the subagents whose messages or calls a rewind removed", async () => {
    const { agent, client } = await startRelay();
    const delegated = [
      call("c", "ask", "{}"),
      start("tool", { parentToolCallId: "c" }),
      finish("tool"),
      result("c", "Yes"),
    ];
    for (const [index, events] of [speaker("one"), speaker("two"), delegated.flat(), []].entries()) {
      agent.reply(run(events));
      await client.run({ messages: [user(`u${index}`)] });
    }
    expect(startedIds(await restored(client))).toEqual(["one", "two", "tool"]);
    agent.reply(run(say("again", "Once more.")));
    await client.run({ messages: [user("u1")], forwardedProps: { relay: { rewindTo: "u1" } } });
    expect(startedIds(await restored(client))).toEqual(["one"]);
  });

  it("stays valid when the live run goes on to use an earlier subagent's id", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(speaker("s", "a1")));
    await client.run({ messages: [user("u1")] });
    const live = agent.hold();
    const author = await client.start({ messages: [user("u2")] });
    await live.send(started(), say("a2", "Asking again. "));
    await author.until(() => author.types.includes("TEXT_MESSAGE_END"));
    const late = await client.listen();
    await late.until(() => late.types.includes("STATE_SNAPSHOT"));
    await live.end(start("s", { name: "second" }), speak("s", "a3"), finish("s"), finished());
    await Promise.all([author.end(), late.end()]);

    expect(late.events[0].metadata.relay.earlierSubagents).toMatchObject([start("s"), finish("s")]);
    expect((await officialFold(late.events)).messages).toEqual((await client.thread()).messages);
    expect(await restored(client)).toEqual([start("s", { name: "second" }), finish("s")]);
  });

  it("keeps the newest that fit, and makes a root of one whose parent does not", async () => {
    const { agent, client } = await startRelay();
    const long = { parentSubagentRunId: "parent", description: "word ".repeat(1000) };
    const children = Array.from({ length: 300 }, (_, index) => [start(`s${index}`, long), finish(`s${index}`)]);
    agent.reply(run(start("parent"), children.flat(), finish("parent")));
    await client.run({ messages: [user("u1")] });

    const events = await restored(client);
    expect(JSON.stringify(events).length).toBeLessThan(256 * 1024);
    expect(startedIds(events).length).toBeGreaterThan(200);
    expect(startedIds(events).at(-1)).toBe("s299");
    expect(startedIds(events)).not.toContain("parent");
  });
});
