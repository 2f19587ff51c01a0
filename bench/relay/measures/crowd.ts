import { setTimeout as sleep } from "node:timers/promises";
import { Answer, message, tokens } from "../agent.ts";
import { read } from "../client.ts";
import { megabytes, number, table, verdict } from "../figures.ts";
import { wideText } from "../histories.ts";
import { limitedRelay } from "../isolate.ts";

const AT_ONCE = 40;
const IN_TURN = 200;
const TRIES = 5;

/** A new user's thread of 2 MB, made in one run. */
async function largeThread(relay) {
  const thread = await relay.newThread({ newUser: true });
  while (thread.messages.length < 100) thread.addQuestion(wideText(19_000));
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
  if (bytes < 2e6) throw new Error(`A catch-up had only ${bytes} characters.`);
  tally.finished++;
}

/** Each readies its threads, and gives the work to measure. */
const LOADS = [
  {
    name: `${AT_ONCE} users at once`,
    count: AT_ONCE,
    async prepare(relay, tally) {
      const threads = [];
      while (threads.length < AT_ONCE) threads.push(await largeThread(relay));
      return async () => {
        const turns = await Promise.allSettled(threads.map((thread) => takeTurn(tally, thread, 50)));
        for (const { status, reason } of turns) if (status === "rejected") throw reason;
      };
    },
  },
  {
    name: `${IN_TURN} threads in turn`,
    count: IN_TURN,
    prepare: (relay, tally) => async () => {
      while (tally.finished < IN_TURN) await takeTurn(tally, await largeThread(relay));
    },
  },
];

async function measure(relay, { name, prepare }) {
  const tally = { finished: 0, refusals: 0 };
  const start = performance.now();
  const growth = await relay
    .peakGrowth(async () => (await prepare(relay, tally))())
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
    "Threads of 2 MB that hold ’, under a 128 MB heap",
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
      `${name}, of 2 MB each`,
      "all finish",
      `${finished} finish${died ? ", and the process dies" : ""}`,
      finished === count && !died,
    ),
  );
}
