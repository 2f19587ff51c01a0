import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";

const ROUNDS = 100;
const COLD_STARTS = 5;
/** Lets the work that follows a run finish before the next is timed. */
const PAUSE_MS = 15;

/** A new isolate has to fetch the issuer's keys, compile the guard's rules and create two objects. */
async function coldStarts(subjects) {
  const times = [];
  while (times.length < COLD_STARTS) {
    const thread = await (await subjects.relay({ cold: true })).newThread();
    times.push((await thread.ask(Answer.of(2, 50))).firstTokenMs);
  }
  return times;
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
    const time = async () => {
      await sleep(PAUSE_MS);
      return (await thread.ask(Answer.of(2, 50))).firstTokenMs;
    };
    return { new: await time(), existing: await time() };
  });
  const times = (index, kind) => samples[index].map((sample) => sample[kind]);
  table(
    "From the request to the first token, in ms",
    ["Through", "New thread", "Existing thread"],
    [
      ...all.map(({ name }, index) => [name, spread(times(index, "new")), spread(times(index, "existing"))]),
      ["relay, an isolate's first run", spread(await coldStarts(subjects)), ""],
    ],
  );
  return Object.entries({ new: 15, existing: 5 }).map(([kind, target]) => {
    const added = median(times(3, kind)) - median(times(1, kind));
    return verdict(
      `First token, ${kind} thread, over the pipe`,
      `${target} ms`,
      `${number(added)} ms`,
      added <= target,
    );
  });
}
