import { isInterruptExpired } from "@ag-ui/client";
import type { Interrupt, ResumeEntry, RunAgentInput, RunFinishedOutcome } from "@ag-ui/core";

// CopilotKit can neither answer nor cancel an interrupt that has expired, and sends nothing while it holds one.
// So it is not told of those, and the relay cancels them for it.

/** How a run ends that leaves these interrupts open. */
export function outcomeFor(open: readonly Interrupt[]): RunFinishedOutcome {
  const interrupts = open.filter((interrupt) => !isInterruptExpired(interrupt));
  return interrupts.length > 0
    ? { type: "interrupt", interrupts }
    : { type: "success", pendingToolCallIds: [] };
}

/** The answers and a cancel for each interrupt that they leave out, if all of those have expired. */
export function withExpiredCancelled(
  { resume = [] }: RunAgentInput,
  open: readonly Interrupt[],
): ResumeEntry[] | undefined {
  const left = open.filter(({ id }) => !resume.some(({ interruptId }) => interruptId === id));
  if (resume.length === 0 || left.length === 0 || !left.every((one) => isInterruptExpired(one)))
    return undefined;
  return [...resume, ...left.map(({ id }): ResumeEntry => ({ interruptId: id, status: "cancelled" }))];
}
