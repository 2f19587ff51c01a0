import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { onTestFinished, vi } from "vitest";
import { until } from "./client.ts";
import { current } from "./worker.ts";

const YEAR = 365 * 86_400_000;
/** Shorter timers, by which tests and the scripted agent poll, keep to real time. */
const SHORTEST_STOPPED_TIMER = 100;

/** Stops the clock of the relay and its objects for one test, which then sets the time and rings the alarms. */
export async function stopClock(start = Date.now()) {
  await stopAlarms(Date.now() + YEAR - start);
  const waits = stopTimers();
  vi.setSystemTime(start);
  onTestFinished(() => void vi.useRealTimers());

  return {
    /** In milliseconds since the start. */
    set: (elapsed) => vi.setSystemTime(start + elapsed),
    /** Resolves once something has begun a wait of this length. */
    waiting: (ms) => until(() => waits.has(ms)),
    /** Rings the alarms that are due. */
    async ring(...objects) {
      for (const object of objects) {
        if (((await object.alarm()) ?? Number.POSITIVE_INFINITY) <= Date.now()) await object.fireAlarm();
      }
    },
  };
}

function replace(holder, replacements) {
  const originals = Object.fromEntries(Object.keys(replacements).map((key) => [key, holder[key]]));
  Object.assign(holder, replacements);
  onTestFinished(() => void Object.assign(holder, originals));
}

/** workerd rings alarms by the real clock, so they are kept far in its future. */
async function stopAlarms(shift) {
  current.env ??= env;
  const storage = await runInDurableObject(env.OWNERS.getByName("clock"), (_, state) =>
    Object.getPrototypeOf(state.storage),
  );
  const { getAlarm, setAlarm } = storage;
  replace(storage, {
    setAlarm(at) {
      return setAlarm.call(this, at + shift);
    },
    async getAlarm() {
      const at = await getAlarm.call(this);
      return at === null ? null : at - shift;
    },
  });
}

/** Each timer polls the clock, since its callback must run in the request or object that set it. */
function stopTimers() {
  const [timeout, interval] = [setTimeout.bind(globalThis), setInterval.bind(globalThis)];
  const waits = new Set();
  let isOver = false;
  onTestFinished(() => {
    isOver = true;
  });
  const following =
    (real) =>
    (callback, ms, ...rest) => {
      if (!(ms >= SHORTEST_STOPPED_TIMER)) return real(callback, ms, ...rest);
      waits.add(ms);
      let due = Date.now() + ms;
      const id = interval(() => {
        if (isOver) return clearInterval(id);
        if (Date.now() < due) return;
        due = Date.now() + ms;
        if (real === timeout) clearInterval(id);
        callback(...rest);
      }, 5);
      return id;
    };
  replace(globalThis, { setTimeout: following(timeout), setInterval: following(interval) });
  replace(AbortSignal, {
    timeout(ms) {
      const controller = new AbortController();
      setTimeout(() => controller.abort(new DOMException("Timed out", "TimeoutError")), ms);
      return controller.signal;
    },
  });
  return waits;
}
