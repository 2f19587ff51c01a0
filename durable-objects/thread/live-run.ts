import { EventType, type RunErrorEvent } from "@ag-ui/core";
import type { Auditor } from "../../src/audit/auditor.ts";
import { randomHex } from "../../src/base/digest.ts";
import { type RunErrorCode, RunFailure } from "../../src/base/errors.ts";
import { overLimit } from "../../src/config/limits.ts";
import type { Filters } from "../../src/guard/filters.ts";
import { headerSecrets } from "../../src/guard/rules/own-secrets.ts";
import { runCancelled } from "../../src/protocol/catch-up.ts";
import type { Conversation } from "../../src/protocol/conversation.ts";
import type { TerminalEvent } from "../../src/protocol/events.ts";
import type { FileStore } from "../../src/run/agent-files.ts";
import type { RunCounts } from "../../src/run/audit.ts";
import { abandonRun, type Closing } from "../../src/run/closing.ts";
import type { ConversationWriter } from "../../src/run/conversation-writer.ts";
import { InventedIds } from "../../src/run/invented-ids.ts";
import { RunPipeline } from "../../src/run/pipeline.ts";
import { REPLAY_DIFFERS, Replay } from "../../src/run/replay.ts";
import type { RunSpans } from "../../src/run/spans.ts";
import { type SideInput, sideInputOf } from "../../src/run/usage.ts";
import { AgentCall, type CallEnd } from "../../src/upstream/call.ts";
import { notRejoined } from "../../src/upstream/diagnosis.ts";
import { type AgentPost, type AgentRun, postRequests } from "../../src/upstream/request.ts";
import { onSigning } from "./hooks.ts";
import { sealSecrets, unsealSecrets } from "./jobs.ts";
import { RunMemory } from "./memory.ts";
import { Pacer } from "./pacer.ts";
import type { RunningJob, StartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** A batch this large is written at once, and the agent is not read again until it is durable. */
const FULL_BATCH_CHARS = 256 * 1024;
/** Reading bytes that have arrived already lets nobody else have the thread, so it pauses after this many. */
const UNBROKEN_BYTES = 256 * 1024;
const UNREAD_CODES: RunErrorCode[] = ["relay_restarted", "upstream_truncated", "upstream_timeout"];

export interface Closed {
  closing: Closing;
  counts: RunCounts;
  /** Whether the agent had sent any output. The results that the relay writes in closing are none. */
  agentResponded: boolean;
  /** Whether a cancel came while the agent was at work. */
  wasStopped?: boolean;
}

export interface LiveRunParts {
  store: ThreadStore;
  run: StartedRun;
  job: RunningJob;
  agentRun: AgentRun;
  filters: Filters;
  auditor: Auditor;
  spans: RunSpans | undefined;
  /** As the run's opening left it, if the run is rejoined after a reset. */
  replayFrom?: Conversation;
  isWatched(): boolean;
  /** Tells subscribers that the log has grown. */
  notify(): void;
  /** Runs a write in a transaction, and tells subscribers. */
  write(change: () => void): void;
  /** Resolves once all that has been written is durable. */
  confirmed(): Promise<void>;
}

/** Carries a run's events from its agent, through its pipeline, into the log. It outlives the request that began it. */
export class LiveRun {
  readonly runId: string;
  readonly agentRun: AgentRun;
  readonly appInput: RunningJob["appInput"];
  readonly spans: RunSpans | undefined;
  readonly call: AgentCall;
  /** For the estimate, if the run is cut short. After a reset, only the app's part is known. */
  sideInput: SideInput | undefined;
  readonly #pipeline: RunPipeline;
  readonly #parts: LiveRunParts;
  readonly #pacer: Pacer;
  readonly #replay: Replay | undefined;
  readonly #memory: RunMemory;
  readonly #atStart: { logBytes: number; flushedChars: number };
  /** The credentials that a `headers` hook sent. */
  #secrets: string[] = [];
  #wroteFullBatch = false;
  #bytesSincePause = 0;
  #stopped = false;

  constructor(parts: LiveRunParts) {
    const { store, run, job, agentRun, filters, replayFrom } = parts;
    const { agent, upstream } = agentRun;
    this.runId = run.runId;
    this.agentRun = agentRun;
    this.spans = parts.spans;
    this.appInput = job.appInput;
    this.sideInput = job.appInput;
    this.#parts = parts;
    this.#pacer = new Pacer(agent.limits.flushMs, () => parts.write(() => store.flush()));
    store.isEager = run.isEager === true;
    this.#atStart = { logBytes: store.log.bytesWritten, flushedChars: store.flushedChars };
    this.#replay = replayFrom && this.#replayOf(replayFrom);
    this.#pipeline = new RunPipeline({
      ...job.settings,
      writer: this.#replay ?? this.#pacedWriter(),
      ledger: store.ledger,
      label: { threadId: store.header.threadId, runId: run.runId, traceId: run.traceId },
      upstream,
      agent,
      filters,
      files: agent.attachments.store || store.files.wasUsed ? this.#fileStore() : undefined,
      worksInSteps: true,
    });
    this.call = new AgentCall(agentRun, this.#pipeline, {
      startedAt: run.startedAt,
      wasResumable: run.resumable,
      onAnswer: (isResumable) => {
        filters.warmUp();
        return this.#noteResumable(isResumable);
      },
      afterBytes: (bytes) => this.#afterBytes(bytes),
    });
    this.#memory = new RunMemory(store, agent.limits);
  }

  /** Calls the agent after `earlierStop`, once the run's opening is durable, and with it the locks that it spent. */
  post(post: AgentPost, earlierStop: Promise<void> | undefined): Promise<CallEnd> {
    const { filters, confirmed } = this.#parts;
    this.sideInput = sideInputOf(post.input);
    if (typeof this.agentRun.agent.headers === "function" && typeof post.headers !== "function")
      this.#secrets = headerSecrets(post.headers);
    const headers = onSigning(post.headers, (secrets) => {
      this.#secrets.push(...secrets);
      filters.hide(secrets);
    });
    return this.call.post(async () => {
      const [requests] = await Promise.all([
        postRequests(this.agentRun, { ...post, headers }),
        confirmed(),
        earlierStop,
      ]);
      return requests;
    });
  }

  rejoin(): Promise<CallEnd> {
    const { job, filters } = this.#parts;
    return this.call.rejoin(async () => {
      if (job.sealedSecrets) filters.hide(await unsealSecrets(job.sealedSecrets, this.agentRun.config));
    });
  }

  /** Gives everything folded so far its place in the log. */
  flush(): void {
    if (this.#parts.store.unwrittenChars > 0) this.#pacer.flushNow();
  }

  /** Hangs up, and works out the run's last events. With no `end`, the run needed no agent. */
  close(end: CallEnd | undefined): Closed {
    const { store, run, auditor } = this.#parts;
    this.#stopped = true;
    this.call.cancel();
    this.#pacer.stop();
    this.#memory.release();
    const wasStopped = end?.cause === "cancel" && !this.#pipeline.hasFinished;
    if (this.#replay?.isCaughtUp !== false) {
      const agentResponded = store.log.head > run.openedAt || store.unwrittenChars > 0;
      const closing = this.#pipeline.close(end, auditor);
      return { closing, counts: this.#pipeline.counts, agentResponded, wasStopped };
    }
    // The pipeline is behind what clients have seen, so it cannot say how the run stands.
    const label = { threadId: store.header.threadId, runId: run.runId };
    return closeAsLogged(store, run, end?.cause === "cancel" ? runCancelled(label) : replayError(end, auditor));
  }

  /** The job is stored before the agent's first event is, so no cursor is given out for a run that a reset loses. */
  async #noteResumable(resumable: boolean): Promise<void> {
    const { store, run, job, write } = this.#parts;
    if (resumable && this.#secrets.length > 0)
      job.sealedSecrets = await sealSecrets(this.#secrets, this.agentRun.config);
    if (this.#stopped) return;
    // The job is usually there already, if the agent was resumable the last time.
    const isStored = resumable && run.resumable && store.runningJob(run) !== undefined;
    if (!isStored && (resumable || run.resumable !== false))
      write(() => store.amend({ ...run, resumable }, resumable ? job : undefined));
  }

  #replayOf(conversation: Conversation): Replay {
    const { store, run } = this.#parts;
    function* lines(side: "shown" | "original"): Generator<string> {
      for (const batch of store.log.batchesAfter(run.openedAt)) yield* batch[side];
    }
    const logged = { shown: lines("shown"), original: store.keepsOriginals ? lines("original") : undefined };
    return new Replay(conversation, logged, (caughtUp) => {
      store.conversation = caughtUp;
      return this.#pacedWriter();
    });
  }

  #fileStore(): FileStore {
    const { store, write } = this.#parts;
    return {
      find: (id) => store.files.find(id),
      hasRoomFor: (files) => !store.files.limitBrokenBy(files, this.agentRun.config.limits),
      put: (file) => write(() => store.files.put(file, null)),
    };
  }

  #pacedWriter(): ConversationWriter {
    const { store } = this.#parts;
    return {
      conversation: store.conversation,
      remember: (event) => {
        // Between two of the agent's events, so that a batch holds both forms of each.
        if (!this.#stopped && store.unwrittenChars > FULL_BATCH_CHARS) this.#flushFullBatch();
        store.remember(event);
      },
      show: (event) => {
        this.#pacer.observe(event);
        this.spans?.observe(event, Date.now());
        store.show(event);
      },
    };
  }

  #flushFullBatch(): void {
    this.#wroteFullBatch = true;
    this.#pacer.flushNow();
    // A short snapshot can stand for a whole transcript, so what is read does not bound what is stored or sent.
    const { limits } = this.agentRun.agent;
    const { log, flushedChars } = this.#parts.store;
    const start = this.#atStart;
    if (Math.max(log.bytesWritten - start.logBytes, flushedChars - start.flushedChars) > limits.runBytes)
      throw overLimit("The run's log", limits, "runBytes");
  }

  #afterBytes(bytes: Uint8Array): Promise<void> | undefined {
    this.#bytesSincePause += bytes.length;
    return this.#pipeline.hasWork || this.#bytesSincePause > UNBROKEN_BYTES
      ? this.#workInSteps()
      : this.#pace();
  }

  /** The isolate's other requests get the thread between steps, and between a step and the write of what it made. */
  async #workInSteps(): Promise<void> {
    this.#bytesSincePause = 0;
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, 0));
      if (this.#stopped) return;
      const writing = this.#pace();
      const { hasWork } = this.#pipeline;
      if (writing) await writing;
      else if (hasWork) this.#pipeline.work(Date.now());
      if (!hasWork) return this.#memory.waitForRoom();
    }
  }

  #pace(): Promise<void> | undefined {
    const { store, confirmed } = this.#parts;
    if (store.unwrittenChars > FULL_BATCH_CHARS) this.#flushFullBatch();
    else if (store.unwrittenChars > 0) this.#deliver();
    this.#memory.update(this.#pipeline);
    if (!this.#wroteFullBatch) return undefined;
    this.#wroteFullBatch = false;
    return confirmed();
  }

  #deliver(): void {
    const { store, run, isWatched, notify } = this.#parts;
    const watched = isWatched();
    if (run.isEager && watched && store.sendAhead()) {
      this.#pacer.scheduleBehind();
      notify();
    } else this.#pacer.schedule(watched);
  }
}

/** Ends a run from what the log has of it, when there is no pipeline that has seen all that. */
export function closeAsLogged(store: ThreadStore, run: StartedRun, terminal: TerminalEvent): Closed {
  const agentResponded = store.log.head > run.openedAt;
  const ids = new InventedIds(randomHex(12), "closing");
  const closing = abandonRun(store, store.ledger, { terminal, agentResponded, ids });
  return { closing, counts: { tools: [] }, agentResponded };
}

/** Why a replay ended short of the log. Unless it could not be read, it was not the answer that came before. */
function replayError(end: CallEnd | undefined, auditor: Auditor): RunErrorEvent {
  const failure = end?.cause === "failure" ? end.failure : undefined;
  if (failure instanceof Error && !(failure instanceof RunFailure)) auditor.fault("run", failure);
  const wasUnread = failure instanceof RunFailure && UNREAD_CODES.includes(failure.code);
  const { code, message } = wasUnread ? failure : notRejoined("reset", REPLAY_DIFFERS);
  return { type: EventType.RUN_ERROR, code, message };
}
