// What a run is charged, against its user's quota and its tenant's budget.
import type { Message, RunAgentInput, TokenUsage } from "@ag-ui/core";
import { member } from "../base/json.ts";
import { jsonChars } from "../base/json-text.ts";
import type { Agent } from "../config/agent.ts";
import type { Limits } from "../config/limits.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { statusAfter, type TerminalEvent, tokensUsed } from "../protocol/events.ts";
import { callsOf } from "../protocol/tool-results.ts";
import type { UsageCounts } from "../wire/tenant.ts";

/** About right for English. Other scripts take more tokens. */
const CHARS_PER_TOKEN = 4;
/** About what a photo or a page costs. A file's size says little about its tokens. */
const FILE_TOKENS = 1500;

/** What one run, or one request for suggestions, has spent. */
export interface Spending {
  /** All that was reported, and `estimatedTokens`. */
  tokens: number;
  /** An object on older code leaves these two out. */
  estimatedTokens?: number | undefined;
  usage?: TokenUsage[] | undefined;
}

/** Counts for one model. A count that is left out is 0, and a name that the agent did not give is empty. */
export interface ModelUsage extends Partial<UsageCounts> {
  provider: string;
  model: string;
}

/** What an agent was sent beside its messages and state. */
export type SideInput = Partial<Pick<RunAgentInput, "tools" | "context" | "forwardedProps" | "resume">>;

/** How far a run had got when it ended. */
export interface RunProgress {
  agentResponded: boolean;
  /** It was cancelled with the agent at work, so any usage is only that of earlier calls of the model. */
  wasStopped?: boolean | undefined;
  conversation: Conversation;
  /** Undefined if a reset has lost it. */
  sideInput: SideInput | undefined;
}

/**
 * Agents report usage as a run ends, so a run that is cut short would be free. It is charged instead for a prompt
 * at each call of the model, for the state and activities that it could have written, and `unreportedTokens` for what
 * the relay cannot see. A run that failed before the agent had said anything costs nothing, or an outage would use up
 * every budget.
 */
export function estimateTokens(
  terminal: TerminalEvent,
  { agentResponded, wasStopped, conversation, sideInput = {} }: RunProgress,
  { unreportedTokens }: Limits,
  agent: Agent | undefined,
): number | undefined {
  const status = statusAfter(terminal);
  const wasCutShort = status === "cancelled" || (status === "failed" && agentResponded);
  const reported = tokensUsed(terminal);
  if (!wasCutShort || (reported > 0 && !wasStopped)) return undefined;

  const { messages, state } = conversation.original;
  // State that a client may write is there for the model to read.
  const clientState = (agent?.state.writable ?? []).map((key) => member(state, key));
  const prompt = sum(messages, promptChars) + sum([...Object.values(sideInput), ...clientState], contentChars);
  const activities = messages.flatMap((message) => (message.role === "activity" ? [message.content] : []));
  const written = sum([state, ...activities], contentChars) - sum(clientState, contentChars);
  // What was reported covers earlier calls, but never the one that was stopped.
  const read = Math.max(prompt, prompt * conversation.modelCalls - reported * CHARS_PER_TOKEN);
  return unreportedTokens + Math.ceil((read + written) / CHARS_PER_TOKEN);
}

function promptChars(message: Message): number {
  const { content } = message;
  const calls = sum(callsOf(message), (call) => call.function.arguments.length);
  if (!Array.isArray(content)) return calls + (typeof content === "string" ? content.length : 0);
  return (
    calls + sum(content, (part) => (part.type === "text" ? part.text.length : FILE_TOKENS * CHARS_PER_TOKEN))
  );
}

/** Its JSON without the outer brackets, so that what is empty costs nothing. */
function contentChars(value: unknown): number {
  return Math.max(0, jsonChars(value ?? {}) - 2);
}

function sum<Item>(items: readonly Item[], measure: (item: Item) => number): number {
  return items.reduce((total, item) => total + measure(item), 0);
}

/** It keeps none of the messages, so a run can hold it for as long as it lasts. */
export function sideInputOf({ tools, context, forwardedProps, resume }: RunAgentInput): SideInput {
  return { tools, context, forwardedProps, resume };
}

/** The run itself counts under its first model, so that the rows of any grouping add up to the same. */
export function usageByModel(
  kind: "runs" | "suggestions",
  { tokens, estimatedTokens = 0, usage = [] }: Spending,
): ModelUsage[] {
  const reported = usage.map(({ provider = "", model = "", ...counts }) => ({
    ...counts,
    provider,
    model,
    totalTokens: tokensUsed({ usage: [counts] }),
  }));
  const rest = Math.max(0, tokens - tokensUsed({ usage }));
  const unnamed = { provider: "", model: "", totalTokens: rest, estimatedTokens };
  const all = rest > 0 || reported.length === 0 ? [...reported, unnamed] : reported;
  return all.map((counts, index) => (index === 0 ? { ...counts, [kind]: 1 } : counts));
}
