import { hexDigest } from "../base/digest.ts";

/** A run's id ends as its thread's does, so that a replay of an earlier run can be told at its first event. */
const SHARED_DIGITS = 8;

/**
 * An id for the agent's use, shaped as a version 4 UUID since some agents check. Agents key their
 * memory on these ids, so they must differ between owners, and between lives of one thread.
 */
export function upstreamId(threadName: string, incarnation: string, runId?: string): string {
  const hex = hexDigest(JSON.stringify([threadName, incarnation, runId ?? null]));
  const id = `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
  if (runId === undefined) return id;
  return id.slice(0, -SHARED_DIGITS) + upstreamId(threadName, incarnation).slice(-SHARED_DIGITS);
}

/** Whether the relay gave out this run id on this thread. An id that the agent made from the thread's is not. */
export function isRunOfThread(runId: string, threadId: string): boolean {
  return (
    runId.length === threadId.length && runId !== threadId && runId.endsWith(threadId.slice(-SHARED_DIGITS))
  );
}
