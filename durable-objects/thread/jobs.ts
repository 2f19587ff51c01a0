import { z } from "zod";
import { seal, unseal } from "../../src/base/seal.ts";
import type { Agent } from "../../src/config/agent.ts";
import type { Config } from "../../src/config/config.ts";
import { notRejoined } from "../../src/upstream/diagnosis.ts";
import type { AgentRun } from "../../src/upstream/request.ts";
import { headersFor } from "./hooks.ts";
import type { Header, RunningJob, StartedRun } from "./records.ts";

/** The run as its agent knows it. */
export function agentRunOf(
  config: Config,
  agent: Agent,
  header: Header,
  run: StartedRun,
  job: RunningJob,
): AgentRun {
  const { caller, trace, upstreamThreadId, isAnswer } = job;
  const { threadId, upstreamThreadId: sessionId } = header;
  return {
    agent,
    caller,
    trace,
    config,
    isAnswer,
    upstream: { threadId: upstreamThreadId, runId: run.upstreamRunId },
    freshHeaders: () => headersFor(agent, caller, { agent: agent.key, threadId, runId: run.runId, sessionId }),
  };
}

export function sealSecrets(secrets: string[], { signingKey }: Config): Promise<string> {
  return seal({ secrets }, signingKey[0].d ?? "", "job");
}

/** Any key that is listed with its private part may have sealed them, since a deploy can rotate keys. */
export function unsealSecrets(sealed: string, { signingKey }: Config): Promise<string[]> {
  return Promise.any(signingKey.flatMap(({ d }) => (d ? unseal(sealed, d, "job") : []))).then(
    ({ secrets }) => z.array(z.string()).parse(secrets),
    () => {
      throw notRejoined("reset", "The signing key that it started with is gone.");
    },
  );
}
