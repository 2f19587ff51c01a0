// The queued run that takes a thread's stored answers to the agent. Several requests, with different tokens, may
// shape it. It goes in the name of the latest token that said yes, whose rights the agent may check again, but a
// user's message only ever goes in the name of the token that sent it.
import type { Message, RunAgentInput } from "@ag-ui/core";
import { forbiddenTools } from "../../src/admission/tools.ts";
import { digestJson } from "../../src/base/digest.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { Submission } from "./prepare.ts";
import type { Queued, QueuedJob } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** For answers that came with no run of their own. There may be one already. */
export function resumingRun(
  store: ThreadStore,
  { caller, trace }: Pick<Submission, "caller" | "trace">,
  approved: boolean,
): Queued {
  const { resuming, header, state, log } = store;
  const actor = caller.actor?.subject;
  if (resuming) {
    const { run, job } = store.queuedJob(resuming.runId);
    const takesOver = run.messageIds.length === 0 && (approved || job.caller.actor !== undefined);
    return takesOver
      ? { run: { ...run, actor }, entry: resuming, job: { ...job, caller } }
      : { run, entry: resuming, job };
  }
  const runId = crypto.randomUUID();
  const empty = { messages: [], state: {}, tools: [], context: [] };
  const input = { threadId: header.threadId, runId, ...empty, ...state.appInput };
  return {
    run: {
      runId,
      number: store.nextRunNumber,
      traceId: trace.traceId,
      actor,
      status: "queued",
      messageIds: [],
      nonMessageDigest: null,
      startedAt: null,
      messagesDigest: digestJson([]),
    },
    entry: {
      runId,
      messageIds: [],
      chars: 0,
      queuedAt: Date.now(),
      position: log.head,
      seenIds: [],
      resumes: true,
    },
    job: { caller, trace, input, stateDigests: {}, dropped: [] },
  };
}

/** The job of a posted run that replaces the resuming one. It keeps that one's token unless it has a yes or a message. */
export function takeOver(store: ThreadStore, job: QueuedJob, approved: boolean): QueuedJob {
  if (!store.resuming || approved || job.input.messages.some(({ role }) => role === "user")) return job;
  // It has only repeated an answer, refused something or brought results, and needed no rights for that.
  const { job: earlier } = store.queuedJob(store.resuming.runId);
  const { runId, messages } = job.input;
  return { ...earlier, trace: job.trace, input: { ...earlier.input, runId, messages } };
}

/** A request that takes the run's place need not repeat the frontend results that it holds. */
export function withStoredResults(store: ThreadStore, submission: Submission): Submission {
  if (!store.resuming) return submission;
  const { input } = submission;
  const results = store.queuedJob(store.resuming.runId).job.input.messages.filter((it) => it.role === "tool");
  const isRepeat = (message: Message): boolean =>
    message.role === "tool" && results.some(({ toolCallId }) => toolCallId === message.toolCallId);
  const messages = [...results, ...input.messages.filter((message) => !isRepeat(message))];
  return { ...submission, input: { ...input, messages } };
}

/**
 * The resuming run's input, when its turn comes. Known messages are left out, since no client waits for a snapshot. So are
 * tools that its token may not use, since another token may have offered them.
 */
export function inputToResume(
  { input, caller }: QueuedJob,
  { conversation }: ThreadStore,
  agent: Agent,
): RunAgentInput {
  const forbidden = agent.plainText ? [] : forbiddenTools(input.tools, agent, caller);
  return {
    ...input,
    messages: input.messages.filter(({ id }) => !conversation.knowsMessage(id)),
    tools: input.tools.filter(({ name }) => !forbidden.includes(name)),
  };
}
