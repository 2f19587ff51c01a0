import { Answer } from "../agent.ts";
import { getJson, read } from "../client.ts";
import { inTurn, median, megabytes, number, spread, table, verdict } from "../figures.ts";
import { fill } from "../histories.ts";

const MESSAGES = 20;
const TIMES_LONGER = 100;
const ROUNDS = 31;

/** Regenerating the last answer lengthens the log, and leaves the transcript as long as it was. */
async function threadWithLog(relay, bytes) {
  const thread = await relay.newThread();
  const { bytes: opening } = await (await fill(thread, MESSAGES - 2)).ask(Answer.of(100));
  thread.logBytes = opening + JSON.stringify(thread.messages).length;
  do {
    thread.beforeLastRun = (await getJson(thread.url, thread.headers)).cursor;
    thread.messages.pop();
    thread.logBytes += (await thread.run(Answer.of(100))).bytes;
  } while (thread.logBytes < bytes);
  return thread;
}

const ACTIONS = {
  Reconnect: async (thread) => read(await thread.events(`?cursor=${thread.beforeLastRun}`)),
  "Catch-up": async (thread) => read(await thread.events()),
  "New run": (thread) => thread.ask(Answer.of(1)),
};

export async function longLog(subjects) {
  const relay = await subjects.relay({ metered: true, limits: { runsPerMinute: 10_000 } });
  const short = await threadWithLog(relay, 0);
  const long = await threadWithLog(relay, TIMES_LONGER * short.logBytes);
  const results = [];
  for (const [name, act] of Object.entries(ACTIONS)) {
    const samples = await inTurn([short, long], ROUNDS, async (thread) => {
      await getJson(`${relay.url}/reset`);
      const start = performance.now();
      await act(thread);
      return performance.now() - start;
    });
    results.push({ name, samples, ratio: median(samples[1]) / median(samples[0]) });
  }
  table(
    `A thread of ${MESSAGES} messages, woken from storage, in ms`,
    ["Action", `Log of ${number(short.logBytes / 1000)} kB`, `Log of ${megabytes(long.logBytes)}`],
    results.map(({ name, samples }) => [name, ...samples.map(spread)]),
  );
  return results.map(({ name, ratio }) =>
    verdict(`${name}, log ${TIMES_LONGER} times longer`, "1.5×", `${number(ratio)}×`, ratio <= 1.5),
  );
}
