import { Answer, tokens } from "../agent.ts";
import { inTurn, median, number, spread, table, verdict } from "../figures.ts";
import { fill } from "../histories.ts";
import { langGraphMessage } from "../langgraph.ts";

const DELTAS = 20_000;
/** Each is 25 times the bytes of a bare delta. */
const LANGGRAPH_DELTAS = 5000;
const HISTORY = 200;
const ROUNDS = 7;

const BURSTS = {
  "New thread": { answer: () => Answer.of(DELTAS) },
  [`After ${HISTORY} messages`]: { answer: () => Answer.of(DELTAS), history: HISTORY },
  "As LangGraph sends them": {
    answer: () => new Answer(langGraphMessage(crypto.randomUUID(), tokens(LANGGRAPH_DELTAS))),
  },
};

export async function burst(subjects) {
  const all = [
    await subjects.direct(),
    await subjects.pipe(),
    await subjects.copilotKit(),
    await subjects.relay(),
  ];
  const rates = {};
  for (const [name, { answer: makeAnswer, history = 0 }] of Object.entries(BURSTS))
    rates[name] = await inTurn(all, ROUNDS, async (subject) => {
      const [thread, answer] = [await fill(await subject.newThread(), history), makeAnswer()];
      const { ms } = await thread.ask(answer);
      return (1000 * answer.sent.length) / ms;
    });
  table(
    "A burst, in deltas a second",
    ["Through", ...Object.keys(rates)],
    all.map(({ name }, index) => [name, ...Object.values(rates).map((samples) => spread(samples[index]))]),
  );
  return Object.entries(rates).flatMap(([name, [, pipe, copilotKit, relay]]) => {
    const against = (other, samples, target) => {
      const times = median(relay) / median(samples);
      return verdict(`Burst against ${other}: ${name}`, `${target}×`, `${number(times)}×`, times >= target);
    };
    return [against("the pipe", pipe, 0.9), against("CopilotKit", copilotKit, 3)];
  });
}
