// What a run is charged, against its user's quota and its tenant's budget.
import type { Message, TokenUsage } from "@ag-ui/core";
import type { Limits } from "../config/limits.ts";
import { statusAfter, type TerminalEvent, tokensUsed } from "../protocol/events.ts";
import { callsOf } from "../protocol/tool-results.ts";
import type { UsageCounts } from "../wire/tenant.ts";

/** About right for English. Other scripts take more tokens. */
const CHARS_PER_TOKEN = 4;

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

/** How far a run had got when it ended. */
export interface RunProgress {
  agentResponded: boolean;
  /** It was cancelled with the agent at work, so any usage is only that of earlier calls of the model. */
  wasStopped?: boolean | undefined;
  messages: readonly Message[];
}

/**
 * Agents report usage as a run ends, so a run that is cut short would be free. It is charged for the text of its
 * conversation instead, which a model has read or written, and `unreportedTokens` for what the relay cannot see.
 * A run that failed before the agent had said anything costs nothing, or an outage would use up every budget.
 */
export function estimateTokens(
  terminal: TerminalEvent,
  { agentResponded, wasStopped, messages }: RunProgress,
  { unreportedTokens }: Limits,
): number | undefined {
  const status = statusAfter(terminal);
  const wasCutShort = status === "cancelled" || (status === "failed" && agentResponded);
  if (!wasCutShort || (tokensUsed(terminal) > 0 && !wasStopped)) return undefined;
  const chars = messages.reduce((sum, message) => sum + textChars(message), 0);
  return unreportedTokens + Math.ceil(chars / CHARS_PER_TOKEN);
}

/** Files are left out, since their size says little about their tokens. */
function textChars(message: Message): number {
  const { content } = message;
  const parts = Array.isArray(content) ? content.map((part) => (part.type === "text" ? part.text : "")) : [];
  const texts = [content, ...parts, ...callsOf(message).map((call) => call.function.arguments)];
  return texts.reduce<number>((sum, text) => sum + (typeof text === "string" ? text.length : 0), 0);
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
