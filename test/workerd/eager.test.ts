import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { officialFold, refusal, sleep, until } from "../support/client.ts";
import { stopClock } from "../support/clock.ts";
import { call, close, delta, finished, open, started, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const EAGER = { agent: { delivery: "eager" }, claims: { exp: 4e9 }, limits: { flushMs: 0 } };

/** A run in mid-text. The clock is stopped, so what was sent ahead stays unstored until the test moves it. */
async function midText(options = EAGER) {
  const clock = await stopClock();
  const relay = await startRelay(options);
  const answer = relay.agent.hold().send(started(), open("m"), delta("m", "Stored, "));
  const stream = await relay.client.start({ runId: "r", messages: [user("u")] });
  await stream.until(({ text }) => text === "Stored, ");
  const write = async (...texts) => {
    for (const text of texts) {
      answer.send(delta("m", text));
      await stream.until((read) => read.text.endsWith(text));
    }
  };
  return { ...relay, clock, answer, stream, write, thread: await threadObject(relay.client) };
}

describe("eager delivery", () => {
  it("sends text before it is stored, and stores it within a second, in one write", async () => {
    const { clock, write, thread } = await midText();
    await write("one, ", "two, ", "three, ");
    expect(await thread.dump()).not.toContain("one, ");
    clock.set(1000);
    await until(async () => (await thread.dump()).includes("one, "));
    expect((await thread.dump()).match(/one, two, three, /g)).toHaveLength(1);
  });

  it("sends text ahead with its guarded metadata, unless that is large", async () => {
    const { answer, client, stream, thread } = await midText();
    const send = async (text, metadata) => {
      answer.send({ ...delta("m", text), metadata });
      await stream.until((read) => read.text.endsWith(text));
    };
    const source = { model: "small", card: "4111 1111 1111 1111" };
    await send("one, ", { source });
    // The guard holds all of this one back.
    answer.send({ ...delta("m", "4"), metadata: { source } });
    await send("2, ", { source });
    await send("three, ", { turn: 2 });
    expect(await thread.dump()).not.toContain("one, ");
    await send("four, ", { long: "word ".repeat(200) });
    expect(await thread.dump()).toContain("four, ");

    const guarded = { source: { ...source, card: "‹redacted-card›" } };
    expect(stream.events.slice(-4, -1)).toMatchObject([
      { delta: "one, ", metadata: guarded },
      { delta: "42, ", metadata: guarded },
      { delta: "three, ", metadata: { turn: 2 } },
    ]);
    expect((await client.thread()).messages[1].metadata).toMatchObject({ ...guarded, turn: 2 });
  });

  it("is not the default", async () => {
    const { write, thread } = await midText({ ...EAGER, agent: {} });
    await write("one, ");
    expect(await thread.dump()).toContain("one, ");
  });

  it("sends no other event, nor text that follows one, until all before it is durable", async () => {
    const { answer, stream, write, thread } = await midText();
    const gate = { isHeld: true };
    await thread.holdConfirmations(() => gate.isHeld);
    await write("one, ");
    const sent = stream.frames.length;
    answer.send(call("c", "pay", "{}")).send(delta("m", "two, "));
    const reading = stream.until(({ text }) => text.endsWith("two, "));
    await until(async () => (await thread.dump()).includes("TOOL_CALL_START"));
    await sleep(20);
    expect([stream.frames.length, (await thread.dump()).includes("one, ")]).toEqual([sent, true]);
    gate.isHeld = false;
    await reading;
  });

  it("takes back only the unstored text in a reset, and gives its cursors to no other event", async () => {
    const { client, stream, write, thread } = await midText();
    const kept = stream.cursor;
    await write("lost, ", "too, ");
    await thread.crash();
    const from = (cursor) => refusal(client.request("GET", `${client.threadPath()}/events?cursor=${cursor}`));
    for (const round of [1, 2]) {
      for (const { id } of stream.frames.slice(-2))
        expect(await from(id)).toMatchObject({ status: 410, code: "cursor_expired" });
      await client.run({ messages: [user(`later${round}`)] });
    }
    const rest = await client.replay({ cursor: kept });
    expect(rest.ofType("RUN_ERROR")).toMatchObject([{ code: "relay_restarted" }]);
    expect((await client.thread()).messages[1]).toMatchObject({ id: "m", content: "Stored, " });
  });

  it("opens a thread after a reset when the stored pieces have no originals", async () => {
    const agent = { delivery: "eager", keepOriginals: false };
    const { client, clock, write, thread } = await midText({ ...EAGER, agent });
    await write("one, ", "two, ");
    clock.set(1000);
    await until(async () => (await thread.dump()).includes("one, two, "));
    const copies = (await thread.dump()).match(/one, two, /g);
    await thread.crash();
    expect((await client.thread()).messages[1]).toMatchObject({ content: "Stored, one, two, " });
    expect(copies).toHaveLength(1);
  });

  it("hides a secret that arrives in pieces", async () => {
    const { answer, stream } = await midText();
    for (const piece of ["4111 ", "1111 ", "1111 ", "1111", ", done."]) answer.send(delta("m", piece));
    answer.end(close("m"), finished());
    expect((await stream.end()).text).toBe("Stored, ‹redacted-card›, done.");
  });

  it("replays from every cursor exactly what was sent, however messages, calls and chunks interleave", async () => {
    const text = fc.constantFrom("a, ", "’, ", "😀, ", "\n", '", ', "~1,2 ", "");
    const metadata = fc.constantFrom(undefined, undefined, { n: 1 }, { n: 1 }, { n: 2 });
    const step = fc.oneof(
      {
        weight: 6,
        arbitrary: fc
          .record({ messageId: fc.constantFrom("m", "n"), delta: text, metadata })
          .map((fields) => ({ ...delta("m", ""), ...fields })),
      },
      text.map((piece) => ({ type: "TOOL_CALL_ARGS", toolCallId: "c", delta: piece })),
      fc.constant({ type: "CUSTOM", name: "tick", value: 1 }),
    );
    const chunks = fc.array(fc.array(step, { minLength: 1, maxLength: 3 }), { maxLength: 12 });
    const property = fc.asyncProperty(chunks, fc.boolean(), async (script, keepOriginals) => {
      const { agent, client } = await startRelay({ ...EAGER, agent: { delivery: "eager", keepOriginals } });
      const [begin, end] = call("c", "note");
      const answer = agent.hold().send(started(), open("m"), open("n"), begin);
      for (const chunk of script) answer.send(chunk);
      answer.end(end, close("m"), close("n"), finished());
      const { frames, events } = await client.run({ messages: [user("u")] });
      await (await threadObject(client)).crash();
      for (const [index, { id }] of frames.entries())
        expect((await client.replay({ cursor: id })).frames).toEqual(frames.slice(index + 1));
      expect((await client.thread()).messages).toEqual((await officialFold(events)).messages);
    });
    await fc.assert(property, { seed: 18, numRuns: 8 });
  });
});
