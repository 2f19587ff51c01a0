import { type Event, EventType } from "@ag-ui/core";
import { onSigning } from "../../../durable-objects/thread/hooks.ts";
import type { Auditor } from "../../audit/auditor.ts";
import { randomHex } from "../../base/digest.ts";
import { RunFailure } from "../../base/errors.ts";
import { type RunLabel, runStarted } from "../../protocol/catch-up.ts";
import { Conversation } from "../../protocol/conversation.ts";
import { statusAfter, type TerminalEvent, tokensUsed } from "../../protocol/events.ts";
import { emptyLedger } from "../../protocol/ledger.ts";
import { Transcript } from "../../protocol/transcript.ts";
import { auditClosing } from "../../run/audit.ts";
import { filtersFor } from "../../run/filters.ts";
import { RunPipeline } from "../../run/pipeline.ts";
import { estimateTokens, type Spending, sideInputOf } from "../../run/usage.ts";
import { AgentCall, type CallOptions } from "../../upstream/call.ts";
import { type AgentPost, type AgentRun, postRequests } from "../../upstream/request.ts";
import { SUGGESTION_CHARS, suggestionEvents } from "./suggestion-answer.ts";
import { SUGGEST_TOOL } from "./suggestion-prompt.ts";

/** Under the 30 seconds that a Worker gets once its client has left, so that the audit record is written. */
const SUGGESTION_MS = 25_000;
const SUGGESTION_BYTES = 8 * 1024 * 1024;

export interface SuggestionJob {
  run: AgentRun;
  post: AgentPost;
  label: RunLabel;
  most: number;
}

export interface Suggested {
  /** The whole answer, from RUN_STARTED to its terminal event. */
  events: Event[];
  spending: Spending;
  /** Says whether the agent must be told to stop. */
  call: AgentCall;
}

/** Calls the agent as a thread's run does, through the same pipeline, into a conversation that is then thrown away. */
export async function runSuggestion(
  { run, post, label, most }: SuggestionJob,
  auditor: Auditor,
): Promise<Suggested> {
  const { agent, upstream, config } = run;
  const startedAt = Date.now();
  const conversation = new Conversation(undefined, new Transcript(post.input.messages, post.input.state));
  const filters = filtersFor({ agent, headers: post.headers }, conversation, config, auditor);
  const pipeline = new RunPipeline({
    writer: {
      conversation,
      remember: (event) => conversation.remember(event),
      show: (event) => conversation.show(event),
    },
    ledger: { ...emptyLedger(), offeredTools: [SUGGEST_TOOL.name] },
    label,
    upstream,
    agent,
    filters,
    seed: randomHex(12),
    forbiddenTools: [],
    servesMcpApp: false,
  });
  const call = new AgentCall(run, pipeline, suggestionLimits());
  const headers = onSigning(post.headers, (secrets) => filters.hide(secrets));
  let closing = pipeline.close(await call.post(() => postRequests(run, { ...post, headers })), auditor);

  const finished = ["completed", "interrupted"].includes(statusAfter(closing.terminal));
  const events = finished && suggestionEvents(conversation.shown.messages, most, filters);
  if (finished && !events) {
    const message = `The agent made no valid call of ${SUGGEST_TOOL.name}. A title may have ${SUGGESTION_CHARS.title} characters, and a message ${SUGGESTION_CHARS.message}.`;
    closing = pipeline.close(
      { cause: "failure", failure: new RunFailure("upstream_invalid", message) },
      auditor,
    );
  }
  // An interrupt is left out, since there is no thread on which it could be answered.
  const { threadId, runId } = label;
  const terminal: TerminalEvent = events
    ? { type: EventType.RUN_FINISHED, threadId, runId, usage: closing.terminal.usage }
    : closing.terminal;
  const audited = {
    durationMs: Date.now() - startedAt,
    upstreamThreadId: upstream.threadId,
    upstreamRunId: upstream.runId,
    suggestion: true,
  } as const;
  auditClosing(auditor, audited, { ...closing, terminal }, pipeline.counts);
  const answer = [runStarted(label), ...(events || []), terminal];
  const progress = {
    agentResponded: conversation.shown.messages.length > 0,
    conversation,
    sideInput: sideInputOf(post.input),
  };
  const estimatedTokens = estimateTokens(terminal, progress, agent.limits, agent);
  const tokens = tokensUsed(terminal) + (estimatedTokens ?? 0);
  return { events: answer, spending: { tokens, estimatedTokens, usage: terminal.usage }, call };
}

function suggestionLimits(): CallOptions {
  let bytes = 0;
  return {
    timeLimit: { ms: SUGGESTION_MS, message: `The agent took over ${SUGGESTION_MS} ms to suggest.` },
    afterBytes({ length }): undefined {
      bytes += length;
      if (bytes > SUGGESTION_BYTES)
        throw new RunFailure("limit_exceeded", `The agent's suggestions exceed ${SUGGESTION_BYTES} bytes.`);
    },
  };
}
