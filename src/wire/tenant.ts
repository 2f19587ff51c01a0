import { z } from "zod";
import { type Body, count, text, time } from "./fields.ts";

/** What usage can be told apart by, in the order in which its rows are sorted. */
export const USAGE_GROUPS = ["user", "day", "agent", "model"] as const;
export type UsageGroup = (typeof USAGE_GROUPS)[number];

const usageCounts = {
  /** Runs that started and have ended, however they did. One that used several models counts under the first. */
  runs: count,
  /** CopilotKit's requests for suggestions. */
  suggestions: count,
  /** What budgets go by: all that agents reported, and `estimatedTokens`. */
  totalTokens: count,
  /** The part of `totalTokens` that is the relay's estimate, for runs that were cut short before their report. */
  estimatedTokens: count,
  /** This and the other counts are sums of what agents reported. */
  inputTokens: count,
  outputTokens: count,
  reasoningTokens: count,
  cachedInputTokens: count,
  cacheWriteInputTokens: count,
};
export interface UsageCounts extends Body<typeof usageCounts> {}
export const USAGE_COUNTS = z.object(usageCounts).keyof().options;

const usageRow = {
  /** The subject. This and the next four are there only if `by` asks for them. */
  user: text.optional(),
  /** The UTC day on which the runs ended, as `YYYY-MM-DD`. */
  day: z.iso.date().optional(),
  agent: text.optional(),
  /** Comes with `model`. Either is null if the agent named none. */
  provider: text.nullable().optional(),
  model: text.nullable().optional(),
  ...usageCounts,
};
/** What one group of runs used. */
export interface UsageRow extends Body<typeof usageRow> {}

export const usagePageSchema = z.strictObject({
  usage: z.array(z.strictObject(usageRow)),
  nextPage: text.nullable(),
});

const tenantUser = { subject: text };
/** A user who has a thread. */
export interface TenantUser extends Body<typeof tenantUser> {}

export const userPageSchema = z.strictObject({
  users: z.array(z.strictObject(tenantUser)),
  nextPage: text.nullable(),
});

const tenantErasure = {
  /** ISO 8601. */
  requestedAt: time,
  /** ISO 8601. Null until every thread that the Tenant knows of is erased. */
  finishedAt: time.nullable(),
  /** Users who still have threads to erase. */
  usersLeft: count,
};
const tenantState = {
  issuer: text,
  tenant: text.nullable(),
  /** How many users have a thread. */
  users: count,
  /** The latest erasure of the whole tenant, if there has been one. */
  erasure: z.strictObject(tenantErasure).nullable(),
};
export const tenantStateSchema = z.strictObject(tenantState);
export interface TenantState extends Body<typeof tenantState> {}
