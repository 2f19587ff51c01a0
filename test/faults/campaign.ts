import { checkQuotas, keepClearOfMidnight } from "./checks/quotas.ts";
import { checkLists, checkThread } from "./checks/thread.ts";
import { Dice } from "./dice.ts";
import { AGENT } from "./operations/agent.ts";
import { APPROVALS } from "./operations/approvals.ts";
import { CRASHING, KILLING } from "./operations/crashing.ts";
import { ERASING } from "./operations/erasing.ts";
import { EXPIRING } from "./operations/expiring.ts";
import { INTRUDING } from "./operations/intruding.ts";
import { OBJECTS } from "./operations/objects.ts";
import { POSTING } from "./operations/posting.ts";
import { QUEUEING } from "./operations/queueing.ts";
import { READING } from "./operations/reading.ts";
import { Broken } from "./promises.ts";
import { World } from "./world.ts";

/** `on` says which threads it suits. `act` returns the threads that it touched, if more than the one. */
const OPERATIONS = {
  ...POSTING,
  ...QUEUEING,
  ...AGENT,
  ...APPROVALS,
  ...READING,
  ...INTRUDING,
  ...ERASING,
  ...EXPIRING,
  ...OBJECTS,
  ...CRASHING,
};

/** Enough for each kind of thing to happen, which includes a kill at each kind of moment. */
export const SHORT = { seed: 1, operations: 400, kills: 10 };

/** Operations in shuffled rounds. One that suits no thread yet keeps its place at the front. */
function* schedule(world, { operations, kills }) {
  const { dice, threads } = world;
  const round = Object.entries(OPERATIONS).flatMap((entry) => new Array(entry[1].weight).fill(entry));
  const suits = ([, { on }]) => threads.some((thread) => on(thread, world));
  let waiting = [];
  for (let step = 1; step <= operations; step++) {
    if (Math.floor((step * kills) / operations) > Math.floor(((step - 1) * kills) / operations)) {
      yield Object.entries(KILLING)[0];
      continue;
    }
    if (!waiting.some(suits)) waiting = [...new Map(waiting), ...dice.shuffle(round)];
    yield waiting.splice(waiting.findIndex(suits), 1)[0];
  }
}

function failure(error, { seed, operations, kills, mutation }, trail, relayLog = "") {
  const { promise } = error;
  const headline =
    error instanceof Broken ? `${promise.title} is broken: ${promise.text}` : "The test could not go on";
  const replay = mutation
    ? `npm run test:mutations -- ${mutation.name}`
    : `npm run test:faults -- --seed ${seed} --operations ${operations} --kills ${kills}`;
  const lines = [
    `${headline}. Seed ${seed}, step ${trail.length}.`,
    `Replay: ${replay}`,
    ...trail.slice(-5),
    error.message,
    ...relayLog
      .split("\n")
      .filter((line) => line.includes('"type":"fault"'))
      .slice(-3),
  ];
  return Object.assign(new Error(lines.join("\n"), { cause: error }), { promise, step: trail.length });
}

/** Runs one seed. Resolves to a tally of what happened, or rejects with the first broken promise. */
export async function runCampaign(options, onStep = () => {}) {
  const dice = new Dice(options.seed);
  const world = new World(dice);
  const trail = [];
  try {
    await world.start(options.mutation);
    dice.require(
      [...Object.keys(OPERATIONS), ...(options.kills > 0 ? Object.keys(KILLING) : [])].map(
        (name) => `step: ${name}`,
      ),
    );
    for (const [name, { on, act }] of schedule(world, options)) {
      await keepClearOfMidnight(world);
      const thread = dice.pick(world.threads.filter((thread) => on(thread, world)));
      trail.push(`  step ${trail.length + 1}: ${name}, on ${thread.label}`);
      dice.count(`step: ${name}`);
      const touched = (await act(world, thread)) ?? [thread];
      for (const each of touched) await checkThread(world, each);
      for (const user of new Set(touched.map((each) => each.user))) await checkQuotas(world, user);
      await checkLists(world, thread);
      onStep(trail.length);
    }
  } catch (error) {
    throw failure(error, options, trail, world.relay?.log);
  } finally {
    await world.close();
  }
  return { operations: trail.length, runs: world.runCount, counts: [...dice.counts], notes: [...world.notes] };
}
