import type { RunAgentInput } from "@ag-ui/core";
import { emptyThread } from "../../src/admission/messages.ts";
import type { Screening } from "../../src/admission/withholding.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { InputGuard } from "../../src/guard/input-guard.ts";
import { guardRequest } from "../../src/run/input/request.ts";
import type { ThreadStore } from "./store.ts";

/** Applies `guard.input`, if the agent has it, to a run that was posted to this thread. */
export function guardPosted(
  guard: InputGuard | undefined,
  input: RunAgentInput,
  store: ThreadStore | undefined,
  agent: Agent,
  refusedKeys: Set<string>,
): { input: RunAgentInput; screening?: Screening; rules: string[] } {
  if (!guard) return { input, rules: [] };
  return guardRequest(guard, input, {
    agent,
    thread: store ?? emptyThread(),
    earlierState: () =>
      store?.latestRun?.status === "running"
        ? store.conversationAtOpening({ opening: null }).shown.state
        : undefined,
    isRepost: store?.run(input.runId) !== undefined,
    refusedKeys,
  });
}
