import type { JsonPatchOperation } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, jsonEqual } from "../base/json.ts";
import { applyPatch } from "../protocol/patch.ts";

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
  let clean = true;
  const patched = applyPatch(shown, changes, (step) => {
    clean &&= guard(step) === step;
  });
  if (clean && jsonEqual(patched, target)) return changes;

  if (!isObject(shown) || !isObject(target)) return undefined;
  const difference = jsonPatch.compare(shown, target).filter((operation) => operation.op !== "_get");
  return jsonEqual(applyPatch(shown, difference), target) ? difference : undefined;
}
