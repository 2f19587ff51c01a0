import { sha256, toHex } from "../base/digest.ts";

/**
 * An id for the agent's use, shaped as a version 4 UUID since some agents check. Agents key their
 * memory on these ids, so they must differ between owners, and between lives of one thread.
 */
export async function upstreamId(threadName: string, incarnation: string, runId?: string): Promise<string> {
  const hex = toHex(await sha256(JSON.stringify([threadName, incarnation, runId ?? null])));
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-8${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
}
