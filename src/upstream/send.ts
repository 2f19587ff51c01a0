import type { Agent } from "../config/agent.ts";
import { RESUMABLE_HEADER } from "../protocol/assertion.ts";
import type { AgentHttpRequest } from "./request.ts";

const RETRY_MS = { first: 100, longest: 5000 };

/** Why a GET or DELETE was not sent. */
export const NOT_SIGNED = "The relay's headers hook failed, so the agent was not asked.";

/** One HTTP request to an agent. Rejects if no answer came. */
export async function send(
  { service }: Agent,
  { url = "https://agent.invalid/", init }: AgentHttpRequest,
  signal: AbortSignal,
): Promise<Response> {
  // Following a redirect would hand the agent's credentials to whoever it names.
  const request = new Request(url, { ...init, redirect: "manual", signal });
  return service ? service.fetch(request) : fetch(request);
}

export function saysResumable({ ok, headers }: Response): boolean {
  return ok && headers.get(RESUMABLE_HEADER)?.toLowerCase() === "true";
}

/** Whether a GET or DELETE that got this status may succeed later. A run's POST is never sent again. */
export function isRetryable(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

/** Waits longer after each failure. The waits vary, since one outage cuts many runs at once. */
export function backOff(failures: number): Promise<void> {
  const ms = Math.min(RETRY_MS.first * 2 ** (failures - 1), RETRY_MS.longest) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => setTimeout(resolve, ms));
}
