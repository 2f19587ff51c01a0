import { type Event, EventType, type RunAgentInput } from "@ag-ui/core";
import { Auditor } from "../../audit/auditor.ts";
import { randomHex } from "../../base/digest.ts";
import type { Agent } from "../../config/agent.ts";
import { type Config, parseConfig } from "../../config/config.ts";
import { ASSERTION_HEADER } from "../../protocol/assertion.ts";
import { Conversation } from "../../protocol/conversation.ts";
import type { TerminalEvent } from "../../protocol/events.ts";
import { emptyLedger } from "../../protocol/ledger.ts";
import type { RunCounts } from "../../run/audit.ts";
import { filtersFor } from "../../run/filters.ts";
import { RunPipeline } from "../../run/pipeline.ts";
import { AgentCall } from "../../upstream/call.ts";
import { postRequests } from "../../upstream/request.ts";
import { saysResumable } from "../../upstream/send.ts";
import { signingKeys } from "../../upstream/signing-keys.ts";
import { stopAgentRun } from "../../upstream/stop.ts";
import { continueTrace } from "../../upstream/trace.ts";
import { type Answer, readAnswer } from "../http.ts";
import { signingKey, tokenSecret } from "../keys.ts";
import type { AgentOptions } from "./options.ts";
import { isToken } from "./pace.ts";
import { type Rejoining, tryRejoining } from "./rejoining.ts";

const DOCTOR = "agui-relay-doctor";

export interface Attempt {
  dialect: Agent["dialect"];
  /** Whose key signs the assertion. A stranger's is made for the occasion. */
  signer: "nobody" | "relay" | "stranger";
}

/** What one request came to. */
export interface Trial extends Attempt {
  /** How the relay would have ended the run. */
  terminal: TerminalEvent;
  counts: RunCounts;
  /** Milliseconds from the request to each delta of text or reasoning. */
  arrivals: number[];
  /** Whether the run ended on `finishGraceMs`, with the body still open. */
  stayedOpen: boolean;
  isAccepted: boolean;
  /** The answer, if its status was not 2xx. */
  refusal?: Answer;
  networkError?: unknown;
  /** If the agent said that it is resumable, and its answer was read to the end. */
  rejoining: Rejoining | undefined;
}

/** A relay's configuration for this one agent. Rejects if the options make none. */
export async function configure(options: AgentOptions, { dialect, signer }: Attempt): Promise<Config> {
  const { url, audience, issuer, key, headers, timeoutMs } = options;
  const limits = { connectMs: timeoutMs, silenceMs: timeoutMs, runMs: timeoutMs, rejoinMs: timeoutMs };
  const config = parseConfig({
    edition: 2,
    auth: [{ issuer: DOCTOR, audience: DOCTOR, secret: tokenSecret() }],
    signingKey: signer === "relay" ? key : signingKey(),
    issuer,
    agents: { default: { url: url.href, dialect, audience, headers, limits } },
  });
  await signingKeys(config);
  return config;
}

/** One run through the relay's own request, repairs and limits, so that the verdict is the one it would reach. */
export async function tryAgent(options: AgentOptions, attempt: Attempt): Promise<Trial> {
  const config = await configure(options, attempt);
  const configured = config.agents.get("default");
  if (!configured) throw new Error("The doctor's configuration has no agent.");
  const seen: Pick<Trial, "arrivals" | "stayedOpen" | "isAccepted" | "refusal" | "networkError"> = {
    arrivals: [],
    stayedOpen: false,
    isAccepted: false,
  };
  let sentAt = 0;
  let isResumable = false;

  // The relay keeps an agent's error bodies from its clients. Here they are what explains a failure.
  async function observedFetch(request: Request): Promise<Response> {
    if (request.method !== "POST") return fetch(request);
    if (attempt.signer === "nobody") request.headers.delete(ASSERTION_HEADER);
    sentAt = performance.now();
    const response = await fetch(request).catch((error) => {
      if (!request.signal.aborted) seen.networkError = error;
      throw error;
    });
    seen.isAccepted = response.ok;
    isResumable = saysResumable(response);
    if (response.ok) return response;
    seen.refusal = await readAnswer(response);
    return new Response(null, { status: response.status });
  }

  const agent = { ...configured, service: { fetch: observedFetch } };
  const { headers } = options;
  const ids = { threadId: crypto.randomUUID(), runId: crypto.randomUUID() };
  const trace = continueTrace({ traceparent: null });
  const messages = [{ id: crypto.randomUUID(), role: "user", content: options.prompt } as const];
  const input: RunAgentInput = { ...ids, messages, state: {}, tools: [], context: [], forwardedProps: {} };
  const conversation = new Conversation();
  const opening: Event = { type: EventType.RUN_STARTED, ...ids, input };
  conversation.remember(opening);
  conversation.show(opening);
  const auditor = new Auditor({ ...config, onAudit() {} }, { waitUntil() {} });
  const run = new RunPipeline({
    writer: {
      conversation,
      remember(event) {
        if (isToken(event.type)) seen.arrivals.push(performance.now() - sentAt);
        conversation.remember(event);
      },
      show: (event) => conversation.show(event),
    },
    ledger: { ...emptyLedger(), accepted: messages.map(({ id }) => id) },
    label: { ...ids, traceId: trace.traceId },
    upstream: ids,
    agent,
    filters: filtersFor({ agent, headers }, conversation, config, auditor),
    seed: randomHex(12),
    forbiddenTools: [],
    servesMcpApp: false,
  });

  const caller = { issuer: DOCTOR, subject: DOCTOR, scopes: [], expiresAt: 0, claims: {} };
  const agentRun = { agent, caller, upstream: ids, trace, config, freshHeaders: async () => headers };
  const call = new AgentCall(agentRun, run);
  const end = await call.post(() => postRequests(agentRun, { input, headers, approvals: [] }));
  seen.stayedOpen = end.cause === "deadline";
  const isRead = end.cause === "body" || end.cause === "deadline";
  const rejoining = isResumable && isRead ? await tryRejoining(agentRun, run.lastFrameId) : undefined;
  // If this fails, the agent's kit stops the run once nobody has rejoined it.
  if (call.needsStop && !rejoining) await stopAgentRun(agentRun);
  const { terminal } = run.close(end, auditor);
  return { ...attempt, ...seen, rejoining, terminal, counts: run.counts };
}
