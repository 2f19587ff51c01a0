// `guard.input` on an A2UI button's action, and on an embedded MCP app's request.
import type { RunAgentInput } from "@ag-ui/core";
import { Dropped } from "../../admission/dropped.ts";
import { admitUiProps, PROXIED_REQUEST, sentUiProps } from "../../admission/generative-ui.ts";
import type { ThreadView } from "../../admission/messages.ts";
import { jsonEqual, member } from "../../base/json.ts";
import type { Agent } from "../../config/agent.ts";
import { type InputGuard, inputRefused } from "../../guard/input-guard.ts";

/** All of each, since even the parts that admission leaves out go into the hash by which a repost is known. */
export function redactActions(guard: InputGuard, sent: RunAgentInput): RunAgentInput {
  const redacted = sentUiProps(sent.forwardedProps).map(([key, value]) => [key, guard.value(value).value]);
  return { ...sent, forwardedProps: { ...sent.forwardedProps, ...Object.fromEntries(redacted) } };
}

/** Returns the rules that changed an action. An MCP request is run as it stands, so it is never changed. */
export function requireAllowedActions(
  guard: InputGuard,
  sent: RunAgentInput,
  redacted: RunAgentInput,
  thread: ThreadView,
  agent: Agent,
): string[] {
  return sentUiProps(sent.forwardedProps).flatMap(([key, value]) => {
    const guarded = member(redacted.forwardedProps, key);
    if (guarded === value) return [];
    // A button's own literals come from the thread, whatever the client says of them.
    const admitted = (prop: unknown): unknown =>
      admitUiProps({ [key]: prop }, thread, agent, new Dropped("drop"));
    if (jsonEqual(admitted(value), admitted(guarded))) return [];
    const { rules } = guard.value(value);
    if (guard.rejects || key === PROXIED_REQUEST)
      throw inputRefused("invalid_input", `forwardedProps.${key}`, rules);
    return rules;
  });
}
