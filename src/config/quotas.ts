import { z } from "zod";
import { type Limits, limitsSchema } from "./limits.ts";

/** The limits that a plan can set. One that is left out keeps its value in `limits`, and 0 allows none. */
export interface Quotas {
  /** Runs that the user may start in a minute. */
  runsPerMinute?: number | undefined;
  /** CopilotKit suggestions that the user may ask for in a minute. */
  suggestionsPerMinute?: number | undefined;
  /** Runs that the user may have in progress. */
  concurrentRuns?: number | undefined;
  /** Threads that the user may have. */
  threads?: number | undefined;
  /** Files that the user may store in a minute. */
  uploadsPerMinute?: number | undefined;
  /** What all the user's stored files may come to. */
  ownerFileBytes?: number | undefined;
  /** Tokens that the user may spend in a UTC day. `null` lifts the limit. */
  tokensPerDay?: number | null | undefined;
  /** Tokens that the user's whole tenant may spend in a UTC day. `null` lifts the limit. It needs `TENANTS`. */
  tenantTokensPerDay?: number | null | undefined;
}

const { shape } = limitsSchema;

/** Unlike `limits`, a plan may say 0, which suspends a user or a tenant. */
function orZero<Limit extends z.ZodType>(
  limit: Limit,
): z.ZodOptional<z.ZodUnion<readonly [Limit, z.ZodLiteral<0>]>> {
  return z.union([limit, z.literal(0)], "expected a whole number").optional();
}

export const quotasSchema = z.strictObject({
  runsPerMinute: orZero(shape.runsPerMinute),
  suggestionsPerMinute: orZero(shape.suggestionsPerMinute),
  concurrentRuns: orZero(shape.concurrentRuns),
  threads: orZero(shape.threads),
  uploadsPerMinute: orZero(shape.uploadsPerMinute),
  ownerFileBytes: orZero(shape.ownerFileBytes),
  tokensPerDay: orZero(shape.tokensPerDay),
  tenantTokensPerDay: orZero(shape.tenantTokensPerDay),
});

/** Whether anyone's tokens may be limited. Nothing says in advance what a `quotas` hook will answer. */
export function limitsTokens({ limits, quotas }: { limits: Limits; quotas?: unknown }): boolean {
  return quotas !== undefined || limits.tokensPerDay !== null || limits.tenantTokensPerDay !== null;
}
