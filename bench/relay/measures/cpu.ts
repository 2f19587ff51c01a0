import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { inTurn, median, number, percentile, spread, table, verdict } from "../figures.ts";

const RUNS = 20;
const PER_SECOND = 50;
const TOKENS = 250;
const ROUNDS = 3;
const CROWDS = [20, 40, 60, 80, 120, 160, 240, 320, 480];
/** A core holds a crowd while 99% of tokens arrive within this. */
const HOLDS_MS = 150;

/** Plays that many runs at once, their starts spread over a second. */
async function crowd(subject, runs) {
  const threads = [];
  while (threads.length < runs) threads.push(await subject.newThread());
  const [cpuBefore, start] = [subject.cpuMs(), performance.now()];
  const outcomes = await Promise.all(
    threads.map(async (thread, index) => {
      await sleep((1000 * index) / runs);
      return thread.ask(Answer.of(TOKENS, PER_SECOND));
    }),
  );
  const cpuMs = subject.cpuMs() - cpuBefore;
  return {
    microsecondsPerToken: (1000 * cpuMs) / (runs * TOKENS),
    busy: cpuMs / (performance.now() - start),
    p99: percentile(
      outcomes.flatMap(({ lags }) => lags()),
      0.99,
    ),
  };
}

/** The largest crowd that the subject holds. */
async function capacity(subject) {
  let held = { runs: 0, text: "none" };
  for (const runs of CROWDS) {
    const { p99, busy } = await crowd(subject, runs);
    if (p99 > HOLDS_MS) return { ...held, text: `${held.text}; not ${runs}` };
    held = { runs, text: `${runs}, at ${Math.round(100 * busy)}% CPU` };
  }
  return { ...held, text: `at least ${held.text}` };
}

export async function cpu(subjects) {
  const all = [
    await subjects.pipe(),
    await subjects.copilotKit(),
    await subjects.relay(),
    { ...(await subjects.relay({ agentOptions: { delivery: "eager" } })), name: "relay, eager" },
  ];
  const samples = await inTurn(
    all,
    ROUNDS,
    async (subject) => (await crowd(subject, RUNS)).microsecondsPerToken,
  );
  const held = [{ text: "" }, await capacity(all[1]), await capacity(all[2]), await capacity(all[3])];
  table(
    `Runs at ${PER_SECOND} tokens a second`,
    ["Through", `CPU µs per token, ${RUNS} runs`, `Runs held with p99 lag under ${HOLDS_MS} ms`],
    all.map(({ name }, index) => [name, spread(samples[index]), held[index].text]),
  );
  const [stored, eager] = [2, 3].map((index) => median(samples[index]) / median(samples[1]));
  return [
    verdict("CPU per token, against CopilotKit", "below 1×", `${number(stored)}×`, stored < 1),
    verdict("CPU per token, eager, against CopilotKit", "0.8×", `${number(eager)}×`, eager <= 0.8),
    verdict("Runs held, eager", `over CopilotKit's ${held[1].runs}`, held[3].runs, held[3].runs > held[1].runs),
  ];
}
