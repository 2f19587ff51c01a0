import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Answer, message } from "../agent.ts";
import { getJson } from "../client.ts";
import { median, number, spread, table, verdict } from "../figures.ts";
import { PARAGRAPH } from "../histories.ts";
import { limitedRelay } from "../isolate.ts";
import { records } from "./size.ts";

const ROUNDS = 5;
const EVENT_CHARS = 4e6;
const MOST_MS = 100;

const result = (content) => [
  { type: "TOOL_CALL_START", toolCallId: "call", toolCallName: "search" },
  { type: "TOOL_CALL_END", toolCallId: "call" },
  { type: "TOOL_CALL_RESULT", messageId: "result", toolCallId: "call", content },
];
const page = (chars) => "".padEnd(chars, `${PARAGRAPH} It’s in [the guide](https://docs.example/guide).\n\n`);

/** The target is for the results. */
const SHAPES = {
  "A result of JSON rows": (chars) => result(JSON.stringify(records(chars))),
  "A result of Markdown with links": (chars) => result(page(chars)),
  "An answer in one delta": (chars) => message("answer", [page(chars)]),
  "A state snapshot": (chars) => [{ type: "STATE_SNAPSHOT", snapshot: { payments: records(chars) } }],
};

/** The longest that another user's requests, sent one after another, wait during a run. */
async function longestStall(relay, events) {
  const thread = await relay.newThread();
  const answer = new Answer(events);
  thread.addQuestion();
  const { response } = await thread.post(answer);
  let isOver = false;
  // Left unparsed, since this process also times the other user.
  const ended = once(response.resume(), "end").finally(() => {
    isOver = true;
  });
  const longest = { ms: 0, cpuMs: 0 };
  while (!isOver) {
    const [start, busy] = [performance.now(), relay.busyMs()];
    await getJson(`${relay.url}/health`);
    longest.ms = Math.max(longest.ms, performance.now() - start);
    longest.cpuMs = Math.max(longest.cpuMs, relay.busyMs() - busy);
    await sleep(1);
  }
  await ended;
  const stored = await getJson(thread.url, thread.headers);
  if (stored.run.status !== "completed" || JSON.stringify(stored).length < 0.99 * EVENT_CHARS)
    throw new Error("The event did not arrive whole.");
  return longest;
}

export async function stall(subjects) {
  const relay = await limitedRelay(subjects);
  const rows = [];
  for (const [name, make] of Object.entries(SHAPES)) {
    // Scaled, since JSON's escapes make an event longer than its content.
    const events = make(EVENT_CHARS ** 2 / JSON.stringify(make(EVENT_CHARS)).length);
    const samples = [];
    while (samples.length < ROUNDS) samples.push(await longestStall(relay, events));
    rows.push({ name, ms: samples.map(({ ms }) => ms), cpuMs: samples.map(({ cpuMs }) => cpuMs) });
  }
  table(
    "The longest stall of another user, while an event of 4 MB is relayed",
    ["Event", "ms", "The relay's CPU ms in it"],
    rows.map(({ name, ms, cpuMs }) => [name, spread(ms), spread(cpuMs)]),
  );
  const worst = Math.max(...rows.filter(({ name }) => name.startsWith("A result")).map(({ ms }) => median(ms)));
  return [
    verdict("Stall while a 4 MB result is guarded", `${MOST_MS} ms`, `${number(worst)} ms`, worst < MOST_MS),
  ];
}
