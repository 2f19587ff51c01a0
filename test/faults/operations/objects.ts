// What the platform does to objects in the ordinary course of things. None of it may show.
import { dismiss } from "../checks/devices.ts";
import { mustBecome, mustFinish, ONE_ENDING } from "../promises.ts";
import { begin, nextRequest } from "../runs.ts";
import { connect } from "./reading.ts";
import { exists, isIdle, isLive } from "./states.ts";

/** Names the object's current instance, and so starts one if there is none. */
export function instanceOf(world, object) {
  return mustBecome(
    ONE_ENDING,
    "Reaching an object",
    async () => (await world.hook(object, "instance")).result,
  );
}

async function evict(world, object) {
  const before = await instanceOf(world, object);
  const { error } = await mustFinish(ONE_ENDING, "An idle object letting go", world.hook(object, "evict"));
  if (error) throw new Error(error);
  if ((await instanceOf(world, object)) === before) throw new Error("The eviction did nothing.");
}

/** A socket sleeps through it, and then has the next run to deliver. */
async function evictThread(world, thread) {
  // An open SSE response keeps its object in memory.
  for (const device of thread.devices) if (device.transport === "SSE") await dismiss(thread, device);
  if (!thread.devices.some(({ lastRun }) => !lastRun))
    await connect(world, thread, { transport: "WebSocket", after: thread.history.frames.length, follow: true });
  await evict(world, thread.object);
  if (world.dice.chance(0.5)) await begin(world, await nextRequest(world, thread));
}

async function abortOwner(world, { user }) {
  await world.hook(user.object, "abort");
  await instanceOf(world, user.object);
}

export async function ring(world, object) {
  const { error } = await mustFinish(ONE_ENDING, "An alarm", world.hook(object, "ring"));
  if (error) throw new Error(error);
}

export const OBJECTS = {
  "evict a thread": { weight: 2, on: (thread) => exists(thread) && isIdle(thread), act: evictThread },
  "evict an owner": { weight: 1, on: exists, act: (world, { user }) => evict(world, user.object) },
  "abort an owner": { weight: 1, on: exists, act: abortOwner },
  "ring a thread's alarm": { weight: 1, on: exists, act: (world, { object }) => ring(world, object) },
  "ring a live thread's alarm": { weight: 1, on: isLive, act: (world, { object }) => ring(world, object) },
  "ring an owner's alarm": { weight: 1, on: exists, act: (world, { user }) => ring(world, user.object) },
};
