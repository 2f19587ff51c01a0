import { z } from "zod";
import { decisionSchema, votes } from "./approvals.ts";
import { type Body, message, text, time, tokenUsage } from "./fields.ts";
import { RUN_STATUSES } from "./run-status.ts";

export const runStatusSchema = z.enum(RUN_STATUSES);

export const runStateSchema = z.strictObject({ runId: text, status: runStatusSchema });
/** A run, and how it stands. */
export interface RunState extends z.infer<typeof runStateSchema> {}

const runAccepted = {
  threadId: text,
  runId: text,
  /** Absent only during a deploy, from a thread that still runs older code. */
  status: runStatusSchema.optional(),
  /** Where to read the run's events from. */
  cursor: text,
  /** The posted messages that `guard.input` changed, as it left them. */
  redacted: z.array(message).optional(),
};
export const runAcceptedSchema = z.strictObject(runAccepted);
/** The answer to a run posted with `Prefer: respond-async`. */
export interface RunAccepted extends Body<typeof runAccepted> {}

const queuedRun = {
  runId: text,
  /** What the run will add to the thread when it starts. */
  messages: z.array(message),
};
export const queuedRunSchema = z.strictObject(queuedRun);
/** A run that waits for its turn. Cancel it to take its messages back. */
export interface QueuedRun extends Body<typeof queuedRun> {}

const runSummary = {
  runId: text,
  status: runStatusSchema,
  /** ISO 8601. Null while it is queued, or if it never started. */
  startedAt: time.nullable(),
  /** ISO 8601. Null until it has ended. */
  endedAt: time.nullable(),
  /** Why it failed, as its `RUN_ERROR` said. */
  error: z.strictObject({ code: text.optional(), message: text }).nullable(),
  /** The tokens that the agent reported. */
  usage: z.array(tokenUsage),
  /** What quotas were charged besides, if the run was cut short before its agent's report. */
  estimatedTokens: z.int().optional(),
  /** Its W3C trace id. */
  traceId: text,
  /** The subject of the operator who started it. Absent if the user did. */
  actor: text.optional(),
  /** The messages that it added to the thread. If it has not started, those that it was posted with. */
  messageIds: z.array(text),
  /** The user message that it cut the thread back to, if it was an edit or a regenerate. */
  rewindTo: text.optional(),
  /** The user's decisions on the interrupts that this run answered. `tool` is the name of the tool that was asked about. */
  decisions: z.array(
    z.strictObject({
      interruptId: text,
      decision: decisionSchema,
      toolCallId: text.optional(),
      tool: text.optional(),
      votes: votes.optional(),
    }),
  ),
  subagents: z.array(
    z.strictObject({
      subagentRunId: text,
      name: text,
      status: runStatusSchema.exclude(["queued"]),
    }),
  ),
};
export const runSummarySchema = z.strictObject(runSummary);
/** One run in a thread's history. */
export interface RunSummary extends Body<typeof runSummary> {}

const runPage = {
  /** Last posted first. A run that interrupts starts ahead of queued ones, so this may not be the order of starting. */
  runs: z.array<z.ZodType<RunSummary>>(runSummarySchema),
  /** Pass it as `page` for older runs. Null on the last page. */
  nextPage: text.nullable(),
};
export const runPageSchema = z.strictObject(runPage);
/** One page of a thread's runs. */
export interface RunPage extends Body<typeof runPage> {}
