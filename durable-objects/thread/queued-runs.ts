// What is stored of a queued run, and what requests and views need to know of it. queue.ts tells its life.
import type { Message, RunAgentInput } from "@ag-ui/core";
import { runInProgress } from "../../src/admission/admit.ts";
import type { Answered } from "../../src/admission/answers/resume.ts";
import { Dropped } from "../../src/admission/dropped.ts";
import { admitMessages } from "../../src/admission/messages.ts";
import { admitToQueue, purposeOf } from "../../src/admission/queue.ts";
import { stateToQueue } from "../../src/admission/queued-state.ts";
import { runIdReused } from "../../src/admission/repost.ts";
import { digestJson } from "../../src/base/digest.ts";
import { RelayError } from "../../src/base/errors.ts";
import { jsonChars } from "../../src/base/json-text.ts";
import type { Agent } from "../../src/config/agent.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { isPending } from "../../src/protocol/stored-answers.ts";
import type { QueuedRun } from "../../src/wire/runs.ts";
import type { Submission } from "./prepare.ts";
import type { Queued, QueuedJob, UnstartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** What to store for a run that must wait. Throws if it is refused. One that only `resumes` is never one too many. */
export function queuedRun(
  store: ThreadStore,
  submission: Submission,
  resumes = false,
): Queued & Pick<Answered, "changes"> & { dropped: Dropped } {
  const { agent, caller, trace, nonMessageDigest, screening } = submission;
  const { queue } = store.state;
  const now = Date.now();
  const { state, digests: stateDigests } = stateToQueue(submission.input.state, agent, {
    current: store.conversation.shown.state,
    atOpening: () => store.conversationAtOpening({ opening: null }).shown.state,
    queued: () => queue.map(({ runId }) => store.queuedJob(runId).job.stateDigests),
  });
  const { input, users, dropped, answers, changes } = admitToQueue(
    { ...submission, input: { ...submission.input, state }, now },
    store,
    resumes,
  );
  const chars = JSON.stringify(input).length;
  const holdsMessages = users.length > 0 && answers.some(({ stored }) => isPending(stored));
  if (!resumes || holdsMessages) requireRoomInQueue(store, chars, agent.limits);
  const { runId } = input;
  const messageIds = users.map(({ id }) => id);
  const run: UnstartedRun = {
    runId,
    number: store.nextRunNumber,
    traceId: trace.traceId,
    actor: caller.actor?.subject,
    status: "queued",
    messageIds,
    nonMessageDigest,
    startedAt: null,
    messagesDigest: digestJson(newMessagesOf(submission.input, store, agent)),
  };
  // What was withheld is named when the run starts, by its screening.
  const taken = dropped.named.filter(
    (drop) =>
      (drop.kind !== "tool" || !agent.plainText) &&
      !screening?.withheld.some(({ reason }) => reason === drop.reason),
  );
  const sentIds = new Set(input.messages.map(({ id }) => id));
  const isLive = store.latestRun?.status === "running";
  const seenIds = isLive ? store.conversation.addedInRun.filter((id) => sentIds.has(id)) : [];
  const entry = {
    runId,
    messageIds,
    chars,
    queuedAt: now,
    position: store.log.head,
    seenIds,
    resumes: resumes || undefined,
  };
  return {
    run,
    entry,
    job: { caller, trace, origin: submission.origin, input, stateDigests, dropped: taken, screening },
    dropped,
    changes,
  };
}

function requireRoomInQueue({ state, conversation }: ThreadStore, chars: number, limits: Limits): void {
  const queue = state.queue.filter(({ resumes, messageIds }) => !resumes || messageIds.length > 0);
  if (queue.length >= limits.queuedRuns) throw queueFull(limits, "queuedRuns");
  const threadChars = jsonChars(conversation.shown.messages);
  if (queue.reduce((sum, entry) => sum + entry.chars, threadChars + chars) > limits.transcriptChars)
    throw queueFull(limits, "transcriptChars");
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
  if (!store.run(input.runId) && purposeOf(rest, store, agent, false) === "nothing")
    throw runInProgress(carried);
  return { input: rest, carried };
}

/** The messages that wait, next first. */
export function queuedMessages(store: ThreadStore): QueuedRun[] {
  return store.state.queue
    .filter(({ messageIds }) => messageIds.length > 0)
    .map(({ runId }) => ({
      runId,
      messages: store.queuedJob(runId).job.input.messages.filter(({ role }) => role === "user"),
    }));
}

/** Whether a queued run came from a client that sends its whole transcript, and so shows the message already. */
export function sentTranscript({ input }: QueuedJob): boolean {
  return input.messages.some(({ role }) => role !== "user" && role !== "tool");
}

/** Whether an app can be expected to answer the frontend calls that the latest run left, while messages wait. */
export function expectsResults(store: ThreadStore): boolean {
  const { queue, ledger } = store.state;
  if (queue.length === 0 || ledger.pendingCalls.length === 0) return false;
  // A message that was sent after the calls were shown says that the user has moved on, as it does with no queue.
  if (queue.some(({ position }) => position === store.log.head)) return false;
  // A stock client stops reading a run when it posts another. CopilotKit then runs only the calls of messages
  // that are new to it, and so never those of a message that had begun by then.
  const begun = new Set(queue.flatMap(({ seenIds }) => seenIds));
  return ledger.pendingCalls.some((id) => !begun.has(store.conversation.shown.call(id)?.holder.id ?? ""));
}
