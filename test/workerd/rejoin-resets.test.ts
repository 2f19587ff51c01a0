import { describe, expect, it } from "vitest";
import { Batch } from "../../src/protocol/batch.ts";
import * as a2ui from "../support/a2ui-builders.ts";
import { ARGUMENTS, ASK, approvalsIn, RULE, resolve } from "../support/approvals.ts";
import { officialFold, until } from "../support/client.ts";
import { fakeKey, leaks } from "../support/credentials.ts";
import {
  assistant,
  call,
  delta,
  encode,
  finished,
  interrupted,
  patch,
  result,
  run,
  say,
  snapshot,
  started,
  state,
  user,
} from "../support/events.ts";
import { everywhere } from "../support/every-place.ts";
import { startResumable } from "../support/resumable-agent.ts";
import { EVIL, surface } from "../support/rich-output.ts";

const KEY = fakeKey();
const HALVES = [KEY.slice(0, 12), KEY.slice(12)];
const PAY = { name: "pay", description: "Pays.", parameters: { type: "object" } };
const sub = (type, subagentRunId, extra) => ({ type: `SUBAGENT_${type}`, subagentRunId, ...extra });
const flat = (event, fields) => ({ event, run_id: "root", ...fields });
const gatedCall = { id: "c", type: "function", function: { name: "pay", arguments: ARGUMENTS } };
const tagged = (events, metadata) => events.map((event) => (event.delta ? { ...event, metadata } : event));
const chunk = (kind, text) => ({ type: `${kind}_MESSAGE_CHUNK`, messageId: kind, delta: text });
const WITH_METADATA = run(
  tagged(
    ["Hm, ", "a ", ...HALVES, "."].map((text) => chunk("REASONING", text)),
    { model: "small" },
  ),
  tagged(say("m", "Key ", ...HALVES, " ends", " in 4"), { source: { key: KEY } }),
  tagged(call("c", "f", '{"k":"', ...HALVES, '"}'), { model: "small" }),
  [1, 1, 2, "long ".repeat(200), 2].flatMap((n) => tagged([chunk("TEXT", "4")], { n })),
);

/** `before` is an earlier run, `next` the answer to an interrupt, and `step` the frames between two resets. */
const SCRIPTS = {
  "secrets in text and arguments": {
    events: run(
      say("m", "Key ", ...HALVES, " ends."),
      call("c", "f", '{"k":"', ...HALVES, '"}'),
      result("c", KEY),
    ),
  },
  "metadata on each delta": { events: WITH_METADATA, step: 2 },
  "metadata on each eager delta": { agent: { delivery: "eager" }, events: WITH_METADATA, step: 2 },
  "a number in metadata that is stored as null": {
    events: run(
      tagged(say("m", "One, ", "two."), { n: 1 }).map((event) => encode([event]).replace('"n":1', '"n":1e999')),
    ),
  },
  "a secret in every place": { events: everywhere(KEY), next: "cancel", step: 15 },
  "hidden and writable state": {
    agent: { state: { writable: ["draft"], hidden: ["vault"] } },
    before: run(state({ draft: "a", vault: { n: 1 }, list: [] })),
    input: { state: { draft: "b", list: [] } },
    events: run(
      patch({ op: "add", path: "/vault", value: { n: 2, note: "VAULTED" } }),
      patch({ op: "add", path: "/list/-", value: KEY }),
      patch({ op: "replace", path: "/vault/n", value: 3 }),
      patch({ op: "copy", from: "/draft", path: "/list/-" }),
    ),
  },
  "a withheld call": {
    agent: { tools: [PAY], approvals: [{ tool: "pay" }] },
    input: { tools: [PAY] },
    events: run(
      say("m", "Paying."),
      call("c", "pay", '{"amount"', ":5}"),
      snapshot(user("u1"), assistant("m", "Paying."), { id: "c", role: "assistant", toolCalls: [gatedCall] }),
    ),
    next: "resolved",
  },
  "an approved payment": {
    agent: { approvals: [RULE] },
    before: [started(), ...call("c", "pay", ARGUMENTS), interrupted(ASK)],
    input: { ...resolve({ approved: true }), messages: [] },
    events: run(result("c", "Paid."), say("m", "It is ", "paid.")),
    approvals: 1,
  },
  "snapshots that rename and reorder": {
    before: run(say("a", "Earlier.")),
    events: run(
      say("m", "One"),
      snapshot(user("u0"), assistant("a", "Earlier."), user("u1"), assistant("renamed", "One")),
      call("c", "f", "{}"),
      say("a", "The same id again."),
      result("c", "Late."),
    ),
  },
  "a rewind": {
    before: run(say("a", "Earlier.")),
    input: { messages: [user("u0", "Edited.")], forwardedProps: { relay: { rewindTo: "u0" } } },
    events: run(say("m", "Anew.")),
  },
  "batches that fill up": { events: run(say("m", ...Array(3).fill("Some more, ".repeat(15_000)))) },
  subagents: {
    before: run(sub("STARTED", "old", { name: "old" }), sub("FINISHED", "old")),
    events: run(
      sub("STARTED", "s", { name: "search" }),
      sub("STARTED", "d", { name: "deep", parentSubagentRunId: "s" }),
      say("m", "Found ", "it.").map((event) => ({ ...event, subagentRunId: "d" })),
      sub("FINISHED", "d"),
    ),
  },
  "A2UI surfaces": {
    before: run(surface(a2ui.surface(a2ui.image({ path: "/url" })))),
    events: run(
      surface([a2ui.data("/url", EVIL)], "second"),
      call("c", "render_a2ui", '{"surfaceId":"n","components":', `${JSON.stringify([a2ui.text("Hi")])}}`),
    ),
  },
  "repairs and invented ids": {
    events: [
      delta("m", "Unopened."),
      delta("m", ""),
      { type: "THINKING_TEXT_MESSAGE_START" },
      { type: "THINKING_TEXT_MESSAGE_CONTENT", delta: "Hm." },
      finished({ usage: [{ totalTokens: 2 }] }),
      { type: "TEXT_MESSAGE_CHUNK", messageId: "k", delta: "Chunk " },
      { type: "TEXT_MESSAGE_CHUNK", delta: "two." },
      finished({ usage: [{ totalTokens: 3 }] }),
    ],
    tokens: 5,
  },
  "the flat dialect": {
    agent: { dialect: "flat" },
    events: [
      flat("RUN_STARTED"),
      ...["Key ", ...HALVES, "."].map((text, index) => flat("TEXT_DELTA", { delta: text, index })),
      flat("TOOL_CALL_START", { tool_call_id: "c", tool_name: "find", arguments: '{"q":' }),
      flat("TOOL_CALL_DELTA", { tool_call_id: "c", arguments: "1}" }),
      flat("TOOL_RESULT", { tool_call_id: "c", status: "success", data: { found: 0 } }),
      flat("RUN_FINISHED", { status: "completed", token_usage: { total_tokens: 4 } }),
    ],
    tokens: 4,
  },
};

/** With deltas merged, and with the ids that differ from one run to the next numbered as they appear. */
function comparable(value) {
  const ids = [];
  const number = (id) => `#${ids.includes(id) ? ids.indexOf(id) : ids.push(id) - 1}`;
  const text = JSON.stringify(value).replace(/"expiresAt":"[^"]*"/g, '"expiresAt":0');
  return JSON.parse(text.replace(/[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{12,}/g, number));
}

function merged(events) {
  const batch = new Batch();
  for (const event of events) batch.add(event);
  return batch.take().map((line) => JSON.parse(line));
}

/** All that a script comes to, for clients and for the agent, with `disturb` called after each of its frames. */
async function outcome(script, keepOriginals, disturb) {
  const { agent: options, before, input, events, next, step = 1 } = script;
  const relay = await startResumable({
    agent: { keepOriginals, ...options },
    claims: { scope: "pay" },
    limits: { resets: 100 },
  });
  const { agent, client, thread } = relay;
  if (before) {
    agent.reply(before);
    await client.run({ messages: [user("u0")] });
  }
  const { kept, stream } = await relay.begin([], input);
  await stream.until(({ cursor }) => cursor);
  await stream.hangUp();
  const approvals = approvalsIn(agent.requests.at(-1)).length;
  let stored = "";
  for (let at = 0; at < events.length; at += step) {
    await kept.send(events.slice(at, at + step)).read();
    await disturb?.(relay, kept);
    stored += await thread.dump();
  }
  kept.end();
  const rest = await client.replay({ cursor: stream.cursor });
  const shown = merged([...stream.events, ...rest.events]);
  const { messages, state } = await client.thread();
  await officialFold((await client.replay()).events);
  const usage = await until(async () => {
    const { usage } = await client.json("GET", "/v1/me");
    return usage.runsInProgress === 0 && usage;
  });

  const status = next === "cancel" ? "cancelled" : next;
  const payload = next === "resolved" ? { approved: true } : undefined;
  const resume = rest.last.outcome?.interrupts?.map(({ id }) => ({ interruptId: id, status, payload }));
  const { methods } = agent;
  agent.reply(run());
  const following = await client.run({
    tools: input?.tools,
    ...(next ? { resume } : { messages: [user("u2")] }),
  });
  const posts = agent.requests.flatMap(({ input }) => input ?? []);
  const all = { shown, messages, state, usage, approvals, posts, following: merged(following.events) };
  return { all: comparable(all), stored, methods };
}

async function resetAndRejoin({ reset, client }, kept) {
  const { connection } = kept;
  await reset();
  await client.thread();
  await until(() => kept.connection !== connection);
  await kept.read();
}

describe.each([true, false])("a reset after every frame, with keepOriginals %s,", (keepOriginals) => {
  it.each(Object.entries(SCRIPTS))("changes nothing in a run with %s", async (_, script) => {
    const calm = await outcome(script, keepOriginals);
    const { all, stored, methods } = await outcome(script, keepOriginals, resetAndRejoin);
    expect(all).toEqual(calm.all);
    expect([all.shown.at(-1).type, all.usage.tokensToday, all.approvals]).toEqual([
      "RUN_FINISHED",
      script.tokens ?? 0,
      script.approvals ?? 0,
    ]);
    expect(methods.filter((method) => method !== "POST")).toEqual([
      ...Array(Math.ceil(script.events.length / (script.step ?? 1))).fill("GET"),
      ...calm.methods.filter((method) => method === "GET"),
    ]);
    expect(leaks(JSON.stringify(all.shown), KEY)).toBe(false);
    if (!keepOriginals) expect([leaks(stored, KEY), stored.includes("VAULTED")]).toEqual([false, false]);
  });
});

describe("a reset that loses what was read but not yet logged", { tags: "long" }, () => {
  const crash = (relay, kept) => resetAndRejoin({ ...relay, reset: relay.thread.crash }, kept);

  it.each(Object.entries(SCRIPTS))("changes nothing in a run with %s", async (_, script) => {
    for (const keepOriginals of [true, false])
      expect((await outcome(script, keepOriginals, crash)).all).toEqual(
        (await outcome(script, keepOriginals)).all,
      );
  });
});
