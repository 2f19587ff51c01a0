import type { RunAgentInput } from "@ag-ui/core";
import { isObject, member } from "../../base/json.ts";
import type { Agent } from "../../config/agent.ts";
import type { Exchange } from "../exchange.ts";
import { readRunInput, withBodyClaim } from "../run-body.ts";
import { fileStorer } from "../services/files.ts";
import { submitRun } from "../services/runs.ts";
import { ThreadRefusal } from "../services/session.ts";
import { runOptionsOf } from "../thread-routes.ts";
import { drawsSurfaces, withSurfaces } from "./drawing.ts";
import { withExpiredCancelled } from "./interrupts.ts";
import { type Refusal, refusalStream, wouldWedge } from "./refusals.ts";

export function run(exchange: Exchange): Promise<Response> {
  const { request, runtime } = exchange;
  const agent = exchange.agent();
  return withBodyClaim(exchange, async (claim) =>
    startRun(
      exchange,
      agent,
      await readRunInput(
        request,
        runtime.config.limits,
        claim,
        fileStorer(exchange, agent.key, exchange.cursor()),
      ),
    ),
  );
}

/** A run as the HTTP API takes it, with what CopilotKit's own runtime would add. */
export async function startRun(exchange: Exchange, agent: Agent, input: RunAgentInput): Promise<Response> {
  const response = await submit(exchange, agent, drawsSurfaces(agent) ? withActionLogged(input) : input);
  return withSurfaces(exchange, { agent: agent.key, threadId: input.threadId }, input, response);
}

async function submit(exchange: Exchange, agent: Agent, input: RunAgentInput): Promise<Response> {
  const options = runOptionsOf(exchange);
  try {
    return await submitRun(exchange, agent.key, input, options);
  } catch (thrown) {
    // CopilotKit's first request for a run has no cursor, and reads a stream.
    if (!(thrown instanceof ThreadRefusal) || options.cursor || options.respondAsync) throw thrown;
    const { error } = await thrown.response.clone().json<{ error: Refusal }>();
    const resume = error.code === "interrupt_pending" && withExpiredCancelled(input, error.interrupts ?? []);
    if (resume) return submit(exchange, agent, { ...input, resume });
    const isAsked = /\brefusals-in-chat\b/i.test(exchange.request.headers.get("Prefer") ?? "");
    if (!(agent.copilotkit.refusalsInChat || isAsked) || !wouldWedge(input, error)) throw thrown;
    return refusalStream(exchange, { agent: agent.key, threadId: input.threadId }, input, error);
  }
}

function withActionLogged(input: RunAgentInput): RunAgentInput {
  const { forwardedProps } = input;
  if (!member(forwardedProps, "a2uiAction")) return input;
  const relay = isObject(forwardedProps.relay) ? forwardedProps.relay : {};
  return { ...input, forwardedProps: { ...forwardedProps, relay: { ...relay, logAction: true } } };
}
