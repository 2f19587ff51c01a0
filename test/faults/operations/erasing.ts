import { checkDevices, dismiss } from "../checks/devices.ts";
import { openRest, readLog } from "../checks/log.ts";
import { countErased } from "../checks/quotas.ts";
import { checkThread, mustRefuse } from "../checks/thread.ts";
import { CANCELLED } from "../model.ts";
import { EXACT_RECONNECT, mustEqual, OWN_THREADS } from "../promises.ts";
import { mustStop, post } from "../runs.ts";
import { exists, isLive } from "./states.ts";

export function requestErasure({ client, threadId }) {
  return client.request("DELETE", client.threadPath(threadId));
}

/** Ends the model's life, keeping what a device that missed the erasure would still have. */
export async function forget(world, thread) {
  for (const device of thread.devices) await dismiss(thread, device);
  thread.erased = { cursor: thread.history.head, run: thread.life.latest };
  for (const { traceId } of thread.life.posted) world.runs.delete(traceId);
  thread.life = undefined;
  thread.history = undefined;
}

/** Devices must get each live run's cancellation before its log is gone. */
export async function eraseThreads(world, threads, erase) {
  const readers = await Promise.all(threads.map((thread) => openRest(thread)));
  await erase();
  for (const [index, thread] of threads.entries()) {
    const { life } = thread;
    for (const run of [...life.queue]) life.takeBack(run);
    if (life.live) {
      await mustStop(life.live);
      countErased(life.live);
      life.abandon(CANCELLED);
    }
    for (const device of thread.devices) device.lastRun ??= thread.life.latest;
    await readLog(world, thread, readers[index]);
    await checkDevices(world, thread);
    await forget(world, thread);
  }
}

async function mustErase(responding) {
  const response = await responding;
  mustEqual(OWN_THREADS, response.status, 200, `The answer to an erasure, ${await response.text()}`);
}

async function eraseAll(world, { user, client }) {
  const threads = world.threads.filter((thread) => thread.user === user && exists(thread));
  await eraseThreads(world, threads, () => mustErase(client.request("DELETE", "/v1/me")));
  return threads;
}

/** Ends a race whose outcomes differ too much to go on from, so that a seed replays the same steps. */
export async function checkAndErase(world, thread) {
  await checkThread(world, thread);
  await eraseThread(world, thread);
}

/** A reconnect must neither read the thread's next life nor start its own run anew. */
async function returnAfterErasure(world, thread) {
  const { client, threadId, erased } = thread;
  const headers = { "Last-Event-ID": erased.cursor };
  const reading = client.request("GET", `${client.threadPath(threadId)}/events`, { headers });
  await mustRefuse(world, thread, EXACT_RECONNECT, reading, {
    code: exists(thread) ? "cursor_expired" : "not_found",
  });
  await mustRefuse(world, thread, EXACT_RECONNECT, post(erased.run, client, headers), {
    code: "cursor_expired",
  });
}

const eraseThread = (world, thread) => eraseThreads(world, [thread], () => mustErase(requestErasure(thread)));

export const ERASING = {
  "erase a thread": { weight: 1, on: exists, act: eraseThread },
  "erase a thread in mid-run": { weight: 1, on: isLive, act: eraseThread },
  "erase all of a user's threads": { weight: 1, on: exists, act: eraseAll },
  "return after an erasure": { weight: 1, on: ({ erased }) => erased, act: returnAfterErasure },
};
