import type { Exchange } from "../exchange.ts";
import { listAgents } from "../services/agents.ts";

const threadEndpoints = { list: true, inspect: false, mutations: true, realtimeMetadata: false };

/** It has no `licenseStatus`: that is for CopilotKit to grant. */
export function info(exchange: Exchange): Response {
  const agents = listAgents(exchange);
  const drawing = agents.map(({ id }) => id).filter((id) => !exchange.runtime.config.agents.get(id)?.plainText);
  return Response.json({
    version: "agui-relay",
    mode: "sse",
    agents: Object.fromEntries(
      agents.map(({ id, description = "", capabilities }) => [id, { name: id, description, capabilities }]),
    ),
    threadEndpoints,
    singleRoute: { resourceOperations: true, threadEndpoints },
    // Even where they are switched off, or CopilotKit would ask for them in ordinary runs, a new thread each.
    suggestions: true,
    a2ui: { enabled: drawing.length > 0, agents: drawing },
    telemetryDisabled: true,
  });
}
