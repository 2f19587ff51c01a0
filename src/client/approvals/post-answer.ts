import type { ResumeEntry } from "@ag-ui/core";
import type { AnswerAccepted, ThreadInterrupts } from "../../wire/approvals.ts";
import { stopped } from "../error.ts";
import type { Endpoint } from "../options.ts";
import { withRetries } from "../retry.ts";

/**
 * Posts one answer to a thread's `interrupts` URL, with retries. After a stop it rejects with `stopped`, unless the
 * relay already has an answer. The stop does not cut a request short, since the response names the run to cancel.
 */
export function postAnswer(
  endpoint: Endpoint,
  url: string,
  { interruptId, ...answer }: ResumeEntry,
  stop: AbortSignal,
): Promise<Pick<AnswerAccepted, "runId" | "decision">> {
  let isPosted = false;
  // A withdrawal still goes, or the stop would leave a yes in force.
  const isHeldBack = (): boolean => stop.aborted && answer.status !== "cancelled";
  return withRetries(endpoint, async (attempt) => {
    if (isHeldBack()) {
      if (!isPosted) throw stopped();
      const { decisions = [] }: ThreadInterrupts = await (await attempt.request("GET", url)).json();
      const known = decisions.find((decision) => decision.interruptId === interruptId);
      if (!known) throw stopped();
      // Otherwise a repeat changes nothing, and names the run if it is still in the queue.
      if (known.runId || known.decision === "pending") return known;
    } else attempt.isStopped = isHeldBack;
    isPosted = true;
    const body = JSON.stringify(answer);
    return (await attempt.request("POST", `${url}/${encodeURIComponent(interruptId)}`, body)).json();
  });
}
