// Reads `--claim` as people type it, and as a shell leaves it.
import { isObject, parseJson } from "../base/json.ts";

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

/** Each is `name=value`, or a JSON object of several. A name that is given again makes a list. */
export function parseClaims(given: readonly string[]): Record<string, unknown> {
  const claims = new Map<string, unknown>();
  for (const [name, value] of given.flatMap((text) => entriesOf(text.trim())))
    claims.set(name, claims.has(name) ? [claims.get(name), value].flat() : value);
  return Object.fromEntries(claims);
}

function entriesOf(text: string): [string, unknown][] {
  if (text.startsWith("{")) return Object.entries(objectOf(text));
  const [, name, value] = /^([^=]+?)\s*=\s*(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new Error(`--claim takes NAME=VALUE, such as plan=pro, and not ${JSON.stringify(text)}.`);
  return [[name, readValue(value)]];
}

function readValue(text: string): unknown {
  if (text.startsWith("{")) return objectOf(text);
  const json = parseJson(text);
  // An id such as 12e45, or one of 19 digits, would come out as another.
  if (typeof json === "number")
    return NUMBER.test(text) && Math.abs(json) <= Number.MAX_SAFE_INTEGER ? json : text;
  if (json !== undefined) return json;
  // A shell makes [a,b] of ["a","b"].
  const items = /^\[([^[\]{}]*)\]$/.exec(text)?.[1]?.split(",");
  if (items) return items.flatMap((item) => (item.trim() === "" ? [] : [readValue(item.trim())]));
  if (text.startsWith("[")) throw notJson(text);
  return /^'(.*)'$/s.exec(text)?.[1] ?? text;
}

function objectOf(text: string): Record<string, unknown> {
  const json = parseJson(text);
  if (isObject(json)) return json;
  throw notJson(text);
}

function notJson(text: string): Error {
  return new Error(`--claim: ${text} is not JSON. Put it in single quotes, as in --claim 'org={"id":"acme"}'.`);
}
