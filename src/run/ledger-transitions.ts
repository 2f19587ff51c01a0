// The only ways in which a thread's ledger changes: a run opens, and then completes or is abandoned, and between
// runs its interrupts get their answers.
// Each takes what happened and returns a new ledger. opening.ts and closing.ts write the events that go with it.
import type { Message, ToolCall } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import type { SettledAnswer } from "../admission/answers/judge.ts";
import type { AnswerChange } from "../admission/answers/owner.ts";
import { type Agent, declaredTools, isGated } from "../config/agent.ts";
import { fingerprintOf } from "../protocol/history/rewound.ts";
import { cutOffCalls } from "../protocol/history/sound.ts";
import { type Ledger, type Lock, lockedCallIds, type SpentLock } from "../protocol/ledger.ts";
import type { Transcript } from "../protocol/transcript.ts";
import { quotesHistory } from "../upstream/dialects/index.ts";
import { withdrawalOf } from "./withdrawals.ts";

/** Agents choose these names, and a spent lock is kept for as long as its thread. */
const TOOL_NAME_CHARS = 128;

export interface RunOpened {
  runId: string;
  agent: Agent;
  admission: Admission;
  /** The fresh upstream thread id that this run moves to, if it does. That thread knows nothing yet. */
  branch: string | undefined;
  /** The agent's transcript, with the opening in it. */
  original: Transcript;
  /** Ids of the messages that the opening added: the request's, and the relay's own error results. */
  added: string[];
  /** The messages that a rewind removed. */
  rewound: Message[];
  /** The results of gated calls that this run's answers allow. */
  allowedResults: Ledger["allowedResults"];
  /** Ids of the frontend calls that wait for the app once the run has opened. */
  pendingCalls: string[];
}

export function runOpened(ledger: Ledger, opened: RunOpened): Ledger {
  return {
    ...spendLocks(ledger, opened),
    ...awaitAcknowledgement(ledger, opened),
    ...noteMessages(ledger, opened),
    ...noteTools(ledger, opened),
    ...noteUpstreamThread(ledger, opened),
  };
}

/** Every open interrupt has its answer, and can never be answered again. */
function spendLocks(
  ledger: Ledger,
  { runId, admission, branch, allowedResults }: RunOpened,
): Pick<Ledger, "locks" | "answers" | "spent" | "allowedResults" | "approvedCalls" | "approvedInTurn"> {
  const { answers, users, rewind } = admission;
  const approvals = answers.filter(({ decision }) => decision === "approved");
  const isNewTurn = users.length > 0 || rewind !== undefined;
  // However often a call is asked about, it has one result.
  const allowed = [...ledger.allowedResults, ...allowedResults].filter(
    (id, index, all) => id === null || all.indexOf(id) === index,
  );
  return {
    locks: [],
    answers: [],
    spent: [...ledger.spent, ...answers.map((answer) => spentLock(answer, runId))],
    allowedResults: branch ? [] : allowed,
    approvedCalls: approvals.flatMap(({ lock }) => (lock.withheld ? [] : lockedCallIds(lock))),
    approvedInTurn: approvals.length > 0 ? runId : isNewTurn ? null : ledger.approvedInTurn,
  };
}

function spentLock({ lock, decision, stored }: SettledAnswer, runId: string): SpentLock {
  const { outcome, digest, request } = stored;
  return {
    id: lock.interrupt.id,
    runId,
    origin: lock.origin,
    toolCallId: lock.toolCallId,
    ...(lock.batch && { batch: lockedCallIds(lock) }),
    ...((lock.alsoAsked || lock.parallel) && { alsoLegacy: true as const }),
    ...((decision === "denied" || decision === "cancelled") && { refused: true }),
    withheld: lock.withheld || undefined,
    outcome,
    edited: stored.verdict.edits?.some(Boolean) || undefined,
    tool: lock.tool?.name.slice(0, TOOL_NAME_CHARS),
    digest,
    poll: request && { demands: request.demands, votes: request.votes, actors: request.actors },
  };
}

/** An answer is sent only once. If the agent shows no sign of having had it, the next run cancels the interrupt. */
function awaitAcknowledgement(
  ledger: Ledger,
  { admission, branch, original }: RunOpened,
): Pick<Ledger, "unacknowledged" | "withdrawals" | "cutOff"> {
  const { answers, needsAgent } = admission;
  const answered = answers.flatMap(({ lock }) => (lock.origin === "relay" ? [] : lock.upstreamId));
  // A run that calls the agent carries the cancels of the earlier ones.
  const unacknowledged = branch ? [] : [...(needsAgent ? [] : ledger.unacknowledged), ...answered];
  const resumes = !branch && answered.length + ledger.unacknowledged.length > 0;
  const cutOff = needsAgent ? cutOffCalls(original.messages, resumes, ledger.cutOff) : ledger.cutOff;
  return {
    unacknowledged,
    withdrawals: [
      ...(ledger.withdrawals ?? []).filter(({ id }) => !answered.includes(id)),
      ...answers.flatMap(({ lock }) => withdrawalOf(lock)),
    ].filter(({ id }) => unacknowledged.includes(id)),
    cutOff: cutOff.filter((id) => branch || !answers.some(({ lock }) => lock.toolCallId === id)),
  };
}

/** Which messages the agent may not change, which it may not bring back, and which it has yet to receive. */
function noteMessages(
  ledger: Ledger,
  { agent, admission: { rewind, imported }, branch, original, added, rewound }: RunOpened,
): Pick<Ledger, "accepted" | "rewound" | "rewoundFingerprints" | "undelivered" | "resendsUntilFinished"> {
  const resent =
    branch || imported ? original.messages.map(({ id }) => id) : rewind?.kept ? [rewind.messageId] : [];
  const quotesPast =
    quotesHistory(agent) && (branch !== undefined || imported !== undefined || ledger.resendsUntilFinished);
  return {
    accepted: [...ledger.accepted, ...added].filter((id) => original.message(id)),
    rewound: union(
      ledger.rewound,
      rewound.map(({ id }) => id),
    ),
    rewoundFingerprints: [...ledger.rewoundFingerprints, ...rewound.map(fingerprintOf)],
    undelivered: union(ledger.undelivered, added, resent),
    ...((agent.forgetsUnfinishedRuns || quotesPast) && { resendsUntilFinished: true }),
  };
}

/** Which tools the app runs, and which of its calls are still open. */
function noteTools(
  ledger: Ledger,
  { agent, admission, original, pendingCalls }: RunOpened,
): Pick<Ledger, "offeredTools" | "withheldTools" | "pendingCalls" | "callNames"> {
  const offered = admission.tools.map(({ name }) => name);
  const declared = declaredTools(agent).map(({ name }) => name);
  return {
    offeredTools: admission.needsAgent ? offered : union(ledger.offeredTools, offered),
    withheldTools: union(ledger.withheldTools, offered, declared).filter((tool) => isGated(agent, tool)),
    pendingCalls,
    callNames: ledger.callNames.filter(([id]) => original.call(id)),
  };
}

/** A fresh upstream thread has no interrupted run and no summary. */
function noteUpstreamThread(
  { upstreamBranches, interruptedRun, summary }: Ledger,
  { branch }: RunOpened,
): Pick<Ledger, "upstreamBranches" | "interruptedRun" | "summary"> {
  return branch
    ? { upstreamBranches: [...upstreamBranches, branch], interruptedRun: null, summary: null }
    : { upstreamBranches, interruptedRun, summary };
}

/** The fields that the agent's events bring up to date, however the run ends. */
export type Observed = Pick<Ledger, "allowedResults" | "summary" | "callNames">;

export interface RunCompleted {
  observed: Observed;
  /** The interrupts that the run ends with. */
  locks: Lock[];
  /** The id by which the agent knows the run, for the request that will resume it. */
  upstreamRunId: string;
  /** False if the run needed no agent. */
  agentResponded: boolean;
  /** Whether the agent got the messages that were waiting for it. */
  delivered: boolean;
  /** The calls that may yet get a result. */
  unanswered: ToolCall[];
  /** Ids of those that the app is to run. */
  pendingCalls: string[];
  /** Ids of the error results that the relay wrote. */
  written: string[];
}

export function runCompleted(ledger: Ledger, completed: RunCompleted): Ledger {
  const { observed, locks, agentResponded, delivered, written } = completed;
  const agentInterrupted = locks.some(({ origin }) => origin !== "relay");
  const stalled = stalledApprovals(ledger, completed);
  return {
    ...ledger,
    ...observed,
    locks,
    interruptedRun: agentInterrupted ? completed.upstreamRunId : ledger.interruptedRun,
    // An approval lasts until the agent finishes without asking anything more.
    allowedResults: agentInterrupted ? observed.allowedResults : [],
    unacknowledged: agentResponded ? stalled.map(({ id }) => id) : ledger.unacknowledged,
    cutOff: [...ledger.cutOff, ...stalled.flatMap(({ toolCallId }) => toolCallId ?? [])],
    undelivered: [...(delivered ? [] : ledger.undelivered), ...written],
    ...(delivered && ledger.resendsUntilFinished && { resendsUntilFinished: false }),
    accepted: [...ledger.accepted, ...written],
    pendingCalls: completed.pendingCalls,
  };
}

/**
 * Given a no beside a yes, Microsoft's adapter runs nothing and asks about the no again. It then refuses every
 * request that leaves out the other interrupt. That approval is spent, so the next run must cancel it.
 */
function stalledApprovals({ unacknowledged, spent }: Ledger, { locks, unanswered }: RunCompleted): SpentLock[] {
  const asked = locks.flatMap(({ interrupt, upstreamId }) =>
    interrupt.metadata?.agent_framework ? upstreamId : [],
  );
  if (!asked.some((id) => unacknowledged.includes(id))) return [];
  return spent.filter(
    ({ id, refused, toolCallId }) =>
      !refused &&
      unacknowledged.includes(id) &&
      !asked.includes(id) &&
      unanswered.some((call) => call.id === toolCallId),
  );
}

export interface RunAbandoned {
  /** Absent if a restart lost it. */
  observed?: Observed | undefined;
  /** Whether the agent sent any event inside the run, which shows that it received the request. */
  agentResponded: boolean;
  /** Ids of the error results that the relay wrote. */
  written: string[];
}

/** A cancelled or failed run raises no interrupt, and leaves no call for the app to run. */
export function runAbandoned(ledger: Ledger, { observed, agentResponded, written }: RunAbandoned): Ledger {
  // Some agents forget a run that did not finish, so they must be sent its messages again.
  const delivered = agentResponded && !ledger.resendsUntilFinished;
  return {
    ...ledger,
    ...observed,
    accepted: [...ledger.accepted, ...written],
    pendingCalls: [],
    unacknowledged: agentResponded ? [] : ledger.unacknowledged,
    undelivered: [...(delivered ? [] : ledger.undelivered), ...written],
  };
}

export function answersChanged(ledger: Ledger, changes: readonly AnswerChange[]): Ledger {
  const byId = new Map(ledger.answers.map((answer) => [answer.interruptId, answer]));
  for (const { after } of changes) byId.set(after.interruptId, after);
  return { ...ledger, answers: [...byId.values()] };
}

function union(...lists: string[][]): string[] {
  return [...new Set(lists.flat())];
}
