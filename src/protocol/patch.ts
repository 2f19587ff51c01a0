import type { JsonPatchOperation } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, member } from "../base/json.ts";

/**
 * Applies a JSON Patch and leaves `document` as it was; undefined means that the patch does not apply.
 * The result shares every branch the patch did not touch, so that work remembered per object (sizes,
 * redaction) is not repeated. `inspect` sees the document after each operation.
 */
export function applyPatch(
  document: unknown,
  patch: readonly JsonPatchOperation[],
  inspect?: (step: unknown) => void,
): unknown {
  let current = document;
  for (const operation of patch) {
    current = applyOperation(current, operation);
    if (current === undefined) return undefined;
    inspect?.(current);
  }
  return current;
}

function applyOperation(document: unknown, operation: JsonPatchOperation): unknown {
  if (typeof document !== "object" && operation.path !== "") return undefined;
  if (operation.op === "move" || operation.op === "copy") {
    // Spelled out, because a removal can shift the array index that `path` runs through.
    const value = keysOf(operation.from).reduce(childAt, document);
    if (value === undefined) return undefined;
    const rest =
      operation.op === "move" ? applyOperation(document, { op: "remove", path: operation.from }) : document;
    return applyOperation(rest, { op: "add", path: operation.path, value });
  }
  const copy = copyAlong(document, keysOf(operation.path));
  try {
    return copy === undefined ? undefined : jsonPatch.applyOperation(copy, operation, true).newDocument;
  } catch {
    return undefined;
  }
}

function keysOf(pointer: string): string[] {
  return pointer.split("/").slice(1).map(jsonPatch.unescapePathComponent);
}

function childAt(parent: unknown, key: string): unknown {
  return Array.isArray(parent) ? (/^\d+$/.test(key) ? parent[Number(key)] : undefined) : member(parent, key);
}

/** Copies the containers that lead to a path's last key. Undefined if one is missing or inherited. */
function copyAlong(node: unknown, [key, ...rest]: string[]): unknown {
  if (key === undefined) return node;
  if (!Array.isArray(node) && !isObject(node)) return undefined;
  if (rest.length === 0) return Array.isArray(node) ? [...node] : { ...node };
  const child = copyAlong(childAt(node, key), rest);
  if (child === undefined) return undefined;
  return Array.isArray(node) ? node.with(Number(key), child) : { ...node, [key]: child };
}
