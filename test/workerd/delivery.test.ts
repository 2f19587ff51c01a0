import { describe, expect, it } from "vitest";
import { refusal, sleep, until } from "../support/client.ts";
import { close, delta, finished, open, result, run, say, started, state, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { now } from "../support/tokens.ts";

const events = (client, query = "", headers = {}) =>
  client.request("GET", `${client.threadPath()}/events${query}`, { headers });

describe("cursors", () => {
  it("come from Last-Event-ID, or else from the query", async () => {
    const { client } = await startRelay();
    const { frames } = await client.run();
    const ids = async (response) => (await (await response).text()).match(/(?<=^id: ).*/gm);

    expect(await ids(events(client, `?cursor=${frames[2].id}`))).toEqual(frames.slice(3).map(({ id }) => id));
    expect(await ids(events(client, `?cursor=${frames[0].id}`, { "Last-Event-ID": frames[3].id }))).toEqual([
      frames[4].id,
    ]);
  });

  it("are refused if malformed, never issued, or from another thread", async () => {
    const { client } = await startRelay();
    const { cursor } = await client.run();
    const foreign = (await client.run({ threadId: "other" })).cursor;

    expect(await refusal(events(client, "?cursor=7"))).toMatchObject({ status: 400, code: "invalid_cursor" });
    expect(await refusal(events(client, `?cursor=${cursor}0`))).toMatchObject({
      status: 400,
      code: "invalid_cursor",
    });
    expect(await refusal(events(client, `?cursor=${foreign}`))).toMatchObject({
      status: 410,
      code: "cursor_expired",
    });
  });
});

describe("a catch-up", () => {
  it("is empty for a new thread, and stores nothing", async () => {
    const { client } = await startRelay();
    expect((await client.replay()).frames).toEqual([]);
    expect(await (await threadObject(client)).tables()).toEqual([]);
  });

  it("announces a live run's subagents without their results", async () => {
    const { agent, client } = await startRelay();
    const subagent = (edge, extra) => ({ type: `SUBAGENT_${edge}`, subagentRunId: "s", ...extra });
    const answer = agent
      .hold()
      .send(started(), subagent("STARTED", { name: "n" }), subagent("FINISHED", { result: "large" }));
    await (await client.start()).until(({ types }) => types.includes("SUBAGENT_FINISHED"));
    const joiner = await client.listen();
    answer.end(finished());
    expect((await joiner.end()).events.slice(3, 5)).toEqual([
      subagent("STARTED", { name: "n" }),
      subagent("FINISHED"),
    ]);
  });

  it("restates the thread, with an id on its last frame alone", async () => {
    const { client } = await startRelay();
    await client.run({ messages: [user("u1")] });
    const { cursor } = await client.run({ messages: [user("u2")] });
    const stream = await client.replay();

    expect(stream.types).toEqual(["RUN_STARTED", "MESSAGES_SNAPSHOT", "STATE_SNAPSHOT", "RUN_FINISHED"]);
    expect(stream.frames.map(({ id }) => id)).toEqual([undefined, undefined, undefined, cursor]);
  });
});

describe("following", () => {
  it("carries one run after another, from before the thread exists", async () => {
    const { client } = await startRelay();
    const follower = await client.listen({ follow: true });
    const runs = [await client.run({ messages: [user("u1")] }), await client.run({ messages: [user("u2")] })];
    await follower.until(({ cursor }) => cursor === runs[1].cursor);
    expect(follower.frames).toEqual(runs.flatMap(({ frames }) => frames));
    await follower.hangUp();
  });

  it("sends comments while nothing happens, and ends when the token expires", async () => {
    const { relogin } = await startRelay({ limits: { heartbeatMs: 50 } });
    const follower = await (await relogin({ exp: now() + 2 })).replay({ follow: true });
    expect(follower.comments).toBeGreaterThan(2);
  });

  it("outlives its token to the end of the run in progress, and no further", async () => {
    const { agent, client, relogin } = await startRelay();
    const answer = agent.hold();
    const first = await client.start({ runId: "r1" });
    const exp = now() + 2;
    const follower = await (await relogin({ exp })).listen({ follow: true });
    await until(() => now() >= exp);
    answer.end(run(say("a1", "Late.")));
    await first.end();
    await client.run({ runId: "r2" });

    expect((await follower.end()).last).toMatchObject({ type: "RUN_FINISHED", runId: "r1" });
  });
});

describe("batches", () => {
  it("merge a burst of deltas into few events and fewer rows", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold().send(started(), open("m"));
    for (let index = 0; index < 2000; index++) answer.send(delta("m", `${index} `));
    answer.end(close("m"), finished());
    const stream = await client.run();

    expect(stream.text).toBe(Array.from({ length: 2000 }, (_, index) => `${index} `).join(""));
    expect(stream.events.length).toBeLessThan(200);
    const [{ rows }] = await (await threadObject(client)).sql("SELECT count(*) AS rows FROM log");
    expect(rows).toBeLessThan(stream.events.length);
  });

  it("take a message's end and the run's in one write, if they come close together", async () => {
    const { agent, client } = await startRelay({ limits: { flushMs: 5 } });
    const answer = agent.hold().send(started(), open("m"), delta("m", "Done. "));
    const stream = await (await client.start()).until(({ text }) => text === "Done. ");
    await sleep(10);
    answer.send(close("m")).end(finished());
    await stream.end();
    const rows = await (await threadObject(client)).sql("SELECT CAST(body AS TEXT) AS text FROM log");
    expect(rows.at(-1).text).toMatch(/TEXT_MESSAGE_END.*RUN_FINISHED/s);
  });

  it("are stored before they are sent", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold().send(started(), open("m"));
    const stream = await client.start();
    const thread = await threadObject(client);
    for (const word of ["one.", "two.", "three."]) {
      answer.send(delta("m", word));
      await stream.until(({ text }) => text.endsWith(word));
      expect(await thread.dump()).toContain(word);
    }
    answer.end(finished());
    await stream.end();
  });

  it("wait until storage confirms them, and so does the request to the agent", async () => {
    const { agent, client } = await startRelay();
    const thread = await threadObject(client);
    const rows = async () => (await thread.sql("SELECT key FROM log")).length;
    let isHeld = true;
    await thread.holdConfirmations(() => isHeld);
    const answer = agent.hold().send(started(), open("m"), delta("m", "One."));
    const stream = await client.start();
    const reading = stream.end();
    await sleep(100);
    expect([await rows(), stream.events, agent.requests]).toEqual([1, [], []]);

    isHeld = false;
    await until(() => stream.text === "One.");
    isHeld = true;
    answer.send(delta("m", " Two."));
    await until(async () => (await thread.dump()).includes(" Two."));
    await sleep(100);
    expect(stream.text).toBe("One.");

    isHeld = false;
    answer.end(close("m"), finished());
    expect((await reading).text).toBe("One. Two.");
  });

  it("keep every row under 2 MB, and larger values come back whole after a restart", async () => {
    const { agent, client } = await startRelay();
    const large = (letter) => `${letter}é😀 `.repeat(400_000);
    agent.reply(run(result("c", large("r")), state({ text: large("s") })));
    const first = await client.run({ messages: [user("u", large("u"))] });
    const thread = await threadObject(client);
    await thread.crash();

    const [{ largest }] = await thread.sql(
      "SELECT max(length(body)) AS largest FROM (SELECT body FROM log UNION ALL SELECT body FROM documents)",
    );
    expect(largest).toBeLessThan(2_000_000);
    const { messages, state: stored } = await client.thread();
    expect([
      messages[0].content === large("u"),
      messages[1].content === large("r"),
      stored.text === large("s"),
    ]).toEqual([true, true, true]);
    const replayed = await client.replay({ cursor: first.frames[0].id });
    expect(JSON.stringify(replayed.frames) === JSON.stringify(first.frames.slice(1))).toBe(true);
  });
});

describe("subscribers", () => {
  it("are capped by dropping the oldest, with a reset rather than a clean end", async () => {
    const { agent, client } = await startRelay({ limits: { subscribers: 2 } });
    const answer = agent.hold();
    const oldest = await (await client.start()).until(({ events }) => events.length > 0);
    const others = [await client.listen(), await client.listen()];
    await expect(oldest.end()).rejects.toThrow();
    answer.end(run(say("m", "Hi.")));
    for (const stream of others) expect((await stream.end()).text).toBe("Hi.");
  });

  it("that read late get everything from storage, and delay nobody", async () => {
    const { agent, client } = await startRelay();
    const answer = agent.hold();
    const prompt = await client.start();
    const late = await events(client);
    answer.send(started(), open("m"));
    for (let index = 0; index < 30; index++) answer.send(delta("m", "word ".repeat(20_000)));
    answer.end(close("m"), finished());

    expect((await prompt.end()).text).toHaveLength(3_000_000);
    expect((await late.text()).match(/word /g)).toHaveLength(600_000);
  });
});

describe("storage", () => {
  it("carries its format's version, and a newer one is refused untouched", async () => {
    const { client } = await startRelay();
    await client.run();
    const thread = await threadObject(client);
    expect(await thread.sql("SELECT version FROM format")).toEqual([{ version: 4 }]);

    await thread.sql("DROP VIEW format; CREATE VIEW format AS SELECT 99 AS version");
    const stored = await thread.dump();
    await thread.crash();
    expect(await refusal(client.post())).toMatchObject({
      status: 500,
      code: "misconfigured",
      message: expect.stringContaining("format 99"),
    });
    expect(await thread.dump()).toBe(stored);
  });
});
