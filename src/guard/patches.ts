import type { JsonPatchOperation } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, jsonEqual } from "../base/json.ts";
import { applyPatch } from "../protocol/patch.ts";

/** Each step of the agent's patch is guarded in turn, so a longer one is cheaper to replace. */
const CHECKED_OPERATIONS = 8;

/**
 * A patch that takes clients from `shown` to `target`, or nothing if only a snapshot can. The agent's
 * own is used where it does that without passing through anything that `guard` would change.
 */
export function guardPatch(
  agentPatch: readonly JsonPatchOperation[],
  shown: unknown,
  target: unknown,
  guard: (document: unknown) => unknown,
): JsonPatchOperation[] | undefined {
  const changes = agentPatch.filter((operation) => operation.op !== "test");
  if (changes.length <= CHECKED_OPERATIONS && jsonEqual(applyCleanly(shown, changes, guard), target))
    return changes;

  if (!isObject(shown) || !isObject(target)) return undefined;
  const difference = jsonPatch.compare(shown, target).filter((operation) => operation.op !== "_get");
  return jsonEqual(applyPatch(shown, difference), target) ? difference : undefined;
}

function applyCleanly(
  document: unknown,
  patch: JsonPatchOperation[],
  guard: (document: unknown) => unknown,
): unknown {
  let current = document;
  for (const operation of patch) {
    current = applyPatch(current, [operation]);
    if (current === undefined || guard(current) !== current) return undefined;
  }
  return current;
}
