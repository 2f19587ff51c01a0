import { answerExpiry } from "../admission/answers/owner.ts";
import type { Purpose } from "../admission/queue.ts";
import type { WhileRunning } from "../config/agent.ts";
import type { Limits } from "../config/limits.ts";
import { interruptExpiry, type Lock, storedAnswer } from "../protocol/ledger.ts";
import { isPending, type StoredAnswer } from "../protocol/stored-answers.ts";

/** A run that waits for its turn. */
export interface QueueEntry {
  runId: string;
  messageIds: string[];
  /** The size of its stored request. */
  chars: number;
  queuedAt: number;
  /** The log's head when it was queued. */
  position: number;
  /** The messages of the run ahead that its client had already. */
  seenIds: string[];
  /** When to try it again, and how it has been refused so far. */
  retry?: { at: number; code: string; tries: number } | undefined;
  /** How many times in a row the object has woken to start it, and was reset before it knew the result. */
  resets?: number;
  /** Set on the run that takes the stored answers to the agent. It is always first, and waits until they are whole. */
  resumes?: true | undefined;
}

/** What decides a thread's next step. */
export interface Situation {
  /** `orphaned`: storage says that a run is in progress, but the object has been reset since it started. */
  run: "live" | "orphaned" | "none";
  queue: readonly QueueEntry[];
  /** The open interrupts, and whether frontend calls are expected to get their results. */
  locks: readonly Lock[];
  answers: readonly StoredAnswer[];
  awaitsResults: boolean;
  /** When the latest run started or ended. */
  activeAt: number;
}

export type Step =
  /** `expireAnswers`: the time is up for a stored yes. `expireRun`: the run has been queued for too long. */
  | { do: "recover" | "expireAnswers" }
  | { do: "start" | "expireRun"; runId: string }
  /** `until` is when to look again if nothing else happens: Infinity if nothing is queued. */
  | { do: "wait"; until: number };

type Handling = "start" | "interrupt" | "queue" | "refuse";

/** What becomes of a request for a new run. `purpose` is asked only if it matters, since it costs an admission. */
export function handlingOf(
  thread: { isRunAhead: boolean; hasQueue: boolean; awaitsApprovers: boolean },
  whileRunning: WhileRunning,
  purpose: () => Purpose,
): Handling {
  if (!thread.isRunAhead && !thread.hasQueue) return "start";
  if (thread.isRunAhead && whileRunning === "reject") return "refuse";
  const wanted = purpose();
  // Typing must not withdraw what other people are deciding.
  if (thread.awaitsApprovers && wanted === "message") return "queue";
  if (whileRunning === "interrupt" && (wanted === "message" || wanted === "rewind")) return "interrupt";
  // With no run ahead there is nothing to reject it for, but it must not overtake the messages that wait.
  if (wanted === "message") return "queue";
  // A queue with no run ahead is waiting for the user, and this may be the answer.
  return thread.isRunAhead ? "refuse" : "start";
}

/** What a thread does next. It is asked after every command, run end, wake and alarm. */
export function nextStep(situation: Situation, limits: Limits, now: number): Step {
  const { run, queue, locks, answers } = situation;
  const [next] = queue;
  if (run === "orphaned") return { do: "recover" };
  if (!next) return { do: "wait", until: Number.POSITIVE_INFINITY };
  const answersExpireAt = Math.min(
    ...locks.flatMap((lock) => {
      const answer = storedAnswer(situation, lock.interrupt.id);
      return answer ? answerExpiry(answer, lock) : [];
    }),
  );
  if (answersExpireAt <= now) return { do: "expireAnswers" };
  // Approvers have the time that their rule gives them, however long a run may wait otherwise.
  const deadlines = answers.filter(isPending).map(({ request }) => request?.expiresAt ?? 0);
  const expiresAt = Math.max(next.queuedAt, ...deadlines) + limits.queuedMs;
  if (expiresAt <= now) return { do: "expireRun", runId: next.runId };
  if (run === "live") return { do: "wait", until: expiresAt };
  const startsAt = Math.max(next.retry?.at ?? 0, waitsOnUserUntil(situation, limits));
  return startsAt <= now
    ? { do: "start", runId: next.runId }
    : { do: "wait", until: Math.min(startsAt, expiresAt, answersExpireAt) };
}

/** Whether the queue is held up by an interrupt or a frontend call that the latest run left for the user. */
export function waitsOnUser(situation: Situation, limits: Limits, now: number): boolean {
  return situation.run === "none" && waitsOnUserUntil(situation, limits) > now;
}

function waitsOnUserUntil({ locks, answers, awaitsResults, activeAt }: Situation, limits: Limits): number {
  return Math.max(
    awaitsResults ? activeAt + limits.resultWaitMs : 0,
    ...locks.map((lock) => blocksUntil(lock, storedAnswer({ answers }, lock.interrupt.id))),
  );
}

/** A new message cancels an interrupt that has expired or was suppressed. Any other must be answered first. */
function blocksUntil(lock: Lock, answer: StoredAnswer | undefined): number {
  if (answer) return isPending(answer) ? Number.POSITIVE_INFINITY : 0;
  return lock.suppressed ? 0 : interruptExpiry(lock);
}
