import type { AgentCapabilities } from "@ag-ui/core";
import { toolsFor } from "../../admission/tools.ts";
import type { Agent } from "../../config/agent.ts";
import { type Caller, missingScopes } from "../../config/caller.ts";
import type { AgentDescription } from "../../wire/owner.ts";
import type { Session } from "./session.ts";

/** The agents that the caller may use. */
export function listAgents({ runtime, caller }: Session): AgentDescription[] {
  return [...runtime.config.agents.values()]
    .filter((agent) => missingScopes(caller, agent.scopes).length === 0)
    .map((agent) => {
      const { key, name = key, description, icon } = agent;
      return { id: key, name, description, icon, capabilities: capabilitiesOf(agent, caller) };
    });
}

/** What the relay itself can vouch for. It does not ask the agent. */
function capabilitiesOf(agent: Agent, caller: Caller): AgentCapabilities {
  const accepts = (family: string): boolean => agent.attachments.types.some((type) => type.startsWith(family));
  return {
    transport: { streaming: true, resumable: true },
    tools: { items: toolsFor(agent, caller), clientProvided: agent.tools === "client" },
    state: { persistentState: true },
    humanInTheLoop: { interrupts: true, approvals: agent.approvals.length > 0 },
    multimodal: {
      input: {
        image: accepts("image/"),
        audio: accepts("audio/"),
        video: accepts("video/"),
        pdf: accepts("application/pdf"),
      },
    },
    // AG-UI has no field for either. `transport.resumable` is about the client's stream, and whether the agent's
    // is resumable is known only from its answer to each run.
    custom: { relay: { whileRunning: agent.whileRunning, rejoinsAgent: "ifResumable" } },
  };
}
