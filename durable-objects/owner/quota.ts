import { DAY, dayOf, type Limits } from "../../src/config/limits.ts";
import type { QuotaRefusal } from "../contracts.ts";

const MINUTE = 60_000;
/** None frees up at a known time, so these are only hints. */
const RETRY_SECONDS = { concurrentRuns: 5, threads: 3600, ownerFileBytes: 3600, tenantUnreachable: 10 };

const RATE_LIMITS = {
  starts: "runsPerMinute",
  queued: "runsPerMinute",
  suggestions: "suggestionsPerMinute",
  uploads: "uploadsPerMinute",
} as const;

/** What an owner has used lately. */
export interface Counters {
  /** When each run of the last minute started. */
  starts: number[];
  suggestions: number[];
  /** When each run of the last minute was queued. Absent in format 1. */
  queued?: number[];
  uploads?: number[];
  /** Days since the epoch, in UTC. */
  day: number;
  tokens: number;
}

export function countersAt(stored: Counters | undefined, now: number): Required<Counters> {
  const day = dayOf(now);
  const recent = (times: number[] = []): number[] => times.filter((time) => time > now - MINUTE);
  return {
    starts: recent(stored?.starts),
    suggestions: recent(stored?.suggestions),
    queued: recent(stored?.queued),
    uploads: recent(stored?.uploads),
    day,
    tokens: stored?.day === day ? stored.tokens : 0,
  };
}

/** Erasing threads must not reset a quota, so counters stay until they no longer limit anything. */
export function countersMatterUntil(
  { day, tokens, ...recent }: Required<Counters>,
  limitsTokens: boolean,
): number {
  const latest = Math.max(...Object.values(recent).map((times) => times.at(-1) ?? 0));
  return Math.max(latest + MINUTE, tokens > 0 && limitsTokens ? (day + 1) * DAY : 0);
}

/** What an Owner knows of its tenant's day. */
export interface TenantSpending {
  tokens: number;
  /** The Tenant has not answered for so long that `tokens` could be far behind. */
  isUnreachable: boolean;
}

export interface Used {
  counters: Counters;
  /** Undefined if the tenant has no budget. */
  tenant: TenantSpending | undefined;
}

export interface Demand extends Used {
  otherRuns: number;
  /** How many threads the owner has, if this run would add one. */
  threadsBeforeNew: number | undefined;
}

export function refusalOf(
  { otherRuns, threadsBeforeNew, ...used }: Demand,
  limits: Limits,
  now: number,
): QuotaRefusal | null {
  const refusal = overThreads(threadsBeforeNew, limits) ?? overBudget(used, "starts", limits, now);
  if (refusal || otherRuns < limits.concurrentRuns) return refusal;
  return refusalBy("concurrentRuns");
}

export function overFileBytes(bytes: number, limits: Limits): QuotaRefusal | null {
  return bytes > limits.ownerFileBytes ? refusalBy("ownerFileBytes") : null;
}

/** `fileBytes` is what the owner's files would come to. */
export function uploadRefusalOf(
  { counters, fileBytes, threadsBeforeNew }: Omit<Demand, "otherRuns" | "tenant"> & { fileBytes: number },
  limits: Limits,
  now: number,
): QuotaRefusal | null {
  return (
    overThreads(threadsBeforeNew, limits) ??
    overFileBytes(fileBytes, limits) ??
    overRate(counters, "uploads", limits, now)
  );
}

/** The limits that free up at a known time. */
export function overBudget(
  { counters, tenant }: Used,
  counted: keyof typeof RATE_LIMITS,
  limits: Limits,
  now: number,
): QuotaRefusal | null {
  const spent = { tokensPerDay: counters.tokens, tenantTokensPerDay: tenant?.tokens ?? 0 };
  for (const limit of ["tokensPerDay", "tenantTokensPerDay"] as const) {
    if (spent[limit] >= (limits[limit] ?? Number.POSITIVE_INFINITY))
      return { limit, retryAfterSeconds: secondsIn((counters.day + 1) * DAY - now) };
  }
  if (tenant?.isUnreachable) return refusalBy("tenantUnreachable");
  return overRate(counters, counted, limits, now);
}

function overThreads(threadsBeforeNew: number | undefined, limits: Limits): QuotaRefusal | null {
  return threadsBeforeNew !== undefined && threadsBeforeNew >= limits.threads ? refusalBy("threads") : null;
}

function overRate(
  counters: Counters,
  counted: keyof typeof RATE_LIMITS,
  limits: Limits,
  now: number,
): QuotaRefusal | null {
  const rate = RATE_LIMITS[counted];
  const blocking = limits[rate] === 0 ? now : counters[counted]?.at(-limits[rate]);
  return blocking === undefined ? null : { limit: rate, retryAfterSeconds: secondsIn(blocking + MINUTE - now) };
}

function refusalBy(limit: keyof typeof RETRY_SECONDS): QuotaRefusal {
  return { limit, retryAfterSeconds: RETRY_SECONDS[limit] };
}

function secondsIn(ms: number): number {
  return Math.max(1, Math.ceil(ms / 1000));
}
