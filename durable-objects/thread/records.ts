// What a thread stores besides its log. These shapes are part of its storage format: add optional fields, or migrate.
import type { RunAgentInput, TokenUsage } from "@ag-ui/core";
import type { Drop } from "../../src/admission/dropped.ts";
import type { AppInput } from "../../src/admission/queue.ts";
import type { StateDigests } from "../../src/admission/queued-state.ts";
import type { FirstPost } from "../../src/admission/repost.ts";
import type { Screening } from "../../src/admission/withholding.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { Ledger } from "../../src/protocol/ledger.ts";
import type { PipelineSettings } from "../../src/run/pipeline.ts";
import type { QueueEntry } from "../../src/run/step.ts";
import type { Trace } from "../../src/upstream/trace.ts";
import type { RunStatus } from "../../src/wire/run-status.ts";
import type { RunSummary } from "../../src/wire/runs.ts";
import type { RunReport, ThreadAddress } from "../contracts.ts";

/** Written once, with the thread's first run or file. */
export interface Header extends ThreadAddress {
  incarnation: string;
  upstreamThreadId: string;
  /** Where the request that began the thread reached the relay, for the URLs of files in a run that no request starts. */
  origin?: string | undefined;
}

/** Written whenever a run is queued, starts or ends. */
export interface ThreadState {
  ledger: Ledger;
  /** The latest run to have started. */
  latestRunId: string;
  /** Its record, until it ends and gets its row in `runs`. So a start is one write fewer. Absent before format 4. */
  liveRun?: StartedRun | undefined;
  activeAt: number;
  /** Absent until a thread of format 1 has had another run. */
  lastRunNumber?: number;
  /** Roughly how much the checkpoint holds, known without loading it. Absent if that is from before pages. */
  conversationChars?: number;
  /** Next first. */
  queue: QueueEntry[];
  /** Runs that have ended here, and that their resumable agent has yet to confirm it has stopped. */
  unstopped: string[];
  /** Of the run that raised the open interrupts, if any are open and it was kept then. */
  appInput?: AppInput | undefined;
}

interface BaseRecord {
  runId: string;
  /** Orders a thread's runs by when they were posted. */
  number: number;
  traceId: string;
  /** The subject of the operator who posted it, if one did. */
  actor?: string | undefined;
  status: RunStatus;
  messageIds: string[];
  nonMessageDigest: string | null;
  /** This and the other optional fields are absent from runs that ended in format 1. */
  endedAt?: number;
  error?: RunSummary["error"];
}

/** A run that is queued, or that was cancelled or refused while it was. Nothing of it is in the log. */
export interface UnstartedRun extends BaseRecord {
  startedAt: null;
  /** Of its messages, by which the same request is known when it is posted again. */
  messagesDigest: string;
}

export interface StartedRun extends BaseRecord, FirstPost {
  startedAt: number;
  upstreamRunId: string;
  /** Kept only if the run has a span, which must be exported even if a reset ends the run. */
  trace?: Trace | undefined;
  /** The log positions after the relay's opening, and of the terminal event. */
  openedAt: number;
  endsAt: number | null;
  tokens: number;
  /** Charged beside `tokens`, if the run was cut short before its agent's report. */
  estimatedTokens?: number | undefined;
  /** Set if the latest run to call the agent, this or an earlier one, took answers past a token budget. */
  overBudget?: true | undefined;
  /** Goes to the Owner with each report of this run. */
  interrupted?: RunReport | undefined;
  /** Whether the agent said that it is resumable, for this run or, until it answers, before. Unset if unknown. */
  resumable?: boolean | undefined;
  /** Whether it began with `delivery: "eager"`, so that a reset may take back its last events. */
  isEager?: true | undefined;
  /** How many resets of the object the run has outlived. */
  resets?: number;
  /** The messages that it had added when it ended. `messageIds` has only those of its request. */
  addedIds?: string[];
  /** The user message that it cut the thread back to. */
  rewindTo?: string | undefined;
  usage?: TokenUsage[];
  decisions?: RunSummary["decisions"];
  subagents?: RunSummary["subagents"];
}

export type RunRecord = UnstartedRun | StartedRun;

/** What is needed to go on with a run when no request is at hand. It is deleted once the run is over. */
interface BaseJob {
  caller: Caller;
  trace: Trace;
}

export interface QueuedJob extends BaseJob {
  input: RunAgentInput;
  origin?: string | undefined;
  stateDigests: StateDigests;
  /** What was taken out of `input` before it was stored. */
  dropped: Drop[];
  screening?: Screening | undefined;
}

/** Stored only for a resumable agent's run. */
export interface RunningJob extends BaseJob {
  upstreamThreadId: string;
  /** Whether its POST went to the agent's `resumeUrl`, where GET and DELETE must then go. */
  isAnswer?: boolean | undefined;
  settings: PipelineSettings;
  appInput?: AppInput;
  /** With `keepOriginals: false`, the originals of the opening, which the log lacks. They come from the client. */
  opening: string[] | null;
  /** Encrypted: the credentials that a `headers` hook sent with the POST, which the guard must go on hiding. */
  sealedSecrets?: string;
}

/** All that is stored of a run while it waits. */
export interface Queued {
  run: UnstartedRun;
  entry: QueueEntry;
  job: QueuedJob;
}
