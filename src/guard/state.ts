import type { JsonPatchOperation } from "@ag-ui/core";
import { isObject } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { keysOf } from "../protocol/patch.ts";
import type { Transcript } from "../protocol/transcript.ts";
import type { Filters } from "./filters.ts";
import { guardPlainPatch } from "./patches.ts";

/** ADK's bookkeeping. It holds the agent's thread id and the context that the server gave it. */
const ADK_PREFIX = "_ag_ui_";

/** What clients may see of an agent's state. */
export function guardState(state: unknown, filters: Filters): unknown {
  return filters.at("data").values.value(withoutHiddenKeys(state, filters.agent));
}

/** The same value if it has none. */
export function withoutHiddenKeys(state: unknown, agent: Agent): unknown {
  if (!isObject(state) || !Object.keys(state).some((key) => isHidden(key, agent))) return state;
  return Object.fromEntries(Object.entries(state).filter(([key]) => !isHidden(key, agent)));
}

export function changesHiddenKey({ path }: JsonPatchOperation, agent: Agent): boolean {
  const [key] = keysOf(path);
  return key !== undefined && isHidden(key, agent);
}

/** A plain patch as clients may see it. Undefined for any other. */
export function guardStatePatch(
  patch: readonly JsonPatchOperation[],
  shown: Transcript,
  filters: Filters,
): JsonPatchOperation[] | undefined {
  if (!shown.hasObjectState) return undefined;
  // A move or a copy may take a value out of a hidden key, or into one.
  const visible = patch.filter(
    (operation) => "from" in operation || !changesHiddenKey(operation, filters.agent),
  );
  return guardPlainPatch(visible, (changes) => shown.previewPatch(changes), filters.at("data").values);
}

function isHidden(key: string, agent: Agent): boolean {
  return agent.state.hidden.includes(key) || key.startsWith(ADK_PREFIX);
}
