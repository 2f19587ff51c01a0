import { type Event, EventType, type ToolCall, type ToolCallResultEvent, type ToolMessage } from "@ag-ui/core";
import type { Answer } from "../admission/answers/judge.ts";
import { quote, RunFailure } from "../base/errors.ts";
import { jsonEqual, member, parseJson } from "../base/json.ts";
import { type Agent, isGated } from "../config/agent.ts";
import { namesTool } from "../config/approvals.ts";
import { parseArguments } from "../protocol/assertion.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { afterLastQuestion } from "../protocol/history/turns.ts";
import { lockedCalls, lockedTools } from "../protocol/ledger.ts";
import { contradicts } from "../protocol/shown-arguments.ts";
import { callsOf, isPlaceholderResult, resultCounts } from "../protocol/tool-results.ts";

/** Claude Code asks about one call at a time, and gives any other that it would ask about this result. */
const PUT_OFF =
  "A PreToolUse hook deferred this call, but another call from the same response is already waiting.";

function wasPutOff({ content }: Pick<ToolMessage, "content">): boolean {
  const result = typeof content === "string" && content.includes(PUT_OFF) ? parseJson(content) : undefined;
  const text = member(result, "content");
  return member(result, "error") === true && typeof text === "string" && text.startsWith(PUT_OFF);
}

/** After an edit, some agents state the call anew and some leave it as it was. An unclear answer may hide one. */
function approvedOtherwise(
  { lock, decision, isUnclear, edits }: Answer,
  { id, function: ran }: ToolCall,
): boolean {
  if (decision !== "approved" || isUnclear) return false;
  return lockedCalls(lock).some(({ toolCallId, tool }, index) => {
    if (toolCallId !== id || !tool) return false;
    const approved = [parseArguments(tool.arguments), edits?.[index]].filter(
      (it) => it !== undefined && it !== null,
    );
    return tool.name !== ran.name || approved.every((it) => contradicts(parseArguments(ran.arguments), it));
  });
}

/** Notices a gated tool that ran with no interrupt before it. The relay cannot stop it, only say so. */
export class Gate {
  readonly allowedResults: (string | null)[];
  /** Tools that ran with other arguments than were approved, where that does not end the run. */
  readonly altered = new Set<string>();
  readonly #agent: Agent;
  readonly #conversation: Conversation;
  /** Calls whose result a snapshot of this run brought, and which the stream may still report. */
  readonly #restated = new Set<string>();
  /** Calls of this turn that had their result before this run resumed it. */
  readonly #ranBefore: Set<string>;
  readonly #answers: readonly Answer[];

  constructor(
    agent: Agent,
    conversation: Conversation,
    allowedResults: readonly (string | null)[],
    answers: readonly Answer[],
  ) {
    this.#answers = answers;
    this.#agent = agent;
    this.#conversation = conversation;
    this.allowedResults = [...allowedResults];
    const { messages } = conversation.original;
    const turn = allowedResults.length > 0 ? afterLastQuestion(messages) : [];
    this.#ranBefore = new Set(resultCounts(turn).keys());
  }

  /** The calls for which `event` reports a new result. Call it before the event is applied. */
  newlyAnswered(event: Event): string[] {
    if (this.#agent.approvals.length === 0) return [];
    if (event.type === EventType.TOOL_CALL_RESULT) return this.#isNews(event) ? [event.toolCallId] : [];
    if (event.type !== EventType.MESSAGES_SNAPSHOT) return [];
    const known = resultCounts(this.#conversation.original.messages);
    const calls = Map.groupBy(event.messages.flatMap(callsOf), ({ id }) => id);
    // A second result for one call is the agent's own copy of the first.
    const isNew = (id: string, count: number): boolean =>
      Math.min(count, calls.get(id)?.length ?? 1) > (known.get(id) ?? 0);
    const ran = event.messages.filter((message) => message.role !== "tool" || !wasPutOff(message));
    const answered = [...resultCounts(ran)].flatMap(([id, count]) => (isNew(id, count) ? id : []));
    for (const id of answered) this.#restated.add(id);
    return answered;
  }

  /**
   * LangGraph runs a whole node again on resume, so a second result means that the tool ran twice, unless it is
   * a copy of the first.
   */
  #isNews(result: ToolCallResultEvent): boolean {
    const { toolCallId, messageId, content } = result;
    if (isPlaceholderResult(result) || wasPutOff(result) || this.#restated.delete(toolCallId)) return false;
    if (this.#conversation.unansweredCalls.some(({ id }) => id === toolCallId)) return true;
    // LangGraph derives a result's id from its call's, so in a later run an identical result may still be a
    // second execution.
    if (this.#ranBefore.has(toolCallId)) return true;
    const stored = this.#conversation.original.message(messageId);
    return !(stored?.role === "tool" && stored.toolCallId === toolCallId && jsonEqual(stored.content, content));
  }

  /** Call it after the fold, since a snapshot may bring the call along with its result. */
  check(callIds: readonly string[]): void {
    if (callIds.length === 0) return;
    const latest = new Map(
      this.#conversation.original.messages.flatMap(callsOf).map((call) => [call.id, call]),
    );
    for (const id of callIds) {
      const call = latest.get(id);
      const tool = call?.function.name ?? "";
      if (!call || !isGated(this.#agent, tool)) continue;
      this.#checkArguments(call);
      const index = this.allowedResults.indexOf(this.allowedResults.includes(id) ? id : null);
      if (index !== -1 && (this.allowedResults[index] === id || this.#takesAnyAllowance(tool))) {
        this.allowedResults.splice(index, 1);
        continue;
      }
      // An agent with its own memory will restate this result, and once is enough to report it.
      this.allowedResults.push(id);
      throw new RunFailure(
        "policy_violation",
        `The agent ran ${quote(tool)} without asking for approval.`,
        "ungated_tool",
      );
    }
  }

  /** A yes to an interrupt that was not about this tool never went to the tool's approvers. */
  #takesAnyAllowance(tool: string): boolean {
    const hasApprovers = this.#agent.approvals.some((rule) => rule.approvers && namesTool(rule, tool));
    return !hasApprovers || this.#answers.some(({ lock }) => lockedTools(lock).includes(tool));
  }

  /** Call it after a snapshot's fold, which may rewrite an approved call that already has its result. */
  checkRestated(): void {
    if (this.#answers.length === 0) return;
    const { original } = this.#conversation;
    const answered = resultCounts(original.messages);
    const latest = new Map(original.messages.flatMap(callsOf).map((call) => [call.id, call]));
    for (const [id, call] of latest)
      if (answered.has(id) && isGated(this.#agent, call.function.name)) this.#checkArguments(call);
  }

  /** The agent may only have formatted a value differently, so this ends the run only under `strictApprovals`. */
  #checkArguments(call: ToolCall): void {
    if (!this.#answers.some((answer) => approvedOtherwise(answer, call))) return;
    const tool = call.function.name;
    if (this.#agent.strictApprovals) {
      const message = `The agent ran ${quote(tool)} with other arguments than were approved.`;
      throw new RunFailure("policy_violation", message, "ungated_tool");
    }
    this.altered.add(tool);
  }
}
