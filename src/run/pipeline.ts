import { type Event, EventType, type RunErrorEvent, type RunFinishedEvent } from "@ag-ui/core";
import type { Answer } from "../admission/answers/judge.ts";
import type { Auditor } from "../audit/auditor.ts";
import { RunFailure } from "../base/errors.ts";
import { piecesOf, STEP_CHARS } from "../base/steps.ts";
import type { Agent } from "../config/agent.ts";
import { MAX_FRAME_CHARS, overLimit } from "../config/limits.ts";
import type { Filters } from "../guard/filters.ts";
import { guardPayloads } from "../guard/payloads.ts";
import { type RunLabel, runCancelled } from "../protocol/catch-up.ts";
import { isDelta, type TerminalEvent } from "../protocol/events.ts";
import type { Ledger } from "../protocol/ledger.ts";
import type { AnswerReader, CallEnd } from "../upstream/call.ts";
import { Normaliser } from "../upstream/normaliser.ts";
import { invalidUpstream, Repairs } from "../upstream/repairs.ts";
import { AgentFiles, type FileStore } from "./agent-files.ts";
import type { RunCounts } from "./audit.ts";
import { abandonRun, type Closing, completeRun, serverCallsInFlight } from "./closing.ts";
import type { ConversationWriter } from "./conversation-writer.ts";
import { DialogCalls } from "./dialog-calls.ts";
import { EventProcessor } from "./event-processor.ts";
import { eventIdPrefix, InventedIds } from "./invented-ids.ts";
import type { Observed } from "./ledger-transitions.ts";
import { publicInterruptId } from "./locks.ts";

const ERROR_CHARS = 16 * 1024;
const LABEL_CHARS = 128;

export interface PipelineParts extends PipelineSettings {
  writer: ConversationWriter;
  /** As the run's opening left it. */
  ledger: Ledger;
  label: RunLabel;
  upstream: { threadId: string; runId: string };
  agent: Agent;
  filters: Filters;
  /** Without it, the agent's files stay in its messages. */
  files?: FileStore | undefined;
  /** Whether `feed` leaves large events for `work`, to be taken a step at a time. The events are the same either way. */
  worksInSteps?: boolean;
}

/** What a pipeline takes from the request that started its run. A job stores it, for a replay. */
export interface PipelineSettings {
  /** Random and unique to the run. Every id that the relay invents is derived from it. */
  seed: string;
  forbiddenTools: readonly string[];
  /** The answers that the run opened with, if it resumes. */
  answers?: readonly Answer[];
  /** Whether the run answers an MCP app's own request, whose markup is the app itself. */
  servesMcpApp: boolean;
  /** Whether the request leaves the new messages for the next run. */
  defersMessages?: boolean;
  /** Whether the request held exactly the messages that clients should. If not, the agent's first snapshot mends that. */
  clientHasThread?: boolean;
}

/** One opened run, from the agent's bytes to its terminal event. It does no I/O and keeps no time. */
export class RunPipeline implements AnswerReader {
  readonly #parts: PipelineParts;
  readonly #repairs: Repairs;
  readonly #events: EventProcessor;
  readonly #dialogs: DialogCalls;
  readonly #normaliser: Normaliser;
  readonly #ids: InventedIds;
  readonly #take: (event: Event) => void;
  #lastEventAt = 0;

  constructor(parts: PipelineParts) {
    const { agent, upstream } = parts;
    this.#parts = parts;
    this.#ids = new InventedIds(parts.seed, "closing");
    this.#repairs = new Repairs(agent.strict);
    this.#events = new EventProcessor({ ...parts, repairs: this.#repairs });
    this.#dialogs = new DialogCalls(parts.ledger.offeredTools, agent.limits);
    const files = parts.files && new AgentFiles(parts.files, agent, () => parts.writer.conversation);
    const take = (event: Event): void => this.#events.take(event);
    this.#take = files ? (event) => files.take(event, take) : take;
    const settings = {
      fileIds: files && (() => files.ids),
      ...upstream,
      idPrefix: eventIdPrefix(parts.seed),
      hasCall: (id: string) => parts.writer.conversation.original.call(id) !== undefined,
      keepRaw: agent.keepRaw,
      agent,
      transcript: () => parts.writer.conversation.original,
      runsInApp: (tool: string) => parts.ledger.offeredTools.includes(tool),
    };
    this.#normaliser = new Normaliser(settings, this.#repairs, (event) => {
      const kept = this.#dialogs.strip(event);
      if (kept) this.#receive(this.#withPublicIds(kept));
    });
  }

  /**
   * Call it before the first bytes of a run that may be replayed. Otherwise the pipeline looks ahead within
   * a chunk, to drop earlier runs that an agent restates under ids of its own.
   */
  makeRepeatable(): void {
    this.#normaliser.makeRepeatable();
  }

  /** Takes the agent's next bytes. Throws if they end the run. */
  feed(bytes: Uint8Array, now: number): void {
    if (this.#normaliser.feed(bytes)) this.#lastEventAt = now;
    if (!this.#parts.worksInSteps) this.#normaliser.drain();
    this.#requireNoFailure();
  }

  /** While this is true, call `work` and feed nothing. */
  get hasWork(): boolean {
    return this.#normaliser.backlog.hasWork;
  }

  /** Takes one short step. Throws if it ends the run. */
  work(now: number): void {
    this.#lastEventAt = now;
    this.#normaliser.work();
    this.#requireNoFailure();
  }

  #requireNoFailure(): void {
    if (!this.hasWork && this.#normaliser.hasFailed) throw this.#normaliser.error;
  }

  /** A long delta is taken in pieces. Of any other large event, the guard reads the payload beforehand. */
  #receive(event: Event): void {
    const { backlog, frames } = this.#normaliser;
    if (isDelta(event) && event.delta.length > STEP_CHARS) {
      const { metadata: _sentOnce, ...bare } = event;
      for (const [index, delta] of [...piecesOf(event.delta)].entries()) {
        backlog.run(() => this.#take({ ...(index === 0 ? event : bare), delta }));
        backlog.pause();
      }
    } else if (frames.isLatestLarge) {
      backlog.defer(this.#events.prepare(event));
      backlog.pause();
      backlog.run(() => this.#take(event));
      backlog.pause();
    } else backlog.run(() => this.#take(event));
  }

  restartAtFrame(): void {
    this.#normaliser.frames.restartAtFrame();
  }

  get lastFrameId(): number | undefined {
    return this.#normaliser.frames.lastFrameId;
  }

  /** How much has come of a frame that is still arriving. */
  get arrivingChars(): number {
    return this.#normaliser.frames.arrivingChars;
  }

  get heldChars(): number {
    return this.#events.heldChars;
  }

  get hasFinished(): boolean {
    return this.#normaliser.finish !== undefined && !this.#normaliser.isInsideFrame;
  }

  /**
   * When to end the run if the agent has sent its last event but keeps the body open. Undefined while more
   * events are expected.
   */
  get finishDeadline(): number | undefined {
    const { finish, error, legacyInterrupts } = this.#normaliser;
    if (!(finish || error) || this.#normaliser.isInsideFrame || this.hasWork) return undefined;
    const { writer, ledger, agent } = this.#parts;
    const isOver =
      error !== undefined ||
      legacyInterrupts.length > 0 ||
      finish?.outcome?.type === "cancelled" ||
      serverCallsInFlight(writer.conversation, ledger, finish).length === 0;
    return isOver ? this.#lastEventAt + agent.limits.finishGraceMs : undefined;
  }

  /** Ends the run in the way that its call ended. With no call, the run needed no agent. */
  close(end: CallEnd | undefined, auditor: Auditor): Closing {
    // A cancel or a time limit may come between two steps. What was still waiting then counts as not received.
    this.#normaliser.backlog.clear();
    if (end?.cause === "failure") return this.#fail(end.failure, auditor);
    try {
      if (!end) return this.#complete({ type: EventType.RUN_FINISHED, ...this.#parts.upstream });
      if (end.cause === "cancel") return this.#abandon(runCancelled(this.#parts.label));
      return this.#conclude(end.cause, end.isEventStream);
    } catch (failure) {
      return this.#fail(failure, auditor);
    }
  }

  /** Ends the run as the agent left it. Throws a RunFailure if the agent did not end it. */
  #conclude(cause: "body" | "deadline", isEventStream: boolean): Closing {
    if (cause === "body") this.#normaliser.end();
    const { finish, error, received } = this.#normaliser;
    if (error) return this.#abandon(this.#guardError(error));
    if (finish) return this.#complete(finish);
    if (received === 0 && !isEventStream)
      throw invalidUpstream("an answer that is not a text/event-stream of AG-UI events");
    throw new RunFailure("upstream_truncated", "The agent's answer ended before RUN_FINISHED.");
  }

  #fail(failure: unknown, auditor: Auditor): Closing {
    // Whatever came after the agent's own error, in the same chunk, does not replace it.
    if (this.#normaliser.error) return this.#abandon(this.#guardError(this.#normaliser.error));
    const known = failure instanceof RunFailure;
    if (!known) auditor.fault("run", failure);
    else if (failure.fault) auditor.report(failure.fault);
    const { code, message, alert } = known
      ? failure
      : new RunFailure("relay_restarted", "The relay hit an internal error and stopped this run.");
    if (alert) auditor.record({ type: "alert", alert });
    return this.#abandon(this.#guardError({ type: EventType.RUN_ERROR, code, message }));
  }

  get counts(): RunCounts {
    return {
      agentFailed: Boolean(this.#normaliser.error),
      agentTraceId: this.#normaliser.learned.agentTraceId,
      tools: [...this.#events.tools],
      toolsAltered: [...this.#events.gate.altered],
      events: this.#events.counts.toJSON(),
      repairs: this.#repairs.repairs.toJSON(),
      drops: this.#repairs.drops.toJSON(),
      redactions: this.#parts.filters.redactions.toJSON(),
    };
  }

  #complete(agentFinish: RunFinishedEvent): Closing {
    const { writer, label, upstream, agent, filters } = this.#parts;
    const { legacyInterrupts } = this.#normaliser;
    const finish = { ...guardPayloads(agentFinish, filters), threadId: label.threadId, runId: label.runId };
    if (this.#parts.servesMcpApp && finish.result !== undefined)
      finish.result = filters.at("data").redactor.value(agentFinish.result);
    if (JSON.stringify(finish).length > MAX_FRAME_CHARS)
      throw overLimit("The run's outcome", agent.limits, "eventChars");
    if (finish.outcome?.type === "cancelled") return this.#abandon(finish);

    if (legacyInterrupts.length > 0 && finish.outcome?.type !== "interrupt")
      this.#repairs.mend("legacy_interrupt");
    this.#normaliser.closeOpenItems(agentFinish);
    const concluded = this.#events.conclude(this.#dialogs.outcome(finish));
    this.#events.finish();
    const completion = {
      finish: this.#withUsage(concluded),
      legacyInterrupts,
      upstreamRunId: this.#normaliser.learned.interruptedRunId ?? upstream.runId,
      agentResponded: this.#normaliser.received > 0,
      delivered: this.#normaliser.received > 0 && !this.#parts.defersMessages,
      forbiddenTools: this.#parts.forbiddenTools,
      observed: this.#observed(),
      ids: this.#ids,
      agent,
      filters,
    };
    const closing = completeRun(writer, this.#parts.ledger, completion);
    if (JSON.stringify(closing.terminal).length > MAX_FRAME_CHARS)
      throw overLimit("The run's outcome", agent.limits, "eventChars");
    return closing;
  }

  #abandon(terminal: TerminalEvent): Closing {
    this.#events.finish();
    const agentResponded = Object.keys(this.#events.counts.toJSON()).length > 0;
    return abandonRun(this.#parts.writer, this.#parts.ledger, {
      terminal: this.#withUsage(terminal),
      agentResponded,
      observed: this.#observed(),
      ids: this.#ids,
    });
  }

  #observed(): Observed {
    const { gate, summary, callNames } = this.#events;
    // A summary is unguarded text from the agent, so it is stored only where originals are.
    return {
      allowedResults: gate.allowedResults,
      summary: this.#parts.agent.keepOriginals ? summary : null,
      callNames,
    };
  }

  #withUsage<Terminal extends TerminalEvent>(terminal: Terminal): Terminal {
    const { redactor } = this.#parts.filters.at("data");
    const label = (text: string | undefined): string | undefined =>
      text && redactor.text(text, "prose").slice(0, LABEL_CHARS);
    const usage = this.#normaliser.usage.map((entry) => ({
      ...entry,
      provider: label(entry.provider),
      model: label(entry.model),
    }));
    return usage.length > 0 ? { ...terminal, usage } : terminal;
  }

  /** Some agents put the ids they were given into their error text. */
  #guardError(error: RunErrorEvent): RunErrorEvent {
    const { upstream, label, filters } = this.#parts;
    const guarded = guardPayloads(error, filters);
    const message = guarded.message
      .slice(0, ERROR_CHARS)
      .replaceAll(upstream.threadId, () => label.threadId)
      .replaceAll(upstream.runId, () => label.runId);
    const bare = { type: guarded.type, message, code: guarded.code?.slice(0, LABEL_CHARS) };
    return JSON.stringify(guarded).length > MAX_FRAME_CHARS ? bare : { ...guarded, ...bare };
  }

  #withPublicIds(event: Event): Event {
    if (
      event.type !== EventType.SUBAGENT_FINISHED ||
      event.outcome?.type !== "suspended" ||
      !event.outcome.interruptIds
    ) {
      return event;
    }
    const interruptIds = event.outcome.interruptIds.map((id) => publicInterruptId(id, this.#parts.ledger));
    return { ...event, outcome: { ...event.outcome, interruptIds } };
  }
}
