import { describe, expect, it } from "vitest";
import { officialFold, until } from "../support/client.ts";
import { call, close, delta, finished, open, result, run, say, started } from "../support/events.ts";
import { startResumable } from "../support/resumable-agent.ts";

const lastIds = ({ requests }) => requests.map(({ method, headers }) => [method, headers["last-event-id"]]);

it("a resumable agent's run outlives a cut and then a reset, with one POST", async () => {
  const { agent, client, audit, begin, reset } = await startResumable();
  const { kept, stream } = await begin([started(), open("m"), delta("m", "One. ")]);
  kept.cut();
  kept.send(delta("m", "Two. "));
  await stream.until(({ text }) => text === "One. Two. ");
  await reset();
  kept.end(delta("m", "Three."), close("m"), finished({ usage: [{ totalTokens: 7 }] }));
  const rest = await client.replay({ cursor: stream.cursor });
  expect([rest.text, rest.last.type]).toEqual(["Three.", "RUN_FINISHED"]);
  expect(lastIds(agent)).toEqual([
    ["POST", undefined],
    ["GET", "3"],
    ["GET", undefined],
  ]);
  expect(audit.filter(({ type }) => type === "fault")).toMatchObject([{ kind: "restart", where: "rejoin" }]);
  expect((await client.thread()).messages.at(-1).content).toBe("One. Two. Three.");
});

describe("a cut", () => {
  const TEXT = "Žluť 🦊 ";
  const frameBytes = new TextEncoder().encode(`id: 10\ndata: ${JSON.stringify(delta("m", TEXT))}\n\n`).length;

  it.each(["reset", "close", "silence"])(
    "by %s at every byte of a frame loses and repeats nothing",
    async (how) => {
      const limits = how === "silence" ? { rejoinAfterMs: 10 } : {};
      const { agent, begin } = await startResumable({ limits });
      const { kept, stream } = await begin([started(), open("m"), ...Array(7).fill(delta("m", TEXT))]);
      // Each connection brings one whole frame, and a byte more of the next than the one before.
      kept.cuts = Array.from({ length: frameBytes }, (_, at) => ({ after: frameBytes + at, how }));
      kept.cut(how);
      kept.end(Array(frameBytes + 1).fill(delta("m", TEXT)), close("m"), finished());
      await stream.end();
      expect([stream.text, stream.last.type, kept.cuts]).toEqual([
        TEXT.repeat(frameBytes + 8),
        "RUN_FINISHED",
        [],
      ]);
      expect(new Set(agent.methods.slice(1))).toEqual(new Set(["GET"]));
    },
  );

  it.each(["reset", "close"])("by %s before the first frame, and again inside it, is outlived", async (how) => {
    const { agent, client } = await startResumable();
    agent.reply(run(say("m", "Hi."))).cuts = [0, 20].map((after) => ({ after, how }));
    const stream = await client.run();
    expect([stream.text, stream.last.type, agent.methods]).toEqual([
      "Hi.",
      "RUN_FINISHED",
      ["POST", "GET", "GET"],
    ]);
  });

  it("after a RUN_FINISHED that is not the last loses nothing", async () => {
    const { begin } = await startResumable();
    const { kept, stream } = await begin(run(say("a", "One.")));
    kept.cut();
    kept.end(run(say("b", "Two.")));
    expect((await stream.end()).text).toBe("One.Two.");
  });

  it.each([
    ["goes on", (_, kept) => kept.end(result("c", "Found."), finished()), "Found."],
    ["has ended", (_, kept) => kept.end(), undefined],
    ["has forgotten the run", (agent) => agent.runs.clear(), undefined],
  ])(
    "by a close after RUN_FINISHED, with a call unanswered, is checked if the agent %s",
    async (_, change, found) => {
      const { agent, begin, thread } = await startResumable();
      const { kept, stream } = await begin(run(call("c", "f", "{}")));
      kept.cut("close");
      change(agent, kept);
      const { last, events } = await stream.end();
      expect([last.type, events.find(({ content }) => content === "Found.")?.content]).toEqual([
        "RUN_FINISHED",
        found,
      ]);
      await until(async () => (await thread.dump()).includes('"unstopped":[]'));
      expect(agent.methods).toEqual(["POST", "GET"]);
    },
  );

  it("is outlived though the first GETs fail", async () => {
    const { agent, begin } = await startResumable();
    const { kept, stream } = await begin([started()]);
    const failures = [() => Promise.reject(new Error("down")), () => new Response(null, { status: 503 })];
    agent.instead.GET = () => failures.shift()?.();
    kept.cut();
    kept.end(finished());
    expect([(await stream.end()).last.type, agent.methods.length]).toEqual(["RUN_FINISHED", 4]);
  });
});

describe("a replay", () => {
  const WORDS = ["One. ", "Two. ", "Three. "];

  /** A run that was reset, and whose replay has stalled after its first word. */
  async function replaying() {
    const relay = await startResumable();
    const { kept, stream } = await relay.begin([started(), open("m")]);
    for (const word of WORDS) {
      kept.send(delta("m", word));
      await stream.until(({ text }) => text.endsWith(word));
    }
    await relay.reset();
    const after = [0, 1, 2].reduce((sum, index) => sum + kept.frame(index).length, 0);
    kept.cuts.push({ after, how: "silence" });
    await relay.client.thread();
    await until(() => kept.connection.after === 0);
    await kept.read();
    return { ...relay, kept, stream };
  }

  it("keeps every cursor good, for readers who come in the middle of it", async () => {
    const { client, kept, stream } = await replaying();
    expect((await client.thread()).messages.at(-1).content).toBe(WORDS.join(""));
    const readers = await Promise.all(stream.frames.map(({ id }) => client.listen({ cursor: id })));
    const catchUp = await client.listen();
    kept.cut();
    kept.end(delta("m", "Four."), close("m"), finished());
    const whole = [...stream.frames, ...(await readers.at(-1).end()).frames];
    for (const [index, reader] of readers.entries())
      expect((await reader.end()).frames).toEqual(whole.slice(index + 1));
    const { messages } = await officialFold((await catchUp.end()).events);
    expect(messages.at(-1).content).toBe("One. Two. Three. Four.");
  });

  it("outlives another reset", async () => {
    const { agent, client, kept, stream, thread } = await replaying();
    await thread.crash();
    kept.end(delta("m", "Four."), close("m"), finished());
    const rest = await client.replay({ cursor: stream.cursor });
    expect([rest.text, rest.last.type, agent.methods]).toEqual([
      "Four.",
      "RUN_FINISHED",
      ["POST", "GET", "GET"],
    ]);
  });

  it("can be cancelled, which keeps what was shown and stops the agent", async () => {
    const { client, kept, stream } = await replaying();
    await client.cancel("r");
    const rest = await client.replay({ cursor: stream.cursor });
    const { messages } = await officialFold([...stream.events, ...rest.events]);
    expect([messages.at(-1).content, rest.last.outcome]).toEqual([WORDS.join(""), { type: "cancelled" }]);
    await until(() => kept.isStopped);
  });

  it("is begun by the alarm when no client comes", async () => {
    const { begin, thread, audit } = await startResumable();
    const { kept } = await begin([started()]);
    await until(async () => (await thread.alarm()) < Date.now() + 60_000 && thread.alarm());
    await thread.crash();
    kept.end(say("m", "Alone."), finished());
    await thread.fireAlarm();
    expect(await until(() => audit.find(({ type }) => type === "run"))).toMatchObject({ status: "completed" });
  });
});
