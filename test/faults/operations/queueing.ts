import { Stream } from "../../support/client.ts";
import { checkThread, mustRefuse } from "../checks/thread.ts";
import { sseDevice } from "../device.ts";
import { CANCELLED } from "../model.ts";
import { must, QUEUE } from "../promises.ts";
import { queueRequest, requestFor, userMessage, whileRunning } from "../requests.ts";
import {
  begin,
  enqueue,
  finish,
  makeIdle,
  mustStop,
  nextRequest,
  post,
  postAccepted,
  takeBack,
  watchPost,
} from "../runs.ts";
import { hasQueue, isLive, isPatient } from "./states.ts";

const MOST_QUEUED = 4;

export async function queueOne(world, thread, style) {
  const { dice } = world;
  const run = await queueRequest(world, thread, { style });
  const stays = dice.deal("queued poster", ["stays", "stays", "asks for 202"]) === "stays";
  const body = { ...run.body, messages: run.body.messages.toSpliced(-1, 0, ...run.carried) };
  const response = await postAccepted(
    { ...run, body },
    thread.client,
    stays ? {} : { Prefer: "respond-async" },
  );
  enqueue(world, run);
  if (stays) return watchPost(run, response);
  const { status } = await response.json();
  must(QUEUE, status === "queued", `${run.id} was accepted as ${status}`);
}

async function queueSome(world, thread) {
  for (let left = 1 + world.dice.below(2); left > 0; left--) await queueOne(world, thread);
}

/** Leaves a message queued behind a run that has ended by asking the user for something. */
async function holdQueue(world, thread, ask) {
  await makeIdle(world, thread);
  while (!isLive(thread)) {
    await begin(world, Object.assign(await nextRequest(world, thread), { ask }));
    await checkThread(world, thread);
  }
  // A call that the queued transcript has already would not hold it.
  await queueOne(world, thread, thread.life.pendingCalls.length > 0 ? "only what is new" : undefined);
  finish(world, thread.life.live);
}

const holdByInterrupt = (world, thread) =>
  holdQueue(world, thread, world.dice.deal("queue held by", ["payment", "gated frontend call"]));

/** A message sent after the calls were shown joins the queue, whatever it asks for, and the queue goes on. */
async function moveOnFromCalls(world, thread) {
  await holdQueue(world, thread, "frontend call");
  await checkThread(world, thread);
  const run = requestFor(world, thread, { user: userMessage(world, thread) });
  const response = await postAccepted(run);
  enqueue(world, run);
  watchPost(run, response);
}

/** It goes ahead of the queue. */
async function interrupt(world, thread) {
  const { live } = thread.life;
  const run = requestFor(world, thread, { user: userMessage(world, thread) }, await thread.history.heldAt());
  thread.life.abandon(CANCELLED);
  await begin(world, whileRunning("interrupt", run));
  await mustStop(live);
}

/** The client has guessed the id of an interrupt that the live run is about to raise. */
function answerInAdvance(world, thread) {
  const run = whileRunning("queue", requestFor(world, thread, { user: userMessage(world, thread) }));
  run.body.resume = [{ interruptId: comingInterrupt(thread).id, status: "resolved", payload: true }];
  return mustRefuse(world, thread, QUEUE, post(run), { code: "run_in_progress" });
}

async function repostQueued(world, thread) {
  const run = world.dice.pick(thread.life.queue);
  const body = { ...run.body, messages: [userMessage(world, thread)] };
  await mustRefuse(world, thread, QUEUE, post({ ...run, body }), { code: "run_id_reused" });
  // With no cursor, its stream begins with a catch-up once it has started.
  const holds = { messages: [], state: {} };
  thread.devices.push(sseDevice(new Stream(await postAccepted(run)), { lastRun: run, holds }));
}

const comingInterrupt = ({ life }) => life?.live?.plan.interrupts.find(({ id }) => id !== "again");
const hasRoom = (thread) => isLive(thread) && thread.life.queue.length < MOST_QUEUED;
const canHold = (thread) => isPatient(thread) && !hasQueue(thread);

export const QUEUEING = {
  "queue messages": { weight: 4, on: hasRoom, act: queueSome },
  "queue behind an interrupt": { weight: 1, on: canHold, act: holdByInterrupt },
  "queue behind frontend calls": {
    weight: 1,
    on: canHold,
    act: (world, thread) => holdQueue(world, thread, "frontend call"),
  },
  "post past calls that hold the queue": { weight: 1, on: canHold, act: moveOnFromCalls },
  "queue an answer in advance": { weight: 1, on: comingInterrupt, act: answerInAdvance },
  "interrupt the live run": { weight: 1, on: isLive, act: interrupt },
  "interrupt ahead of a queue": {
    weight: 1,
    on: (thread) => isLive(thread) && hasQueue(thread),
    act: interrupt,
  },
  "re-post a queued run": { weight: 1, on: hasQueue, act: repostQueued },
  "cancel a queued run": {
    weight: 2,
    on: hasQueue,
    act: (world, { life }) => takeBack(world.dice.pick(life.queue)),
  },
};
