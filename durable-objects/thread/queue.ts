// What goes into a thread's queue, and what is made of it when it comes out. runs.ts says when.
import { EventType, type Message, type RunAgentInput, type RunErrorEvent } from "@ag-ui/core";
import { type Admission, runInProgress } from "../../src/admission/admit.ts";
import { Dropped } from "../../src/admission/dropped.ts";
import { admitMessages } from "../../src/admission/messages.ts";
import { admitToQueue, purposeOf } from "../../src/admission/queue.ts";
import { runIdReused } from "../../src/admission/repost.ts";
import type { Auditor } from "../../src/audit/auditor.ts";
import { digestJson } from "../../src/base/digest.ts";
import { RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import type { QueueEntry } from "../../src/run/step.ts";
import type { QueuedRun } from "../../src/wire/runs.ts";
import type { Submission } from "./prepare.ts";
import type { QueuedJob, UnstartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** How often a queued run is tried while a hook or the platform is unavailable. The waits double from a second. */
const TRIES = 5;

interface Queued {
  run: UnstartedRun;
  entry: QueueEntry;
  job: QueuedJob;
  dropped: Dropped;
}

/** What to store for a run that must wait. Throws if it is refused. */
export function queuedRun(store: ThreadStore, submission: Submission): Queued {
  const { agent, caller, trace, nonMessageDigest } = submission;
  const { queue } = store.state;
  const now = Date.now();
  const { input, users, dropped } = admitToQueue({ ...submission, now }, store);
  const chars = JSON.stringify(users).length;
  if (queue.length >= agent.limits.queuedRuns) throw queueFull(agent.limits, "queuedRuns");
  if (queue.reduce((sum, entry) => sum + entry.chars, chars) > agent.limits.transcriptChars)
    throw queueFull(agent.limits, "transcriptChars");
  const { runId } = input;
  const messageIds = users.map(({ id }) => id);
  const run: UnstartedRun = {
    runId,
    number: store.nextRunNumber,
    traceId: trace.traceId,
    status: "queued",
    messageIds,
    nonMessageDigest,
    startedAt: null,
    messagesDigest: digestJson(newMessagesOf(submission.input, store, agent)),
  };
  // The other kinds are still in the input, and will be dropped again.
  const taken = dropped.named.filter(({ kind }) => kind === "message" || kind === "attachment");
  const entry = { runId, messageIds, chars, queuedAt: now, position: store.log.head };
  return { run, entry, job: { caller, trace, input, dropped: taken }, dropped };
}

function queueFull(limits: Limits, limit: "queuedRuns" | "transcriptChars"): RelayError {
  const message = `This thread's queue has reached ${citeLimit(limits, limit)}. Wait for a run to end, or cancel one.`;
  return new RelayError("rate_limited", message, { details: { limit }, headers: { "Retry-After": "5" } });
}

/** A run that never started may be posted again, as any other may, but with nothing new. */
export function requireSameQueuedRun(submission: Submission, run: UnstartedRun, store: ThreadStore): void {
  const { input, agent, nonMessageDigest } = submission;
  const messages = newMessagesOf(input, store, agent);
  const isSame =
    (messages.length === 0 || digestJson(messages) === run.messagesDigest) &&
    (nonMessageDigest === null || nonMessageDigest === run.nonMessageDigest);
  if (!isSame) throw runIdReused(input.runId);
}

function newMessagesOf({ messages }: RunAgentInput, store: ThreadStore, agent: Agent): Message[] {
  return admitMessages(messages, store, agent, new Dropped("drop")).users;
}

/**
 * A stock client shows a queued message as sent, and so sends it again with every later request. Takes those
 * out, and names the last queued run that had one.
 */
export function withoutQueued(
  input: RunAgentInput,
  store: ThreadStore | undefined,
  agent: Agent,
): { input: RunAgentInput; carried?: string } {
  const isSent = (id: string): boolean => input.messages.some((message) => message.id === id);
  const others = store?.state.queue.filter(({ runId }) => runId !== input.runId) ?? [];
  const carried = others.findLast(({ messageIds }) => messageIds.some(isSent))?.runId;
  if (!store || carried === undefined) return { input };
  const queuedIds = new Set(others.flatMap(({ messageIds }) => messageIds));
  const rest = { ...input, messages: input.messages.filter(({ id }) => !queuedIds.has(id)) };
  // What is left could look like a request to regenerate the answer before.
  if (!store.run(input.runId) && purposeOf(rest, store, agent) === "nothing") throw runInProgress(carried);
  return { input: rest, carried };
}

/** The messages that wait, next first. */
export function queuedMessages(store: ThreadStore): QueuedRun[] {
  return store.state.queue.map(({ runId }) => ({
    runId,
    messages: store.queuedJob(runId).job.input.messages.filter(({ role }) => role === "user"),
  }));
}

/** Whether a queued run came from a client that sends its whole transcript, and so shows the message already. */
export function sentTranscript({ input }: QueuedJob): boolean {
  return input.messages.some(({ role }) => role !== "user");
}

/** Completes the admission of a queued run with what was known when it was queued. */
export function reviewQueued(job: QueuedJob): (admission: Admission) => void {
  return (admission) => {
    if (admission.users.length === 0)
      throw new RelayError(
        "invalid_input",
        "The thread has a message with this one's id by now. Send it again.",
      );
    admission.dropped.named.unshift(...job.dropped);
    // That client stopped reading the run ahead when it posted this one.
    if (sentTranscript(job)) admission.staleTranscript = job.input.messages;
  };
}

export function waitedTooLong(limits: Limits): RunErrorEvent {
  const message = `The message waited for ${citeLimit(limits, "queuedMs")}, and was not sent.`;
  return { type: EventType.RUN_ERROR, code: "limit_exceeded", message };
}

/** Audits why a queued run could not start, as a request's refusal would be. */
export function asRefusal(error: unknown, auditor: Auditor): RelayError {
  auditor.refuse(error);
  return error instanceof RelayError ? error : unavailable("The relay could not start the run. Send it again.");
}

/** How long until a refused run is tried again, or undefined if the refusal stands. */
export function retryAfterMs({ code, extras }: RelayError, tries: number): number | undefined {
  if (code === "unavailable") return tries < TRIES ? 1000 * 2 ** (tries - 1) : undefined;
  // Nobody would wait for midnight.
  if (code !== "rate_limited" || extras.details?.limit === "tokensPerDay") return undefined;
  return Number(extras.headers?.["Retry-After"] ?? 1) * 1000;
}
