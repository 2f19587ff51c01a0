import type { Tool } from "@ag-ui/core";
import { type Agent, declaredTools } from "../config/agent.ts";
import { type Caller, missingScopes } from "../config/caller.ts";
import type { Dropped } from "./dropped.ts";

/** The declared frontend tools that this caller may use, as the agent is told of them. */
export function toolsFor(agent: Agent, caller: Caller): Tool[] {
  if (agent.tools === "client" || agent.plainText) return [];
  return agent.tools
    .filter((tool) => missingScopes(caller, tool.scopes).length === 0)
    .map(({ name, description, parameters = { type: "object", properties: {} } }) => ({
      name,
      description,
      parameters,
    }));
}

/** The client only names the tools that it can run. Their descriptions and schemas come from the configuration. */
export function admitTools(sent: readonly Tool[], agent: Agent, caller: Caller, dropped: Dropped): Tool[] {
  if (agent.plainText) {
    for (const { name } of sent) dropped.ignore("tool", name, "plainText is on");
    return [];
  }
  if (agent.tools === "client") return [...sent];
  const allowed = toolsFor(agent, caller);
  const names = new Set(sent.map((tool) => tool.name));
  for (const name of names) {
    if (!allowed.some((tool) => tool.name === name)) {
      dropped.distrust(
        "tool",
        name,
        "it is not among the agent's tools that this user may use",
        "tool_not_allowed",
      );
    }
  }
  return allowed.filter((tool) => names.has(tool.name));
}

/** Frontend tools that this run may not use. An app that has a handler would run a call to one all the same. */
export function forbiddenTools(sent: readonly Tool[], agent: Agent, caller: Caller): string[] {
  const allowed = toolsFor(agent, caller);
  const known = agent.tools === "client" && agent.plainText ? sent : declaredTools(agent);
  return known.map(({ name }) => name).filter((name) => !allowed.some((tool) => tool.name === name));
}
