import type { Context } from "@ag-ui/core";
import { isObject, type JsonObject } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import type { Dropped } from "./dropped.ts";

/** What the agent's configuration makes of the caller. */
export interface ServerInput {
  context: Context[];
  props: JsonObject;
}

export function admitContext(
  sent: readonly Context[],
  server: ServerInput,
  agent: Agent,
  dropped: Dropped,
): Context[] {
  const allowed = sent.filter(({ description }) => {
    const impersonates = server.context.some((entry) => entry.description === description);
    if (!impersonates && (agent.context === "client" || agent.clientContext.includes(description))) return true;
    dropped.ignore("context", description, impersonates ? "the server sets it" : "it is not in clientContext");
    return false;
  });
  return [...allowed, ...server.context];
}

/** `consumed` names the keys that the relay itself acted on. */
export function admitProps(
  sent: unknown,
  consumed: string[],
  server: ServerInput,
  agent: Agent,
  dropped: Dropped,
): JsonObject {
  const allowed = Object.entries(isObject(sent) ? sent : {}).filter(([key]) => {
    if (agent.forwardedProps.includes(key)) return true;
    if (!consumed.includes(key)) dropped.ignore("forwardedProps", key, "it is not in forwardedProps");
    return false;
  });
  return { ...Object.fromEntries(allowed), ...server.props };
}
