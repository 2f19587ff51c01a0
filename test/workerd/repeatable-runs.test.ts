import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { agentWith } from "../../bench/guard/pipeline.ts";
import { Filters } from "../../src/guard/filters.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { emptyLedger } from "../../src/protocol/ledger.ts";
import { RunPipeline } from "../../src/run/pipeline.ts";
import { call, encode, finished, run, say, started } from "../support/events.ts";
import { seeded, twoRuns } from "../support/generated-runs.ts";

const ids = { threadId: "t", runId: "r" };
const AGENT = agentWith({ approvals: [{ tool: "pay" }] });

/** All that a run comes to, when its bytes arrive in chunks of `size`. */
function outcome(frames, { size, seed = "seed", agent = AGENT }) {
  const conversation = new Conversation();
  const events = [];
  const pipeline = new RunPipeline({
    writer: {
      conversation,
      remember(event) {
        events.push(JSON.stringify(["agent", event]));
        conversation.remember(event);
      },
      show: (event) => events.push(JSON.stringify(["client", conversation.show(event)])),
    },
    ledger: { ...emptyLedger(), offeredTools: ["pay"], withheldTools: ["pay"] },
    label: ids,
    upstream: ids,
    seed,
    agent,
    filters: new Filters({
      agent,
      secrets: [],
      shown: () => conversation.shown.messages,
      onSurfaceRefusal() {},
    }),
    forbiddenTools: [],
    servesMcpApp: false,
  });
  const auditor = { fault: expect.unreachable, report() {}, record() {} };
  pipeline.makeRepeatable();
  const bytes = new TextEncoder().encode(encode(frames));
  try {
    for (let at = 0; at < bytes.length; at += size) pipeline.feed(bytes.subarray(at, at + size), at * size);
    return { events, ...pipeline.close({ cause: "body", isEventStream: true }, auditor) };
  } catch (failure) {
    return { events, ...pipeline.close({ cause: "failure", failure }, auditor) };
  }
}

const WHOLE = 1_000_000;
const otherRun = [{ ...started(), runId: "other" }, ...say("old", "Earlier."), finished({ runId: "other" })];
const thinking = ["START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_END", "END"].map((step) => ({
  type: `THINKING_${step}`,
}));
const flat = [{ event: "RUN_STARTED" }, { event: "TEXT_DELTA", delta: "Hi." }, { event: "RUN_FINISHED" }];
const INVENTING = [
  ["an approval", run(call("c", "pay", "{}")), /approval-[0-9a-f]{24}/],
  ["a legacy interrupt", run({ type: "CUSTOM", name: "on_interrupt", value: "Sure?" }), /legacy-[0-9a-f]{24}/],
  ["an error result", [started(), ...call("c", "pay", "{}")], /relay-[0-9a-f]{24}/],
  ["reasoning without ids", run(thinking), /relay-[0-9a-f]{16}-/],
  ["a flat message", flat, /relay-[0-9a-f]{16}-/, agentWith({ dialect: "flat" })],
];

describe("a repeatable run", () => {
  it.each(INVENTING)("derives the id of %s from its seed", (_, frames, pattern, agent = AGENT) => {
    const first = outcome(frames, { size: WHOLE, agent });
    expect(outcome(frames, { size: 1, agent })).toEqual(first);
    const idIn = (result) => pattern.exec(JSON.stringify(result))[0];
    expect(idIn(outcome(frames, { size: WHOLE, agent, seed: "another" }))).not.toBe(idIn(first));
  });

  it.each([
    ["another run comes first", [...otherRun, ...run(say("new", "Now."))]],
    ["an error comes before any start", [{ type: "RUN_ERROR", message: "No." }, ...otherRun, ...run()]],
    ["a frame is invalid", [started(), ...say("a", "Fine."), { type: "TOOL_CALL_START" }, finished()]],
    ["a large field is skipped", run({ type: "CUSTOM", name: "n", value: 1, rawEvent: "é".repeat(9000) })],
  ])("does not depend on its chunks when %s", (_, frames) => {
    for (const size of [1, 7, 100]) expect(outcome(frames, { size })).toEqual(outcome(frames, { size: WHOLE }));
  });

  it("does not depend on its chunks, whatever its events", async () => {
    const sameEitherWay = ([frames], size) => {
      expect(outcome(frames, { size })).toEqual(outcome(frames, { size: WHOLE }));
    };
    await fc.assert(fc.property(twoRuns, fc.integer({ min: 1, max: 300 }), sameEitherWay), seeded(100));
  });

  it("reports each subagent with its status", () => {
    const start = (id) => ({ type: "SUBAGENT_STARTED", subagentRunId: id, name: id });
    const frames = [started(), start("a"), { type: "SUBAGENT_FINISHED", subagentRunId: "a" }, start("b")];
    const statuses = (...end) =>
      outcome([...frames, ...end], { size: WHOLE }).subagents.map(({ status }) => status);
    expect(statuses()).toEqual(["completed", "failed"]);
    expect(statuses(finished({ outcome: { type: "cancelled" } }))).toEqual(["completed", "cancelled"]);
    const asking = finished({ outcome: { type: "interrupt", interrupts: [{ id: "i", reason: "ask" }] } });
    expect(statuses(asking)).toEqual(["completed", "interrupted"]);
  });
});
