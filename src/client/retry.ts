import { Attempt } from "./attempt.ts";
import { aborted, hasCode, isTransient, RelayClientError } from "./error.ts";
import type { RelayOptions } from "./options.ts";
import { pause } from "./waiting.ts";

/** A longer `Retry-After`, such as a daily quota's, is for the app to show rather than to sit out. */
const MAX_RETRY_AFTER_MS = 60_000;

/** Repeats `work`, which must be safe to repeat, until it succeeds, is refused or has had its attempts. */
export async function withRetries<T>(
  options: RelayOptions,
  work: (attempt: Attempt) => Promise<T>,
  signal?: AbortSignal,
  onRetry?: (error: unknown) => void,
): Promise<T> {
  const { maxAttempts = 12, minDelayMs = 250, maxDelayMs = 15_000 } = options;
  if (options.token && typeof options.token !== "function")
    throw new RelayClientError({ code: "bad_options", message: "token must be a function: () => token." });
  let failures = 0;
  let expired = false;
  let steppedUp = false;
  while (!signal?.aborted) {
    const attempt: Attempt = new Attempt(options, expired);
    try {
      return await attempt.run(work, signal);
    } catch (error) {
      if (signal?.aborted) break;
      if (hasCode(error, "step_up_required") && error.details.retryable !== false && !steppedUp) {
        steppedUp = true;
        if (await options.onStepUp?.(error)) continue;
      }
      const retryAfterMs = (error instanceof RelayClientError && error.retryAfterMs) || 0;
      if (!isTransient(error) || retryAfterMs > MAX_RETRY_AFTER_MS) throw error;
      failures = attempt.progressed || attempt.woken ? 0 : failures + 1;
      if (failures >= maxAttempts) {
        const message = `Gave up on the relay after ${failures} attempts. A run may still be going on.`;
        throw new RelayClientError({ code: "gave_up", message }, { cause: error });
      }
      expired = hasCode(error, "token_expired");
      onRetry?.(error);
      if (retryAfterMs) await pause(retryAfterMs, signal);
      const ceilingMs = Math.min(maxDelayMs, minDelayMs * 2 ** failures);
      if (!attempt.woken) await pause((ceilingMs * (1 + Math.random())) / 2, signal, options);
    }
  }
  throw aborted();
}

/** A request that is safe to repeat, and its JSON answer. */
export function requestJson<T>(options: RelayOptions, method: string, url: string, body?: string): Promise<T> {
  return withRetries(options, async (attempt) => (await attempt.request(method, url, body)).json());
}
