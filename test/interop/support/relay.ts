import { deploy } from "../../support/deployment.ts";
import { SET_THEME } from "./model.ts";

/** The bundle in front of an agent, with one frontend tool and one gated server tool. */
export function relayFor(agent, options = {}) {
  return deploy(() => ({
    AGENT_URL: agent.url,
    AGENT_OPTIONS: {
      tools: [SET_THEME],
      approvals: [{ tool: "send_payment", scopes: ["payments:approve"] }],
      ...options,
    },
  }));
}
