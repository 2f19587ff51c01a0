import type { ReactNode } from "react";
import type { Subagent } from "../../hooks.ts";
import { Scope, type ViewerOptions } from "../scope.ts";
import { SubagentItems } from "./items.tsx";
import { outline } from "./outline.ts";

export interface SubagentCardProps extends ViewerOptions {
  /** One of the hook's `subagents` or `earlierSubagents`, or of their `children`. */
  subagent: Subagent;
}

/**
 * One subagent: its status, its messages and calls, and the subagents that it started. `RunViewer` draws these
 * itself, so this is for a layout of your own.
 *
 * @example
 * relay.subagents.map((subagent) => <SubagentCard key={subagent.id} relay={relay} subagent={subagent} />);
 */
export function SubagentCard({ subagent, ...options }: SubagentCardProps): ReactNode {
  return (
    <Scope.Provider value={options}>
      <SubagentItems subagent={subagent} items={outline(options.relay).get(subagent.id) ?? []} />
    </Scope.Provider>
  );
}
