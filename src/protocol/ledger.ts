import type { Interrupt, Message } from "@ag-ui/core";
import type { Decision } from "../wire/approvals.ts";
import type { Poll, StoredAnswer } from "./stored-answers.ts";

/** A call that an interrupt asks about. */
export interface LockedCall {
  toolCallId?: string | undefined;
  /** As clients were shown it. */
  tool?: { name: string; arguments: string } | undefined;
  /** Its arguments, if only the interrupt told of it. They are the agent's own where originals are kept. */
  described?: string | undefined;
}

/** A CUSTOM `on_interrupt` event: its value, and the id that LangGraph gives in its `rawEvent`. */
export interface LegacyInterrupt {
  value: unknown;
  id: string | undefined;
}

/** An interrupt that waits for its answer, and the one call that it is tied to, if any. */
export interface Lock extends LockedCall {
  interrupt: Interrupt;
  /** Who raised it, which decides the form in which the agent gets the answer, if at all. */
  origin: "agent" | "legacy" | "relay";
  /** The id by which the agent knows it. */
  upstreamId: string;
  /** Whether that call is a gated frontend call, hidden until it is approved. */
  withheld: boolean;
  /** The calls, if it asks about several at once. */
  batch?: LockedCall[];
  /** Whether the relay worked out which calls it is about. */
  inferred?: true;
  /** The values of the `on_interrupt` events that asked the same question, as clients were shown them. */
  alsoAsked?: unknown[];
  /** Whether it is one of several of LangGraph's, which takes their answers in one map, by id. */
  parallel?: true;
  /** Whether clients got a notice in its place, so that it can only be cancelled. */
  suppressed?: true;
}

/** The time from which it can only be cancelled. Infinity if the agent gave none, or text that is not a date. */
export function interruptExpiry({ interrupt }: Lock): number {
  const time = Date.parse(interrupt.expiresAt ?? "");
  return Number.isNaN(time) ? Number.POSITIVE_INFINITY : time;
}

/** Always at least one, though its id and tool may both be unknown. */
export function lockedCalls(lock: Lock): LockedCall[] {
  return lock.batch ?? [lock];
}

export function lockedCallIds(lock: Lock): string[] {
  return lockedCalls(lock).flatMap(({ toolCallId }) => toolCallId ?? []);
}

export function lockedTools(lock: Lock): string[] {
  return lockedCalls(lock).flatMap(({ tool }) => tool?.name ?? []);
}

/** The payload that is sent in place of a cancel, for the interrupt with this upstream id. */
export interface Withdrawal {
  id: string;
  payload: unknown;
  parallel: boolean;
}

export interface SpentLock {
  id: string;
  runId: string;
  origin: Lock["origin"];
  toolCallId?: string | undefined;
  /** Ids of the calls, if it asked about several. */
  batch?: string[];
  /** Whether it was raised in the legacy form too. */
  alsoLegacy?: true;
  /** Whether it was denied or withdrawn. */
  refused?: boolean;
  /** Earlier versions kept none of these. */
  withheld?: true | undefined;
  outcome?: Decision;
  edited?: true | undefined;
  tool?: string | undefined;
  /** Of the owner's answer. */
  digest?: string;
  poll?: Poll | undefined;
}

/** Ids of the calls that were denied or withdrawn. */
export function refusedCallIds({ spent }: Ledger): string[] {
  return spent.flatMap(({ refused, batch, toolCallId }) => (refused && (batch ?? toolCallId)) || []);
}

export function outcomeOfSpent({ outcome, refused }: SpentLock): Decision {
  return outcome ?? (refused ? "denied" : "approved");
}

/** An agent's summary of the older turns. Users keep those turns; the agent gets this in their place. */
export interface Summary {
  messages: Message[];
  /** Ids of the messages that it stands for. */
  omitted: string[];
}

/** What a thread must know about its past beyond the messages. Only run/ledger-transitions.ts changes it. */
export interface Ledger {
  locks: Lock[];
  /** The answers that some of the locks have, while they wait for the others' or for approvers. */
  answers: StoredAnswer[];
  spent: SpentLock[];
  /** The upstream id of the last run that ended in the agent's interrupts. */
  interruptedRun: string | null;
  /** Calls whose gated result may pass, because an interrupt came first. Null allows any one call. */
  allowedResults: (string | null)[];
  /** Upstream ids of interrupts whose answers the agent is not known to have acted on. */
  unacknowledged: string[];
  /** How to cancel the latest answered interrupts, where the agent cannot read a plain cancel. */
  withdrawals?: Withdrawal[];
  /** Ids of accepted messages that the agent is not known to have received. */
  undelivered: string[];
  /** Whether `undelivered` outlasts a run that is cancelled or fails, since the agent may forget that run. */
  resendsUntilFinished?: boolean;
  /** Ids of the server calls that the latest run approved. */
  approvedCalls: string[];
  /** The run that spent an approval since the last user message. */
  approvedInTurn: string | null;
  /** Ids of messages that admission or the relay wrote, which the agent cannot change. */
  accepted: string[];
  /** Ids of messages that a rewind removed, which the agent cannot restore. */
  rewound: string[];
  /** A fingerprint of each, which tells it from a new message under its id. Earlier versions kept none. */
  rewoundFingerprints: [id: string, fingerprint: number][];
  /** The agent's id for each call that a snapshot renumbered. */
  callNames: [id: string, name: string][];
  /** Ids of frontend calls that wait for the client's result. */
  pendingCalls: string[];
  /** The frontend tools offered in the latest run. */
  offeredTools: string[];
  /** Every gated frontend tool that the thread has known. */
  withheldTools: string[];
  /** Ids of calls that will never get a result, and that a later resume must not treat as waiting. */
  cutOff: string[];
  summary: Summary | null;
  /** The upstream thread ids that rewinds moved the thread to. The last is in use. */
  upstreamBranches: string[];
}

export function openLock({ locks }: Pick<Ledger, "locks">, interruptId: string): Lock | undefined {
  return locks.find(({ interrupt }) => interrupt.id === interruptId);
}

export function storedAnswer(
  { answers }: { answers: readonly StoredAnswer[] },
  interruptId: string,
): StoredAnswer | undefined {
  return answers.find((answer) => answer.interruptId === interruptId);
}

/** What waits for the owner. */
export function unansweredInterrupts({ locks, answers }: Pick<Ledger, "locks" | "answers">): Interrupt[] {
  return locks.map(({ interrupt }) => interrupt).filter(({ id }) => !storedAnswer({ answers }, id));
}

export function emptyLedger(): Ledger {
  return {
    locks: [],
    answers: [],
    spent: [],
    interruptedRun: null,
    allowedResults: [],
    unacknowledged: [],
    undelivered: [],
    approvedCalls: [],
    approvedInTurn: null,
    accepted: [],
    rewound: [],
    rewoundFingerprints: [],
    callNames: [],
    pendingCalls: [],
    offeredTools: [],
    withheldTools: [],
    cutOff: [],
    summary: null,
    upstreamBranches: [],
  };
}

/** A ledger as any version wrote it: with only the fields that it knew, two of them under earlier names. */
export type StoredLedger = Partial<Ledger> & {
  clearances?: Ledger["allowedResults"];
  rewoundPrints?: Ledger["rewoundFingerprints"];
};

export function readLedger({ clearances = [], rewoundPrints = [], ...stored }: StoredLedger): Ledger {
  return { ...emptyLedger(), allowedResults: clearances, rewoundFingerprints: rewoundPrints, ...stored };
}
