import { type Event, EventType, type Message } from "@ag-ui/core";

export interface Subagent {
  id: string;
  name: string;
  status: "running" | "completed" | "suspended" | "failed";
  /** Why it failed, if that is known. */
  error?: string;
  messages: Message[];
  children: Subagent[];
}

interface SubagentRecord extends Omit<Subagent, "messages" | "children"> {
  parentId: string | undefined;
  parentToolCallId: string | undefined;
  isEarlier: boolean;
}

/** Follows a thread's subagents through its runs and catch-ups. */
export class SubagentTrees {
  readonly #records = new Map<string, SubagentRecord>();
  #runId = "";

  note(event: Event): void {
    switch (event.type) {
      case EventType.RUN_STARTED: {
        if (event.runId !== this.#runId) for (const record of this.#records.values()) record.isEarlier = true;
        this.#runId = event.runId;
        // The catch-up of a live run carries the earlier runs' subagent events here.
        const earlier: Event[] = event.metadata?.relay?.earlierSubagents ?? [];
        for (const restated of earlier) this.note(restated);
        break;
      }
      case EventType.SUBAGENT_STARTED: {
        const { subagentRunId: id, name, parentSubagentRunId: parentId, parentToolCallId } = event;
        const isEarlier = event.metadata?.relay?.earlierRun === true;
        this.#records.delete(id);
        this.#records.set(id, { id, name, status: "running", parentId, parentToolCallId, isEarlier });
        break;
      }
      case EventType.SUBAGENT_FINISHED:
        this.#end(event.subagentRunId, {
          status: event.outcome?.type === "suspended" ? "suspended" : "completed",
        });
        break;
      case EventType.SUBAGENT_ERROR:
        this.#end(event.subagentRunId, { status: "failed", error: event.message });
        break;
      case EventType.RUN_FINISHED:
      case EventType.RUN_ERROR:
        for (const record of this.#records.values()) if (record.status === "running") record.status = "failed";
    }
  }

  latest(messages: readonly Message[]): Subagent[] {
    return this.#trees(messages, false);
  }

  /** As in the relay, a tree stays while the thread has a message of its, or the call that started it. */
  earlier(messages: readonly Message[]): Subagent[] {
    const roots = this.#trees(messages, true);
    if (roots.length === 0) return roots;
    const calls = messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
    const callIds = new Set<string | undefined>(calls.map(({ id }) => id));
    const stays = ({ id, messages: own, children }: Subagent): boolean =>
      own.length > 0 || callIds.has(this.#records.get(id)?.parentToolCallId) || children.some(stays);
    return roots.filter(stays);
  }

  /** The verifier has seen to it that a parent comes before its children. */
  #trees(messages: readonly Message[], ofEarlierRuns: boolean): Subagent[] {
    const roots: Subagent[] = [];
    const nodes = new Map<string | undefined, Subagent>();
    for (const { parentId, parentToolCallId: _call, isEarlier, ...record } of this.#records.values()) {
      if (isEarlier !== ofEarlierRuns) continue;
      const node: Subagent = { ...record, messages: [], children: [] };
      (nodes.get(parentId)?.children ?? roots).push(node);
      nodes.set(node.id, node);
    }
    if (nodes.size > 0)
      for (const message of messages) nodes.get(message.subagentRunId)?.messages.push(message);
    return roots;
  }

  #end(id: string, end: Pick<Subagent, "status" | "error">): void {
    const record = this.#records.get(id);
    if (record) Object.assign(record, end);
  }
}
