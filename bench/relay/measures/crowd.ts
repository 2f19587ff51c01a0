import { setTimeout as sleep } from "node:timers/promises";
import { EDITION_DEFAULTS } from "../../../src/config/editions.ts";
import { DEFAULT_LIMITS } from "../../../src/config/limits.ts";
import { Answer, message, tokens } from "../agent.ts";
import { read } from "../client.ts";
import { megabytes, number, table, verdict } from "../figures.ts";
import { wideText } from "../histories.ts";
import { limitedRelay } from "../isolate.ts";
import { toolResult } from "./size.ts";

const LIMITS = { ...DEFAULT_LIMITS, ...EDITION_DEFAULTS[2].limits };
const THREAD_CHARS = 2e6;
/** How near its limit an input comes. */
const NEAR = 0.9;
const TRIES = 5;

/** A new user's thread, made in one run. */
async function largeThread(relay, chars = THREAD_CHARS) {
  const thread = await relay.newThread({ newUser: true });
  while (thread.messages.length < 100) thread.addQuestion(wideText(chars / 100 - 1000));
  const replies = Array.from({ length: 100 }, () => message(crypto.randomUUID(), [wideText(1000)]));
  await thread.run(new Answer(replies.flat()));
  return thread;
}

/** Tries again after a 503's `Retry-After`, and counts that in `tally`. */
async function patiently(tally, request) {
  for (let tries = 1; ; tries++) {
    try {
      return await request();
    } catch (error) {
      if (!error.message.startsWith("HTTP 503") || tries === TRIES) throw error;
      tally.refusals++;
      await sleep(error.retryAfterMs);
    }
  }
}

/** A stock client's turn with a graph agent, each of which sends the whole thread. Then a second device catches up. */
async function takeTurn(tally, thread, perSecond) {
  thread.addQuestion();
  const reply = message(crypto.randomUUID(), tokens(50));
  const messages = [...thread.messages, ...new Answer(reply).messages];
  await patiently(tally, () =>
    thread.run(new Answer([...reply, { type: "MESSAGES_SNAPSHOT", messages }], perSecond)),
  );
  const { bytes } = await read(await patiently(tally, () => thread.events()));
  if (bytes < THREAD_CHARS) throw new Error(`A catch-up had only ${bytes} characters.`);
  tally.finished++;
}

async function allOf(turns) {
  for (const { status, reason } of await Promise.allSettled(turns)) if (status === "rejected") throw reason;
}

const atOnce = (chars) => async (relay, tally, count) => {
  const threads = [];
  while (threads.length < count) threads.push(await largeThread(relay, chars));
  await allOf(threads.map((thread) => takeTurn(tally, thread, 50)));
};

/** Their threads are new, so the budget lets all of them start. */
async function largeResults(relay, tally, count) {
  const threads = [];
  while (threads.length < count) threads.push(await relay.newThread({ newUser: true }));
  const events = toolResult(0).with(-1, {
    ...toolResult(0).at(-1),
    content: wideText(NEAR * LIMITS.eventChars),
  });
  await allOf(
    threads.map(async (thread) => {
      await thread.ask(new Answer([...events, ...message("answer", tokens(50))], 50));
      tally.finished++;
    }),
  );
}

const LOADS = [
  { name: "40 users at once, on threads of 2 MB", count: 40, load: atOnce(THREAD_CHARS) },
  {
    name: "200 such threads in turn",
    count: 200,
    async load(relay, tally, count) {
      while (tally.finished < count) await takeTurn(tally, await largeThread(relay));
    },
  },
  { name: "10 users at once, near `transcriptChars`", count: 10, load: atOnce(NEAR * LIMITS.transcriptChars) },
  { name: "20 results at once, near `eventChars`", count: 20, load: largeResults },
];

async function measure(relay, { name, count, load }) {
  const tally = { finished: 0, refusals: 0 };
  const start = performance.now();
  const growth = await relay
    .peakGrowth(() => load(relay, tally, count))
    .catch(async (error) => {
      await sleep(500);
      console.error(`${name}: ${error.message}\n${relay.log()}`);
    });
  return { ...tally, growth, seconds: (performance.now() - start) / 1000, died: relay.hasDied() };
}

export async function crowd(subjects) {
  const results = [];
  for (const load of LOADS) {
    results.push({ ...load, ...(await measure(await limitedRelay(subjects), load)) });
    await subjects.stop();
  }
  table(
    "Texts that hold ’, in edition 2 under a 128 MB heap",
    ["Load", "Finished", "Answers of 503", "Seconds, with setting up", "Rise in resident memory"],
    results.map(({ name, finished, refusals, seconds, growth }) => [
      name,
      finished,
      refusals,
      number(seconds),
      growth === undefined ? "failed" : megabytes(growth),
    ]),
  );
  return results.map(({ name, count, finished, died }) =>
    verdict(
      name,
      "all finish",
      `${finished} finish${died ? ", and the process dies" : ""}`,
      finished === count && !died,
    ),
  );
}
