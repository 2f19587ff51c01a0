// Which threads an operation can be done to.
import { LIMITS } from "../vocabulary.ts";

export const isPatient = ({ agent }) => agent !== "impatient";
export const exists = ({ life }) => life !== undefined;
export const isLive = ({ life }) => life?.live !== undefined;
export const isLocked = ({ life }) => life?.locks.length > 0;
export const hasQueue = ({ life }) => life?.queue.length > 0;
export const isIdle = (thread) => isPatient(thread) && !isLive(thread);
export const isOpen = (thread) => isIdle(thread) && !isLocked(thread);
export const isAtQuota = ({ user }, world) =>
  world.threadsOf(user).filter(isLive).length >= LIMITS.concurrentRuns;
