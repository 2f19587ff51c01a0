import { type Event, EventType, type Interrupt, type Message, type ToolMessage } from "@ag-ui/core";
import type { InterruptDecision } from "../../wire/approvals.ts";
import { SubagentTrees } from "./subagents.ts";

/**
 * What became of a call. `waiting`: for an answer, or for approvers. `unknown`: its run ended with no result, so it may
 * or may not have run.
 */
export type ToolCallOutcome =
  "running" | "waiting" | "succeeded" | "failed" | "denied" | "withdrawn" | "expired" | "cancelled" | "unknown";

export interface ToolCallView {
  id: string;
  name: string;
  /** JSON text, incomplete while the status is `streaming`. `JSON.parse` rounds large numbers. */
  arguments: string;
  /** How far its events have come. A denied call is `done` too, so show `outcome`. */
  status: "streaming" | "pending" | "done";
  outcome: ToolCallOutcome;
  /** The answer, if the call was asked about. */
  decision: InterruptDecision | undefined;
  result: ToolMessage | undefined;
  subagentRunId: string | undefined;
}

/** Something that the relay left out of a run's input. */
export interface Drop {
  kind: "message" | "attachment" | "tool" | "state" | "context" | "forwardedProps";
  /** A tool's name, a key, or for a message or an attachment the message's id. */
  name: string;
  reason: string;
}

interface Circumstances {
  interrupts: readonly Interrupt[];
  decisions: readonly InterruptDecision[];
  /** A run is in progress, or about to be. */
  isLive: boolean;
}

/** What the events say and the transcript does not. */
export class Progress {
  readonly subagents = new SubagentTrees();
  dropped: Drop[] = [];
  readonly #openTexts = new Set<string>();
  readonly #openCalls = new Set<string>();
  /** The frontend calls that the latest run left to the app. */
  #appCalls: string[] = [];

  note(event: Event): void {
    this.subagents.note(event);
    switch (event.type) {
      case EventType.RUN_STARTED:
        if (event.input) this.dropped = event.metadata?.relay?.dropped ?? [];
        break;
      case EventType.TEXT_MESSAGE_START:
        this.#openTexts.add(event.messageId);
        break;
      case EventType.TEXT_MESSAGE_END:
        this.#openTexts.delete(event.messageId);
        break;
      case EventType.TOOL_CALL_START:
        this.#openCalls.add(event.toolCallId);
        break;
      case EventType.TOOL_CALL_END:
        this.#openCalls.delete(event.toolCallId);
        break;
      case EventType.RUN_FINISHED:
        this.#appCalls = (event.outcome?.type === "success" && event.outcome.pendingToolCallIds) || [];
        break;
      case EventType.RUN_ERROR:
        this.#appCalls = [];
    }
  }

  /** The stream has ended, in whatever way, so nothing is streaming. */
  settle(): void {
    this.#openTexts.clear();
    this.#openCalls.clear();
  }

  text(messages: readonly Message[]): string {
    const open = messages.findLast(({ id, subagentRunId }) => this.#openTexts.has(id) && !subagentRunId);
    return typeof open?.content === "string" ? open.content : "";
  }

  toolCalls(messages: readonly Message[], { interrupts, decisions, isLive }: Circumstances): ToolCallView[] {
    const results = new Map<string, ToolMessage>();
    for (const message of messages) if (message.role === "tool") results.set(message.toolCallId, message);
    const decided = new Map(decisions.map((decision) => [decision.toolCallId, decision]));
    const turnStart = messages.findLastIndex(({ role }) => role === "user");
    const isPaused = interrupts.length > 0 || decisions.some(({ decision }) => decision === "pending");

    const outcomeOf = (id: string, isInLastTurn: boolean): ToolCallOutcome => {
      const [result, answer] = [results.get(id), decided.get(id)];
      if (interrupts.some(({ toolCallId }) => toolCallId === id) || answer?.decision === "pending")
        return "waiting";
      if (answer && answer.decision !== "approved" && answer.decision !== "unclear") return answer.decision;
      if (result) return result.error || result.metadata?.relay?.error ? "failed" : "succeeded";
      if (this.#appCalls.includes(id) || (isLive && isInLastTurn)) return "running";
      return isInLastTurn && (isPaused || (answer && !answer.runId)) ? "waiting" : "unknown";
    };

    return messages.flatMap((message, index) =>
      (message.role === "assistant" ? (message.toolCalls ?? []) : []).map(({ id, function: called }) => ({
        id,
        name: called.name,
        arguments: called.arguments,
        status: this.#openCalls.has(id) ? "streaming" : results.has(id) ? "done" : "pending",
        outcome: outcomeOf(id, index > turnStart),
        decision: decided.get(id),
        result: results.get(id),
        subagentRunId: message.subagentRunId,
      })),
    );
  }
}
