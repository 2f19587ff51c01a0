import type { JsonPatchOperation } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, jsonEqual } from "../base/json.ts";
import { applyPatch } from "../protocol/patch.ts";
import type { Preview } from "../protocol/patched-document.ts";
import type { Redactor } from "./redactor.ts";

/** Each step of the agent's patch is guarded in turn, so a longer one is cheaper to replace. */
const CHECKED_OPERATIONS = 8;

/**
 * Guards each value of a patch as it would be guarded in the whole document, without reading the rest of that.
 * `preview` tries a patch on what clients hold. Undefined if it is not a plain one, or names a key that they do not
 * see as it is.
 */
export function guardPlainPatch(
  agentPatch: readonly JsonPatchOperation[],
  preview: (patch: JsonPatchOperation[]) => Preview | undefined,
  values: Redactor,
): JsonPatchOperation[] | undefined {
  const edits = preview(agentPatch.filter((operation) => operation.op !== "test"))?.edits;
  if (!edits) return undefined;
  const guarded: JsonPatchOperation[] = [];
  for (const { operation, steps, old } of edits) {
    const given: unknown = "value" in operation ? operation.value : null;
    const value = values.valueAt(steps, given);
    if (value === undefined) return undefined;
    if (value === given || !("value" in operation)) guarded.push(operation);
    // One secret in the place of another changes nothing that clients see.
    else if (value !== old || edits.length > 1) guarded.push({ ...operation, value });
  }
  return guarded;
}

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
