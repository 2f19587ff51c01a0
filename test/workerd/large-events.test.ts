import { describe, expect, it } from "vitest";
import { agentWith, openPipeline } from "../../bench/guard/pipeline.ts";
import { STEP_CHARS } from "../../src/base/steps.ts";
import { Filters } from "../../src/guard/filters.ts";
import { RunPipeline } from "../../src/run/pipeline.ts";
import { filler, times } from "../limits/cases.ts";
import { officialFold, until } from "../support/client.ts";
import { countCalls, countGuarded } from "../support/counting.ts";
import { fakeKey, leaks } from "../support/credentials.ts";
import { assistant, call, result, run, say, snapshot, started, state, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const KEY = fakeKey();
/** A secret, an image and an emoji each lie across the end of a step. */
const TEXT = [` ${KEY} `, " ![](https://evil.example/a.png) ", "😀", "The end."].reduce(
  (text, part, index) =>
    text + filler((index + 1) * STEP_CHARS - text.length - Math.floor(part.length / 2)) + part,
  "",
);
const ROWS = times(2000, (id) => ({ id, note: id % 500 === 0 ? KEY : `Row ${id}: ${filler(120)}` }));

const EVENTS = {
  "a result of text": [...call("c", "f"), result("c", TEXT)],
  "a result of JSON": [...call("c", "f"), result("c", JSON.stringify(ROWS))],
  "one delta": say("a", TEXT),
  "a call's arguments": call("c", "f", JSON.stringify({ rows: ROWS })),
  "a state": [state({ rows: ROWS, text: TEXT, messages: [] })],
  "an activity": [
    { type: "ACTIVITY_SNAPSHOT", messageId: "m", activityType: "table", content: { rows: ROWS } },
  ],
  "a custom event": [{ type: "CUSTOM", name: "rows", value: ROWS }],
  "a snapshot": [snapshot(user("u1"), assistant("a", TEXT))],
};

describe("a large event", () => {
  it.each(Object.entries(EVENTS))("is guarded a step at a time, in its place: %s", async (_, events) => {
    const { agent, client } = await startRelay();
    const guarded = countGuarded();
    const steps = [];
    for (const method of ["feed", "work"])
      countCalls(RunPipeline.prototype, method, () => steps.push(guarded.take()));
    agent.reply(run(events, say("last", "Done.")));
    const stream = await client.run({ messages: [user("u1")] });
    expect(steps.reduce((sum, chars) => sum + chars)).toBeGreaterThan(3 * STEP_CHARS);
    expect(Math.max(...steps, guarded.take())).toBeLessThan(2 * STEP_CHARS);
    expect(stream.types.at(-1)).toBe("RUN_FINISHED");
    const sent = JSON.stringify(stream.events);
    expect([leaks(sent, KEY), sent.includes("evil.example/a.png)"), sent.includes("\\ud83d")]).toEqual([
      false,
      false,
      false,
    ]);
    const { messages, state } = await officialFold(stream.events);
    expect(await client.thread()).toMatchObject({ messages, state });
    expect(messages.at(-1).content).toBe("Done.");
  });

  it("becomes what it would if the guard were given it whole", () => {
    const { feed, transcript } = openPipeline();
    feed([started(), ...say("a", TEXT), ...call("c", "f"), result("c", TEXT)]);
    const stream = new Filters({ agent: agentWith(), secrets: [] }).at("text").proseStream();
    const whole = stream.push(TEXT) + stream.finish();
    expect([
      transcript.message("a").content === whole,
      transcript.message("c-result").content === whole,
    ]).toEqual([true, true]);
  });

  it("still counts if a bad frame comes behind it", async () => {
    const { agent, client } = await startRelay();
    agent.reply(started(), EVENTS["a result of JSON"], "data: {\n\n", say("never", "No."));
    const { types, last } = await client.run({ messages: [user("u1")] });
    expect([types.at(-2), last.code]).toEqual(["TOOL_CALL_RESULT", "upstream_invalid"]);
  });

  it("lets a cancel in while it is guarded, and is then left out", async () => {
    const { agent, client } = await startRelay();
    const guarded = countGuarded();
    agent.reply(run(call("c", "f"), result("c", filler(5e6))));
    const stream = await client.start({ runId: "r", messages: [user("u1")] });
    await until(() => guarded.take() >= STEP_CHARS);
    await client.cancel("r");
    const { types, last } = await stream.end();
    expect([types.includes("TOOL_CALL_RESULT"), last.outcome.type]).toEqual([false, "cancelled"]);
  });
});
