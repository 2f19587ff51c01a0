import { APPROVALS_MODEL } from "./approvals/operations.ts";
import { checkQuotas, keepClearOfMidnight } from "./checks/quotas.ts";
import { checkLists, checkThread } from "./checks/thread.ts";
import { Dice } from "./dice.ts";
import { AGENT } from "./operations/agent.ts";
import { APPROVALS } from "./operations/approvals.ts";
import { CRASHING, KILLING } from "./operations/crashing.ts";
import { EAGER_CRASHING, EAGER_KILLING } from "./operations/eager.ts";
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

const THREADS_MODEL = {
  createWorld: (dice) => new World(dice),
  operations: OPERATIONS,
  killing: KILLING,
  beforeStep: keepClearOfMidnight,
  async check(world, thread, touched) {
    for (const each of touched) await checkThread(world, each);
    for (const user of new Set(touched.map((each) => each.user))) await checkQuotas(world, user);
    await checkLists(world, thread);
  },
};

const EAGER_MODEL = {
  ...THREADS_MODEL,
  createWorld: (dice) => new World(dice, "eager"),
  operations: { ...OPERATIONS, ...EAGER_CRASHING },
  killing: EAGER_KILLING,
};

/** Each has a relay of its own: one as it comes, and one with approvers, receipts and a webhook. */
export const MODELS = { threads: THREADS_MODEL, approvals: APPROVALS_MODEL };

/** Enough for each kind of thing to happen, which includes a kill at each kind of moment. */
export const SHORT = {
  threads: { model: "threads", seed: 1, operations: 400, kills: 10 },
  approvals: { model: "approvals", seed: 1, operations: 120, kills: 7 },
  // Enough only for each thing that is particular to eager delivery.
  eager: { model: "threads", delivery: "eager", seed: 1, operations: 80, kills: 2 },
};

/** Operations in shuffled rounds. One that suits no thread yet keeps its place at the front. */
function* schedule(world, model, { operations, kills }) {
  const { dice, threads } = world;
  const round = Object.entries(model.operations).flatMap((entry) => new Array(entry[1].weight).fill(entry));
  const suits = ([, { on }]) => threads.some((thread) => on(thread, world));
  let waiting = [];
  for (let step = 1; step <= operations; step++) {
    if (Math.floor((step * kills) / operations) > Math.floor(((step - 1) * kills) / operations)) {
      yield Object.entries(model.killing)[0];
      continue;
    }
    if (!waiting.some(suits)) waiting = [...new Map(waiting), ...dice.shuffle(round)];
    yield waiting.splice(waiting.findIndex(suits), 1)[0];
  }
}

function failure(error, { model, delivery = "stored", seed, operations, kills, mutation }, trail, faults = []) {
  const { promise } = error;
  const headline =
    error instanceof Broken ? `${promise.title} is broken: ${promise.text}` : "The test could not go on";
  const replay = mutation
    ? `npm run test:mutations -- ${mutation.name}`
    : `npm run test:faults -- --model ${model} --delivery ${delivery} --seed ${seed} --operations ${operations} --kills ${kills}`;
  const lines = [
    `${headline}. Seed ${seed}, step ${trail.length}.`,
    `Replay: ${replay}`,
    ...trail.slice(-5),
    error.message,
    ...faults,
  ];
  return Object.assign(new Error(lines.join("\n"), { cause: error }), { promise, step: trail.length });
}

/** Runs one seed. Resolves to a tally of what happened, or rejects with the first broken promise. */
export async function runCampaign(options, onStep = () => {}) {
  const dice = new Dice(options.seed);
  const model = options.delivery === "eager" ? EAGER_MODEL : MODELS[options.model];
  const world = model.createWorld(dice);
  const trail = [];
  try {
    await world.start(options.mutation);
    dice.require(
      [...Object.keys(model.operations), ...(options.kills > 0 ? Object.keys(model.killing) : [])].map(
        (name) => `step: ${name}`,
      ),
    );
    for (const [name, { on, act }] of schedule(world, model, options)) {
      await model.beforeStep?.(world);
      const thread = dice.pick(world.threads.filter((thread) => on(thread, world)));
      trail.push(`  step ${trail.length + 1}: ${name}, on ${thread.label}`);
      dice.count(`step: ${name}`);
      await model.check(world, thread, (await act(world, thread)) ?? [thread]);
      onStep(trail.length);
    }
    await model.finish?.(world);
  } catch (error) {
    throw failure(error, options, trail, world.relay?.faults);
  } finally {
    await world.close();
  }
  return { operations: trail.length, runs: world.runCount, counts: [...dice.counts], notes: [...world.notes] };
}
