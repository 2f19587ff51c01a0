import { EXPLOSIVE_SURFACES, HEAVY_SURFACES, PERMISSIVE_GUARD } from "../../test/support/a2ui-examples.ts";
import { fakeKey } from "../../test/support/credentials.ts";
import { call, patch, result, run, say, state } from "../../test/support/events.ts";
import { MARKDOWN_WORST_CASES } from "../../test/support/markdown-worst-cases.ts";
import { agentWith, chunks, guard } from "./pipeline.ts";

const CHARS = 40_000;
const fill = (unit, size) => unit.repeat(Math.ceil(size / unit.length));
const numbered = (size, make) => Array.from({ length: size }, (_, index) => make(index));
const streamed = (text) =>
  run(
    say("m")
      .toSpliced(
        1,
        0,
        chunks(text, 64).flatMap((delta) => say("m", delta)[1]),
      )
      .flat(),
  );

const TEXTS = {
  prose: "The quick brown fox jumps over 13 lazy dogs. ",
  digits: "4111 ",
  "key prefixes": "sk-ghp_AKIA",
  "JWT starts": "eyJ",
  labels: "password=",
  "one long word": "a",
  dashes: "-----BEGIN ",
  "email starts": "a.b@",
  "phone starts": "+1 (0",
  "URL starts": "x://a:",
  "stack frames": "\n    at a",
  keys: `${fakeKey()} `,
  CJK: "这是一个很长的句子，没有空格。",
};

const surface = (operations) =>
  run({
    type: "ACTIVITY_SNAPSHOT",
    messageId: "a",
    activityType: "a2ui-surface",
    content: { a2ui_operations: operations },
  });
const permissive = agentWith({ guard: PERMISSIVE_GUARD });
const slowPattern = agentWith({
  guard: { patterns: [{ name: "slow", pattern: "(a+)+(a|aa)*b|(a|b)*a(a|b){12}c" }] },
});

/** Each case makes a run from a factor: 1, then 10. */
const CASES = [
  ...Object.entries(TEXTS).flatMap(([name, unit]) => [
    ["Redaction", `${name}, streamed`, (n) => streamed(fill(unit, n * CHARS))],
    ["Redaction", `${name}, as a result`, (n) => run(result("c", fill(unit, n * CHARS)))],
  ]),
  ["Redaction", "a backtracking pattern", (n) => streamed(fill("aaabaaabaaabaa", n * CHARS)), slowPattern],
  ["JSON", "escapes", (n) => run(call("c", "f", ...chunks(`"${fill("\\u0061\\\\", n * CHARS)}"`, 64)))],
  ["JSON", "brackets", (n) => run(call("c", "f", ...chunks(fill("[", n * CHARS), 64)))],
  ["JSON", "one long number", (n) => run(call("c", "f", ...chunks(`[${fill("4", n * CHARS)}]`, 64)))],
  [
    "JSON",
    "many strings",
    (n) => run(result("c", JSON.stringify(numbered(n * 2000, (id) => ({ id, note: `a: ${id}` }))))),
  ],
  ["JSON", "a large state", (n) => run(state(numbered(n * 2000, (id) => ({ id, note: `row ${id}` }))))],
  [
    "JSON",
    "a long patch",
    (n) =>
      run(
        state({ rows: [] }),
        patch(...numbered(n * 1000, (id) => ({ op: "add", path: "/rows/-", value: `row ${id}` }))),
      ),
  ],
  ...Object.entries(MARKDOWN_WORST_CASES).map(([name, make]) => [
    "Markdown",
    name,
    (n) => streamed(make(n * CHARS)),
  ]),
  ...Object.entries({
    rows: "<p><b>a</b> text, more text</p>",
    nesting: "<div>",
    "unclosed formatting": "<p><b>a",
    "stray text in a table": "<table>a<br>",
    entities: "<p>&amp;&#65;&#65;&#65;</p>",
  }).map(([name, unit]) => ["HTML", name, (n) => run(result("c", `${fill(unit, (n * CHARS) / 2)}<br>`))]),
  ...Object.entries({ ...HEAVY_SURFACES, ...EXPLOSIVE_SURFACES }).map(([name, make]) => [
    "A2UI",
    name,
    (n) => surface(make(n * 100)),
    permissive,
  ]),
];

function heapAfterCollection() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/** The best time of three, and the heap that is freed by letting go of a finished run. */
function cost(events, agent) {
  const held = [];
  const time = () => {
    const start = performance.now();
    held[0] = guard(events, agent);
    return performance.now() - start;
  };
  const ms = Math.min(time(), time(), time());
  const withRun = heapAfterCollection();
  held.pop();
  return { ms, bytes: withRun - heapAfterCollection() };
}

export function measureScaling() {
  return CASES.map(([group, name, make, agent]) => {
    const large = cost(make(10), agent);
    const small = cost(make(1), agent);
    return { group, name, small, large };
  });
}
