import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { onTestFinished, vi } from "vitest";
import { current } from "./worker.ts";

const YEAR = 365 * 86_400_000;

/**
 * Stops the clock of the relay and its objects, for one test. Timers still run, and find that no time has
 * passed. Alarms are moved far into the real future, so they ring only when a test says so.
 */
export async function stopClock(start = Date.now()) {
  current.env ??= env;
  const shift = Date.now() + YEAR - start;
  const storage = await runInDurableObject(env.OWNERS.getByName("clock"), (_, state) =>
    Object.getPrototypeOf(state.storage),
  );
  const { getAlarm, setAlarm } = storage;
  storage.setAlarm = function (at) {
    return setAlarm.call(this, at + shift);
  };
  storage.getAlarm = async function () {
    const at = await getAlarm.call(this);
    return at === null ? null : at - shift;
  };
  vi.setSystemTime(start);
  onTestFinished(() => {
    vi.useRealTimers();
    Object.assign(storage, { getAlarm, setAlarm });
  });

  return {
    start,
    /** Sets the time, in milliseconds since the start. */
    set: (elapsed) => vi.setSystemTime(start + elapsed),
    /** Rings the alarms that are due. */
    async ring(...objects) {
      for (const object of objects) {
        if (((await object.alarm()) ?? Number.POSITIVE_INFINITY) <= Date.now()) await object.fireAlarm();
      }
    },
  };
}
