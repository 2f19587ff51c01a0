import { PROXIED_REQUEST } from "../../src/admission/generative-ui.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import { digestJson, randomHex } from "../../src/base/digest.ts";
import type { Config } from "../../src/config/config.ts";
import { overLimit } from "../../src/config/limits.ts";
import { agentInput } from "../../src/run/agent-input.ts";
import { auditDecisions, auditOpening, type RunCounts } from "../../src/run/audit.ts";
import type { Closing } from "../../src/run/closing.ts";
import type { ConversationWriter } from "../../src/run/conversation-writer.ts";
import { type Decision, decisionsOf } from "../../src/run/decisions.ts";
import { filtersFor } from "../../src/run/filters.ts";
import { openRun } from "../../src/run/opening.ts";
import { RunPipeline } from "../../src/run/pipeline.ts";
import { AgentCall } from "../../src/upstream/call.ts";
import { dialectOf } from "../../src/upstream/dialects/index.ts";
import { type AgentRequest, agentHttpRequests } from "../../src/upstream/request.ts";
import { hidingSignatures } from "./hooks.ts";
import type { Journal } from "./journal.ts";
import { Pacer } from "./pacer.ts";
import type { PreparedRun } from "./prepare.ts";
import type { RunRecord } from "./records.ts";

/** A batch this large is written at once, and the agent is not read again until it is durable. */
const FULL_BATCH_CHARS = 256 * 1024;

/** What a run needs of the Thread object. */
export interface RunHost {
  isWatched(): boolean;
  confirmed(): Promise<void>;
  /** Writes the queued batch and tells subscribers. */
  flush(): void;
  end(run: RunRecord, closing: Closing, counts: RunCounts): void;
}

/** Gives a `RunPipeline` its agent, its clock and its storage. It outlives the request that began it. */
export class LiveRun {
  readonly record: RunRecord;
  readonly alarmMs: number;
  readonly #host: RunHost;
  readonly #journal: Journal;
  readonly #prepared: PreparedRun;
  readonly #auditor: Auditor;
  readonly #pacer: Pacer;
  readonly #run: RunPipeline;
  readonly #call: AgentCall;
  readonly #decisions: Decision[];
  #request: AgentRequest | undefined;
  readonly #logBytesAtStart: number;
  #wroteFullBatch = false;
  #ended = false;

  /** Writes the run's opening and spends its locks. Construct it inside a transaction. */
  constructor(host: RunHost, journal: Journal, prepared: PreparedRun, config: Config, auditor: Auditor) {
    const { agent, admission, input, branch, trace } = prepared;
    this.#host = host;
    this.#journal = journal;
    this.#prepared = prepared;
    this.#auditor = auditor;
    this.alarmMs = agent.limits.alarmMs;
    this.#pacer = new Pacer(agent.limits.flushMs, () => host.flush());

    const filters = filtersFor(prepared, journal.conversation, config, auditor);
    const label = { threadId: input.threadId, runId: input.runId, traceId: trace.traceId };
    const upstream = { threadId: branch ?? journal.upstreamThreadId, runId: prepared.upstreamRunId };
    const seed = randomHex(12);
    const before = journal.ledger;
    this.record = journal.begin(
      {
        runId: label.runId,
        traceId: label.traceId,
        upstreamRunId: upstream.runId,
        startedAt: Date.now(),
        messageIds: [...admission.results, ...admission.users].map(({ id }) => id),
        nonMessageDigest: prepared.nonMessageDigest,
      },
      agent.keepOriginals,
      () =>
        openRun(journal, before, { label, seed, admission, agent, filters, branch, clientState: input.state }),
    );

    this.#logBytesAtStart = journal.log.bytesWritten;
    const { ledger, conversation } = journal;
    const { original } = conversation;
    this.#decisions = decisionsOf(admission.answers, conversation, ledger);
    this.#request = {
      ...prepared,
      issuer: config.issuer,
      input: agentInput({ ...upstream, agent, admission, original, before, ledger }),
      approvals: this.#decisions.filter(({ signed }) => signed),
    };
    this.#request = hidingSignatures(this.#request, filters);
    this.#run = new RunPipeline({
      writer: this.#pacedWriter(),
      ledger,
      label,
      seed,
      upstream,
      agent,
      filters,
      forbiddenTools: admission.forbiddenTools,
      answers: admission.answers,
      defersMessages: dialectOf(agent).defersMessages(this.#request.input),
      servesMcpApp: PROXIED_REQUEST in admission.forwardedProps,
    });
    this.#call = new AgentCall(agent, {
      onBytes: (bytes) => this.#onBytes(bytes),
      onEnd: (end) => this.#end(() => this.#run.conclude(end)),
      onFailure: (failure) => this.#end(() => this.#run.fail(failure, this.#auditor)),
      deadline: () => this.#run.finishDeadline,
    });
  }

  /** Calls the agent, once the spent locks are durable. Resolves when the agent is no longer being read. */
  async start(): Promise<void> {
    const request = this.#request;
    this.#request = undefined;
    auditOpening(this.#auditor, this.#prepared.admission);
    const audited = this.#auditDecisions();
    if (!request || !this.#prepared.admission.needsAgent) {
      this.#end(() => this.#run.completeWithoutAgent());
      return audited;
    }
    await this.#call.run(async () => {
      const [requests] = await Promise.all([agentHttpRequests(request), this.#host.confirmed(), audited]);
      return requests;
    });
  }

  /** Gives everything folded so far its place in the log. */
  flush(): void {
    if (this.#journal.queuedChars > 0) this.#pacer.flushNow();
  }

  cancel(): void {
    this.#end(() => this.#run.cancel());
  }

  async #auditDecisions(): Promise<void> {
    const hashes = await Promise.all(this.#decisions.map(({ tool }) => tool && digestJson(tool.arguments)));
    auditDecisions(this.#auditor, this.#decisions, hashes, this.#prepared.caller);
  }

  #pacedWriter(): ConversationWriter {
    const journal = this.#journal;
    return {
      conversation: journal.conversation,
      remember: (event) => {
        // Between two of the agent's events, so that a batch holds both forms of each.
        if (!this.#ended && journal.queuedChars > FULL_BATCH_CHARS) this.#flushFullBatch();
        journal.remember(event);
      },
      show: (event) => {
        this.#pacer.observe(event);
        journal.show(event);
      },
    };
  }

  #flushFullBatch(): void {
    this.#wroteFullBatch = true;
    this.#pacer.flushNow();
    // A short snapshot can stand for a whole transcript, so what is read does not bound what is stored.
    const { limits } = this.#prepared.agent;
    if (this.#journal.log.bytesWritten - this.#logBytesAtStart > limits.runBytes)
      throw overLimit("The run's log", limits, "runBytes");
  }

  #onBytes(bytes: Uint8Array): Promise<void> | undefined {
    this.#wroteFullBatch = false;
    this.#run.feed(bytes, Date.now());
    if (this.#journal.queuedChars > FULL_BATCH_CHARS) this.#flushFullBatch();
    else if (this.#journal.queuedChars > 0) this.#pacer.schedule(this.#host.isWatched());
    return this.#wroteFullBatch ? this.#host.confirmed() : undefined;
  }

  #end(close: () => Closing): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#call.stop();
    this.#pacer.stop();
    let closing: Closing;
    try {
      closing = close();
    } catch (failure) {
      closing = this.#run.fail(failure, this.#auditor);
    }
    this.#host.end(this.record, closing, this.#run.counts);
  }
}
