import type { Message, ResumeEntry, RunAgentInput, Tool, UserMessage } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import { isObject } from "../base/json.ts";
import { type Agent, type WhileRunning, whileRunningSchema } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { isPending } from "../protocol/stored-answers.ts";
import { type Admission, admit, type RunApplication } from "./admit.ts";
import { answerDigest } from "./answers/owner.ts";
import { type Answered, liveAnswers } from "./answers/resume.ts";
import { admitContext, admitProps, type ServerInput } from "./context.ts";
import { Dropped } from "./dropped.ts";
import { sentUiProps } from "./generative-ui.ts";
import { relayOption } from "./input.ts";
import { admitMessages, isOfErasedThread, type ThreadView } from "./messages.ts";
import { requestedRewind } from "./rewind.ts";

/** The hooks that make it are asked only when a run starts. */
const NO_SERVER_INPUT: ServerInput = { context: [], props: {} };

/** The request's own choice, or else the agent's. */
export function whileRunningOf(input: RunAgentInput, agent: Agent): WhileRunning {
  const chosen = relayOption(input, "whileRunning") ?? agent.whileRunning;
  const parsed = whileRunningSchema.safeParse(chosen);
  if (parsed.success) return parsed.data;
  throw new RelayError(
    "invalid_input",
    'forwardedProps.relay.whileRunning must be "reject", "queue" or "interrupt".',
  );
}

export type Purpose = "message" | "answer" | "result" | "rewind" | "nothing";

/**
 * What a request is for. Only a `message` may be queued. An `answer` to an interrupt or a button, a call's `result`
 * and a `rewind` are about the thread as the user sees it now, and could mean something else after another run.
 * While a run is ahead, or approvers decide, no result is due, so one that comes with a message does not count.
 */
export function purposeOf(
  input: RunAgentInput,
  thread: ThreadView,
  agent: Agent,
  isRunAhead: boolean,
): Purpose {
  const entries = liveAnswers(input, thread);
  const isNews = (entry: ResumeEntry): boolean =>
    !thread.ledger.answers.some(
      ({ interruptId, digest }) => interruptId === entry.interruptId && digest === answerDigest(entry),
    );
  if (entries.some(isNews) || sentUiProps(input.forwardedProps).length > 0) return "answer";
  if (requestedRewind(input) !== undefined) return "rewind";
  const { users, results } = admitMessages(input.messages, thread, agent, new Dropped("drop"));
  const isHeldUp = isRunAhead || thread.ledger.answers.some(isPending);
  if (results.length > 0 && !(isHeldUp && users.length > 0)) return "result";
  if (users.length > 0) return "message";
  return entries.length > 0 ? "answer" : "nothing";
}

export interface QueueAdmission extends Answered {
  /** What to store, and to admit again when the run starts. */
  input: RunAgentInput;
  users: UserMessage[];
  dropped: Dropped;
}

/**
 * Refuses now whatever admission can already tell is wrong. Only what it accepts is stored, and no answer, which
 * could otherwise meet an interrupt that the run ahead has yet to raise. Results are kept only for a run that
 * `resumes`, since no other comes before that one.
 */
export function admitToQueue(
  application: Omit<RunApplication, "server">,
  thread: ThreadView,
  resumes: boolean,
): QueueAdmission {
  const { input: sent, agent } = application;
  const admission = admit({ ...application, server: NO_SERVER_INPUT }, thread);
  const { users, results, context, forwardedProps, dropped, answers, changes } = admission;
  for (const { id } of resumes ? [] : results)
    dropped.ignore("message", id, "the run that made the call had not ended");
  const state = Object.entries(
    isObject(sent.state) && !isOfErasedThread(sent.messages, thread) ? sent.state : {},
  ).filter(([key]) => agent.state.writable.includes(key));
  const tools = toolsToStore(sent, admission, agent);
  const messages = [...outline(sent.messages, thread.conversation), ...(resumes ? results : []), ...users];
  const { threadId, runId } = sent;
  const input = { threadId, runId, messages, tools, context, forwardedProps, state: Object.fromEntries(state) };
  return { input, users, dropped, answers, changes };
}

/**
 * What an app told the agent of itself. A resuming run that the relay starts for the app repeats it. It is taken at every
 * start, since the request is long gone by the time that a run turns out to end in an interrupt.
 */
export type AppInput = Pick<RunAgentInput, "tools" | "context" | "forwardedProps">;

export function appInputOf(sent: RunAgentInput, admission: Admission, agent: Agent): AppInput {
  const dropped = new Dropped("drop");
  return {
    tools: toolsToStore(sent, admission, agent),
    context: admitContext(sent.context, NO_SERVER_INPUT, agent, dropped),
    forwardedProps: admitProps(sent.forwardedProps, [], NO_SERVER_INPUT, agent, dropped),
  };
}

/** With `plainText` none is offered, but their names say which calls the app would run. */
function toolsToStore(sent: RunAgentInput, { tools }: Admission, agent: Agent): Tool[] {
  return agent.plainText ? sent.tools.map(({ name }) => ({ name, description: "" })) : tools;
}

/** The client's transcript without its content. Its ids and order say which snapshots will bring it up to date. */
function outline(sent: readonly Message[], conversation: Conversation): Message[] {
  return sent.flatMap(({ id, role }): Message[] => {
    if (!conversation.knowsMessage(id)) return [];
    // A tool message could be taken for the result of a later call with the same id.
    return [role === "reasoning" ? { id, role, content: "" } : { id, role: "assistant" }];
  });
}
