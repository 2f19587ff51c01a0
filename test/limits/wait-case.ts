import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { stopClock } from "../support/clock.ts";
import { startRelay } from "../support/relay.ts";
import { citing, FINISHED } from "./cases.ts";

/** On a whole second, since tokens count in those. */
export const NOON = Date.UTC(2020, 0, 1, 12);
const LONG_LOGIN = { exp: NOON / 1000 + 1e9 };

/** A wait that is over once `ms` have passed on a stopped clock. `pass()` moves the clock to the size on trial. */
export function waitCase({ limit, of, ms = DEFAULT_LIMITS[limit], within, beyond }, attempt) {
  return {
    limit,
    of,
    last: ms - 1,
    within,
    beyond,
    async attempt(elapsed, settle) {
      const clock = await stopClock(NOON);
      const start = (config) => startRelay({ claims: LONG_LOGIN, ...config });
      return attempt({ clock, start, settle, pass: () => clock.set(elapsed) });
    },
  };
}

const cited = (limit) => citing(limit, DEFAULT_LIMITS[limit]);
export const timesOut = (limit, of) => ({
  limit,
  of,
  within: FINISHED,
  beyond: { code: "upstream_timeout", message: cited(limit) },
});
export const refuses = (limit, of, status, code, message = cited(limit)) => ({
  limit,
  of,
  within: { status: 200 },
  beyond: { status, code, message },
});
export const happens = (limit, of) => ({ limit, of, within: { happened: false }, beyond: { happened: true } });
