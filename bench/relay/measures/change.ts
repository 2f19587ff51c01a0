// Whether a change costs what it changes, or what it is a change to.
import { once } from "node:events";
import { Answer, message, tokens } from "../agent.ts";
import { getJson, read } from "../client.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";
import { wideText } from "../histories.ts";
import { limitedRelay } from "../isolate.ts";
import { metered } from "../meter.ts";

const ROUNDS = 15;
const MOST_TIMES = 2;
const MOST_BYTES = 50e3;
const PATCHES = 200;
const WIDTHS = [500, 5000];

async function timed(relay, work) {
  const [start, busy] = [performance.now(), relay.busyMs()];
  await work();
  return { ms: performance.now() - start, cpuMs: relay.busyMs() - busy };
}

const column = (samples, key) => samples.map((sample) => sample[key]);

/** How many times as long, by the clock or in CPU time, whichever is worse. */
function ratio(samples, base) {
  return Math.max(...["ms", "cpuMs"].map((key) => median(column(samples, key)) / median(column(base, key))));
}

/** What a turn ends in, given the thread with its answer. Graph agents often give the answer another id. */
const ENDINGS = {
  "No snapshot": () => undefined,
  "A snapshot that changes nothing": (messages) => messages,
  "A snapshot that renames the answer": (messages) =>
    messages.with(-1, { ...messages.at(-1), id: crypto.randomUUID() }),
};

/** 100 turns, and 2 MB. */
async function longThread(relay) {
  const thread = await relay.newThread({ newUser: true });
  const messages = [];
  while (messages.length < 200) {
    thread.addQuestion(wideText(2000));
    await thread.run(new Answer(message(crypto.randomUUID(), [wideText(18_000)])));
    messages.push(...thread.messages.splice(0));
  }
  return Object.assign(thread, { messages });
}

async function turn(relay, thread, ending) {
  thread.addQuestion();
  const reply = message(crypto.randomUUID(), tokens(100));
  const messages = ending([...thread.messages, ...new Answer(reply).messages]);
  const answer = new Answer(messages ? [...reply, { type: "MESSAGES_SNAPSHOT", messages }] : reply);
  let sample = {};
  const { latestThreadBytes } = await metered(relay, async () => {
    sample = await timed(relay, () => thread.run(answer));
  });
  thread.messages = messages ?? thread.messages;
  const bytes = latestThreadBytes - thread.storedBytes;
  thread.storedBytes = latestThreadBytes;
  return { ...sample, bytes };
}

export async function snapshot(subjects) {
  const relay = await limitedRelay(subjects, { metered: true, limits: { runsPerMinute: 1000 } });
  const cases = [];
  for (const [name, ending] of Object.entries(ENDINGS)) {
    const thread = await longThread(relay);
    await turn(relay, thread, ENDINGS["No snapshot"]);
    cases.push({ name, thread, ending });
  }
  const samples = await inTurn(cases, ROUNDS, ({ thread, ending }) => turn(relay, thread, ending));
  for (const { name, thread } of cases) {
    const { messages } = await getJson(thread.url, thread.headers);
    if (JSON.stringify(messages) !== JSON.stringify(thread.messages))
      throw new Error(`${name}: the thread differs.`);
  }
  const kilobytes = (bytes) => `${number(bytes / 1000)} kB`;
  const mostStored = (turns) => Math.max(...column(turns, "bytes"));
  table(
    "A stock client's turn on a thread of 2 MB",
    ["It ends in", "ms", "The relay's CPU ms", "The most that one turn stored"],
    samples.map((turns, index) => [
      cases[index].name,
      spread(column(turns, "ms")),
      spread(column(turns, "cpuMs")),
      kilobytes(mostStored(turns)),
    ]),
  );
  const [without, ...others] = samples;
  return others.map((turns, index) => {
    const times = ratio(turns, without);
    const more = mostStored(turns) - median(column(without, "bytes"));
    return verdict(
      cases[index + 1].name,
      `${MOST_TIMES}×; ${kilobytes(MOST_BYTES)} more`,
      `${number(times)}×; ${kilobytes(more)} more`,
      times <= MOST_TIMES && more < MOST_BYTES,
    );
  });
}

/** Timed from when the run has opened, with the state that an earlier one set, until it has ended. */
async function patchRun(relay, width) {
  const thread = await relay.newThread();
  const rows = Object.fromEntries(Array.from({ length: width }, (_, key) => [`row${key}`, `Payee ${key}`]));
  await thread.ask(new Answer([{ type: "STATE_SNAPSHOT", snapshot: rows }]));
  const changes = Array.from({ length: PATCHES }, (_, key) => [`row${key}`, `Paid ${key}`]);
  const answer = new Answer(
    changes.map(([key, value]) => ({
      type: "STATE_DELTA",
      delta: [{ op: "replace", path: `/${key}`, value }],
    })),
  );
  const opened = Promise.withResolvers();
  answer.after = opened.promise;
  thread.addQuestion();
  const start = performance.now();
  const { response } = await thread.post(answer);
  const reading = read(response);
  await Promise.all([once(response, "data"), answer.asked]);
  const openingMs = performance.now() - start;
  const sample = await timed(relay, () => {
    opened.resolve();
    return reading;
  });
  const { state } = await getJson(thread.url, thread.headers);
  if (JSON.stringify(state) !== JSON.stringify({ ...rows, ...Object.fromEntries(changes) }))
    throw new Error("The patched state differs.");
  return { ...sample, openingMs };
}

export async function patches(subjects) {
  const relay = await limitedRelay(subjects);
  const samples = await inTurn(WIDTHS, ROUNDS, (width) => patchRun(relay, width));
  table(
    `${PATCHES} patches of one field each`,
    ["Keys in the state", "ms", "The relay's CPU ms", "The run's opening before them, ms"],
    samples.map((runs, index) => [
      number(WIDTHS[index]),
      ...["ms", "cpuMs", "openingMs"].map((key) => spread(column(runs, key))),
    ]),
  );
  const times = ratio(samples[1], samples[0]);
  return [
    verdict("Patches, at ten times the width", `${MOST_TIMES}×`, `${number(times)}×`, times <= MOST_TIMES),
  ];
}
