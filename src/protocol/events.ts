import {
  type Event,
  EventType,
  type Message,
  type ReasoningMessageContentEvent,
  type RunErrorEvent,
  type RunFinishedEvent,
  type TextMessageContentEvent,
  type ToolCallArgsEvent,
} from "@ag-ui/core";
import type { RunStatus } from "../wire/run-status.ts";

export type TerminalEvent = RunFinishedEvent | RunErrorEvent;
export type DeltaEvent = TextMessageContentEvent | ReasoningMessageContentEvent | ToolCallArgsEvent;

export function isDelta(event: Event): event is DeltaEvent {
  return (
    event.type === EventType.TEXT_MESSAGE_CONTENT ||
    event.type === EventType.REASONING_MESSAGE_CONTENT ||
    event.type === EventType.TOOL_CALL_ARGS
  );
}

export function deltaTarget(event: DeltaEvent): string {
  return event.type === EventType.TOOL_CALL_ARGS ? event.toolCallId : event.messageId;
}

export function statusAfter(terminal: TerminalEvent): RunStatus {
  if (terminal.type === EventType.RUN_ERROR) return "failed";
  if (terminal.outcome?.type === "interrupt") return "interrupted";
  return terminal.outcome?.type === "cancelled" ? "cancelled" : "completed";
}

/** System and developer messages instruct the model, and no client is shown them. */
export function isInstruction(message: Message | undefined): boolean {
  return message?.role === "system" || message?.role === "developer";
}

export function errorOf(terminal: TerminalEvent): { code?: string | undefined; message: string } | null {
  return terminal.type === EventType.RUN_ERROR ? { code: terminal.code, message: terminal.message } : null;
}

export function tokensUsed({ usage = [] }: Pick<TerminalEvent, "usage">): number {
  return usage.reduce(
    (sum, used) => sum + (used.totalTokens ?? (used.inputTokens ?? 0) + (used.outputTokens ?? 0)),
    0,
  );
}
