import type { JsonPatchOperation } from "@ag-ui/core";
import { isObject, type JsonObject, jsonEqual, measureJson } from "../base/json.ts";
import { applyPatch, keysOf } from "./patch.ts";

type Container = JsonObject | unknown[];

/** One key of a path. */
export interface PathStep {
  key: string;
  inArray: boolean;
}

/** What a patch would do. */
export interface Preview {
  /** For each operation, its path and what lay there. */
  edits: { operation: JsonPatchOperation; steps: PathStep[]; old: unknown }[];
  /** No less than the length of the patched document's JSON, and than what the patch adds to that. */
  chars: number;
  growth: number;
  /** Of the most deeply nested value that the patch adds. */
  depth: number;
}

const INDEX = /^(?:0|[1-9]\d{0,8})$/;
/** Whether a patch may name these is left to the library. */
const PROTOTYPE_KEYS = new Set(["__proto__", "constructor", "prototype"]);

/**
 * A state, or an activity's content, that takes a small patch in time that follows the patch. The first patch to reach a container copies it,
 * and later ones change that copy in place. Reading `value` gives the copies up, so what it returns never changes.
 */
export class PatchedDocument {
  #root: unknown;
  #copies: WeakSet<object> | undefined;
  #chars: number | undefined;

  constructor(value: unknown) {
    this.#root = value;
  }

  get value(): unknown {
    this.#copies = undefined;
    this.#chars = undefined;
    return this.#root;
  }

  /** The same, but the next patch may change it. */
  get changing(): unknown {
    return this.#root;
  }

  /** Undefined if the patch does not apply, or is not a plain one: it moves, copies or replaces the whole. */
  preview(patch: readonly JsonPatchOperation[]): Preview | undefined {
    const chars = this.#chars ?? measureJson(this.value).chars;
    this.#chars = chars;
    const undo: (() => void)[] = [];
    const preview = this.#edit(patch, undo);
    for (const step of undo.reverse()) step();
    return preview && { ...preview, chars: chars + preview.growth };
  }

  /** A patch that does not apply changes nothing. */
  apply(patch: readonly JsonPatchOperation[]): void {
    if (this.applyPlain(patch)) return;
    const patched = applyPatch(this.value, patch);
    if (patched !== undefined) this.#root = patched;
  }

  /** False, having changed nothing, if `preview` would give nothing. */
  applyPlain(patch: readonly JsonPatchOperation[]): boolean {
    const undo: (() => void)[] = [];
    const done = this.#edit(patch, undo);
    if (!done) for (const step of undo.reverse()) step();
    else if (this.#chars !== undefined) this.#chars += done.growth;
    return done !== undefined;
  }

  #edit(patch: readonly JsonPatchOperation[], undo: (() => void)[]): Omit<Preview, "chars"> | undefined {
    const preview: Omit<Preview, "chars"> = { edits: [], growth: 0, depth: 0 };
    for (const operation of patch) {
      if (operation.op === "move" || operation.op === "copy" || !operation.path.startsWith("/"))
        return undefined;
      const place = this.#placeOf(keysOf(operation.path));
      const value: unknown = operation.op === "remove" ? null : operation.value;
      if (!place || value === undefined) return undefined;
      const { parent, key, steps } = place;
      const isInsertion = operation.op === "add" && Array.isArray(parent);
      const old = isInsertion ? undefined : childOf(parent, key);
      if (operation.op !== "add" && old === undefined) return undefined;
      preview.edits.push({ operation, steps, old });
      if (operation.op === "test") {
        if (jsonEqual(old, value)) continue;
        return undefined;
      }
      const reverse = change(parent, key, operation.op === "remove" ? undefined : value, old);
      if (!reverse) return undefined;
      undo.push(reverse);
      // Not by `measureJson`, which would remember the size of a copy that may change again.
      if (old !== undefined) preview.growth -= JSON.stringify(old).length;
      if (operation.op === "remove") continue;
      const added = measureJson(value);
      preview.growth += added.chars + (old === undefined ? JSON.stringify(key).length + ":,".length : 0);
      preview.depth = Math.max(preview.depth, steps.length + added.depth);
    }
    return preview;
  }

  /** The container of a path's last key, as a copy that may be changed. */
  #placeOf(keys: string[]): { parent: Container; key: string; steps: PathStep[] } | undefined {
    let parent = this.#copyOf(this.#root);
    if (parent) this.#root = parent;
    const steps: PathStep[] = [];
    for (const key of keys) {
      if (!parent || PROTOTYPE_KEYS.has(key)) return undefined;
      if (steps.push({ key, inArray: Array.isArray(parent) }) === keys.length) return { parent, key, steps };
      const child = this.#copyOf(childOf(parent, key));
      if (child) Reflect.set(parent, key, child);
      parent = child;
    }
    return undefined;
  }

  #copyOf(value: unknown): Container | undefined {
    if (!Array.isArray(value) && !isObject(value)) return undefined;
    this.#copies ??= new WeakSet();
    if (this.#copies.has(value)) return value;
    const copy = Array.isArray(value) ? [...value] : { ...value };
    this.#copies.add(copy);
    return copy;
  }
}

function childOf(parent: Container, key: string): unknown {
  if (Array.isArray(parent)) return INDEX.test(key) ? parent[Number(key)] : undefined;
  return Object.hasOwn(parent, key) ? parent[key] : undefined;
}

/** Puts `value` in the place of `old`, either of which may be absent. Returns how to undo that, if it could. */
function change(parent: Container, key: string, value: unknown, old: unknown): (() => void) | undefined {
  if (!Array.isArray(parent)) {
    const put = (content: unknown): void => {
      if (content === undefined) delete parent[key];
      else parent[key] = content;
    };
    put(value);
    return () => put(old);
  }
  const index = key === "-" ? parent.length : Number(key);
  if (!(key === "-" || INDEX.test(key)) || index > parent.length) return undefined;
  const added = value === undefined ? [] : [value];
  const removed = parent.splice(index, old === undefined ? 0 : 1, ...added);
  return () => parent.splice(index, added.length, ...removed);
}
