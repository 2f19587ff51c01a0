import { type Event, EventType, type Message, type ToolMessage } from "@ag-ui/core";
import { SubagentTrees } from "./subagents.ts";

export interface ToolCallView {
  id: string;
  name: string;
  /** JSON text, incomplete while the status is `streaming`. */
  arguments: string;
  status: "streaming" | "pending" | "done";
  result: ToolMessage | undefined;
  subagentRunId: string | undefined;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

/** What the events say and the transcript does not. */
export class Progress {
  readonly #openTexts = new Set<string>();
  readonly #openCalls = new Set<string>();
  readonly subagents = new SubagentTrees();
  /** By run, since a catch-up repeats a run's last event. */
  readonly #usage = new Map<string, Usage[]>();
  #runId = "";

  note(event: Event): void {
    this.subagents.note(event);
    switch (event.type) {
      case EventType.RUN_STARTED:
        this.#runId = event.runId;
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
      case EventType.RUN_ERROR:
        this.#usage.set(
          this.#runId,
          (event.usage ?? []).map(({ inputTokens = 0, outputTokens = 0, totalTokens }) => ({
            inputTokens,
            outputTokens,
            totalTokens: totalTokens ?? inputTokens + outputTokens,
          })),
        );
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

  toolCalls(messages: readonly Message[]): ToolCallView[] {
    const results = new Map<string, ToolMessage>();
    for (const message of messages) if (message.role === "tool") results.set(message.toolCallId, message);
    return messages.flatMap((message) =>
      (message.role === "assistant" ? (message.toolCalls ?? []) : []).map(({ id, function: called }) => ({
        id,
        name: called.name,
        arguments: called.arguments,
        status: this.#openCalls.has(id) ? "streaming" : results.has(id) ? "done" : "pending",
        result: results.get(id),
        subagentRunId: message.subagentRunId,
      })),
    );
  }

  usage(): Usage {
    const entries = [...this.#usage.values()].flat();
    const sum = (key: keyof Usage): number => entries.reduce((total, entry) => total + entry[key], 0);
    return {
      inputTokens: sum("inputTokens"),
      outputTokens: sum("outputTokens"),
      totalTokens: sum("totalTokens"),
    };
  }
}
