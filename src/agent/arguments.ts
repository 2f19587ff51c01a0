import { digestJson } from "./digest.ts";

export interface HashedArguments {
  /** The arguments as plain JSON. */
  json: unknown;
  /** The hash of each JSON text that parses to them. */
  hashes: Set<string | undefined>;
  hasDate: boolean;
}

/** The precisions that lose nothing, as edits to `toISOString`, with UTC as Z and as +00:00. */
const DATE_STYLES = ["Z", "+00:00"].flatMap((utc) =>
  [
    (iso: string) => iso,
    (iso: string) => iso.replace(".000Z", "Z"),
    (iso: string) => iso.replace(/(:00)?\.000Z/, "Z"),
    (iso: string) => iso.replace("Z", "000Z"),
  ].map((precision) => (iso: string) => precision(iso).replace("Z", utc)),
);

/** Throws if the arguments have no exact JSON form. */
export async function hashArguments(given: unknown): Promise<HashedArguments> {
  let hasDate = false;
  const toJson = (style: (iso: string) => string): unknown =>
    JSON.parse(
      // A tool without parameters has none to pass, and the relay hashed those as {}.
      JSON.stringify(given ?? {}, function (this: Record<string, unknown>, key, value: unknown) {
        const exact = exactJson(this, key, value);
        if (!(this[key] instanceof Date) || typeof exact !== "string") return exact;
        hasDate = true;
        return style(exact);
      }),
    );
  const json = toJson((iso) => iso);
  const all = hasDate ? DATE_STYLES.map(toJson) : given === null ? [json, null] : [json];
  return { json, hasDate, hashes: new Set(await Promise.all(all.map((each) => digestJson(each)))) };
}

/** Refuses what `JSON.stringify` would turn into another value, such as NaN into null or a Map into `{}`. */
function exactJson(holder: Record<string, unknown>, key: string, value: unknown): unknown {
  if (typeof value === "bigint" && Number.isSafeInteger(Number(value))) return Number(value);
  // `toJSON` has run by now, and an invalid Date's gives null. In an array, undefined becomes null too.
  const isLost =
    (value ?? null) === null && (value !== holder[key] || (value !== null && Array.isArray(holder)));
  const isExact =
    typeof value === "number"
      ? Number.isFinite(value)
      : /^\[object (Object|Array|String|Boolean|Null|Undefined)\]$/.test(Object.prototype.toString.call(value));
  if (isLost || !isExact)
    throw new TypeError(`${key ? JSON.stringify(key) : "the value"} has no exact JSON form`);
  return value;
}
