import { z } from "zod";
import { isObject, type JsonObject, member } from "../base/json.ts";

/**
 * Removes the fields, and the kinds of content part, that a schema does not describe. The SDK's schemas
 * keep them, and its `enforceEvents` would write their sender-chosen names to the log.
 */
export function pruneUnknown(value: unknown, schema: z.core.$ZodType, onDrop: () => void): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) {
    return pruneUnknown(value, schema.unwrap(), onDrop);
  }
  if (schema instanceof z.ZodUnion) {
    const option = optionFor(value, schema);
    return option ? pruneUnknown(value, option, onDrop) : value;
  }
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    const known = value.filter((item) => !isUnknownPart(item, schema.element));
    if (known.length < value.length) onDrop();
    return known.map((item) => pruneUnknown(item, schema.element, onDrop));
  }
  if (!(schema instanceof z.ZodObject) || !isObject(value)) return value;
  const kept: JsonObject = {};
  for (const key of Object.keys(value)) {
    if (Object.hasOwn(schema.shape, key)) kept[key] = pruneUnknown(value[key], schema.shape[key], onDrop);
    else onDrop();
  }
  return kept;
}

function optionFor(value: object, union: z.ZodUnion): z.core.$ZodType | undefined {
  if (!(union instanceof z.ZodDiscriminatedUnion)) {
    return union.options.find(
      (option) => option instanceof z.ZodArray === Array.isArray(value) && !(option instanceof z.ZodString),
    );
  }
  const key = union.def.discriminator;
  const tag = member(value, key);
  return union.options.find((option) => option instanceof z.ZodObject && option.shape[key].value === tag);
}

/** Later protocol versions may add parts. An unknown role, operation or outcome stays, and fails validation. */
function isUnknownPart(item: unknown, schema: z.core.$ZodType): boolean {
  if (!(schema instanceof z.ZodDiscriminatedUnion) || schema.def.discriminator !== "type") return false;
  return isObject(item) && typeof item.type === "string" && optionFor(item, schema) === undefined;
}
