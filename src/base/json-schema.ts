import { type SchemaDraft, Validator } from "@cfworker/json-schema";
import { quote } from "./errors.ts";
import type { JsonObject } from "./json.ts";

/**
 * Says where a value breaks a JSON Schema, or nothing if it passes. The answer names a place and a
 * keyword and never a value, which may be one that the guard hides.
 */
export function schemaViolation(schema: JsonObject, value: unknown): string | undefined {
  if (value === undefined) return "a value is required";
  try {
    // The validator annotates the schema it is given, and tests for members with `in`.
    const validator = new Validator(structuredClone(schema), draftOf(schema));
    const { valid, errors } = validator.validate(withoutPrototypes(value));
    if (valid) return undefined;
    const deepest = errors.findLast((error) => error.keyword !== "false") ?? errors[0];
    if (!deepest) return "the schema allows no value";
    const place = quote(deepest.instanceLocation.slice(1) || "/");
    return deepest.keyword === "required" || deepest.keyword === "additionalProperties"
      ? `at ${place}: ${deepest.error.slice(0, 160)}`
      : `at ${place}: it fails "${deepest.keyword}"`;
  } catch {
    return "the schema itself cannot be evaluated";
  }
}

function draftOf(schema: JsonObject): SchemaDraft {
  const declared = String(schema.$schema);
  if (declared.includes("draft-04")) return "4";
  return /draft-0[67]/.test(declared) ? "7" : "2020-12";
}

function withoutPrototypes(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutPrototypes);
  if (typeof value !== "object" || value === null) return value;
  const bare: JsonObject = Object.create(null);
  for (const [key, child] of Object.entries(value)) bare[key] = withoutPrototypes(child);
  return bare;
}
