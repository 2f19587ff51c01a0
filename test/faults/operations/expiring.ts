// What time does to a thread. Its object's clock is set ahead for a moment, so that no step has to wait.
import { readLog } from "../checks/log.ts";
import { mustRefuse, viewOf } from "../checks/thread.ts";
import { EXPIRY, must, RETENTION } from "../promises.ts";
import { answerAll, requestFor, userMessage } from "../requests.ts";
import { accept, makeIdle, post, takeUp, watchPost } from "../runs.ts";
import { INTERRUPT_LIFE_MS, LIMITS } from "../vocabulary.ts";
import { eraseThreads } from "./erasing.ts";
import { ring } from "./objects.ts";
import { exists, hasQueue, isLive } from "./states.ts";

async function later(world, { object }, ms, act) {
  await world.hook(object, "setClockAhead", ms);
  const result = await act();
  await world.hook(object, "setClockAhead", 0);
  return result;
}

function approveTooLate(world, thread) {
  const run = requestFor(world, thread, answerAll(world, thread, "approved"));
  return later(world, thread, INTERRUPT_LIFE_MS, () =>
    mustRefuse(world, thread, EXPIRY, post(run), { code: "interrupt_expired" }),
  );
}

/** The client says nothing of what has expired, and the agent hears that it was cancelled. */
async function moveOn(world, thread) {
  const { answers } = answerAll(world, thread, "cancelled");
  const run = requestFor(world, thread, { answers, user: userMessage(world, thread) });
  run.body.resume = answers.filter(({ lock }) => !lock.expires).map(({ entry }) => entry);
  const response = await later(world, thread, INTERRUPT_LIFE_MS, () => post(run));
  must(EXPIRY, response.ok, `A new message past an expired interrupt got HTTP ${response.status}`);
  accept(world, run);
  watchPost(run, response);
  await takeUp(world, run);
  // The run keeps the clock that it began with, so its alarm would come too late for a later step's crash.
  await readLog(world, thread);
  await makeIdle(world, thread);
}

async function ringLater(world, thread, ms, shouldStay) {
  await later(world, thread, ms, () => ring(world, thread.object));
  const stays = (await viewOf(world, thread)) !== null;
  must(RETENTION, stays === shouldStay, `${thread.label} was ${stays ? "kept" : "erased"} after ${ms} ms`);
}

function outlastRetention(world, thread) {
  return eraseThreads(world, [thread], () => ringLater(world, thread, 1.5 * LIMITS.retentionMs, false));
}

/** An idle thread stays until its time is up, and a live one beyond that. */
async function stayWithinRetention(world, thread) {
  await ringLater(world, thread, (isLive(thread) ? 1.5 : 0.5) * LIMITS.retentionMs, true);
  // Sets the next alarm by the true time.
  await ring(world, thread.object);
}

// With the clock ahead, a queue that an interrupt holds would go on.
const canExpire = (thread) => !hasQueue(thread) && thread.life?.locks.some(({ expires }) => expires);
const isStoredAndIdle = (thread) => exists(thread) && !isLive(thread) && !hasQueue(thread);

export const EXPIRING = {
  "approve after expiry": { weight: 1, on: canExpire, act: approveTooLate },
  "post past an expired interrupt": { weight: 1, on: canExpire, act: moveOn },
  "idle past retention": { weight: 1, on: isStoredAndIdle, act: outlastRetention },
  "idle within retention": { weight: 1, on: isStoredAndIdle, act: stayWithinRetention },
  "run past retention": { weight: 1, on: isLive, act: stayWithinRetention },
};
