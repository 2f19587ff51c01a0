// How a Worker that was built with src/probe tells Node its configuration. No deployed Worker contains this.

import { z } from "zod";
import { isObject } from "../base/json.ts";

export const REPORT_URL = "https://probe.agui-relay.invalid/report";
/** Followed by an `auth` entry's index. It stands in for that entry's `jwks`. */
export const KEYS_URL = "https://probe.agui-relay.invalid/keys/";

const reportSchema = z.object({
  /** What the function given to `createRelay` returned. Its functions and bindings are stand-ins that throw. */
  given: z.unknown().optional(),
  /** Why the relay answers every request with `misconfigured`, if it does. */
  problem: z.string().optional(),
  /** What that function threw. A deployed relay never tells, since it could quote a secret. */
  thrown: z.string().optional(),
  exportsTenant: z.boolean(),
});

export type ProbeReport = z.output<typeof reportSchema>;

const TAG = "agui-relay:kind";

export function writeReport(report: ProbeReport): string {
  return JSON.stringify(encode(report, []));
}

export function readReport(text: string): ProbeReport {
  return reportSchema.parse(JSON.parse(text, (_key, value: unknown) => decode(value)));
}

function encode(value: unknown, parents: unknown[]): unknown {
  if (typeof value === "function") return { [TAG]: "function" };
  if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)))
    return { [TAG]: "number", text: String(value) };
  if (value instanceof RegExp) return { [TAG]: "pattern", text: value.source, flags: value.flags };
  if (parents.includes(value)) return null;
  const inner = (child: unknown): unknown => encode(child, [...parents, value]);
  if (Array.isArray(value)) return value.map(inner);
  if (!isObject(value)) return value;
  if (typeof value.fetch === "function") return { fetch: inner(value.fetch) };
  return Object.fromEntries(keysOf(value).map((key) => [key, inner(value[key])]));
}

/** With the methods of its class, since a request signer may be an instance of one. */
function keysOf(value: object): string[] {
  const prototype: unknown = Object.getPrototypeOf(value);
  const inherited = prototype && prototype !== Object.prototype ? Object.getOwnPropertyNames(prototype) : [];
  return [...Object.keys(value), ...inherited.filter((key) => key !== "constructor")];
}

function decode(value: unknown): unknown {
  if (!isObject(value)) return value;
  if (value[TAG] === "number") return Number(value.text);
  if (value[TAG] === "pattern") return new RegExp(String(value.text), String(value.flags));
  return value[TAG] === "function" ? standIn : value;
}

function standIn(): never {
  throw new Error("This function exists only inside the Worker.");
}
