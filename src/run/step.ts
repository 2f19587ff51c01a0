import { isInterruptExpired } from "@ag-ui/client";
import type { Limits } from "../config/limits.ts";
import type { Lock } from "../protocol/ledger.ts";

/** A run that waits for its turn. */
export interface QueueEntry {
  runId: string;
  messageIds: string[];
  /** The size of those messages. */
  chars: number;
  queuedAt: number;
  /** The log's head when it was queued. */
  position: number;
}

/** What decides a thread's next step. */
export interface Situation {
  /** `orphaned`: storage says that a run is in progress, but the object has been reset since it started. */
  run: "live" | "orphaned" | "none";
  queue: readonly QueueEntry[];
  /** The open interrupts, and whether frontend calls are expected to get their results. */
  locks: readonly Lock[];
  awaitsResults: boolean;
  /** When the latest run started or ended. */
  activeAt: number;
  /** No queued run is tried before this time, after one that was told to come back later. */
  retryAt: number;
}

export type Step =
  | { do: "recover" }
  | { do: "start" | "expire"; runId: string }
  /** `until` is when to look again if nothing else happens. It may be never. */
  | { do: "wait"; until: number };

/** What a thread does next. It is asked after every command, run end, wake and alarm. */
export function nextStep(situation: Situation, limits: Limits, now: number): Step {
  const { run, queue, retryAt } = situation;
  const [next] = queue;
  if (run === "orphaned") return { do: "recover" };
  if (!next) return { do: "wait", until: Number.POSITIVE_INFINITY };
  const expiresAt = next.queuedAt + limits.queuedMs;
  if (expiresAt <= now) return { do: "expire", runId: next.runId };
  if (run === "live") return { do: "wait", until: expiresAt };
  const startsAt = Math.max(retryAt, waitsOnUserUntil(situation, limits, now));
  return startsAt <= now
    ? { do: "start", runId: next.runId }
    : { do: "wait", until: Math.min(startsAt, expiresAt) };
}

/** Whether the queue is held up by an interrupt or a frontend call that the latest run left for the user. */
export function waitsOnUser(situation: Situation, limits: Limits, now: number): boolean {
  return situation.run === "none" && waitsOnUserUntil(situation, limits, now) > now;
}

function waitsOnUserUntil({ locks, awaitsResults, activeAt }: Situation, limits: Limits, now: number): number {
  return Math.max(
    awaitsResults ? activeAt + limits.resultWaitMs : 0,
    ...locks.map((lock) => blocksUntil(lock, now)),
  );
}

/** A new message cancels an interrupt that has expired or was suppressed. Any other must be answered first. */
function blocksUntil({ interrupt, suppressed }: Lock, now: number): number {
  if (suppressed || isInterruptExpired(interrupt, new Date(now))) return 0;
  const expiresAt = Date.parse(interrupt.expiresAt ?? "");
  return Number.isNaN(expiresAt) ? Number.POSITIVE_INFINITY : expiresAt + 1;
}
