import type { Auditor } from "../../src/audit/auditor.ts";
import { exportSpans, type Span } from "../../src/audit/otlp.ts";
import type { Config } from "../../src/config/config.ts";
import type { TerminalEvent } from "../../src/protocol/events.ts";
import { RunSpans } from "../../src/run/spans.ts";
import type { StartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** How many spans may wait for a slow collector. */
const WAITING_SPANS = 2000;

type Beginning = Pick<StartedRun, "trace" | "runId" | "startedAt" | "resets">;

/** Exports each traced run of one thread when it ends. Spans are not stored, and not sent twice. */
export class Tracer {
  readonly #config: Config;
  readonly #waitUntil: (work: Promise<unknown>) => void;
  #waiting: Span[] = [];
  #isSending = false;

  constructor(config: Config, waitUntil: (work: Promise<unknown>) => void) {
    this.#config = config;
    this.#waitUntil = waitUntil;
  }

  /** Undefined if the run is not traced. */
  begin(store: ThreadStore, { trace, runId, startedAt, resets = 0 }: Beginning): RunSpans | undefined {
    if (!this.#config.telemetry || !trace?.spanId) return undefined;
    const { agent: key, threadId } = store.header;
    const agent = { key, url: this.#config.agents.get(key)?.url };
    const run = {
      trace: { ...trace, spanId: trace.spanId },
      agent,
      threadId,
      runId,
      startedAt,
      wasReset: resets > 0,
    };
    return new RunSpans(run, (id) => store.conversation.shown.call(id)?.call.function.name);
  }

  /** For a run that is about to leave the queue without starting. Its span is its wait. */
  beginQueued(store: ThreadStore, runId: string): RunSpans | undefined {
    const entry = this.#config.telemetry && store.state.queue.find((queued) => queued.runId === runId);
    return (
      entry && this.begin(store, { trace: store.queuedJob(runId).job.trace, runId, startedAt: entry.queuedAt })
    );
  }

  end(spans: RunSpans | undefined, terminal: TerminalEvent, auditor: Auditor): void {
    if (!spans) return;
    this.#waiting = [...this.#waiting, ...spans.finish(terminal, Date.now())].slice(-WAITING_SPANS);
    if (!this.#isSending) this.#waitUntil(this.#send(auditor));
  }

  /** One request at a time, so that a dead collector cannot take the connections that runs need. */
  async #send(auditor: Auditor): Promise<void> {
    const { telemetry, limits } = this.#config;
    this.#isSending = true;
    while (telemetry && this.#waiting.length > 0) {
      const error = await exportSpans(this.#waiting.splice(0), telemetry, limits);
      if (error) auditor.report({ kind: "collector", where: "telemetry", error });
    }
    this.#isSending = false;
  }
}
