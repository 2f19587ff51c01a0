import { z } from "zod";
import { threadInterrupts } from "./approvals.ts";
import { type Body, message, text, time } from "./fields.ts";
import { type QueuedRun, queuedRunSchema, runStateSchema, runStatusSchema } from "./runs.ts";

const thread = {
  threadId: text,
  messages: z.array(message),
  state: z.unknown(),
  /** The latest run to have started. */
  run: runStateSchema,
  /** What waits for the user's answer. */
  interrupts: threadInterrupts.interrupts,
  /** What became of the latest 200 interrupts that were answered. Absent only during a deploy. */
  decisions: threadInterrupts.decisions,
  /** Runs that wait for their turn, next first. Absent only during a deploy, from a thread that still runs older code. */
  queued: z.array<z.ZodType<QueuedRun>>(queuedRunSchema).optional(),
  /** Where to read later events from. */
  cursor: text,
};
export const threadSchema = z.strictObject(thread);
/** A thread as its owner sees it. */
export interface Thread extends Body<typeof thread> {}

const threadSummary = {
  /** The agent's key. */
  agent: text,
  threadId: text,
  /** Null until it is given one. */
  name: text.nullable(),
  archived: z.boolean(),
  /**
   * That of the latest run to have started, so never `queued`. For a thread that an earlier release stored, null
   * until shortly after it is first listed.
   */
  status: runStatusSchema.nullable(),
  /** ISO 8601. */
  createdAt: time,
  /** ISO 8601. */
  updatedAt: time,
};
export const threadSummarySchema = z.strictObject(threadSummary);
/** A thread's entry in the list. */
export interface ThreadSummary extends Body<typeof threadSummary> {}

const threadPage = {
  /** Most recently updated first. */
  threads: z.array<z.ZodType<ThreadSummary>>(threadSummarySchema),
  /** Pass it as `page` for more. Null on the last page. */
  nextPage: text.nullable(),
};
export const threadPageSchema = z.strictObject(threadPage);
/** One page of the caller's threads. */
export interface ThreadPage extends Body<typeof threadPage> {}

export const threadErasedSchema = z.strictObject({ threadId: text, erased: z.literal(true) });
export interface ThreadErased extends z.infer<typeof threadErasedSchema> {}

export const ticketSchema = z.strictObject({ ticket: text, expiresAt: time });
/** A short-lived right to read one thread's events. */
export interface Ticket extends z.infer<typeof ticketSchema> {}
