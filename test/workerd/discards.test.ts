import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { SKIMMED, Skimmer } from "../../src/upstream/skimmer.ts";
import { assistant, finished, patch, run, say, snapshot, started, state, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const LIMITS = { eventChars: 4000, stateChars: 2000, runBytes: 20_000 };
const BULK = [{ content: 'é"\\},\n'.repeat(5000) }];

describe("what the relay discards", () => {
  it.each([
    ["a rawEvent", [{ ...state({ n: 1 }), rawEvent: BULK }]],
    ["a RAW event", [{ type: "RAW", event: BULK }, state({ n: 1 })]],
    ["the input on RUN_STARTED", [{ ...started(), input: { messages: BULK } }, state({ n: 1 })]],
    ["hidden messages in a state snapshot", [state({ messages: BULK, n: 1 })]],
    [
      "hidden messages that patches add",
      [
        state({ messages: [], n: 0 }),
        ...[1, 2, 3, 4].map(() => patch({ op: "add", path: "/messages/-", value: "x".repeat(900) })),
        patch({ op: "add", path: "/messages/-", value: "x" }, { op: "replace", path: "/n", value: 1 }),
      ],
    ],
  ])("counts towards no limit: %s", async (_, sent) => {
    const { agent, client } = await startRelay({ agent: { limits: LIMITS } });
    agent.reply(run(sent));
    expect((await client.run()).last.type).toBe("RUN_FINISHED");
    await client.run();
    expect(agent.input.state).toEqual({ n: 1 });
  });

  it.each([
    ["a rawEvent, with keepRaw", { keepRaw: true }, { ...state({}), rawEvent: BULK }],
    ["messages that are not hidden", { state: { hidden: [] } }, state({ messages: BULK })],
    ["a nested key of the same name", {}, state({ order: { messages: BULK }, rawEvent: BULK })],
  ])("is not %s", async (_, options, event) => {
    const { agent, client } = await startRelay({ agent: { limits: LIMITS, ...options } });
    agent.reply(run(event));
    expect((await client.run()).last.code).toBe("limit_exceeded");
  });

  it("is not hidden messages that fit, which the agent may read back", async () => {
    const { agent, client } = await startRelay();
    agent.reply(run(state({ messages: ["kept"] })));
    await client.run();
    await client.run();
    expect(agent.input.state).toEqual({ messages: ["kept"] });
  });

  it.each([1, 2])(
    "lets a graph answer about a 2.5 MB photo, turn after turn, in edition %i",
    async (edition) => {
      const { agent, client } = await startRelay({
        edition,
        agent: { attachments: { types: ["image/jpeg"] } },
      });
      const source = { type: "data", mimeType: "image/jpeg", value: `/9j/${"A".repeat(3_333_332)}` };
      const messages = [];
      for (const message of [user("u1", [{ type: "image", source }]), user("u2")]) {
        const answer = assistant(`a-${message.id}`, "A cat.");
        messages.push(message, answer);
        const graph = { messages, step: message.id };
        agent
          .hold()
          .send({ ...started(), input: { messages } })
          .send({ type: "RAW", event: { input: graph, output: graph } })
          .send({ ...state(graph), rawEvent: { input: graph, output: graph } })
          .end(say(answer.id, answer.content), snapshot(...messages), finished());
        expect((await client.run({ messages: [message] })).last.type).toBe("RUN_FINISHED");
      }
      expect(agent.input.state).toEqual({ step: "u1" });
      expect(agent.input.messages.map(({ id }) => id)).toEqual(["u1", "a-u1", "u2"]);
      expect(agent.input.messages[0].content[0].source.value === source.value).toBe(true);
    },
  );
});

it("skims a value and nothing else, however the JSON is laid out and cut", async () => {
  const event = fc.dictionary(fc.constantFrom("type", "rawEvent", 'a"rawEvent', "rawEvents"), fc.jsonValue());
  const layout = fc.record({ indent: fc.constantFrom(0, 1), eol: fc.constantFrom("\n", "\r\n", "\r") });
  await fc.assert(
    fc.property(
      fc.array(event, { maxLength: 3 }),
      layout,
      fc.integer({ min: 1, max: 40 }),
      (events, as, size) => {
        const linesOf = (value) => JSON.stringify(value, null, as.indent).split("\n");
        const text = events
          .flatMap((value) => [': "rawEvent": {', ...linesOf(value).map((line) => `data: ${line}`), "", ""])
          .join(as.eol);
        const skimmer = new Skimmer(new Map([["rawEvent", 0]]), () => {});
        let kept = "";
        for (let from = 0; from < text.length; from += size)
          kept += skimmer.skim(text.slice(from, from + size));
        const frames = kept.split(`: "rawEvent": {${as.eol}data: {`).slice(1);
        expect(frames.map((frame) => JSON.parse(`{${frame.replaceAll(`${as.eol}data: `, "")}`))).toEqual(
          events.map((value) =>
            JSON.parse(JSON.stringify("rawEvent" in value ? { ...value, rawEvent: SKIMMED } : value)),
          ),
        );
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
