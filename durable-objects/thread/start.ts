import type { Event } from "@ag-ui/core";
import { PROXIED_REQUEST } from "../../src/admission/generative-ui.ts";
import { appInputOf } from "../../src/admission/queue.ts";
import { withheldIds } from "../../src/admission/withholding.ts";
import { digestJson, randomHex } from "../../src/base/digest.ts";
import { jsonEqual } from "../../src/base/json.ts";
import type { Filters } from "../../src/guard/filters.ts";
import { withActionLog } from "../../src/run/action-log.ts";
import { agentInput } from "../../src/run/agent-input.ts";
import type { ConversationWriter } from "../../src/run/conversation-writer.ts";
import { type CallDecision, decisionsOf, summariseDecisions } from "../../src/run/decisions.ts";
import { openRun } from "../../src/run/opening.ts";
import { dialectOf } from "../../src/upstream/dialects/index.ts";
import { lastSaidResumable } from "../../src/upstream/last-answers.ts";
import type { AgentPost } from "../../src/upstream/request.ts";
import type { PreparedRun } from "./prepare.ts";
import type { RunningJob, StartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

export interface Start {
  run: StartedRun;
  job: RunningJob;
  post: AgentPost;
  decisions: CallDecision[];
}

/** Writes a run's opening, its spent locks, its record and its job. Call it inside one transaction. */
export function writeStart(store: ThreadStore, prepared: PreparedRun, filters: Filters): Start {
  const { agent, admission, input, caller, trace, branch, headers, upstreamRunId } = prepared;
  const { ledger: before, latestRun: previous, conversation, log } = store;
  const label = {
    threadId: input.threadId,
    runId: input.runId,
    traceId: trace.traceId,
    actor: caller.actor?.subject,
  };
  const upstream = { threadId: branch ?? store.upstreamThreadId, runId: upstreamRunId };
  const seed = randomHex(12);
  const startsAfter = log.head;
  const unlogged: string[] = [];
  const writer: ConversationWriter = {
    conversation,
    show: (event) => store.show(event),
    remember(event: Event): void {
      if (!agent.keepOriginals) unlogged.push(JSON.stringify(event));
      store.remember(event);
    },
  };
  store.keepsOriginals = agent.keepOriginals;
  const ledger = openRun(writer, before, {
    label,
    seed,
    admission,
    agent,
    filters,
    branch,
    clientState: input.state,
    messagesWithoutUrls: prepared.needsUrls ? input.messages : undefined,
  });
  store.flush();

  const decisions = decisionsOf(admission.answers, conversation, ledger);
  const forAgent = agentInput({
    ...upstream,
    agent,
    admission,
    original: conversation.original,
    before,
    ledger,
  });
  // CopilotKit sends a button's action again with the results of the frontend calls that it led to.
  const isRepeat = previous?.status === "completed" && previous.nonMessageDigest === prepared.nonMessageDigest;
  const post = {
    input:
      isRepeat && admission.results.length > 0
        ? forAgent
        : withActionLog(forAgent, input, agent, conversation.shown.messages),
    approvals: decisions.filter(({ signed }) => signed),
    headers,
  };
  const run: StartedRun = {
    runId: label.runId,
    number: store.run(label.runId)?.number ?? store.nextRunNumber,
    traceId: label.traceId,
    actor: label.actor,
    status: "running",
    messageIds: [...admission.results, ...admission.users].map(({ id }) => id),
    rewindTo: admission.rewind?.messageId,
    keptDigest: admission.rewind?.kept && digestJson(admission.rewind.kept.content),
    withheldIds: prepared.screening && withheldIds(prepared.screening.withheld),
    nonMessageDigest: prepared.nonMessageDigest,
    // The Owner tells a run that it has counted by this, so no two are the same.
    startedAt: Math.max(Date.now(), (previous?.startedAt ?? 0) + 1),
    upstreamRunId,
    trace: trace.spanId ? trace : undefined,
    startsAfter,
    openedAt: log.head,
    endsAt: null,
    tokens: 0,
    interrupted: prepared.interrupted,
    overBudget: prepared.overBudget,
    isEager: agent.delivery === "eager" || undefined,
    resumable: previous?.resumable || (lastSaidResumable(agent) ?? previous?.resumable),
    decisions: summariseDecisions(admission.answers),
  };
  const requests = dialectOf(agent).requests(post.input);
  const job: RunningJob = {
    caller,
    trace,
    upstreamThreadId: upstream.threadId,
    isAnswer: requests.at(-1)?.isAnswer,
    appInput: appInputOf(input, admission, agent),
    settings: {
      seed,
      forbiddenTools: admission.forbiddenTools,
      // An answer's payload may be a one-time code, and the pipeline has no use for it.
      answers: admission.answers.map(({ payload: _payload, stored: _stored, ...answer }) => answer),
      defersMessages: dialectOf(agent).defersMessages(post.input),
      servesMcpApp: PROXIED_REQUEST in admission.forwardedProps,
      clientHasThread: jsonEqual(input.messages, conversation.shown.messages),
    },
    opening: agent.keepOriginals ? null : unlogged,
  };
  // Two kinds of job are stored only once the agent has answered. One holds a `headers` hook's secrets, which cannot
  // be sealed in a transaction. The other has several requests, and a GET could get the answer to the wrong one.
  const canRejoin =
    run.resumable && admission.needsAgent && typeof agent.headers !== "function" && requests.length === 1;
  store.start(run, ledger, canRejoin ? job : undefined);
  return { run, job, post, decisions };
}
