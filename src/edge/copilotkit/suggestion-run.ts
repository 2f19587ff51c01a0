import { type Event, EventType } from "@ag-ui/core";
import { hidingSignatures } from "../../../durable-objects/thread/hooks.ts";
import type { Auditor } from "../../audit/auditor.ts";
import { randomHex } from "../../base/digest.ts";
import { RunFailure } from "../../base/errors.ts";
import type { Config } from "../../config/config.ts";
import type { Filters } from "../../guard/filters.ts";
import { type RunLabel, runStarted } from "../../protocol/catch-up.ts";
import { Conversation } from "../../protocol/conversation.ts";
import { statusAfter, type TerminalEvent, tokensUsed } from "../../protocol/events.ts";
import { emptyLedger } from "../../protocol/ledger.ts";
import { Transcript } from "../../protocol/transcript.ts";
import { auditClosing } from "../../run/audit.ts";
import type { Closing } from "../../run/closing.ts";
import { filtersFor } from "../../run/filters.ts";
import { RunPipeline } from "../../run/pipeline.ts";
import { AgentCall, type CallEnd } from "../../upstream/call.ts";
import { type AgentRequest, agentHttpRequests } from "../../upstream/request.ts";
import { SUGGESTION_CHARS, suggestionEvents } from "./suggestion-answer.ts";
import { SUGGEST_TOOL } from "./suggestion-prompt.ts";

/** Under the 30 seconds that a Worker gets once its client has left, so that the audit record is written. */
const SUGGESTION_MS = 25_000;
const SUGGESTION_BYTES = 8 * 1024 * 1024;

export interface SuggestionJob {
  request: AgentRequest;
  label: RunLabel;
  most: number;
}

/** One call of the agent, through a run's whole pipeline, into a conversation that is then thrown away. */
export class SuggestionRun {
  /** Known once it has answered. */
  tokens = 0;
  readonly #job: SuggestionJob;
  readonly #auditor: Auditor;
  readonly #conversation: Conversation;
  readonly #filters: Filters;
  readonly #run: RunPipeline;
  readonly #startedAt = Date.now();
  #bytes = 0;

  constructor(job: SuggestionJob, config: Config, auditor: Auditor) {
    const { agent, input } = job.request;
    const conversation = new Conversation(undefined, new Transcript(input.messages, input.state));
    this.#job = job;
    this.#auditor = auditor;
    this.#conversation = conversation;
    this.#filters = filtersFor(job.request, conversation, config, auditor);
    this.#run = new RunPipeline({
      writer: {
        conversation,
        remember: (event) => conversation.remember(event),
        show: (event) => conversation.show(event),
      },
      ledger: { ...emptyLedger(), offeredTools: [SUGGEST_TOOL.name] },
      label: job.label,
      upstream: { threadId: input.threadId, runId: input.runId },
      agent,
      filters: this.#filters,
      seed: randomHex(12),
      forbiddenTools: [],
      servesMcpApp: false,
    });
  }

  /** The whole answer, from RUN_STARTED to its terminal event. */
  async answer(): Promise<Event[]> {
    const { label, most } = this.#job;
    let closing = await this.#callAgent().catch((failure: unknown) => this.#run.fail(failure, this.#auditor));
    const finished = ["completed", "interrupted"].includes(statusAfter(closing.terminal));
    const events = finished && suggestionEvents(this.#conversation.shown.messages, most, this.#filters);
    if (finished && !events) {
      const message = `The agent made no valid call of ${SUGGEST_TOOL.name}. A title may have ${SUGGESTION_CHARS.title} characters, and a message ${SUGGESTION_CHARS.message}.`;
      closing = this.#run.fail(new RunFailure("upstream_invalid", message), this.#auditor);
    }
    // An interrupt is left out, since there is no thread on which it could be answered.
    const { threadId, runId } = label;
    const terminal: TerminalEvent = events
      ? { type: EventType.RUN_FINISHED, threadId, runId, usage: closing.terminal.usage }
      : closing.terminal;
    const { threadId: upstreamThreadId, runId: upstreamRunId } = this.#job.request.input;
    const audited = {
      durationMs: Date.now() - this.#startedAt,
      upstreamThreadId,
      upstreamRunId,
      suggestion: true,
    } as const;
    auditClosing(this.#auditor, audited, { ...closing, terminal }, this.#run.counts);
    this.tokens = tokensUsed(terminal);
    return [runStarted(label), ...(events || []), terminal];
  }

  async #callAgent(): Promise<Closing> {
    const { request } = this.#job;
    const run = this.#run;
    const ended = Promise.withResolvers<CallEnd>();
    const call = new AgentCall(request.agent, {
      onBytes: (bytes) => this.#onBytes(bytes),
      onEnd: ended.resolve,
      onFailure: ended.reject,
      deadline: () => Math.min(this.#startedAt + SUGGESTION_MS, run.finishDeadline ?? Number.POSITIVE_INFINITY),
    });
    // Not awaited: a service that ignores the abort must not hold the answer past its deadline.
    call.run(() => agentHttpRequests(hidingSignatures(request, this.#filters)));
    const end = await ended.promise;
    if (end.cause === "deadline" && run.finishDeadline === undefined)
      throw new RunFailure("upstream_timeout", `The agent took over ${SUGGESTION_MS} ms to suggest.`);
    return run.conclude(end);
  }

  #onBytes(bytes: Uint8Array): undefined {
    this.#bytes += bytes.length;
    if (this.#bytes > SUGGESTION_BYTES)
      throw new RunFailure("limit_exceeded", `The agent's suggestions exceed ${SUGGESTION_BYTES} bytes.`);
    this.#run.feed(bytes, Date.now());
  }
}
