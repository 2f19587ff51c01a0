// What a scripted agent can do, and how each step is written in each dialect.

import type { Event, TokenUsage } from "@ag-ui/core";

/** One thing that the agent does in a run. `say`, `callTool`, `askApproval`, `useTokens`, `fail` and `emit` make them. */
export type Step =
  | { step: "say"; text: string }
  | { step: "call"; id: string; tool: string; arguments: unknown }
  | { step: "result"; id: string; result: unknown }
  | { step: "ask"; id: string; toolCallId: string; reason: string }
  | { step: "usage"; usage: TokenUsage }
  | { step: "fail"; message: string; code: string | undefined }
  | { step: "emit"; event: object };

/** Sends one assistant message. */
export function say(text: string): Step[] {
  return [{ step: "say", text }];
}

/** Calls a tool. With a `result` it has run in the agent. Without one it is left to the app, as a frontend tool is. */
export function callTool(tool: string, args: object = {}, result?: unknown): Step[] {
  const id = crypto.randomUUID();
  const call: Step = { step: "call", id, tool, arguments: args };
  return result === undefined ? [call] : [call, { step: "result", id, result }];
}

/** Calls a tool in the agent, and ends the run with an interrupt about it. `reason` is `"tool_call"` by default. */
export function askApproval(tool: string, args: object = {}, { reason = "tool_call" } = {}): Step[] {
  const id = crypto.randomUUID();
  return [
    { step: "call", id, tool, arguments: args },
    { step: "ask", id: crypto.randomUUID(), toolCallId: id, reason },
  ];
}

/** Reports usage as the run ends, for quotas and budgets to count. */
export function useTokens(usage: TokenUsage): Step[] {
  return [{ step: "usage", usage }];
}

/** Ends the run with an error. */
export function fail(message = "The agent failed.", code?: string): Step[] {
  return [{ step: "fail", message, code }];
}

/** Sends any events of the agent's dialect as they are, such as a `STATE_SNAPSHOT`. */
export function emit(...events: (Event | Record<string, unknown>)[]): Step[] {
  return events.map((event) => ({ step: "emit", event }));
}

function endingOf(steps: Step[]) {
  return {
    failure: steps.find((each) => each.step === "fail"),
    asks: steps.filter((each) => each.step === "ask"),
    usage: steps.flatMap((each) => (each.step === "usage" ? [each.usage] : [])),
  };
}

export function agUiEvents(steps: Step[], ids: { threadId: string; runId: string }): object[] {
  const { failure, asks, usage } = endingOf(steps);
  const used = usage.length > 0 && { usage };
  const interrupts = asks.map(({ id, reason, toolCallId }) => ({ id, reason, toolCallId }));
  const outcome = interrupts.length > 0 && { outcome: { type: "interrupt", interrupts } };
  const last = failure
    ? { type: "RUN_ERROR", message: failure.message, code: failure.code, ...used }
    : { type: "RUN_FINISHED", ...ids, ...outcome, ...used };
  return [{ type: "RUN_STARTED", ...ids }, ...steps.flatMap(agUiStep), last];
}

function agUiStep(step: Step): object[] {
  const messageId = crypto.randomUUID();
  if (step.step === "say")
    return [
      { type: "TEXT_MESSAGE_START", messageId, role: "assistant" },
      { type: "TEXT_MESSAGE_CONTENT", messageId, delta: step.text },
      { type: "TEXT_MESSAGE_END", messageId },
    ];
  if (step.step === "call")
    return [
      { type: "TOOL_CALL_START", toolCallId: step.id, toolCallName: step.tool },
      { type: "TOOL_CALL_ARGS", toolCallId: step.id, delta: JSON.stringify(step.arguments) },
      { type: "TOOL_CALL_END", toolCallId: step.id },
    ];
  if (step.step === "result") {
    const content = typeof step.result === "string" ? step.result : JSON.stringify(step.result);
    return [{ type: "TOOL_CALL_RESULT", messageId, toolCallId: step.id, content }];
  }
  return step.step === "emit" ? [step.event] : [];
}

export function flatEvents(steps: Step[], runId: string): object[] {
  const { failure, asks, usage } = endingOf(steps);
  const sum = (field: "inputTokens" | "outputTokens"): number =>
    usage.reduce((total, used) => total + (used[field] ?? 0), 0);
  const last = {
    event: "RUN_FINISHED",
    status: failure ? "failed" : asks.length > 0 ? "interrupted" : "completed",
    token_usage:
      usage.length > 0 ? { input_tokens: sum("inputTokens"), output_tokens: sum("outputTokens") } : null,
  };
  return [{ event: "RUN_STARTED" }, ...steps.flatMap(flatStep), last].map((frame) => ({
    run_id: runId,
    ...frame,
  }));
}

function flatStep(step: Step): object[] {
  if (step.step === "say") return [{ event: "TEXT_DELTA", delta: step.text }];
  if (step.step === "call")
    return [
      { event: "TOOL_CALL_START", tool_call_id: step.id, tool_name: step.tool, arguments: step.arguments },
    ];
  if (step.step === "result") return [{ event: "TOOL_RESULT", tool_call_id: step.id, data: step.result }];
  if (step.step === "ask") return [{ event: "INTERRUPT", interrupt_id: step.id, reason: step.reason }];
  return step.step === "emit" ? [step.event] : [];
}
