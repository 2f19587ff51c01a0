import type { Interrupt } from "@ag-ui/core";
import { useEffect, useState } from "react";
import type { RelayAgent } from "../../../../src/client/index.ts";
import type { RelayView } from "../../../../src/client/react/index.ts";

/**
 * The interrupt to ask about. The hook's list is empty during a catch-up and while an answer is on its way,
 * which would wipe the form, so the last one is held until a new run really starts.
 */
export function useInterrupt(
  agent: RelayAgent,
  { interrupts: [first], isRunning }: RelayView,
): Interrupt | undefined {
  const [held, setHeld] = useState<Interrupt>();
  useEffect(() => {
    if (first || !isRunning) setHeld(first);
  }, [first, isRunning]);
  useEffect(
    () => agent.subscribe({ onRunStartedEvent: ({ event }) => event.input && setHeld(undefined) }).unsubscribe,
    [agent],
  );
  return first ?? (isRunning ? held : undefined);
}
