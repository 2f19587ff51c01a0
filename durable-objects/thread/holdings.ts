import { RelayError } from "../../src/base/errors.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { outOfMemory } from "../memory-budget.ts";

// A thread bounds its own connections, but a user can open any number of threads, and those that share an isolate
// share its 128 MB. So this count is the isolate's own: it needs no call to the Owner, and a user whose threads
// are spread over many isolates is not held back. Only plain data is read across objects, never their I/O.

/** A thread's open connections. */
export interface Holder {
  readonly isFollowed: boolean;
  readonly unsentBytes: number;
}

/** An object that is reset cannot say so. Its entry lapses after this many heartbeats without renewal. */
const LEASE_HEARTBEATS = 3;
/** What other users' responses may hold unsent, beside `limits.memoryBytes` and as a share of it. */
const UNSENT_SHARE = 1 / 2;

const holdings = new Map<Holder, { owner: string; lapsesAt: number }>();

/** Call it again at each heartbeat. */
export function hold(holder: Holder, owner: string, { heartbeatMs }: Limits): void {
  if (!holdings.has(holder)) dropLapsed();
  holdings.set(holder, { owner, lapsesAt: Date.now() + LEASE_HEARTBEATS * heartbeatMs });
}

export function letGo(holder: Holder): void {
  holdings.delete(holder);
}

/** An SSE stream keeps its thread's object in memory, even if the thread is idle or does not exist. */
export function hasRoomToFollow(holder: Holder, owner: string, limits: Limits): boolean {
  return othersOf(holder, owner).filter((other) => other.isFollowed).length < limits.followedThreads;
}

export function requireRoomToFollow(holder: Holder, owner: string, limits: Limits): void {
  if (!holder.isFollowed && !hasRoomToFollow(holder, owner, limits))
    throw refusal(limits, "followedThreads", "Close a stream, or follow over a WebSocket.");
}

/** The holder's own connections do not count: it drops its oldest for a newcomer. */
export function hasRoomToSend(holder: Holder, owner: string, limits: Limits): boolean {
  return othersOf(holder, owner).reduce((sum, other) => sum + other.unsentBytes, 0) < limits.unreadBytes;
}

export function requireRoomToSend(holder: Holder, owner: string, limits: Limits): void {
  if (!hasRoomToSend(holder, owner, limits))
    throw refusal(limits, "unreadBytes", "Read or close the responses that you have open.");
  // Each user counts for half of the room at most, so that no one or two of them can keep the others from reading.
  const room = UNSENT_SHARE * limits.memoryBytes;
  const users = Map.groupBy(holdings, ([, entry]) => entry.owner);
  users.delete(owner);
  const unsent = [...users.values()].map((held) => held.reduce((sum, [other]) => sum + other.unsentBytes, 0));
  if (unsent.reduce((sum, bytes) => sum + Math.min(bytes, room / 2), 0) > room) throw outOfMemory(limits);
}

function othersOf(holder: Holder, owner: string): Holder[] {
  dropLapsed();
  return [...holdings].flatMap(([other, entry]) => (other !== holder && entry.owner === owner ? other : []));
}

function dropLapsed(): void {
  const now = Date.now();
  for (const [holder, { lapsesAt }] of holdings) if (lapsesAt <= now) holdings.delete(holder);
}

function refusal(limits: Limits, limit: "followedThreads" | "unreadBytes", advice: string): RelayError {
  return new RelayError("rate_limited", `You have reached ${citeLimit(limits, limit)}. ${advice}`, {
    details: { limit },
    // A connection that has gone is noticed at its next heartbeat.
    headers: { "Retry-After": String(Math.ceil(limits.heartbeatMs / 1000)) },
  });
}
