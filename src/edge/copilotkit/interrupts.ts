import { isInterruptExpired } from "@ag-ui/client";
import type { Interrupt, RunFinishedOutcome } from "@ag-ui/core";

// CopilotKit can neither answer nor cancel an interrupt that has expired, and sends nothing while it holds one.
// So it is not told of those, and the relay cancels them for it.

/** How a run ends that leaves these interrupts open. */
export function outcomeFor(open: readonly Interrupt[]): RunFinishedOutcome {
  const interrupts = open.filter((interrupt) => !isInterruptExpired(interrupt));
  return interrupts.length > 0
    ? { type: "interrupt", interrupts }
    : { type: "success", pendingToolCallIds: [] };
}
