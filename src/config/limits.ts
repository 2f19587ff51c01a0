import { z } from "zod";
import { RunFailure } from "../base/errors.ts";
import type { Limits } from "./options/limits.ts";

const KI = 1024;
export const MI = KI * KI;
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Days since the epoch, in UTC. */
export const dayOf = (time: number): number => Math.floor(time / DAY);

/** The official client refuses an SSE frame above 10 Mi characters; this leaves room for its envelope. */
export const MAX_FRAME_CHARS = 10 * MI - 64 * KI;
export const MAX_ID_CHARS = 256;
/** How many times `requestBytes` is read of a run request, which may fit without its earlier messages' files. */
export const RESENT_FACTOR = 4;

const count = z.int().positive();
const wait = count.max(DAY);
const frameSized = count.max(9 * MI);

const runLimits = z.strictObject({
  flushMs: z.int().min(0).max(SECOND),
  alarmMs: count.max(MINUTE),
  connectMs: wait,
  silenceMs: wait,
  finishGraceMs: wait,
  runMs: wait,
  rejoinMs: wait,
  rejoinAfterMs: wait,
  resets: z.int().min(0),
  queuedRuns: count.max(100),
  queuedMs: count.max(30 * DAY),
  resultWaitMs: wait,
  runBytes: count,
  eventChars: frameSized,
  stateChars: frameSized,
  transcriptChars: frameSized,
  newMessages: count.max(1000),
  patchOperations: count,
  openItems: count,
  interrupts: count,
  answerChars: count.max(512 * KI),
  approvalEdits: z.int().min(0),
  unreportedTokens: z.int().min(0),
  heldChars: count.min(256),
  inlineFileBytes: count.max(64 * MI),
});

const allLimits = runLimits.extend({
  requestBytes: count,
  requestMs: wait,
  jsonDepth: count.min(8).max(512),
  jsonValues: count,
  tokenChars: count,
  clockSkewSeconds: z.int().min(0).max(300),
  jwksTimeoutMs: wait,
  jwksCacheMs: wait,
  jwksCooldownMs: z.int().min(0).max(DAY),
  jwksStaleMs: z.int().min(0).max(DAY),
  ticketSeconds: count.max(3600),
  hookMs: wait,
  subscribers: count,
  heartbeatMs: wait,
  stallMs: wait,
  followMs: wait,
  followedThreads: count,
  unreadBytes: count,
  memoryBytes: count.min(MI),
  memoryWaitMs: z.int().min(0).max(DAY),
  logBytes: count,
  threadFiles: count.max(10_000),
  threadFileBytes: count,
  ownerFileBytes: count,
  uploadsPerMinute: count.max(10_000),
  uploadMs: wait,
  fileUrlSeconds: count.min(4).max(7 * 86_400),
  unusedFileMs: count.max(30 * DAY),
  retentionMs: count.max(3650 * DAY),
  runsPerMinute: count.max(10_000),
  suggestionsPerMinute: count.max(10_000),
  concurrentRuns: count,
  threads: count,
  tokensPerDay: count.nullable(),
  tenantTokensPerDay: count.nullable(),
  usageRetentionMs: count.max(36_500 * DAY),
  reservationMs: wait,
  deliveryMs: count.max(MINUTE),
  outboxEntries: count.max(100_000),
  receiptRetentionMs: count.min(DAY).max(36_500 * DAY),
});

export type { Limits };

/** options/limits.ts says what each one bounds. */
export const DEFAULT_LIMITS: Readonly<Limits> = {
  flushMs: 50,
  alarmMs: 30 * SECOND,
  connectMs: 2 * MINUTE,
  silenceMs: 10 * MINUTE,
  finishGraceMs: 2 * SECOND,
  runMs: HOUR,
  rejoinMs: 2 * MINUTE,
  rejoinAfterMs: 45 * SECOND,
  resets: 10,
  queuedRuns: 10,
  queuedMs: DAY,
  resultWaitMs: 5 * MINUTE,
  runBytes: 128 * MI,
  eventChars: 6 * MI,
  stateChars: 4 * MI,
  transcriptChars: 8 * MI,
  newMessages: 200,
  patchOperations: 20_000,
  openItems: 1000,
  interrupts: 100,
  answerChars: 512 * KI,
  approvalEdits: 20,
  unreportedTokens: 1000,
  heldChars: 4 * KI,
  inlineFileBytes: 32 * MI,
  requestBytes: 16 * MI,
  requestMs: 2 * MINUTE,
  jsonDepth: 64,
  jsonValues: 500_000,
  tokenChars: 16 * KI,
  clockSkewSeconds: 5,
  jwksTimeoutMs: 5 * SECOND,
  jwksCacheMs: 10 * MINUTE,
  jwksCooldownMs: 30 * SECOND,
  jwksStaleMs: HOUR,
  ticketSeconds: 60,
  hookMs: 5 * SECOND,
  subscribers: 128,
  heartbeatMs: 15 * SECOND,
  stallMs: MINUTE,
  followMs: HOUR,
  followedThreads: 256,
  unreadBytes: 64 * MI,
  memoryBytes: 96 * MI,
  memoryWaitMs: 30 * SECOND,
  logBytes: 64 * MI,
  threadFiles: 1000,
  threadFileBytes: 512 * MI,
  ownerFileBytes: 2048 * MI,
  uploadsPerMinute: 120,
  uploadMs: 15 * MINUTE,
  fileUrlSeconds: 3600,
  unusedFileMs: DAY,
  retentionMs: 90 * DAY,
  runsPerMinute: 120,
  suggestionsPerMinute: 30,
  concurrentRuns: 20,
  threads: 10_000,
  tokensPerDay: null,
  tenantTokensPerDay: null,
  usageRetentionMs: 400 * DAY,
  reservationMs: MINUTE,
  deliveryMs: 15 * SECOND,
  outboxEntries: 1000,
  receiptRetentionMs: 2557 * DAY,
};

export const limitsSchema = allLimits.partial();
export const runLimitsSchema = runLimits.partial();

export function overrideLimits(base: Limits, overrides: Partial<Limits> = {}): Limits {
  const given = Object.entries(overrides).filter(([, value]) => value !== undefined);
  return { ...base, ...Object.fromEntries(given) };
}

/** How messages cite a limit, so that the reader knows which setting to raise. */
export function citeLimit(limits: Limits, name: keyof Limits): string {
  return `limits.${name} (${limits[name]})`;
}

export function overLimit(what: string, limits: Limits, name: keyof Limits): RunFailure {
  const alert = name === "stateChars" ? "oversized_state" : undefined;
  return new RunFailure("limit_exceeded", `${what} exceeds ${citeLimit(limits, name)}.`, alert);
}
