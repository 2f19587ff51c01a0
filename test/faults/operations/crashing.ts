// A crash is a way to die and a moment at which to. Where the moment leaves the outcome open, each outcome
// leads to the same model, so that a seed replays the same steps.
import { sleep } from "../../support/client.ts";
import { Author } from "../answers.ts";
import { dismiss } from "../checks/devices.ts";
import { readLog } from "../checks/log.ts";
import { viewOf } from "../checks/thread.ts";
import { restartedBy } from "../model.ts";
import { must, mustBecome, ONE_ENDING, OWN_THREADS, STORED_FIRST } from "../promises.ts";
import {
  accept,
  advance,
  makeIdle,
  makeLive,
  nextRequest,
  post,
  postAccepted,
  sendFinish,
  watchPost,
  write,
} from "../runs.ts";
import { answerWithHttpError } from "./agent.ts";
import { checkAndErase, forget, requestErasure } from "./erasing.ts";
import { instanceOf } from "./objects.ts";
import { connect } from "./reading.ts";
import { isLive, isLocked, isPatient } from "./states.ts";

const KILL = "kill -9";
const ABORT = "abort";
const TRAPS = ["failed write", "abort before commit", "abort after commit"];
const RACE_MS = 12;

/** Starts `provoke`, and crashes while it goes on: a moment later, or in the first write that it causes. */
async function crash(world, thread, way, provoke = () => {}) {
  const victims = way === KILL ? world.threads : [thread];
  const delay = world.dice.below(RACE_MS);
  const before = await instanceOf(world, thread.object);
  if (TRAPS.includes(way)) await world.hook(thread.object, "trap", way);
  const provoked = provoke();
  if (!TRAPS.includes(way)) await sleep(delay);
  if (way === KILL) {
    await world.relay.kill();
    await provoked;
    await world.relay.start();
  } else if (way === ABORT) await world.hook(thread.object, "abort");
  await provoked;
  await mustBecome(ONE_ENDING, "The crash", async () => (await instanceOf(world, thread.object)) !== before);

  world.dice.count(`${way}: with a run under way`, victims.some(isLive) ? 1 : 0);
  for (const victim of victims) {
    for (const device of victim.devices) device.crashed = true;
    victim.hasCrashed = true;
    if (victim !== thread && isLive(victim)) victim.life.abandon(restartedBy(way));
  }
  return provoked;
}

async function endOrphan(world, thread, way) {
  const run = thread.life.live;
  thread.life.abandon(restartedBy(way));
  if (world.dice.deal("orphan woken by", ["an alarm", "a request"]) === "a request") return;
  const isRecord = (line) => line.includes(run.traceId) && line.includes(run.ending.code);
  await mustBecome(ONE_ENDING, "An alarm ending the run", () => world.relay.log.split("\n").some(isRecord));
}

async function atRest(world, thread, way) {
  await makeLive(world, thread);
  await crash(world, thread, way);
  await endOrphan(world, thread, way);
}

/** Devices have just seen words that nobody has read back yet, and more are on their way. */
async function streaming(world, thread, way) {
  const run = await makeLive(world, thread);
  const { life, history } = thread;
  const after = history.frames.length;
  const devices = [];
  for (const transport of ["SSE", "WebSocket"])
    devices.push(await connect(world, thread, { transport, after }));
  const [start, ...rest] = new Author(world.dice, thread).text();
  const deltas = rest.slice(0, -1);
  run.plan.steps = [...run.plan.steps, start, deltas.shift()];
  advance(world, run, run.plan.steps.length);
  const hasSeen = ({ frames }) => frames.at(-1)?.event.value === run.mark;
  await mustBecome(STORED_FIRST, "Devices getting the agent's words", () => devices.every(hasSeen));

  const message = life.item(start.event.messageId);
  message.atLeast = message.text;
  for (const { event } of deltas) life.hear(event);
  await crash(world, thread, way, async () => {
    for (const { event } of deltas) {
      write(run, event);
      await sleep(1);
    }
  });
  await endOrphan(world, thread, way);
}

/** The client cannot tell whether its post arrived, so it posts again. */
async function posting(world, thread, way) {
  await makeIdle(world, thread);
  const run = await nextRequest(world, thread);
  const wasAnswered = await crash(world, thread, way, async () => {
    const response = await post(run).catch(() => undefined);
    if (response?.ok) watchPost(run, response);
    else await response?.body.cancel().catch(() => {});
    return response?.ok;
  });
  await (await postAccepted(run, thread.client, { Prefer: "respond-async" })).text();
  accept(world, run);
  if (!run.callsAgent) return;
  const isRunning = (await viewOf(world, thread)).run.status === "running";
  world.note(`a posted run began ${isRunning ? "after" : "before"} the crash`);
  if (!isRunning) return run.life.abandon(restartedBy(way));
  if (wasAnswered) {
    // Only an abort can overtake a post, and the poster's stream is then whole.
    must(STORED_FIRST, way === ABORT, "A run that a client saw begin was begun again");
    thread.devices.at(-1).crashed = false;
  }
  await answerWithHttpError(world, run);
}

async function approving(world, thread, way) {
  while (!isLocked(thread)) {
    await makeLive(world, thread);
    await makeIdle(world, thread);
  }
  await posting(world, thread, way);
}

/** The run either ended as the agent said or was restarted, and whoever saw its end saw that one. */
async function finishing(world, thread, way) {
  await makeIdle(world, thread);
  const run = await makeLive(world, thread);
  advance(world, run, run.plan.steps.length);
  await readLog(world, thread);
  await connect(world, thread, { transport: "WebSocket", after: thread.history.frames.length });
  await crash(world, thread, way, () => sendFinish(run));
  const wasLost = (await viewOf(world, thread)).run.status === "failed";
  world.note(`a run's end was ${wasLost ? "lost" : "kept"} in a crash`);
  if (wasLost) run.life.abandon(restartedBy(way));
  else run.life.complete(run.plan.interrupts);
  await checkAndErase(world, thread);
}

/** The client asks again, and the thread is gone whichever request did it. */
async function erasing(world, thread, way) {
  await makeLive(world, thread);
  for (const device of thread.devices) await dismiss(thread, device);
  const erase = async () => {
    const response = await requestErasure(thread);
    await response.text();
    return response.status;
  };
  const first = await crash(world, thread, way, () => erase().catch(() => undefined));
  const second = await erase();
  must(
    OWN_THREADS,
    second === 404 || (second === 200 && first !== 200),
    `Erasing gave ${first}, then ${second}`,
  );
  await forget(world, thread);
  const isDone = async () =>
    (await world.hook(thread.user.object, "notedErasure", thread.object.name)).result === null;
  await mustBecome(OWN_THREADS, "The Owner seeing the erasure through", isDone);
}

const WRITING = { streaming, posting, approving, finishing };
const MOMENTS = { ...WRITING, "at rest": atRest, erasing };

const crashBy = (way, moments) => ({
  on: isPatient,
  async act(world, thread) {
    await moments[world.dice.deal(`${way} while`, Object.keys(moments))](world, thread, way);
    return way === KILL ? world.threads : undefined;
  },
});

export const KILLING = { [KILL]: crashBy(KILL, MOMENTS) };

export const CRASHING = {
  [ABORT]: { ...crashBy(ABORT, MOMENTS), weight: 3 },
  ...Object.fromEntries(TRAPS.map((trap) => [trap, { ...crashBy(trap, WRITING), weight: 2 }])),
};
