import type { RunAgentInput } from "@ag-ui/core";
import { type Admission, admit, type Judged } from "../../src/admission/admit.ts";
import { awaitsApprovers } from "../../src/admission/answers/owner.ts";
import { emptyThread, type ThreadView } from "../../src/admission/messages.ts";
import { type Screening, withhold } from "../../src/admission/withholding.ts";
import { randomHex } from "../../src/base/digest.ts";
import { RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { Caller } from "../../src/config/caller.ts";
import type { Quotas } from "../../src/config/quotas.ts";
import type { Ledger } from "../../src/protocol/ledger.ts";
import { isPending } from "../../src/protocol/stored-answers.ts";
import { renamingBy } from "../../src/run/thread-name.ts";
import { upstreamId } from "../../src/upstream/ids.ts";
import type { AgentHeaders } from "../../src/upstream/request.ts";
import { signingKeys } from "../../src/upstream/signing-keys.ts";
import type { Trace } from "../../src/upstream/trace.ts";
import type { QuotaRefusal, RunReport, ThreadAddress } from "../contracts.ts";
import { isBudgetSpent, quotaError, quotasFor, withoutBudgets } from "../quotas.ts";
import type { Runtime } from "../runtime.ts";
import { FileLinks } from "./file-links.ts";
import { askAboutAdmission, callerInput } from "./hooks.ts";
import type { Header, StartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

/** A request for a run, from a client or from the queue. */
export interface Submission {
  address: ThreadAddress;
  agent: Agent;
  caller: Caller;
  input: RunAgentInput;
  nonMessageDigest: string | null;
  trace: Trace;
  /** Where its request reached the relay, if it came in one. */
  origin?: string | undefined;
  /** Whether the client holds files' bytes, or URLs that are about to expire, where `input` has references. */
  needsUrls?: boolean;
  screening?: Screening | undefined;
  judged?: Judged | undefined;
}

/** A run that nothing can refuse any more. */
export interface PreparedRun extends Submission {
  header: Header;
  upstreamRunId: string;
  /** A fresh upstream thread id, if this run's rewind takes back what the agent may remember. */
  branch: string | undefined;
  admission: Admission;
  headers: AgentHeaders;
  /** The report of the run that was still live when the Owner was asked, and has ended since. */
  interrupted: RunReport | undefined;
  overBudget: StartedRun["overBudget"];
}

export interface PrepareSteps {
  /** Refuses the run, or changes what was admitted. */
  review?(admission: Admission, headers: AgentHeaders): void;
  /** Throws if the run was cancelled during a wait. */
  requireWanted?(): void;
  /** Ends the live run. It is called only once the request has passed admission, the hooks and the quotas. */
  interrupt?(): void;
}

/**
 * Does all that can fail or must wait, so that a lock is never spent on a run that cannot be sent. If the run
 * interrupts another, that one is ended here, after the last check that could refuse the new one.
 */
export async function prepareRun(
  runtime: Runtime,
  store: ThreadStore | undefined,
  submission: Submission,
  { review, requireWanted, interrupt }: PrepareSteps = {},
): Promise<PreparedRun> {
  const { address, agent, caller, input } = submission;
  const header = store?.header ?? newHeader(address, submission.origin);
  const run = { agent: agent.key, threadId: input.threadId, runId: input.runId };
  const { headers, ...server } = await callerInput(agent, caller, {
    ...run,
    sessionId: header.upstreamThreadId,
  });
  const thread = store ?? emptyThread();
  let { screening } = submission;
  const admitNow = (): Admission =>
    admit({ input, agent, caller, server, now: Date.now(), screening, judged: submission.judged }, thread);
  let admission = admitNow();
  const { answers: stored } = thread.ledger;
  // Such a run is held before it gets here. This is the last word, whatever route it took.
  if (admission.answers.some((answer) => isPending(answer.stored))) throw awaitsApprovers();
  if (caller.actor) refuseAsUser(admission, store);
  review?.(admission, headers);
  const links = new FileLinks(runtime.config, () => store);
  const refused = await askAboutAdmission(
    runtime.config,
    caller,
    run,
    admission,
    thread.conversation,
    (messages) => links.inValue(messages, submission.origin),
  );
  if (refused.length > 0) {
    screening = { withheld: [...(screening?.withheld ?? []), ...refused], restates: true };
    admission = { ...admission, ...withhold(admission, refused, admission.dropped), restates: true };
  }
  const quotas = await quotasFor(runtime, caller);
  await signingKeys(runtime.config);
  requireWanted?.();

  // Last, since it is the one step that counts against a quota.
  const upstreamRunId = upstreamId(header.name, header.incarnation, input.runId);
  const previous = store?.latestRun;
  const owner = runtime.owner(address.owner);
  const renaming = agent.nameThreads ? renamingBy(admission, thread.conversation.shown.messages) : undefined;
  const { refusal, overBudget } = await reserveRun(
    (plan) => owner.reserve(address, upstreamRunId, previous ? reportOf(previous) : null, renaming, plan),
    quotas,
    // A run that interrupts another is admitted again below, and may need the agent then.
    { ...admission, needsAgent: admission.needsAgent || interrupt !== undefined },
    previous,
  );
  if (refusal) throw quotaError(refusal, runtime.config.limits, quotas);
  try {
    requireWanted?.();
    requireSameAnswers(thread, stored);
    if (interrupt) {
      // The thread has grown while the hooks ran, and a request that no longer fits must not end the live run.
      admitNow();
      interrupt();
      admission = admitNow();
    }
  } catch (error) {
    await owner.release(address.name, { run: upstreamRunId, running: false, tokens: 0, neverStarted: true });
    // The reservation had taken the place of the live run's.
    if (store?.latestRun?.status === "running") await owner.release(address.name, reportOf(store.latestRun));
    throw error;
  }
  const branch = admission.rewind?.changesHistory
    ? upstreamId(header.name, `${header.incarnation}.${thread.ledger.upstreamBranches.length + 1}`)
    : undefined;
  const ended = previous?.status === "running" ? store?.latestRun : undefined;
  const interrupted = ended && { ...reportOf(ended), interrupted: undefined };
  return {
    ...submission,
    screening,
    header,
    upstreamRunId,
    branch,
    admission,
    headers,
    interrupted,
    overBudget,
  };
}

/**
 * Token budgets do not hold a run that calls no agent. Nor do they hold one that only answers interrupts, but that
 * works once in a row: an agent that interrupts in every run could otherwise be kept going for ever.
 */
async function reserveRun(
  reserve: (quotas: Quotas) => Promise<QuotaRefusal | null>,
  quotas: Quotas,
  { needsAgent, answers, users, rewind }: Admission,
  previous: StartedRun | undefined,
): Promise<{ refusal: QuotaRefusal | null; overBudget?: StartedRun["overBudget"] }> {
  if (!needsAgent) return { refusal: await reserve(withoutBudgets(quotas)), overBudget: previous?.overBudget };
  const refusal = await reserve(quotas);
  const onlyAnswers = answers.length > 0 && users.length === 0 && !rewind;
  if (!refusal || !isBudgetSpent(refusal, quotas) || !onlyAnswers || previous?.overBudget) return { refusal };
  return { refusal: await reserve(withoutBudgets(quotas)), overBudget: true };
}

/** What only the user can do. An operator may answer the calls of a run that an operator started. */
function refuseAsUser(
  { answers, results, rewind, needsAgent }: Admission,
  store: ThreadStore | undefined,
): void {
  // A run that calls no agent leaves the calls open, and the next would take them for the operator's own.
  const takesCalls = results.length > 0 || (!needsAgent && Boolean(store?.ledger.pendingCalls.length));
  const what = answers.some(({ decision }) => decision === "approved")
    ? "start the run that carries a user's yes. Cancel that interrupt too"
    : takesCalls && !store?.latestRun?.actor
      ? "answer a call that waits for the user's app, or post a run with nothing new meanwhile"
      : rewind && "rewind or regenerate a user's thread";
  if (what) throw new RelayError("forbidden", `An operator cannot ${what}.`);
}

/** An expiry or a cancel needs no mutex, and may have voided an answer while a request waited. */
export function requireSameAnswers({ ledger }: ThreadView, admitted: Ledger["answers"]): void {
  if (ledger.answers !== admitted)
    throw unavailable("The thread's answers changed during this request. Try again.");
}

export function reportOf(run: StartedRun): RunReport {
  const { upstreamRunId, status, startedAt, usage, estimatedTokens, interrupted } = run;
  const spending = { tokens: run.tokens + (estimatedTokens ?? 0), usage, estimatedTokens };
  return { run: upstreamRunId, running: status === "running", status, startedAt, interrupted, ...spending };
}

export function newHeader(address: ThreadAddress, origin: string | undefined): Header {
  const incarnation = randomHex(8);
  return { ...address, incarnation, upstreamThreadId: upstreamId(address.name, incarnation), origin };
}
