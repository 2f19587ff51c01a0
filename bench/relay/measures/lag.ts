import { Answer } from "../agent.ts";
import { inTurn, median, number, percentile, spread, table, verdict } from "../figures.ts";

const FLUSH_MS = [0, 50, 250];
const ALLOWANCE_MS = 15;
const TOKENS = 400;
const ROUNDS = 3;

export async function lag(subjects) {
  const all = [await subjects.pipe(), await subjects.copilotKit()];
  for (const flushMs of FLUSH_MS) {
    all.push({
      ...(await subjects.relay({ limits: { flushMs } })),
      name: `relay, \`flushMs\` ${flushMs}`,
      flushMs,
    });
  }
  all.push({
    ...(await subjects.relay({ agentOptions: { delivery: "eager" } })),
    name: "relay, eager",
    isEager: true,
  });
  const samples = await inTurn(all, ROUNDS, async (subject) =>
    (await (await subject.newThread()).ask(Answer.of(TOKENS, 100))).lags(),
  );
  const at = (index, share) => samples[index].map((lags) => percentile(lags, share));
  table(
    "Lag at 100 tokens a second, in ms",
    ["Through", "p50", "p99"],
    all.map(({ name }, index) => [name, spread(at(index, 0.5)), spread(at(index, 0.99))]),
  );
  return all.flatMap(({ flushMs, isEager }, index) => {
    const overPipe = median(at(index, 0.5)) - median(at(0, 0.5));
    if (isEager)
      return [verdict("Lag p50, eager, over the pipe", "1.5 ms", `${number(overPipe)} ms`, overPipe <= 1.5)];
    if (flushMs === undefined) return [];
    const [p99, target] = [median(at(index, 0.99)), flushMs + ALLOWANCE_MS];
    return [verdict(`Lag p99, \`flushMs\` ${flushMs}`, `${target} ms`, `${number(p99)} ms`, p99 <= target)];
  });
}
