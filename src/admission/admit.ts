import type { Context, Event, Message, ResumeEntry, RunAgentInput, Tool } from "@ag-ui/core";
import { quote, RelayError } from "../base/errors.ts";
import { type JsonObject, jsonEqual } from "../base/json.ts";
import type { Agent, WhileRunning } from "../config/agent.ts";
import type { Caller } from "../config/caller.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { resultCounts } from "../protocol/tool-results.ts";
import { type Answered, answerLocks, liveAnswers } from "./answers/resume.ts";
import { admitContext, admitProps, type ServerInput } from "./context.ts";
import { Dropped } from "./dropped.ts";
import { admitUiProps, sentUiProps, UI_PROPS } from "./generative-ui.ts";
import { relayOption } from "./input.ts";
import {
  admitMessages,
  isOfErasedThread,
  isStale,
  lacksMessages,
  type NewMessages,
  type ThreadView,
} from "./messages.ts";
import { admitRegenerate, admitRewind, type Rewind, requestedRewind } from "./rewind.ts";
import { fitMessages } from "./room.ts";
import { admitState } from "./state.ts";
import { admitTools, forbiddenTools } from "./tools.ts";
import { type Screening, withhold } from "./withholding.ts";

export interface RunApplication {
  input: RunAgentInput;
  agent: Agent;
  caller: Caller;
  server: ServerInput;
  now: number;
  screening?: Screening | undefined;
  judged?: Judged | undefined;
}

/** A request's answers as they were judged ahead of the rest of it. That holds while the ledger stays the same. */
export interface Judged extends Answered {
  ledger: Ledger;
}

/** All that a run takes from the client. */
export interface Admission extends NewMessages, Answered {
  rewind: Rewind | undefined;
  /** The client's transcript, if it is behind the thread's or holds what was refused. */
  staleTranscript: readonly Message[] | undefined;
  /** Whether the client needs snapshots in any case, since `guard.input` or `beforeRun` changed what it sent. */
  restates: boolean;
  /** The agent's whole state, if the client changed it. */
  state: JsonObject | undefined;
  tools: Tool[];
  forbiddenTools: string[];
  context: Context[];
  forwardedProps: JsonObject;
  /** False when the run only shows approved frontend calls to the app, or has nothing to tell the agent. */
  needsAgent: boolean;
  dropped: Dropped;
  /** The guarded events of a conversation from elsewhere, with which the thread is to begin. */
  imported?: { original: Event[]; shown: Event[] };
}

/** An answer that was already used is reported as such, even while the run that used it is still live. */
export function refuseWhileLive(
  input: RunAgentInput,
  thread: ThreadView,
  runId: string,
  whileRunning: WhileRunning,
): never {
  liveAnswers(input, thread);
  const advice =
    whileRunning === "reject"
      ? 'To send a message during a run, set whileRunning to "queue" or "interrupt", on the agent or in forwardedProps.relay.'
      : "Only new user messages can be queued.";
  const { code, message, extras } = runInProgress(runId);
  throw new RelayError(code, `${message} ${advice}`, extras);
}

export function runInProgress(runId: string, accepted?: true): RelayError {
  return new RelayError(
    "run_in_progress",
    `Run ${quote(runId)} is in progress. Follow it or cancel it first.`,
    {
      details: { runId, accepted },
    },
  );
}

/** Only the first step of `admit`. Given the result, `admit` does not ask the rules' functions a second time. */
export function judgeAnswers(application: Omit<RunApplication, "server">, thread: ThreadView): Judged {
  const { input, agent } = application;
  const entries = liveAnswers(input, thread);
  const fresh = admitMessages(input.messages, thread, agent, new Dropped(agent.untrusted));
  return { ...admitAnswers(entries, fresh, application, thread), ledger: thread.ledger };
}

function admitAnswers(
  entries: ResumeEntry[],
  { users }: NewMessages,
  { input, agent, caller, now, judged }: Omit<RunApplication, "server">,
  { ledger, conversation }: ThreadView,
): Answered {
  if (judged?.ledger === ledger) return judged;
  return answerLocks(entries, {
    ledger,
    agent,
    caller,
    conversation,
    now,
    hasNewUserMessage: users.length > 0,
    cancelsExpired: relayOption(input, "cancelExpired") === true,
  });
}

/** Decides what of a request the agent may see, or refuses it. It changes nothing. */
export function admit(application: RunApplication, thread: ThreadView): Admission {
  const { input, agent, caller, server, screening } = application;
  const dropped = new Dropped(agent.untrusted);
  const entries = liveAnswers(input, thread);
  const fresh = admitMessages(input.messages, thread, agent, dropped);
  const { answers, changes } = admitAnswers(entries, fresh, application, thread);
  const changedState = admitStateOnce(input, fresh, thread, agent, dropped);
  const uiProps = admitUiProps(input.forwardedProps, thread, agent, dropped);

  const news = fresh.users.length + fresh.results.length + answers.length + Object.keys(uiProps).length;
  const bringsNothing = news === 0;
  const isObsoleteAnswer = bringsNothing && triedToAnswer(input, thread);
  const rewind =
    requestedRewind(input) !== undefined
      ? admitRewind(input, fresh, thread, agent, dropped)
      : bringsNothing && !isObsoleteAnswer
        ? admitRegenerate(input, thread, dropped)
        : undefined;
  if (rewind && answers.some(({ decision }) => decision === "approved")) {
    throw new RelayError(
      "invalid_resume",
      "A run cannot both approve and rewind. Cancel the interrupt to rewind.",
    );
  }

  const onlyReleases =
    answers.some(({ decision }) => decision === "approved") &&
    answers.every(({ lock }) => lock.origin === "relay");
  const isIdle = bringsNothing && !rewind;
  // An out-of-date device sends old state. That differs from the thread's, but is not a change by the user.
  const state = isIdle && isStale(input.messages, thread.conversation) ? undefined : changedState;
  if (changedState && !state) dropped.ignore("state", "", "the thread has gone on since");
  const onlyRefusedFiles =
    !rewind && news > 0 && news === fresh.users.filter(({ id }) => dropped.emptied.has(id)).length;
  // An agent that is called with nothing new would act on the last request again, and could repeat a payment.
  const hasNothingToTell =
    onlyRefusedFiles ||
    (isIdle &&
      (isObsoleteAnswer
        ? thread.ledger.unacknowledged.length === 0
        : !state && missedItsTurn(input, thread, dropped)));
  // A rewind removes the calls that results would answer.
  const fitting = fitMessages(rewind ? { ...fresh, results: [] } : fresh, rewind, thread, agent, dropped);
  const { users, results } = screening ? withhold(fitting, screening.withheld, dropped) : fitting;
  const sentIds = new Set(input.messages.map(({ id }) => id));
  const mustRestate =
    dropped.hasRefused ||
    results.some(({ id }) => !sentIds.has(id)) ||
    lacksMessages(input.messages, thread.conversation) ||
    isStale(input.messages, thread.conversation);
  const consumed = ["relay", ...UI_PROPS, ...(entries.length > 0 ? ["command"] : [])];
  return {
    users,
    results,
    answers,
    changes,
    rewind,
    staleTranscript: mustRestate ? input.messages : undefined,
    restates: screening?.restates ?? false,
    state,
    tools: admitTools(input.tools, agent, caller, dropped),
    forbiddenTools: forbiddenTools(input.tools, agent, caller),
    context: admitContext(input.context, server, agent, dropped),
    forwardedProps: { ...uiProps, ...admitProps(input.forwardedProps, consumed, server, agent, dropped) },
    needsAgent: !onlyReleases && !hasNothingToTell,
    dropped,
  };
}

/** Whether the request answers an interrupt, a call or a button, whatever admission made of that. */
function triedToAnswer(
  { resume, messages, forwardedProps }: RunAgentInput,
  { conversation }: ThreadView,
): boolean {
  const last = messages.at(-1);
  const repeatsResult =
    last?.role === "tool" &&
    !conversation.knowsMessage(last.id) &&
    resultCounts(conversation.original.messages).has(last.toolCallId);
  return Boolean(resume?.length) || repeatsResult || sentUiProps(forwardedProps).length > 0;
}

/**
 * Whether a request with nothing new came about by accident: its client is out of date, or all that it added
 * was dropped. A deliberate empty run does not count, nor does a thread with no user message, where nothing can
 * be repeated.
 */
function missedItsTurn({ messages }: RunAgentInput, { conversation }: ThreadView, dropped: Dropped): boolean {
  if (!conversation.original.messages.some(({ role }) => role === "user")) return false;
  const lastStored = messages.findLastIndex(({ id }) => conversation.knowsMessage(id));
  const turnStart = messages.findLastIndex(({ id, role }) => role === "user" && conversation.knowsMessage(id));
  // An app puts its result in place of the agent's placeholder result, which need not be the last message.
  const added = messages.filter(({ role }, index) => index > (role === "tool" ? turnStart : lastStored));
  if (added.some(({ id }) => dropped.messages.has(id))) return true;
  if (!isStale(messages, conversation)) return false;
  const last = messages.at(-1);
  if (last?.role === "user")
    dropped.ignore(
      "message",
      last.id,
      "the thread has gone on since; redo it with forwardedProps.relay.rewindTo",
    );
  return true;
}

/** Stock clients send refused state again with their next message, after the message that it first came with. */
function admitStateOnce(
  input: RunAgentInput,
  fresh: NewMessages,
  thread: ThreadView,
  agent: Agent,
  dropped: Dropped,
): JsonObject | undefined {
  if (isOfErasedThread(input.messages, thread)) {
    if (!jsonEqual(input.state ?? {}, {})) dropped.ignore("state", "", "it is of a thread that was erased");
    return undefined;
  }
  try {
    return admitState(input.state, thread.conversation, agent, dropped);
  } catch (error) {
    if (!(error instanceof RelayError) || fresh.users.length < 2 || agent.untrusted === "reject") throw error;
    dropped.refuse("state", "", error.message, error.code);
    return undefined;
  }
}
