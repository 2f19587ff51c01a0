import type { Auditor } from "../audit/auditor.ts";
import type { Agent } from "../config/agent.ts";
import type { Config } from "../config/config.ts";
import { Filters } from "../guard/filters.ts";
import { ownSecrets } from "../guard/policy.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { AgentHeaders } from "../upstream/request.ts";

/** The filters for one call of an agent, which hide the credentials in that call's `headers` too. */
export function filtersFor(
  { agent, headers }: { agent: Agent; headers: AgentHeaders },
  conversation: Conversation,
  config: Config,
  auditor: Auditor,
): Filters {
  return new Filters({
    agent,
    secrets: ownSecrets(config, typeof headers === "function" ? {} : headers),
    shown: () => conversation.shown.messages,
    onSurfaceRefusal: (reason, limit) =>
      auditor.record({ type: "alert", alert: "surface_refused", reason, limit }),
  });
}
