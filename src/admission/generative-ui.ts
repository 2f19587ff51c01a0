import { type JsonObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { admitAction } from "./a2ui-action.ts";
import type { Dropped } from "./dropped.ts";
import { admitProxiedRequest } from "./mcp-request.ts";
import type { ThreadView } from "./messages.ts";

const ACTION = "a2uiAction";
export const PROXIED_REQUEST = "__proxiedMCPRequest";

/** The forwarded properties that carry a button's action or an embedded MCP app's request. */
export const UI_PROPS = [ACTION, PROXIED_REQUEST];

export function sentUiProps(props: unknown): [string, unknown][] {
  return UI_PROPS.flatMap((key): [string, unknown][] => {
    const value = member(props, key) ?? undefined;
    return value === undefined ? [] : [[key, value]];
  });
}

export function admitUiProps(
  props: unknown,
  { conversation, ledger }: ThreadView,
  agent: Agent,
  dropped: Dropped,
): JsonObject {
  const admitted: JsonObject = {};
  for (const [key, sent] of sentUiProps(props)) {
    // Otherwise a client could put a button in a tool result of its own, and then press it.
    const typed = new Set(ledger.accepted);
    const delivered = conversation.shown.messages.filter(({ id }) => !typed.has(id));
    const verdict = agent.plainText
      ? { refused: "plainText is on" }
      : key === ACTION
        ? admitAction(sent, delivered, agent.guard.a2ui)
        : admitProxiedRequest(sent, agent.guard.mcpApps);
    if ("refused" in verdict) dropped.distrust("forwardedProps", key, verdict.refused, "invalid_input");
    else admitted[key] = "action" in verdict ? verdict.action : verdict.request;
  }
  return admitted;
}
