import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";

const ROUNDS = 100;
/** Lets the work that follows a run finish before the next is timed. */
const PAUSE_MS = 15;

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
    all.map(({ name }, index) => [name, spread(times(index, "new")), spread(times(index, "existing"))]),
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
