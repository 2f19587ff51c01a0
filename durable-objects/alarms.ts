// How the Owner and the Tenant keep their alarms. A Thread's is in thread/alarm.ts.
import { Auditor } from "../src/audit/auditor.ts";
import { DEFAULT_LIMITS } from "../src/config/limits.ts";
import type { Runtime } from "./runtime.ts";

/**
 * Has the alarm ring by the earliest of these times. It only ever comes closer, since each change is a billed write
 * and an early alarm is harmless.
 */
export async function ringBy(storage: DurableObjectStorage, ...times: (number | null)[]): Promise<void> {
  const at = Math.min(...times.filter((time) => time !== null));
  if (at === Number.POSITIVE_INFINITY) return;
  const now = Date.now();
  const armed = await storage.getAlarm();
  if (armed === null || armed > at || armed <= now) await storage.setAlarm(Math.max(at, now + 1));
}

/** The platform gives an alarm up after six tries, and a broken configuration can last longer than that. */
export async function retryingAlarm(
  ctx: DurableObjectState,
  loadRuntime: () => Runtime,
  work: (runtime: Runtime) => Promise<void>,
): Promise<void> {
  let runtime: Runtime | undefined;
  try {
    runtime = loadRuntime();
    await work(runtime);
  } catch (error) {
    new Auditor(runtime?.config, ctx).fault("alarm", error);
    await ctx.storage.setAlarm(Date.now() + DEFAULT_LIMITS.reservationMs);
  }
}
