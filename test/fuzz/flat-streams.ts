import * as fc from "fast-check";
import { expect } from "vitest";
import { FLAT_EVENTS } from "../../src/upstream/dialects/flat/frames.ts";
import { user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { mutateEvents, mutations, pick } from "./mutations.ts";
import { answerOver, expectUsable, framesIn, wire } from "./relayed-run.ts";

const WORDS = ["Hello. ", "你好。", "😀 ", "Two\nlines. "];
const RESULTS = [
  ["text/plain", "Words"],
  ["application/json", { found: [0] }],
  ["text/html", "<b onclick=x()>Hi"],
  ["image/png", "data:image/png;base64,AAAA"],
];
const begin = { event: "RUN_STARTED", run_id: "root", agent_id: "main", metadata: { trace_id: "abc" } };
const end = (status, run_id = "root") => ({
  event: "RUN_FINISHED",
  run_id,
  status,
  duration_ms: 5,
  token_usage: { input_tokens: 3, cached_tokens: 1, output_tokens: 2, total_tokens: 6 },
});
const ask = {
  event: "INTERRUPT",
  run_id: "root",
  interrupt_id: "i",
  prompt: "Pay?",
  required_action: { type: "confirm", schema: { type: "boolean" } },
};

/** Reads a list of choices as the inside of a valid run, with nested subagents and call ids that recur. */
function framesFor(choices) {
  const lanes = ["root"];
  return choices.flatMap(([action, choice], index) => {
    const run_id = pick(lanes, choice);
    const tool_call_id = `c${choice % 2}`;
    const [content_type, data] = pick(RESULTS, choice);
    const start = (given) => ({
      event: "TOOL_CALL_START",
      run_id,
      tool_call_id,
      tool_name: "f",
      arguments: given,
    });
    const answer = { event: "TOOL_RESULT", run_id, tool_call_id, status: "success", content_type, data };
    const text = (role) => ({ event: "TEXT_DELTA", run_id, delta: pick(WORDS, choice), index, role });
    return pick(
      [
        () => text("assistant"),
        () => text(undefined),
        () => text("system_thought"),
        () => [start({ a: 1 }), answer],
        () => [start('{"a":'), { event: "TOOL_CALL_DELTA", run_id, tool_call_id, arguments: "1}" }, answer],
        () => ({ event: "RUN_STARTED", run_id: lanes[lanes.push(`s${index}`) - 1], parent_run_id: run_id }),
        () => (lanes.length > 1 ? end(pick(["completed", "failed"], choice), lanes.pop()) : []),
      ],
      action,
    )();
  });
}

const inside = fc.array(fc.tuple(fc.nat(69), fc.nat(59)), { maxLength: 14, size: "max" }).map(framesFor);
const ending = fc.constantFrom(
  [end("completed")],
  [end("failed")],
  [end("cancelled")],
  [ask, end("interrupted")],
);

/** The status by which the relay's terminal event says that the agent ended. */
function statusOf({ type, code, outcome }) {
  if (type === "RUN_ERROR") return code === "failed" ? "failed" : undefined;
  return { interrupt: "interrupted", cancelled: "cancelled" }[outcome?.type] ?? "completed";
}

function expectTruthful(last, frames) {
  const status = statusOf(last);
  const ends = frames.filter((frame) => frame?.event === "RUN_FINISHED").map((frame) => frame.status);
  const asked = frames.some((frame) => frame?.event === "INTERRUPT");
  if (status === undefined) expect(last.code).toMatch(/^upstream_(invalid|truncated)$/);
  else expect(status === "interrupted" ? asked : ends.includes(status)).toBe(true);
  if (last.code === "upstream_truncated") expect(!asked || frames.includes(undefined)).toBe(true);
  if (last.type === "RUN_FINISHED")
    expect([status === "interrupted", frames.includes(undefined)]).toEqual([asked, false]);
}

export const flatStreams = fc.asyncProperty(
  inside,
  inside,
  ending,
  mutations(4),
  wire,
  async (first, second, last, changes, network) => {
    const relay = await startRelay({ agent: { dialect: "flat" } });
    const { agent, client } = relay;
    agent.reply(begin, first, end("completed"));
    const earlier = await client.run({ messages: [user("u1")] });
    const spoken = first.filter(({ event, role }) => event === "TEXT_DELTA" && role !== "system_thought");
    expect(statusOf(earlier.last)).toBe("completed");
    expect([...earlier.text].sort()).toEqual([...spoken.map(({ delta }) => delta).join("")].sort());

    const names = [...FLAT_EVENTS, "HEARTBEAT"];
    const sent = answerOver(
      network,
      agent,
      mutateEvents([begin, ...second, ...last], changes, { typeKey: "event", names }),
    );
    const stream = await client.run({ messages: [user("u2")] });
    try {
      if (changes.length + network.damage.length === 0) expect(statusOf(stream.last)).toBe(last.at(-1).status);
      expectTruthful(stream.last, framesIn(sent()));
      await expectUsable(relay, [earlier, stream], [begin, end("completed")]);
    } catch (error) {
      error.message += `\nEarlier: ${JSON.stringify(first)}\nSent: ${JSON.stringify(framesIn(sent()))}`;
      throw error;
    }
  },
);
