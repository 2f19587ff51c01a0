import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { close, delta, finished, open, run, started } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

describe("a delta that follows a valid one", () => {
  const first = { ...delta("m", "One."), timestamp: 1 };
  const next = (change) => ({ ...first, delta: " Two.", ...change });
  const chunk = (text, role = "assistant") => ({
    type: "TEXT_MESSAGE_CHUNK",
    messageId: "m",
    role,
    delta: text,
  });

  it.each([
    ["an empty text", [next({ delta: "" })], "One.", { repairs: { empty_delta: 1 } }],
    ["a fractional time", [next({ timestamp: 2.5 })], "One. Two.", { repairs: { timestamp: 1 } }],
    [
      "an unknown field",
      [next({ extra: 1 }), next({ extra: 1 })],
      "One. Two. Two.",
      { drops: { unknown_field: 2 } },
    ],
    [
      "raw data",
      [next({ rawEvent: { a: 1 } }), next({ rawEvent: "b" })],
      "One. Two. Two.",
      { drops: { raw: 2 } },
    ],
    ["an end before it", [close("m"), next()], "One. Two.", { repairs: { unopened_content: 1 } }],
    ["RUN_FINISHED before it", [finished(), next()], "One. Two.", { repairs: { run_finished: 1 } }],
    ["a number for text", [next({ delta: 2 })], "One.", { code: "upstream_invalid" }],
    ["no id", [next({ messageId: undefined })], "One.", { code: "upstream_invalid" }],
    ["a time out of range", [next({ timestamp: 1e300 })], "One.", { code: "upstream_invalid" }],
    ["another subagent's tag", [next({ subagentRunId: "s" })], "One.", { code: "upstream_invalid" }],
  ])("is still checked, with %s", async (_, events, text, recorded) => {
    const { agent, client, audit } = await startRelay();
    agent.reply(run(open("m"), first, events, close("m")));
    expect((await client.run()).text).toBe(text);
    expect(await until(() => audit.find(({ type }) => type === "run"))).toMatchObject(recorded);
  });

  it("keeps its own time, and never its raw data", async () => {
    const { agent, client } = await startRelay({ agent: { keepRaw: true }, limits: { flushMs: 0 } });
    const answer = agent.hold().send(started(), open("m"), first);
    const stream = await (await client.start()).until(({ text }) => text !== "");
    answer.end(next({ timestamp: 2, rawEvent: " Two." }), close("m"), finished());
    expect((await stream.end()).ofType("TEXT_MESSAGE_CONTENT")).toEqual([first, next({ timestamp: 2 })]);
  });

  it("may be a chunk, which must go on agreeing with the first", async () => {
    const { agent, client } = await startRelay();
    agent.reply(
      run(
        ["1.", " 2.", " 3.", " 4."].map((text) => chunk(text)),
        chunk(" 5.", "user"),
      ),
    );
    expect(await client.run()).toMatchObject({ text: "1. 2. 3. 4.", last: { code: "upstream_invalid" } });
  });
});
