import type { JsonPatchOperation } from "@ag-ui/core";
import jsonPatch from "fast-json-patch";
import { isObject, type JsonObject, member, sameJsonText } from "../base/json.ts";

/**
 * Applies a JSON Patch and leaves `document` as it was; undefined means that the patch does not apply.
 * The result shares every branch the patch did not touch, so that work remembered per object (sizes,
 * redaction) is not repeated. `onCopy` sees each value that a `copy` operation duplicates.
 */
export function applyPatch(
  document: unknown,
  patch: readonly JsonPatchOperation[],
  onCopy?: (value: unknown) => void,
): unknown {
  // Containers made by this call, which later operations may change in place.
  let own = new WeakSet<object>();
  let current = document;
  for (const operation of patch) {
    if (operation.op === "move" || operation.op === "copy") {
      // Spelled out, because a removal can shift the array index that `path` runs through.
      const value = keysOf(operation.from).reduce(childAt, current);
      if (value === undefined) return undefined;
      if (operation.op === "move")
        current = applyOperation(current, { op: "remove", path: operation.from }, own);
      else {
        onCopy?.(value);
        if (typeof value === "object") own = new WeakSet();
      }
      current = applyOperation(current, { op: "add", path: operation.path, value }, own);
    } else current = applyOperation(current, operation, own);
    if (current === undefined) return undefined;
  }
  return current;
}

function applyOperation(document: unknown, operation: JsonPatchOperation, own: WeakSet<object>): unknown {
  const writable = ownAlong(document, keysOf(operation.path), own);
  try {
    return writable === undefined ? undefined : jsonPatch.applyOperation(writable, operation, true).newDocument;
  } catch {
    return undefined;
  }
}

export function keysOf(pointer: string): string[] {
  return pointer.split("/").slice(1).map(jsonPatch.unescapePathComponent);
}

function childAt(parent: unknown, key: string): unknown {
  return Array.isArray(parent) ? (/^\d+$/.test(key) ? parent[Number(key)] : undefined) : member(parent, key);
}

/**
 * Copies the containers that lead to a path's last key, so that they can be changed. Undefined if one is
 * missing or inherited.
 */
function ownAlong(node: unknown, [key, ...rest]: string[], own: WeakSet<object>): unknown {
  if (key === undefined) return node;
  if (!Array.isArray(node) && !isObject(node)) return undefined;
  const container = own.has(node) ? node : Array.isArray(node) ? [...node] : { ...node };
  own.add(container);
  if (rest.length === 0) return container;
  const child = ownAlong(childAt(container, key), rest, own);
  return child !== undefined && Reflect.set(container, Array.isArray(container) ? Number(key) : key, child)
    ? container
    : undefined;
}

/**
 * A patch that turns `from` into `to`, with the keys in the same order. It is short where `to` has only added to
 * lists and changed fields, which is how a graph's state moves from one step to the next.
 */
export function patchBetween(from: unknown, to: unknown): JsonPatchOperation[] {
  const patch: JsonPatchOperation[] = [];
  const compare = (old: unknown, value: unknown, path: string): void => {
    const below = (key: string | number): string => `${path}/${jsonPatch.escapePathComponent(String(key))}`;
    if (old === value) return;
    if (old === undefined) patch.push({ op: "add", path, value });
    else if (Array.isArray(old) && Array.isArray(value) && old.length <= value.length) {
      for (const [index, item] of value.entries())
        if (old[index] !== item) compare(old[index], item, below(index));
    } else if (isObject(old) && isObject(value) && keepsOrder(old, value)) {
      for (const key of Object.keys(old))
        if (!Object.hasOwn(value, key)) patch.push({ op: "remove", path: below(key) });
      for (const [key, child] of Object.entries(value))
        if (member(old, key) !== child) compare(member(old, key), child, below(key));
    } else if (!sameJsonText(old, value)) patch.push({ op: "replace", path, value });
  };
  compare(from, to, "");
  return patch;
}

/** Whether new keys come only after the old ones, and a patch may name them all. */
function keepsOrder(old: JsonObject, value: JsonObject): boolean {
  const keys = Object.keys(value);
  const kept = Object.keys(old).filter((key) => Object.hasOwn(value, key));
  const isBanned = (key: string): boolean => Object.hasOwn(old, key) || Object.hasOwn(value, key);
  return !["__proto__", "constructor"].some(isBanned) && kept.every((key, index) => key === keys[index]);
}
