import { type Event, EventType, type Message, type ToolMessage } from "@ag-ui/core";

export interface ToolCallView {
  id: string;
  name: string;
  /** JSON text, incomplete while the status is `streaming`. */
  arguments: string;
  status: "streaming" | "pending" | "done";
  result: ToolMessage | undefined;
  subagentRunId: string | undefined;
}

export interface Subagent {
  id: string;
  name: string;
  status: "running" | "completed" | "suspended" | "failed";
  messages: Message[];
  children: Subagent[];
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

interface SubagentRecord extends Pick<Subagent, "id" | "name" | "status"> {
  parentId: string | undefined;
}

/** What the events say and the transcript does not. */
export class Progress {
  readonly #openTexts = new Set<string>();
  readonly #openCalls = new Set<string>();
  readonly #subagents = new Map<string, SubagentRecord>();
  /** By run, since a catch-up repeats a run's last event. */
  readonly #usage = new Map<string, Usage[]>();
  #runId = "";

  note(event: Event): void {
    switch (event.type) {
      case EventType.RUN_STARTED:
        if (event.runId !== this.#runId) this.#subagents.clear();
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
      case EventType.SUBAGENT_STARTED: {
        const { subagentRunId: id, name, parentSubagentRunId: parentId } = event;
        this.#subagents.set(id, { id, name, parentId, status: "running" });
        break;
      }
      case EventType.SUBAGENT_FINISHED:
        this.#end(event.subagentRunId, event.outcome?.type === "suspended" ? "suspended" : "completed");
        break;
      case EventType.SUBAGENT_ERROR:
        this.#end(event.subagentRunId, "failed");
        break;
      case EventType.RUN_FINISHED:
      case EventType.RUN_ERROR:
        for (const { id, status } of this.#subagents.values())
          if (status === "running") this.#end(id, "failed");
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

  /** The verifier has seen to it that a parent comes before its children. */
  subagents(messages: readonly Message[]): Subagent[] {
    const roots: Subagent[] = [];
    const nodes = new Map<string | undefined, Subagent>();
    for (const { parentId, ...record } of this.#subagents.values()) {
      const node: Subagent = { ...record, messages: [], children: [] };
      (nodes.get(parentId)?.children ?? roots).push(node);
      nodes.set(node.id, node);
    }
    for (const message of messages) nodes.get(message.subagentRunId)?.messages.push(message);
    return roots;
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

  #end(id: string, status: Subagent["status"]): void {
    const record = this.#subagents.get(id);
    if (record) record.status = status;
  }
}
