import type { Auditor } from "../audit/auditor.ts";
import { withDeadline } from "../base/deadline.ts";
import { type AgentRun, rejoinRequest } from "./request.ts";
import { backOff, isRetryable, NOT_SIGNED, send } from "./send.ts";

/** A balancer that picks one of four instances by chance misses the right one this often in 1% of cases. */
const SEARCH_TRIES = 16;

export interface StopTrouble {
  alert: "stop_unconfirmed" | "stop_misrouted";
  reason: string;
}

/**
 * Tells a resumable agent to stop a run, which hanging up does not do. It tries for `limits.rejoinMs`.
 * `wasConnected` says that the agent was still streaming the run, so a 404 comes from some other instance.
 */
export async function stopAgentRun(run: AgentRun, wasConnected = false): Promise<StopTrouble | undefined> {
  const { rejoinMs, rejoinAfterMs } = run.agent.limits;
  const giveUpAt = Date.now() + rejoinMs;
  let misses = 0;
  for (let failures = 0; ; ) {
    const answer = await tryDelete(run, Math.min(rejoinMs, rejoinAfterMs));
    const isLate = Date.now() >= giveUpAt;
    // A try that seemed to fail may have stopped the run.
    if (answer === 404 && wasConnected && failures === 0) {
      if (++misses === SEARCH_TRIES || isLate) return misrouted("The run may still be going.");
    } else if (typeof answer === "string") {
      if (isLate) return { alert: "stop_unconfirmed", reason: answer };
      await backOff(++failures);
    } else if (answer < 300) return misses > 0 ? misrouted("A later one stopped the run.") : undefined;
    else if (answer === 404 || answer === 410)
      return misses > 0 ? misrouted("The run may still be going.") : undefined;
    else if (isLate || !isRetryable(answer))
      return { alert: "stop_unconfirmed", reason: `The agent answered with HTTP ${answer}.` };
    else await backOff(++failures);
  }
}

/** Stops the run, and alerts the operator if that does not go as it should. */
export async function stopOrAlert(run: AgentRun, wasConnected: boolean, auditor: Auditor): Promise<void> {
  const trouble = await stopAgentRun(run, wasConnected);
  if (trouble) auditor.record({ type: "alert", ...trouble });
}

function misrouted(outcome: string): StopTrouble {
  const reason = `A DELETE got 404 while the agent was streaming the run. ${outcome} Route by the Relay-Thread header, or turn resumable off in the agent's kit.`;
  return { alert: "stop_misrouted", reason };
}

/** Resolves to the answer's status, or to why there is none. */
async function tryDelete(run: AgentRun, ms: number): Promise<number | string> {
  const request = await rejoinRequest(run, "DELETE").catch(() => undefined);
  if (!request) return NOT_SIGNED;
  const abort = new AbortController();
  try {
    const response = await withDeadline(send(run.agent, request, abort.signal), ms, () => new Error("late"));
    response.body?.cancel().catch(() => {});
    return response.status;
  } catch {
    abort.abort();
    return "The agent could not be reached.";
  }
}
