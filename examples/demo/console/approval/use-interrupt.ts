import type { Interrupt } from "@ag-ui/core";
import { useEffect, useState } from "react";
import type { RelayAgent } from "../../../../src/client/index.ts";
import type { RelayView } from "../../../../src/client/react/index.ts";

/**
 * The interrupt to ask about. The hook's list lacks it during a catch-up and while its answer is on its way,
 * which would wipe the form, so it is held until it is decided or a new run really starts.
 */
export function useInterrupt(agent: RelayAgent, { decisions, isRunning }: RelayView): Interrupt | undefined {
  const [first] = agent.pendingInterrupts;
  const [held, setHeld] = useState<Interrupt>();
  useEffect(() => {
    if (first || !isRunning) setHeld(first);
  }, [first, isRunning]);
  useEffect(
    () => agent.subscribe({ onRunStartedEvent: ({ event }) => event.input && setHeld(undefined) }).unsubscribe,
    [agent],
  );
  const isDecided = decisions.some(({ interruptId }) => interruptId === held?.id);
  return first ?? (isRunning && !isDecided ? held : undefined);
}
