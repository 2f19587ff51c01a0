export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reads a member without reaching the prototype, for keys that others choose. */
export function member(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function jsonEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => jsonEqual(item, right[index]));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const keys = writtenKeys(left);
  return (
    keys.length === writtenKeys(right).length && keys.every((key) => jsonEqual(left[key], member(right, key)))
  );
}

/** JSON leaves out a member that is undefined, so a value must equal its copy from storage. */
function writtenKeys(object: JsonObject): string[] {
  return Object.keys(object).filter((key) => object[key] !== undefined);
}

/** Whether two values have the same JSON text. Unlike `jsonEqual`, it minds the order of keys. */
export function sameJsonText(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  if (Array.isArray(left) && Array.isArray(right))
    return left.length === right.length && left.every((item, index) => sameJsonText(item, right[index]));
  if (!isObject(left) || !isObject(right)) return false;
  const [keys, others] = [writtenKeys(left), writtenKeys(right)];
  return (
    keys.length === others.length &&
    keys.every((key, index) => key === others[index] && sameJsonText(left[key], right[key]))
  );
}

/** The JSON Canonicalization Scheme of RFC 8785, whose strings and numbers are those of `JSON.stringify`. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const members = writtenKeys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

export interface JsonExtent {
  chars: number;
  depth: number;
}

const DEEPER_THAN_ANY_LIMIT = 1024;
const extents = new WeakMap<object, JsonExtent>();

/** A value's serialised length and nesting. Remembered per object, so pass only values that never change. */
export function measureJson(value: unknown, level = 0): JsonExtent {
  if (typeof value !== "object" || value === null)
    return { chars: JSON.stringify(value ?? null).length, depth: 0 };
  if (level > DEEPER_THAN_ANY_LIMIT) return { chars: 0, depth: Number.POSITIVE_INFINITY };
  let extent = extents.get(value);
  if (extent) return extent;
  // Each child adds one character below: an object's colon, or an array's comma or closing bracket.
  const frame = Array.isArray(value) ? (value.length > 0 ? 1 : 2) : JSON.stringify(Object.keys(value)).length;
  extent = { chars: frame, depth: 1 };
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    const { chars, depth } = measureJson(child, level + 1);
    extent.chars += chars + 1;
    extent.depth = Math.max(extent.depth, depth + 1);
  }
  extents.set(value, extent);
  return extent;
}
