import { setTimeout as sleep } from "node:timers/promises";
import { Answer } from "../agent.ts";
import { getJson, read, requireWhole } from "../client.ts";
import { median, table, verdict } from "../figures.ts";

const ROUNDS = 5;
/** Long enough for the writes that nothing waits for, such as the alarm's, to have happened. */
const THINKING_MS = 200;

/** Every object's commits from the request until the agent has it, and from the agent's token until the client has it. */
async function commitsToFirstToken(relay, thread, ahead) {
  const commits = async () => (await getJson(`${relay.url}/meter`)).commits;
  const [thought, firstToken] = [Promise.withResolvers(), Promise.withResolvers()];
  const answer = Object.assign(Answer.of(2, 5), { after: thought.promise, ahead });
  await sleep(THINKING_MS);
  await commits();
  thread.addQuestion();
  const reading = thread.post(answer).then(({ response }) => read(response, firstToken.resolve));
  await answer.asked;
  const toAgent = await commits();
  await sleep(THINKING_MS);
  await commits();
  thought.resolve();
  await Promise.race([firstToken.promise, reading]);
  const toClient = await commits();
  requireWhole(await reading, answer);
  thread.messages.push(...answer.messages);
  return toAgent + toClient;
}

async function countsFor(subjects, delivery) {
  const relay = await subjects.relay({ agentOptions: { delivery }, metered: true });
  const samples = [];
  while (samples.length < ROUNDS) {
    const thread = await relay.newThread();
    const count = (ahead) => commitsToFirstToken(relay, thread, ahead);
    samples.push([await count(0), await count(0), await count(1)]);
  }
  return samples[0].map((_, column) => median(samples.map((sample) => sample[column])));
}

export async function commits(subjects) {
  const [stored, eager] = [await countsFor(subjects, "stored"), await countsFor(subjects, "eager")];
  table(
    "Commits in series before the first token",
    ["Delivery", "New thread", "Existing thread", "The same, if the message starts ahead of its words"],
    [
      ["Stored", ...stored],
      ["Eager", ...eager],
    ],
  );
  return [
    verdict("Commits before the first token, stored", 2, stored[1], stored[1] <= 2),
    verdict("Commits before the first token, eager", 1, eager[1], eager[1] <= 1),
  ];
}
