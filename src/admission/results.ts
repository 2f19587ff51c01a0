import type { ToolCall, ToolMessage } from "@ag-ui/core";
import { jsonEqual } from "../base/json.ts";
import { type Agent, declaredTools, isGated } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { afterLastQuestion } from "../protocol/history/turns.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { callsOf, isPlaceholderResult } from "../protocol/tool-results.ts";

/** The frontend calls that the app may still answer. Each takes one result. */
export class AwaitedResults {
  readonly #calls: Set<string>;
  /** What the agent itself answered, as clients were shown it. */
  readonly #standIns = new Map<string, ToolMessage>();

  constructor({ shown }: Conversation, ledger: Ledger, agent: Agent) {
    this.#calls = new Set(ledger.pendingCalls);
    const accepted = new Set(ledger.accepted);
    const frontend = new Set([...ledger.offeredTools, ...declaredTools(agent).map(({ name }) => name)]);
    const turn = afterLastQuestion(shown.messages);
    // If clients may name their own tools, one could name a tool of the agent's and overwrite a result that the
    // agent has acted on.
    const runsInApp = ({ function: call }: ToolCall): boolean =>
      frontend.has(call.name) && !isGated(agent, call.name);
    const lastAnswer = turn.findLastIndex(
      (one) => one.role === "assistant" && (Boolean(one.content) || !callsOf(one).every(runsInApp)),
    );
    const answerable = agent.tools === "client" ? turn.slice(Math.max(lastAnswer, 0)) : turn;
    for (const { id } of answerable.flatMap(callsOf).filter(runsInApp)) this.#calls.add(id);
    for (const message of turn) {
      if (message.role !== "tool") continue;
      if (accepted.has(message.id)) this.#calls.delete(message.toolCallId);
      else this.#standIns.set(message.toolCallId, message);
    }
  }

  /** Whether this is the app's own result for such a call, and not its copy of the agent's stand-in. */
  take(result: ToolMessage): boolean {
    return !this.#isCopy(result) && this.#calls.delete(result.toolCallId);
  }

  /** Whether it would change what the agent answered in this turn. */
  contradicts(result: ToolMessage): boolean {
    return this.#standIns.has(result.toolCallId) && !this.#isCopy(result);
  }

  #isCopy(result: ToolMessage): boolean {
    const standIn = this.#standIns.get(result.toolCallId);
    return isPlaceholderResult(result) || (standIn !== undefined && jsonEqual(standIn.content, result.content));
  }
}
