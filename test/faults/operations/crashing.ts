// A crash is a way to die and a moment at which to. Where the moment leaves the outcome open, each outcome
// leads to the same model, so that a seed replays the same steps.
import { sleep } from "../../support/client.ts";
import { finished } from "../../support/events.ts";
import { Author } from "../answers.ts";
import { dismiss } from "../checks/devices.ts";
import { readLog } from "../checks/log.ts";
import { findRun, runsPath } from "../checks/queue.ts";
import { countErased } from "../checks/quotas.ts";
import { viewOf } from "../checks/thread.ts";
import { CANCELLED, restartedBy } from "../model.ts";
import {
  must,
  mustBecome,
  mustEqual,
  ONE_ENDING,
  OWN_THREADS,
  QUEUE,
  REJOINING,
  STORED_FIRST,
} from "../promises.ts";
import { queueRequest } from "../requests.ts";
import {
  accept,
  advance,
  emptyQueue,
  enqueue,
  makeIdle,
  makeLive,
  mustStop,
  nextRequest,
  post,
  postAccepted,
  sendFinish,
  watchPost,
  write,
} from "../runs.ts";
import { PRIVATE } from "../vocabulary.ts";
import { failed } from "./agent.ts";
import { checkAndErase, forget, requestErasure } from "./erasing.ts";
import { instanceOf } from "./objects.ts";
import { queueOne } from "./queueing.ts";
import { connect } from "./reading.ts";
import { isLive, isLocked, isPatient } from "./states.ts";

export const KILL = "kill -9";
export const ABORT = "abort";
const TRAPS = ["failed write", "abort before commit", "abort after commit"];
const RACE_MS = 12;
const ASYNC = { Prefer: "respond-async" };

/** Starts `provoke`, and crashes while it goes on: a moment later, or in the first write after those `spared`. */
async function crash(world, thread, way, provoke = () => {}, spared = 0) {
  const victims = way === KILL ? world.threads : [thread];
  const delay = world.dice.below(RACE_MS * (1 + spared));
  const before = await instanceOf(world, thread.object);
  if (TRAPS.includes(way)) await world.hook(thread.object, "trap", { name: way, spared });
  const provoked = provoke();
  if (!TRAPS.includes(way)) await sleep(delay);
  if (way === KILL) {
    await world.relay.kill();
    await provoked;
    await world.relay.start();
  } else if (way === ABORT) await world.hook(thread.object, "abort");
  await provoked;
  await mustBecome(ONE_ENDING, "The crash", async () => (await instanceOf(world, thread.object)) !== before);
  const isWritable = async () => (await world.hook(thread.object, "isWritable")).result;
  if (way !== KILL) await mustBecome(ONE_ENDING, "The database being unlocked", isWritable);

  world.dice.count(`${way}: with a run under way`, victims.some(isLive) ? 1 : 0);
  for (const victim of victims) {
    for (const device of victim.devices) device.crashed = true;
    victim.hasCrashed = true;
    if (victim.isResumable && isLive(victim)) victim.life.live.isRejoined = true;
    if (victim !== thread && isLive(victim)) orphan(world, victim, way);
  }
  return provoked;
}

/** A resumable agent goes on speaking to a relay that has lost its run. Any other's run ends. */
function orphan(world, { life, isResumable }, way) {
  if (isResumable) advance(world, life.live, world.dice.below(5));
  else life.abandon(restartedBy(way));
}

/** Crashes in mid-run. Then the next request finds the run, unless the alarm is left to. */
export async function crashInRun(world, thread, way, provoke) {
  const run = thread.life.live;
  const byAlarm = world.dice.deal("orphan woken by", ["an alarm", "a request"]) === "an alarm";
  // A run has none for its first 50 ms.
  const hasAlarm = async () => (await world.hook(thread.object, "isAlarmWithin", 1000)).result;
  if (byAlarm) await mustBecome(ONE_ENDING, "A live run's alarm", hasAlarm);
  const { reply } = run.request;
  const { asked } = reply;
  await crash(world, thread, way, provoke);
  orphan(world, thread, way);
  if (!byAlarm) return;
  const isRecord = (line) => line.includes(run.traceId) && line.includes(run.ending.code);
  if (thread.isResumable) await mustBecome(REJOINING, "An alarm rejoining the run", () => reply.asked > asked);
  else
    await mustBecome(ONE_ENDING, "An alarm ending the run", () => world.relay.log.split("\n").some(isRecord));
}

/** Waits for a run to fail by the crash or with `code`, which the model is then told. Resolves to which. */
async function failsEitherWay(run, way, code, meanwhile = () => {}) {
  const { life } = run;
  const summary = await mustBecome(ONE_ENDING, `The end of ${run.id}`, async () => {
    meanwhile();
    const listed = await findRun(run);
    must(STORED_FIRST, listed, `${run.id} was accepted, and then lost`);
    return listed.endedAt && listed;
  });
  const byCrash = summary.error?.code === "relay_restarted";
  life.abandon(byCrash ? restartedBy(way) : failed(code));
  return byCrash;
}

/** A run that began before the crash is never sent again. One that begins after it gets HTTP 500. */
async function failsAtItsStart(world, run, way) {
  let request = null;
  const beganBefore = await failsEitherWay(run, way, "upstream_unavailable", () => {
    if (request) return;
    request = world.requests.find(({ method, traceId }) => method === "POST" && traceId === run.traceId);
    request?.reply.refuse(500, PRIVATE);
  });
  world.note(`a run began ${beganBefore ? "before" : "after"} the crash`);
  return beganBefore;
}

async function atRest(world, thread, way) {
  await makeLive(world, thread);
  await crashInRun(world, thread, way);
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
  if (thread.isResumable) run.plan.steps.push(rest.at(-1));
  else message.atLeast = message.text;
  for (const { event } of deltas) life.hear(event);
  await crashInRun(world, thread, way, async () => {
    for (const { event } of deltas) {
      write(run, event);
      await sleep(1);
    }
  });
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
  await (await postAccepted(run, thread.client, ASYNC)).text();
  accept(world, run);
  if (!run.callsAgent || (await failsAtItsStart(world, run, way)) || !wasAnswered) return;
  // Only an abort can overtake a post, and the poster's stream is then whole.
  must(STORED_FIRST, way === ABORT, "A run that a client saw begin was begun again");
  thread.devices.at(-1).crashed = false;
}

async function approving(world, thread, way) {
  while (!isLocked(thread)) {
    await makeLive(world, thread);
    await makeIdle(world, thread);
  }
  await posting(world, thread, way);
}

/** A resumable agent's run ends as it said. Another's may be restarted, and whoever saw its end saw that one. */
async function finishing(world, thread, way) {
  await makeIdle(world, thread);
  const run = await makeLive(world, thread);
  await emptyQueue(thread);
  advance(world, run, run.plan.steps.length);
  await readLog(world, thread);
  await connect(world, thread, { transport: "WebSocket", after: thread.history.frames.length });
  await crash(world, thread, way, () => sendFinish(run));
  if (thread.isResumable) return run.life.complete(run.plan.interrupts);
  const wasLost = (await viewOf(world, thread)).run.status === "failed";
  world.note(`a run's end was ${wasLost ? "lost" : "kept"} in a crash`);
  if (wasLost) run.life.abandon(restartedBy(way));
  else run.life.complete(run.plan.interrupts);
  await checkAndErase(world, thread);
}

/** The client posts again only if it got no answer, so a message that was acknowledged must have been kept. */
async function queueing(world, thread, way) {
  await makeLive(world, thread);
  if (thread.life.queue.length > 2) await emptyQueue(thread);
  // Whether an edit of the state applied would depend on which post was taken.
  const run = await queueRequest(world, thread, { editsState: false });
  const send = async () => (await (await postAccepted(run, thread.client, ASYNC)).json()).runId;
  const wasAcknowledged = await crash(world, thread, way, () => send().catch(() => undefined));
  world.note(`a queued message was ${wasAcknowledged ? "acknowledged" : "sent again"} in a crash`);
  if (!wasAcknowledged) await send();
  enqueue(world, run);
  orphan(world, thread, way);
}

/** The crash comes as a run ends or as the next one starts. That one is sent at most once, and the last still goes. */
async function dequeuing(world, thread, way) {
  const ahead = await makeLive(world, thread);
  await emptyQueue(thread);
  // A small run, since its end must not trim what the test has yet to read of the one ahead.
  await queueOne(world, thread, "only what is new");
  await queueOne(world, thread);
  const { life, client, threadId } = thread;
  const [next, last] = life.queue;
  await crash(world, thread, way, () => ahead.request.reply.end(), world.dice.below(2));
  const { queued } = await client.thread(threadId);
  const { runs } = await client.json("GET", runsPath(thread));
  const isKept = queued.some(({ runId }) => runId === last.id) || runs[0].status === "running";
  must(QUEUE, isKept, `${last.id} was lost in a crash`);
  await failsEitherWay(ahead, way, "upstream_truncated");
  life.startNext();
  await failsAtItsStart(world, next, way);
}

/** The agent cannot be reached until the crash is over. The client asks again only if it got no answer. */
async function cancelling(world, thread, way) {
  const run = await makeLive(world, thread);
  await emptyQueue(thread);
  const { reply } = run.request;
  const cancel = async () => (await (await thread.client.cancel(run.id, thread.threadId)).json()).status;
  reply.refusals = Number.POSITIVE_INFINITY;
  const first = await crash(world, thread, way, () => cancel().catch(() => undefined));
  reply.refusals = 0;
  run.life.abandon(CANCELLED);
  mustEqual(REJOINING, first ?? (await cancel()), "cancelled", "The answer to a cancel");
  await viewOf(world, thread);
  await mustStop(run);
}

/** The agent has lost the run, or replays another. It then finishes, which must not pass for the run's end. */
async function rejoiningInVain(world, thread, way) {
  const run = await makeLive(world, thread);
  const { reply } = run.request;
  const hasForgotten = world.dice.deal("rejoined agent", ["forgot", "replays other bytes"]) === "forgot";
  Object.assign(reply, { hasForgotten, replaysOtherBytes: !hasForgotten });
  await crash(world, thread, way);
  write(run, finished());
  reply.end();
  run.life.abandon(restartedBy(way));
  await mustBecome(REJOINING, `The end of ${run.id}`, async () => (await findRun(run)).endedAt);
}

/** The client asks again, and the thread is gone whichever request did it. */
async function erasing(world, thread, way) {
  countErased(await makeLive(world, thread));
  await emptyQueue(thread);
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

/** The same user's thread whose agent is resumable. */
const onResumable = (moment) => async (world, thread, way) => {
  const resumable = world.threadsOf(thread.user).find(({ isResumable }) => isResumable);
  await moment(world, resumable, way);
  return [resumable];
};

const WRITING = {
  streaming,
  posting,
  approving,
  finishing,
  queueing,
  dequeuing,
  cancelling: onResumable(cancelling),
};
const MOMENTS = {
  ...WRITING,
  "at rest": atRest,
  erasing,
  "the agent loses the run": onResumable(rejoiningInVain),
};

const crashBy = (way, moments) => ({
  on: isPatient,
  async act(world, thread) {
    const touched = await moments[world.dice.deal(`${way} while`, Object.keys(moments))](world, thread, way);
    return way === KILL ? world.threads : touched;
  },
});

export const KILLING = { [KILL]: crashBy(KILL, MOMENTS) };

export const CRASHING = {
  [ABORT]: { ...crashBy(ABORT, MOMENTS), weight: 5 },
  ...Object.fromEntries(TRAPS.map((trap) => [trap, { ...crashBy(trap, WRITING), weight: 4 }])),
};
