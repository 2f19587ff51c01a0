import { waitUntil } from "cloudflare:workers";
import { PROTOCOL_VERSION, type RunAgentInput } from "@ag-ui/core";
import { quotaError, quotasFor } from "../../../durable-objects/quotas.ts";
import { askBeforeRun, callerInput } from "../../../durable-objects/thread/hooks.ts";
import { admitContext, admitProps, type ServerInput } from "../../admission/context.ts";
import { Dropped } from "../../admission/dropped.ts";
import { Auditor } from "../../audit/auditor.ts";
import { randomHex } from "../../base/digest.ts";
import { RelayError } from "../../base/errors.ts";
import type { Agent } from "../../config/agent.ts";
import { ownerOf } from "../../config/caller.ts";
import { InputGuard } from "../../guard/input-guard.ts";
import { SSE_HEADERS, wholeFrames } from "../../protocol/framing.ts";
import { readRequestAhead } from "../../run/input/read-ahead.ts";
import { guardSuggestionRequest } from "../../run/input/suggestions.ts";
import { dialectOf } from "../../upstream/dialects/index.ts";
import { signingKeys } from "../../upstream/signing-keys.ts";
import { stopOrAlert } from "../../upstream/stop.ts";
import { continueTrace, traceHeadersOf } from "../../upstream/trace.ts";
import type { Exchange } from "../exchange.ts";
import { readRunInput } from "../run-body.ts";
import { SUGGEST_TOOL, suggestionPrompt } from "./suggestion-prompt.ts";
import { runSuggestion } from "./suggestion-run.ts";
import { findSource } from "./suggestion-source.ts";

/** Asks the agent what the user might say next. No thread is made or changed. */
export async function suggest(exchange: Exchange): Promise<Response> {
  const { request, runtime, caller } = exchange;
  const { config } = runtime;
  const agent = exchange.agent();
  if (!agent.suggestions.enabled || agent.plainText || dialectOf(agent).isPromptOnly)
    throw new RelayError(
      "forbidden",
      "Suggestions are off for this agent, by suggestions.enabled, plainText or its dialect.",
    );
  const posted = await readRunInput(request, config.limits);
  const guard = InputGuard.of(agent);
  if (guard) await readRequestAhead(guard, posted);
  const sent = guard ? guardSuggestionRequest(guard, posted, agent) : posted;

  // CopilotKit's own prompt is a user message that shares the throwaway thread's id.
  const clientRequest = sent.messages.find(({ id }) => id === sent.threadId);
  const transcript = sent.messages.filter((message) => message !== clientRequest);
  const source = await findSource(exchange, agent, transcript);
  const { text, most } = suggestionPrompt(agent, source.messages, clientRequest);

  const run = {
    agent: agent.key,
    threadId: source.threadId ?? sent.threadId,
    runId: `suggestion-${randomHex(8)}`,
  };
  const { headers, ...server } = await callerInput(agent, caller, { ...run, sessionId: crypto.randomUUID() });
  // A stored thread's messages were asked about when they were sent.
  const unseen = [
    ...(source.threadId ? [] : source.messages),
    agent.suggestions.clientInstructions && clientRequest,
  ];
  const messages = unseen.flatMap((message) => (message && message.role === "user" ? message : []));
  await askBeforeRun(config, caller, { ...run, messages, suggestion: true });
  const quotas = await quotasFor(runtime, caller);
  await signingKeys(config);
  // Last, since it is the one step that writes.
  const refusal = await runtime.owner(caller).countSuggestion(ownerOf(caller), quotas);
  if (refusal) throw quotaError(refusal, config.limits, quotas);

  const trace = continueTrace(traceHeadersOf(request));
  const input = upstreamInput(sent, agent, server, text, source.state);
  const upstream = { threadId: input.threadId, runId: input.runId };
  const job = {
    run: { agent, caller, upstream, trace, config, freshHeaders: async () => headers },
    post: { input, approvals: [], headers },
    label: { threadId: sent.threadId, runId: sent.runId, traceId: trace.traceId },
    most,
  };
  const auditor = new Auditor(config, runtime.background({ waitUntil }), {
    ...ownerOf(caller),
    ...run,
    traceId: trace.traceId,
  });
  const answering = runSuggestion(job, auditor).then(
    async ({ events, spending: { tokens, ...details }, call }) => {
      if (call.needsStop) waitUntil(stopOrAlert(job.run, call.wasConnected, auditor));
      // A new stub, since one whose object was reset meanwhile stays broken.
      const counting = runtime.owner(caller).countTokens(tokens, agent.key, details);
      await counting.catch((error) => auditor.fault("usage", error));
      return events;
    },
  );
  // CopilotKit hangs up as soon as the user sends something, and the agent's call must be audited even so.
  waitUntil(answering);
  return new Response(wholeFrames(await answering), { headers: SSE_HEADERS });
}

/** The ids are random, so that an agent with its own memory adds nothing to a real thread's. */
function upstreamInput(
  sent: RunAgentInput,
  agent: Agent,
  server: ServerInput,
  prompt: string,
  state: unknown,
): RunAgentInput {
  const dropped = new Dropped(agent.untrusted);
  return {
    threadId: crypto.randomUUID(),
    runId: crypto.randomUUID(),
    protocolVersion: PROTOCOL_VERSION,
    state,
    messages: [{ id: crypto.randomUUID(), role: "user", content: prompt }],
    tools: [SUGGEST_TOOL],
    context: admitContext(sent.context, server, agent, dropped),
    forwardedProps: {
      ...admitProps(sent.forwardedProps, [], server, agent, dropped),
      toolChoice: { type: "function", function: { name: SUGGEST_TOOL.name } },
    },
  };
}
