import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { countPieces, joinLines, merged, piecesOf } from "../../src/protocol/delta-pieces.ts";
import { officialFold, until } from "../support/client.ts";
import { call, close, delta, finished, open, started, user } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { connect } from "../support/sockets.ts";

const SENTENCE = "Three payments went out: rent, the water bill and a transfer to savings, on 3 March. ";

/** Streams the deltas one batch each, as a slow agent's would be. */
async function streamed(deltas, options) {
  const relay = await startRelay({ agent: options, limits: { flushMs: 0 } });
  const answer = relay.agent.hold().send(started(), open("m"));
  for (const event of deltas) answer.send(event);
  answer.end(close("m"), finished());
  const stream = await relay.client.run({ messages: [user("u")] });
  return { ...relay, stream, thread: await threadObject(relay.client) };
}

describe("the log", () => {
  it.each([
    ["stored", {}, 1.5],
    ["stored", { timestamp: true }, 1.8],
    ["eager", { timestamp: true }, 1.5],
    ["stored", { metadata: { model: { name: "small" } } }, 1.6],
    ["eager", { metadata: { model: { name: "small" } } }, 1.6],
  ])("takes little more room than its text (%s, %o)", async (delivery, { timestamp, metadata }, ratio) => {
    const text = SENTENCE.repeat(45);
    const deltas = text.match(/.{1,12}/g).map((piece, index) => ({
      ...delta("m", piece),
      metadata,
      ...(timestamp && { timestamp: 1.8e12 + 50 * index, rawEvent: { index } }),
    }));
    const { client, stream, thread } = await streamed(deltas, { delivery });
    const [{ bytes }] = await thread.sql("SELECT sum(length(body)) AS bytes FROM log");

    expect([stream.text, stream.frames.length > deltas.length / 2]).toEqual([text, true]);
    expect(bytes).toBeLessThan(ratio * text.length);
    await thread.crash();
    expect((await client.replay({ cursor: stream.frames[0].id })).frames).toEqual(stream.frames.slice(1));
  });

  it("replays timestamps whose differences are too large to add up exactly", async () => {
    const times = [-Number.MAX_SAFE_INTEGER, -1, 1, Number.MAX_SAFE_INTEGER - 1];
    const { client, stream } = await streamed(times.map((timestamp) => ({ ...delta("m", "a, "), timestamp })));
    expect(stream.events.flatMap(({ delta: text, timestamp }) => (text ? timestamp : []))).toEqual(times);
    expect((await client.replay({ cursor: stream.frames[0].id })).frames).toEqual(stream.frames.slice(1));
  });

  it("keeps its rows small, and its originals, when the guard has changed the text", async () => {
    const text = `Card 4111 1111 1111 1111, then. ${SENTENCE.repeat(60)}`;
    const pieces = text.match(/.{1,40}/g).map((piece) => delta("m", piece));
    const { agent, client, stream, thread } = await streamed(pieces);
    const [{ largest, bytes }] = await thread.sql(
      "SELECT max(length(body)) AS largest, sum(length(body)) AS bytes FROM log",
    );
    await client.run({ messages: [user("next")] });

    expect([stream.text.includes("4111"), agent.input.messages[1].content]).toEqual([false, text]);
    expect(largest).toBeLessThan(4000);
    expect(bytes).toBeLessThan(2 * text.length);
  });

  it.each(["stored", "eager"])(
    "replays what it sent from every cursor, and folds it after a reset in mid-run (%s)",
    async (delivery) => {
      const text = fc.constantFrom(
        "a, ",
        "’, ",
        "😀",
        "\n\n",
        "sk-",
        "4111 ",
        "~b+1c ",
        "word ".repeat(90),
        "",
      );
      const time = fc.constantFrom(
        {},
        { timestamp: 7 },
        { timestamp: 1.8e12 },
        ...[1, 1, 2, "long ".repeat(200)].map((n) => ({ metadata: { n } })),
      );
      const step = fc.oneof(
        {
          weight: 8,
          arbitrary: fc.tuple(text, time).map(([piece, more]) => ({ ...delta("m", piece), ...more })),
        },
        text.map((piece) => delta("n", piece)),
        fc.constant({ type: "CUSTOM", name: "tick", value: 1 }),
      );
      const steps = fc.array(step, { minLength: 10, maxLength: 20 });
      const property = fc.asyncProperty(steps, fc.boolean(), async (script, keepOriginals) => {
        const { agent, client } = await startRelay({
          agent: { delivery, keepOriginals },
          limits: { flushMs: 0 },
        });
        const answer = agent.hold().send(started(), open("m"), open("n"));
        for (const event of script) answer.send(event);
        answer.send(close("m"), close("n"), call("c", "note", "{}"));
        const stream = await client.start({ messages: [user("u")] });
        const { frames, events } = await stream.until(({ last }) => last?.type === "TOOL_CALL_END");
        await (await threadObject(client)).crash();

        for (const [index, { id }] of frames.entries()) {
          const rest = frames.slice(index + 1);
          expect((await client.replay({ cursor: id })).frames.slice(0, rest.length)).toEqual(rest);
        }
        const socket = await connect(client, `&cursor=${frames[6].id}`);
        await socket.closed();
        expect(socket.events().slice(0, events.length - 7)).toEqual(events.slice(7));
        const { messages } = await officialFold(events);
        expect((await client.thread()).messages.slice(0, 3)).toEqual(messages.slice(0, 3));
        await client.run({ messages: [user("next")] });
        const said = script.flatMap((event) => (event.messageId === "m" ? event.delta : [])).join("");
        const kept = agent.input.messages.find(({ id }) => id === "m")?.content ?? "";
        expect(kept).toBe(keepOriginals ? said : messages[1].content);
      });
      await fc.assert(property, { seed: 4, numRuns: 4 });
    },
  );

  it("gives one who joins in the middle of a row only what follows", async () => {
    const { agent, client } = await startRelay({ limits: { flushMs: 0 } });
    const answer = agent.hold().send(started(), open("m"), delta("m", "One, "));
    const first = await (await client.start()).until(({ text }) => text === "One, ");
    const { cursor } = first;
    answer.send(delta("m", "two, "));
    await first.until(({ text }) => text.endsWith("two, "));
    const [second, socket] = [await client.listen({ cursor }), await connect(client, `&cursor=${cursor}`)];
    answer.send(delta("m", "three, "));
    await until(() => socket.events().length === 2);
    answer.end(close("m"), finished());

    const { events } = await second.end();
    await socket.closed();
    expect([second.text, socket.events()]).toEqual(["two, three, ", events]);
  });
});

describe("a line of pieces", () => {
  it("gives back the very lines that were joined", async () => {
    const piece = fc.record({
      delta: fc.oneof(fc.string({ maxLength: 40, size: "max" }), fc.constantFrom("\ud83d", "\ude00")),
      timestamp: fc.oneof(fc.nat(), fc.maxSafeNat()),
    });
    await fc.assert(
      fc.property(fc.array(piece, { minLength: 2 }), fc.boolean(), (pieces, isTimed) => {
        const lines = pieces.map(({ delta: text, timestamp }) =>
          JSON.stringify({ ...(isTimed && { timestamp }), ...delta("m", text) }),
        );
        for (const line of [
          lines.reduce(joinLines),
          lines.reduceRight((later, line) => joinLines(line, later)),
        ]) {
          expect([piecesOf(line), countPieces(line)]).toEqual([lines, lines.length]);
          expect(JSON.parse(merged(line)).delta).toBe(pieces.map((each) => each.delta).join(""));
        }
      }),
    );
  });

  it("is read as format 3 wrote it", () => {
    const line = `~1,12,0,2 ${JSON.stringify(delta("m", "abcdefghijklmno"))}`;
    expect(piecesOf(line).map((json) => JSON.parse(json).delta)).toEqual(["a", "bcdefghijklm", "", "no"]);
  });
});
