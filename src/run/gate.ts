import { type Event, EventType } from "@ag-ui/core";
import { quote, RunFailure } from "../base/errors.ts";
import { type Agent, isGated } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { callsOf, resultCounts } from "../protocol/tool-results.ts";

/** Notices a gated tool that ran with no interrupt before it. The relay cannot stop it, only say so. */
export class Gate {
  readonly clearances: (string | null)[];
  readonly #agent: Agent;
  readonly #conversation: Conversation;

  constructor(agent: Agent, conversation: Conversation, clearances: readonly (string | null)[]) {
    this.#agent = agent;
    this.#conversation = conversation;
    this.clearances = [...clearances];
  }

  /** The calls that `event` answers for the first time. Ask before it is folded. */
  newlyAnswered(event: Event): string[] {
    if (this.#agent.approvals.length === 0) return [];
    if (event.type === EventType.TOOL_CALL_RESULT) {
      return this.#conversation.unansweredCalls.some(({ id }) => id === event.toolCallId)
        ? [event.toolCallId]
        : [];
    }
    if (event.type !== EventType.MESSAGES_SNAPSHOT) return [];
    const known = resultCounts(this.#conversation.original.messages);
    const calls = Map.groupBy(event.messages.flatMap(callsOf), ({ id }) => id);
    // A second result for one call is the agent's own copy of the first.
    const isNew = (id: string, count: number): boolean =>
      Math.min(count, calls.get(id)?.length ?? 1) > (known.get(id) ?? 0);
    return [...resultCounts(event.messages)].flatMap(([id, count]) => (isNew(id, count) ? id : []));
  }

  /** Call it after the fold, since a snapshot may bring the call along with its result. */
  check(callIds: readonly string[]): void {
    if (callIds.length === 0) return;
    const latest = new Map(
      this.#conversation.original.messages.flatMap(callsOf).map((call) => [call.id, call]),
    );
    for (const id of callIds) {
      const tool = latest.get(id)?.function.name;
      if (tool === undefined || !isGated(this.#agent, tool)) continue;
      const clearance = this.clearances.indexOf(this.clearances.includes(id) ? id : null);
      if (clearance !== -1) {
        this.clearances.splice(clearance, 1);
        continue;
      }
      // An agent with its own memory will restate this result, and once is enough to report it.
      this.clearances.push(id);
      throw new RunFailure(
        "policy_violation",
        `The agent ran ${quote(tool)} without asking for approval.`,
        "ungated_tool",
      );
    }
  }
}
