import { quotasFor } from "../../../durable-objects/quotas.ts";
import { ownerOf } from "../../config/caller.ts";
import { overrideLimits } from "../../config/limits.ts";
import type { AllErased, Me } from "../../wire/owner.ts";
import type { Session } from "./session.ts";

export async function describeCaller({ runtime, caller }: Session): Promise<Me> {
  const { issuer, tenant = null, subject, scopes, authTime = null } = caller;
  const plan = overrideLimits(runtime.config.limits, await quotasFor(runtime, caller));
  const { runsPerMinute, concurrentRuns, threads, tokensPerDay } = plan;
  const usage = await runtime.owner(caller).usage(ownerOf(caller));
  const limits = { runsPerMinute, concurrentRuns, threads, tokensPerDay };
  return { issuer, tenant, subject, scopes, authTime, usage, limits };
}

/** Erases a batch of the caller's threads at once. The Owner's alarm erases those that are `pending`. */
export async function eraseAllThreads({ runtime, caller }: Session): Promise<AllErased> {
  const { erased, pending } = await runtime.owner(caller).eraseAll(caller.actor ? "operator" : "owner");
  return { erased: erased.length, pending };
}
