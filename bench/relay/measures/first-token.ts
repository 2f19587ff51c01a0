import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";

const ROUNDS = 100;
const COLD_STARTS = 5;
/** Lets the work that follows a run finish before the next is timed. */
const PAUSE_MS = 15;

/** Shorter than any model takes to its first token. */
const THINKING_MS = 200;

/** Time to the first token, less the time for which the agent thought. */
async function waitFor(thread, thinkingMs = 0) {
  const answer = Answer.of(2, 50);
  let thoughtMs = 0;
  if (thinkingMs > 0)
    answer.after = answer.asked.then(async () => {
      const start = performance.now();
      await sleep(thinkingMs);
      thoughtMs = performance.now() - start;
    });
  await sleep(PAUSE_MS);
  return (await thread.ask(answer)).firstTokenMs - thoughtMs;
}

/** A new isolate has to compile its code and the guard's rules, fetch the issuer's keys and create two objects. */
async function coldStarts(subjects, warm) {
  const sample = async (thinkingMs) => {
    const relay = await subjects.relay({ cold: true });
    const cold = await waitFor(await relay.newThread(), thinkingMs);
    return { cold, warm: await waitFor(await warm.newThread({ newUser: true, hasRun: false }), thinkingMs) };
  };
  const cases = { "Answers at once": 0, [`Thinks for ${THINKING_MS} ms`]: THINKING_MS };
  const samples = await inTurn(Object.values(cases), COLD_STARTS, sample);
  const rows = Object.keys(cases).map((name, index) => {
    const [cold, warm] = ["cold", "warm"].map((kind) => samples[index].map((times) => times[kind]));
    return { name, cold, warm, ratio: median(cold) / median(warm) };
  });
  table(
    "A new user's first token, less the agent's own time, in ms",
    ["The agent", "An isolate's first run", "A warm isolate", "Ratio"],
    rows.map(({ name, cold, warm, ratio }) => [name, spread(cold), spread(warm), `${number(ratio)}×`]),
  );
  const [{ ratio }] = rows;
  return verdict("An isolate's first run, against a warm one", "3×", `${number(ratio)}×`, ratio <= 3);
}

export async function firstToken(subjects) {
  const all = [
    await subjects.direct(),
    await subjects.pipe(),
    await subjects.copilotKit(),
    await subjects.relay(),
  ];
  const samples = await inTurn(all, ROUNDS, async (subject) => {
    const thread = await subject.newThread();
    return { new: await waitFor(thread), existing: await waitFor(thread) };
  });
  const times = (index, kind) => samples[index].map((sample) => sample[kind]);
  table(
    "From the request to the first token, in ms",
    ["Through", "New thread", "Existing thread"],
    all.map(({ name }, index) => [name, spread(times(index, "new")), spread(times(index, "existing"))]),
  );
  const overPipe = Object.entries({ new: 7, existing: 4 }).map(([kind, target]) => {
    const added = median(times(3, kind)) - median(times(1, kind));
    return verdict(
      `First token, ${kind} thread, over the pipe`,
      `${target} ms`,
      `${number(added)} ms`,
      added <= target,
    );
  });
  return [...overPipe, await coldStarts(subjects, all[3])];
}
