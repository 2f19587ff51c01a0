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
import { refusalStream, wouldLeaveChatStuck } from "./refusals.ts";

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
  const response = await submit(exchange, agent, withRelayFlags(input, agent));
  return withSurfaces(exchange, { agent: agent.key, threadId: input.threadId }, input, response);
}

async function submit(exchange: Exchange, agent: Agent, input: RunAgentInput): Promise<Response> {
  const options = runOptionsOf(exchange);
  try {
    return await submitRun(exchange, agent.key, input, options);
  } catch (thrown) {
    // CopilotKit's first request for a run has no cursor, and reads a stream.
    if (!(thrown instanceof ThreadRefusal) || options.cursor || options.respondAsync) throw thrown;
    const error = await thrown.read();
    const isAsked = /\brefusals-in-chat\b/i.test(exchange.request.headers.get("Prefer") ?? "");
    if (!(agent.copilotkit.refusalsInChat || isAsked) || !wouldLeaveChatStuck(input, error)) throw thrown;
    return refusalStream(exchange, { agent: agent.key, threadId: input.threadId }, input, error);
  }
}

/** The thread acts on these. The answers stay as they were sent, so the same body again attaches to its run. */
function withRelayFlags(input: RunAgentInput, agent: Agent): RunAgentInput {
  const props: unknown = input.forwardedProps ?? {};
  const flags = {
    ...(drawsSurfaces(agent) && member(props, "a2uiAction") ? { logAction: true } : {}),
    ...(input.resume?.length ? { cancelExpired: true } : {}),
  };
  if (!isObject(props) || Object.keys(flags).length === 0) return input;
  const relay = isObject(props.relay) ? props.relay : {};
  return { ...input, forwardedProps: { ...props, relay: { ...relay, ...flags } } };
}
