import type { Agent } from "../../config/agent.ts";
import { AG_UI } from "./ag-ui.ts";
import type { Dialect } from "./dialect.ts";
import { FLAT } from "./flat/index.ts";

const DIALECTS: Record<Agent["dialect"], Dialect> = { "ag-ui": AG_UI, flat: FLAT };

export function dialectOf(agent: Pick<Agent, "dialect">): Dialect {
  return DIALECTS[agent.dialect];
}

/** Whether turns that the agent lacks are quoted in its last message. A prompt-only dialect quotes them itself. */
export function quotesHistory(agent: Agent): boolean {
  return agent.history === "prompt" && !dialectOf(agent).isPromptOnly;
}
