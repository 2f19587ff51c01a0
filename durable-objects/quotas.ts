// The asking side of quotas: a caller's plan, and the error for a refusal. The Owner judges, in owner/quota.ts.

import { RelayError, unavailable } from "../src/base/errors.ts";
import type { Caller } from "../src/config/caller.ts";
import { citeLimit, type Limits } from "../src/config/limits.ts";
import { type Quotas, quotasSchema } from "../src/config/quotas.ts";
import { callHook, checkedResult } from "./call-hook.ts";
import type { QuotaRefusal } from "./contracts.ts";
import type { Runtime } from "./runtime.ts";

const ADVICE = {
  runsPerMinute: "Wait, then try again.",
  suggestionsPerMinute: "Wait, then try again.",
  uploadsPerMinute: "Wait, then try again.",
  ownerFileBytes: "Erase a thread first.",
  concurrentRuns: "Wait for a run to end, or cancel one.",
  threads: "Erase a thread first.",
  tokensPerDay: "The count starts again at midnight UTC.",
  tenantTokensPerDay: "The count starts again at midnight UTC.",
};

/** What the `quotas` hook sets for this caller. If it fails, so does the request, since the plan is unknown. */
export async function quotasFor(runtime: Runtime, caller: Caller): Promise<Quotas> {
  const { quotas, limits } = runtime.config;
  if (!quotas) return {};
  const given = await callHook("quotas", limits, () => quotas(caller));
  const plan = checkedResult("quotas", given ?? {}, quotasSchema);
  if (typeof plan.tenantTokensPerDay === "number")
    runtime.requireTenants("The tenantTokensPerDay that quotas returned");
  return plan;
}

/** The plan for a request that no token budget may refuse. */
export function withoutBudgets(quotas: Quotas): Quotas {
  return { ...quotas, tokensPerDay: null, tenantTokensPerDay: null };
}

/** Whether a token budget is what refused. A budget of 0 is a suspension, and makes no exceptions. */
export function isBudgetSpent({ limit }: QuotaRefusal, quotas: Quotas): boolean {
  const isSuspended = quotas.tokensPerDay === 0 || quotas.tenantTokensPerDay === 0;
  return !isSuspended && ["tokensPerDay", "tenantTokensPerDay", "tenantUnreachable"].includes(limit);
}

/** As `citeLimit`, for a limit that the plan may have set. */
export function citeQuota(limits: Limits, quotas: Quotas, limit: keyof Quotas): string {
  return typeof quotas[limit] === "number"
    ? `the plan's ${limit} (${quotas[limit]})`
    : citeLimit(limits, limit);
}

export function quotaError(
  { limit, retryAfterSeconds }: QuotaRefusal,
  limits: Limits,
  quotas: Quotas,
): RelayError {
  if (limit === "erasing") return unavailable("This thread is being erased. Try again in a moment.");
  const headers = { "Retry-After": String(retryAfterSeconds) };
  if (limit === "tenantUnreachable") {
    const message = "The relay cannot tell how much of your organisation's budget is left. Try again later.";
    return new RelayError("unavailable", message, { details: { limit: "tenantTokensPerDay" }, headers });
  }
  const who = limit === "tenantTokensPerDay" ? "Your organisation has" : "You have";
  const advice = quotas[limit] === 0 ? "Waiting will not help until the plan changes." : ADVICE[limit];
  const message = `${who} reached ${citeQuota(limits, quotas, limit)}. ${advice}`;
  return new RelayError("rate_limited", message, { details: { limit }, headers });
}
