import type { RunAgentInput } from "@ag-ui/core";
import { type Admission, admit } from "../../src/admission/admit.ts";
import { randomHex } from "../../src/base/digest.ts";
import { RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { Caller } from "../../src/config/caller.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { emptyLedger } from "../../src/protocol/ledger.ts";
import { upstreamId } from "../../src/upstream/ids.ts";
import type { AgentHeaders } from "../../src/upstream/request.ts";
import { type SigningKeys, signingKeys } from "../../src/upstream/signing-keys.ts";
import type { Trace } from "../../src/upstream/trace.ts";
import type { QuotaRefusal, RunReport, ThreadAddress } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import { askBeforeRun, callerInput } from "./hooks.ts";
import type { Journal } from "./journal.ts";
import type { Header, RunRecord } from "./records.ts";

export interface RunPost {
  address: ThreadAddress;
  agent: Agent;
  caller: Caller;
  input: RunAgentInput;
  nonMessageDigest: string | null;
  trace: Trace;
}

/** A run that nothing can refuse any more. It lasts as long as the run, so it has no copy of the transcript. */
export interface PreparedRun extends Omit<RunPost, "input"> {
  input: Pick<RunAgentInput, "threadId" | "runId" | "state">;
  header: Header;
  upstreamRunId: string;
  /** A fresh upstream thread id, if this run's rewind takes back what the agent may remember. */
  branch: string | undefined;
  admission: Admission;
  headers: AgentHeaders;
  keys: SigningKeys;
}

const QUOTA_ADVICE = {
  runsPerMinute: "Wait, then try again.",
  suggestionsPerMinute: "Wait, then try again.",
  concurrentRuns: "Wait for a run to end, or cancel one.",
  threads: "Erase a thread first.",
  tokensPerDay: "The count starts again at midnight UTC.",
};

/** Does all that can fail or must wait, so that a lock is never spent on a run that cannot be sent. */
export async function prepareRun(
  runtime: Runtime,
  journal: Journal | undefined,
  post: RunPost,
): Promise<PreparedRun> {
  const { address, agent, caller, input } = post;
  const header = journal?.header ?? (await newHeader(address));
  const run = { agent: agent.key, threadId: input.threadId, runId: input.runId };
  const { headers, ...server } = await callerInput(agent, caller, {
    ...run,
    sessionId: header.upstreamThreadId,
  });
  const thread = journal ?? { conversation: new Conversation(), ledger: emptyLedger() };
  const admission = admit({ input, agent, caller, server, now: Date.now() }, thread);
  await askBeforeRun(runtime.config, caller, run);

  const keys = await signingKeys(runtime.config);
  const upstreamRunId = await upstreamId(header.name, header.incarnation, input.runId);
  const branch = admission.rewind?.changesHistory
    ? await upstreamId(header.name, `${header.incarnation}.${thread.ledger.upstreamBranches.length + 1}`)
    : undefined;
  // Last, since it is the one step that writes: the Owner lists a thread before the thread stores anything.
  const owner = await runtime.owner(address.owner);
  const refusal = await owner.reserve(address, upstreamRunId, reportOf(journal?.latestRun));
  if (refusal) throw quotaError(refusal, runtime.config.limits);
  const { threadId, runId, state } = input;
  return {
    ...post,
    input: { threadId, runId, state },
    header,
    upstreamRunId,
    branch,
    admission,
    headers,
    keys,
  };
}

export function reportOf(run: RunRecord | undefined): RunReport | null {
  return run ? { run: run.upstreamRunId, running: run.status === "running", tokens: run.tokens } : null;
}

async function newHeader(address: ThreadAddress): Promise<Header> {
  const incarnation = randomHex(8);
  return { ...address, incarnation, upstreamThreadId: await upstreamId(address.name, incarnation) };
}

export function quotaError({ limit, retryAfterSeconds }: QuotaRefusal, limits: Limits): RelayError {
  if (limit === "erasing") return unavailable("This thread is being erased. Try again in a moment.");
  return new RelayError(
    "rate_limited",
    `You have reached ${citeLimit(limits, limit)}. ${QUOTA_ADVICE[limit]}`,
    {
      details: { limit },
      headers: { "Retry-After": String(retryAfterSeconds) },
    },
  );
}
