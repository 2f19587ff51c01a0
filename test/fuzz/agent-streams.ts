import { EventType } from "@ag-ui/core";
import { EventSchemas } from "@ag-ui/core/schemas";
import * as fc from "fast-check";
import { expect } from "vitest";
import * as a2ui from "../support/a2ui-builders.ts";
import { officialFold } from "../support/client.ts";
import {
  assistant,
  call,
  finished,
  interrupted,
  result,
  run,
  snapshot,
  state,
  user,
} from "../support/events.ts";
import { twoRuns } from "../support/generated-runs.ts";
import { startRelay } from "../support/relay.ts";
import { inline, surface } from "../support/rich-output.ts";
import { mutateEvents, mutations } from "./mutations.ts";
import { answerOver, expectUsable, framesIn, wire } from "./relayed-run.ts";

const TOOLS = ["ask", "pay"].map((name) => ({ name, description: name, parameters: { type: "object" } }));
const AGENT = { tools: TOOLS, approvals: [{ tool: "pay" }] };
const settings = fc.constantFrom(
  ...[{}, {}, {}, { strict: true }, { keepRaw: true }, { keepOriginals: false }, { plainText: true }],
  ...[{ history: "new" }, { tools: "client" }],
  { limits: { transcriptChars: 1200, stateChars: 100, openItems: 4, interrupts: 1, patchOperations: 1 } },
);
const NAMES = [...Object.values(EventType), "THINKING_START", "THINKING_TEXT_MESSAGE_CONTENT", "FUTURE"];
const toolCall = { id: "x3", type: "function", function: { name: "tool", arguments: "{}" } };

/** What the generated runs lack: chunks, legacy events, rich output, guarded text and frontend calls. */
const EXTRAS = [
  [
    { type: "TEXT_MESSAGE_CHUNK", messageId: "x1", role: "assistant", delta: "See [a](https://a.example" },
    { type: "TEXT_MESSAGE_CHUNK", delta: ") ![b](https://b.example)", timestamp: 1.5 },
    {
      type: "TOOL_CALL_CHUNK",
      toolCallId: "x2",
      toolCallName: "tool",
      parentMessageId: "x1",
      delta: '{"password":',
    },
    { type: "TOOL_CALL_CHUNK", delta: '"words"}' },
    { type: "REASONING_MESSAGE_CHUNK", messageId: "x9", delta: "Hm" },
  ],
  ["START", "TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "END"].map((edge) => ({
    type: `THINKING_${edge}`,
    delta: "Hm",
  })),
  [
    snapshot(
      user("u1"),
      { id: "x4", role: "system", content: "Prompt" },
      { ...assistant("x5", "Hi"), toolCalls: [toolCall] },
      { id: "x6", role: "tool", toolCallId: "x3", content: "ada@mail.example" },
      { id: "x7", role: "activity", activityType: "task", content: { done: false } },
    ),
  ],
  [
    ...call("x8", "tool", "{}"),
    result("x8", [{ type: "text", text: "<b>Hi" }, inline("image", "image/png", "x")]),
  ],
  [surface(a2ui.surface(a2ui.column(["a"]), a2ui.text({ path: "/name" }, "a")))],
  [state({ messages: ["hidden"], password: "words", list: [1] }), { type: "RAW", event: {} }],
  [{ type: "CUSTOM", name: "on_interrupt", value: "Sure?" }],
  call("x10", "ask", '{"a":', "1}"),
  call("x11", "pay", "{}"),
];

const ending = fc.constantFrom(
  finished(),
  finished({ result: { a: 1 }, usage: [{ model: "m", inputTokens: 1, totalTokens: 2 }], metadata: { a: 1 } }),
  finished({ outcome: { type: "success", pendingToolCallIds: ["x10"] } }),
  finished({ outcome: { type: "cancelled" } }),
  interrupted(
    {
      id: "i1",
      reason: "tool_call",
      toolCallId: "x11",
      responseSchema: { type: "boolean" },
      metadata: { a: 1 },
    },
    { id: "i2", reason: "input_required", message: "Well?", expiresAt: "2099-01-01T00:00:00Z" },
  ),
  { type: "RUN_ERROR", message: "It broke.", code: "own" },
);

/** Events that the relay never drops as idle, so that one of them after RUN_FINISHED voids it. */
const isNews = ({ type, delta }) =>
  ["RUN_STARTED", "TOOL_CALL_RESULT", "STATE_SNAPSHOT", "MESSAGES_SNAPSHOT", "CUSTOM"].includes(type) ||
  (type === "TEXT_MESSAGE_CONTENT" && delta !== "");

/** Whether the official schemas and client take these frames as one whole run. */
async function isValid(frames, before) {
  const edges = frames.filter((frame) => ["RUN_STARTED", "RUN_FINISHED", "RUN_ERROR"].includes(frame?.type));
  if (edges.length !== 2 || edges[0] !== frames[0] || edges[1] !== frames.at(-1)) return false;
  if (edges[0].type !== "RUN_STARTED" || edges[1].type === "RUN_STARTED") return false;
  if (!frames.every((frame) => EventSchemas.safeParse(frame).success)) return false;
  return officialFold(frames, before).then(
    () => true,
    () => false,
  );
}

async function expectTruthful(last, frames, before, { strict, limits }) {
  const finishAt = frames.findLastIndex((frame) => frame?.type === "RUN_FINISHED");
  const ownError = frames.find((frame) => frame?.type === "RUN_ERROR");
  if (last.type === "RUN_FINISHED") {
    expect([finishAt >= 0, ownError, frames.includes(undefined)]).toEqual([true, undefined, false]);
    expect(frames.slice(finishAt + 1).filter(isNews)).toEqual([]);
    const told = frames[finishAt].outcome?.type;
    expect(last.outcome?.type === "cancelled").toBe(told === "cancelled");
    if (told === "interrupt") expect(last.outcome.type).toBe("interrupt");
  } else if (last.code === "upstream_truncated") {
    expect(frames.length === 0 || finishAt < frames.length - 1).toBe(true);
  } else if (last.code === "upstream_invalid") {
    // The rules that the relay has and the official client lacks.
    if (!last.message.includes("two interrupts") && !(strict && last.message.includes('"strict"')))
      expect(await isValid(frames, before), last.message).toBe(false);
  } else if (last.code === "limit_exceeded") {
    expect(Object.keys(limits)).toContain(/limits\.(\w+)/.exec(last.message)[1]);
  } else if (last.code === "policy_violation") {
    expect(JSON.stringify(frames)).toContain('"pay"');
  } else expect(ownError, last.message).toBeDefined();
}

export const agentStreams = fc.asyncProperty(
  twoRuns,
  fc.subarray(EXTRAS, { maxLength: 3 }),
  ending,
  mutations(4),
  wire,
  settings,
  async ([first, second], extras, last, changes, network, options) => {
    const relay = await startRelay({ agent: { ...AGENT, ...options } });
    const { agent, client } = relay;
    agent.reply(first);
    const earlier = await client.run({ messages: [user("u1")] });

    // A thread that is full rightly refuses a new message.
    const typed = (id) => (options.limits ? [] : [user(id)]);
    const valid = [...second.slice(0, -1), ...extras.flat(), last];
    const events = mutateEvents(valid, changes, {
      typeKey: "type",
      names: NAMES,
      context: [first, user("u1")],
    });
    const sent = answerOver(network, agent, events);
    const stream = await client.run({ messages: typed("u2"), tools: TOOLS });
    try {
      await expectTruthful(stream.last, framesIn(sent()), await officialFold(earlier.events), options);
      await expectUsable(relay, [earlier, stream], run(), typed("u3"));
    } catch (error) {
      error.message += `\nSettings: ${JSON.stringify(options)}\nEarlier: ${JSON.stringify(first)}\nSent: ${JSON.stringify(framesIn(sent()))}`;
      throw error;
    }
  },
);
