import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../../examples/demo/listen.ts";
import { webhookSecret } from "../../../src/cli/keys.ts";
import { Answer, message, tokens } from "../agent.ts";
import { read, requireWhole } from "../client.ts";
import { number, table, verdict } from "../figures.ts";
import { metered } from "../meter.ts";

const TOKENS = 1000;
const PER_SECOND = 100;
const EAGER = { agentOptions: { delivery: "eager" } };

const shortRun = (thread) => thread.ask(Answer.of(1));
const watched = (thread) => thread.ask(Answer.of(TOKENS, PER_SECOND));

async function unwatched(thread) {
  const answer = Answer.of(TOKENS, PER_SECOND);
  thread.addQuestion();
  const { cursor } = await json((await thread.post(answer, { Prefer: "respond-async" })).response);
  while (answer.sent.length < TOKENS) await sleep(50);
  requireWhole(await read(await thread.events(`?cursor=${cursor}`)), answer);
}

function timestamped(thread) {
  const start = Date.now();
  const events = message(crypto.randomUUID(), tokens(TOKENS)).map((event, index) => ({
    ...event,
    timestamp: start + (index * 1000) / PER_SECOND,
  }));
  return thread.ask(new Answer(events, PER_SECOND));
}

function reportingTokens(thread) {
  return thread.ask(Object.assign(Answer.of(1), { finish: { usage: [{ inputTokens: 9, outputTokens: 1 }] } }));
}

/** Two runs: the agent asks whether it may pay, and the user says yes. */
async function approval(thread) {
  const [toolCallId, id] = [crypto.randomUUID(), crypto.randomUUID()];
  const question = new Answer([
    { type: "TOOL_CALL_START", toolCallId, toolCallName: "pay" },
    { type: "TOOL_CALL_ARGS", toolCallId, delta: '{"amount":5}' },
    { type: "TOOL_CALL_END", toolCallId },
  ]);
  question.finish = { outcome: { type: "interrupt", interrupts: [{ id, reason: "tool_call", toolCallId }] } };
  await thread.ask(question);
  const answer = Answer.of(1);
  const resume = [{ interruptId: id, status: "resolved", payload: true }];
  requireWhole(await read((await thread.post(answer, {}, { resume })).response), answer);
}

/** What `work` uses on a relay of its own, for a user who has done `before` on another thread. */
async function useOf(subjects, work, { isNewThread = false, before = shortRun, ...options } = {}) {
  const relay = await subjects.relay({ ...options, metered: true, cold: true });
  await before(await relay.newThread());
  const thread = await relay.newThread();
  const earlier = isNewThread ? undefined : await metered(relay, () => shortRun(thread));
  const used = await metered(relay, () => work(thread));
  return { ...used, logBytes: used.latestLogBytes - (earlier?.latestLogBytes ?? 0) };
}

/** Long runs mostly wait, so they go side by side. */
async function longRuns(subjects) {
  const [stored, eager, away, storedTimed, eagerTimed] = await Promise.all([
    useOf(subjects, watched),
    useOf(subjects, watched, EAGER),
    useOf(subjects, unwatched),
    useOf(subjects, timestamped),
    useOf(subjects, timestamped, EAGER),
  ]);
  return { stored, eager, away, storedTimed, eagerTimed };
}

async function features(subjects) {
  const receiver = await listen((_, response) => response.end());
  const bare = { tenants: false };
  const webhook = { ...bare, webhooks: [{ url: receiver.url, secret: webhookSecret() }] };
  const traces = { ...bare, variables: { TELEMETRY: JSON.stringify({ url: receiver.url }) } };
  const used = {
    "One token, no feature": await useOf(subjects, shortRun, bare),
    "With usage (`TENANTS`)": await useOf(subjects, shortRun),
    "With usage, and an agent that reports tokens": await useOf(subjects, reportingTokens),
    "With a webhook": await useOf(subjects, shortRun, webhook),
    "With traces": await useOf(subjects, shortRun, traces),
    "An approval's two runs, no feature": await useOf(subjects, approval, { ...bare, before: approval }),
    "With receipts and usage (`TENANTS`)": await useOf(subjects, approval, { before: approval }),
  };
  await receiver.close();
  return used;
}

function bills(title, runs) {
  table(
    title,
    ["Run", "Rows written", "Rows read", "Object requests", "Subrequests"],
    Object.entries(runs).map(([name, used]) => [
      name,
      used.rowsWritten,
      used.rowsRead,
      used.objectRequests,
      used.subrequests,
    ]),
  );
}

function rowsByTable(runs) {
  const names = new Set(Object.values(runs).flatMap(({ rowsByTable }) => Object.keys(rowsByTable)));
  table(
    "Rows written, by table",
    ["Table", ...Object.keys(runs)],
    [...names].sort().map((name) => [name, ...Object.values(runs).map((used) => used.rowsByTable[name] ?? 0)]),
  );
}

export async function rows(subjects) {
  const first = await useOf(subjects, shortRun, { isNewThread: true });
  const later = await useOf(subjects, shortRun);
  const { stored, eager, away, storedTimed, eagerTimed } = await longRuns(subjects);
  bills("What a run is billed for", {
    "One token, new thread": first,
    "One token, existing thread": later,
    [`${number(TOKENS)} tokens at ${PER_SECOND} a second, watched`]: stored,
    "The same, eager": eager,
    "The same, unwatched, then read": away,
  });
  rowsByTable({ "New thread": first, "Existing thread": later, "Ten seconds, eager": eager });

  const textBytes = Buffer.byteLength(tokens(TOKENS).join(""));
  const room = ({ logBytes }) => `${number(logBytes)} (${number(logBytes / textBytes)}×)`;
  table(
    `Bytes of log for an answer of ${number(textBytes)} bytes. A run of one token takes ${number(later.logBytes)}`,
    ["Delivery", "Bare deltas", "With timestamps"],
    [
      ["Stored", room(stored), room(storedTimed)],
      ["Eager", room(eager), room(eagerTimed)],
    ],
  );
  bills("What features add, on an existing thread", await features(subjects));

  const atMost = (measure, target, figure) => verdict(measure, target, number(figure), figure <= target);
  const perToken = ({ rowsWritten }) => (rowsWritten - later.rowsWritten) / TOKENS;
  return [
    atMost("Rows per token, watched", 0.22, perToken(stored)),
    atMost("Rows for a watched ten-second run, eager", 28, eager.rowsWritten),
    atMost("Rows per token, unwatched", 0.02, perToken(away)),
    atMost("Rows per run besides, existing thread", 25, later.rowsWritten),
    atMost("Rows per run besides, new thread", 25, first.rowsWritten),
  ];
}
