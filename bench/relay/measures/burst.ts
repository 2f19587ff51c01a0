import { Answer } from "../agent.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";
import { fill } from "../histories.ts";

const DELTAS = 20_000;
const HISTORY = 200;
const ROUNDS = 5;

export async function burst(subjects) {
  const all = [
    await subjects.direct(),
    await subjects.pipe(),
    await subjects.copilotKit(),
    await subjects.relay(),
  ];
  const rates = (history) =>
    inTurn(all, ROUNDS, async (subject) => {
      const thread = await fill(await subject.newThread(), history);
      return (1000 * DELTAS) / (await thread.ask(Answer.of(DELTAS))).ms;
    });
  const [fresh, long] = [await rates(0), await rates(HISTORY)];
  table(
    `A burst of ${number(DELTAS)} deltas, in deltas a second`,
    ["Through", "New thread", `After ${HISTORY} messages`],
    all.map(({ name }, index) => [name, spread(fresh[index]), spread(long[index])]),
  );
  const ratio = (measure, samples, other, target) => {
    const times = median(samples[3]) / median(samples[other]);
    return verdict(
      `${measure}, against ${all[other].name}`,
      `${target}×`,
      `${number(times)}×`,
      times >= target,
    );
  };
  return [
    ratio("Burst", fresh, 1, 0.8),
    ratio("Burst", fresh, 2, 3),
    ratio(`Burst after ${HISTORY} messages`, long, 2, 8),
  ];
}
