import { withDeadline } from "../base/deadline.ts";
import { type AgentRun, rejoinRequest } from "./request.ts";
import { backOff, isRetryable, send } from "./send.ts";

/**
 * Tells a resumable agent to stop a run, which hanging up does not do. It tries for `limits.rejoinMs`, and
 * resolves to the reason if the agent has not confirmed that the run is gone.
 */
export async function stopAgentRun(run: AgentRun): Promise<string | undefined> {
  const { rejoinMs, rejoinAfterMs } = run.agent.limits;
  const giveUpAt = Date.now() + rejoinMs;
  for (let failures = 1; ; failures++) {
    const status = await tryDelete(run, Math.min(rejoinMs, rejoinAfterMs)).catch(() => undefined);
    if (status !== undefined && (status < 300 || status === 404 || status === 410)) return undefined;
    if (Date.now() >= giveUpAt || (status !== undefined && !isRetryable(status)))
      return status ? `The agent answered with HTTP ${status}.` : "The agent could not be reached.";
    await backOff(failures);
  }
}

async function tryDelete(run: AgentRun, ms: number): Promise<number> {
  const abort = new AbortController();
  try {
    const sent = send(run.agent, await rejoinRequest(run, "DELETE"), abort.signal);
    const response = await withDeadline(sent, ms, () => new Error("late"));
    await response.body?.cancel();
    return response.status;
  } catch (error) {
    abort.abort();
    throw error;
  }
}
