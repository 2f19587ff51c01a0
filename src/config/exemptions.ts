// JSON Schema passes whatever it does not understand. In a rule's `unless`, a slip would thus exempt every payment.
import { quote } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/json.ts";
import { schemaViolation } from "../base/json-schema.ts";

const words = (list: string): string[] => list.split(/\s+/);

const BOUNDS = words("minimum maximum exclusiveMinimum exclusiveMaximum");
/** These hold a schema, or a list of them. */
const NESTING = words(`allOf anyOf oneOf not if then else items prefixItems additionalItems unevaluatedItems
  contains additionalProperties unevaluatedProperties propertyNames`);
/** These hold a schema under each of their keys. */
const NAMING = words("properties patternProperties dependentSchemas $defs definitions");
const OTHERS =
  words(`type enum const required dependentRequired dependencies multipleOf minLength maxLength pattern
  format minItems maxItems uniqueItems minContains maxContains minProperties maxProperties $schema $id $ref $anchor
  $comment title description default examples deprecated readOnly writeOnly`);
const KEYWORDS = new Set([...BOUNDS, ...NESTING, ...NAMING, ...OTHERS]);

/** Why this schema would exempt more than its author can have meant, if so. */
export function exemptionFault(schema: JsonObject): string | undefined {
  const fault = faultIn(schema);
  if (fault) return fault;
  if (schemaViolation(schema, {}) === undefined)
    return 'passes {}, so a call that leaves its arguments out would be exempt; give it "required"';
  const required = [schema.required].flat();
  // With no other arguments allowed, a misspelt name at least fails closed.
  const mayBeAbsent = (part: unknown): boolean =>
    !isObject(part) || (schema.additionalProperties === false && boundsOf(part).length === 0);
  const [optional] =
    Object.entries(isObject(schema.properties) ? schema.properties : {}).find(
      ([key, part]) => !required.includes(key) && !mayBeAbsent(part),
    ) ?? [];
  return (
    optional &&
    `bounds ${quote(optional)}, but a call that leaves it out would be exempt; check its spelling, and add it to "required"`
  );
}

function faultIn(schema: unknown): string | undefined {
  if (typeof schema === "boolean") return undefined;
  if (!isObject(schema)) return "has a part that is not a schema";
  const unknown = Object.keys(schema).find((key) => !KEYWORDS.has(key));
  if (unknown !== undefined)
    return `has ${quote(unknown)}, which is no JSON Schema keyword and would be ignored`;
  const bounds = boundsOf(schema);
  const unusable = bounds.find((bound) => !Number.isFinite(schema[bound]));
  if (unusable) return `has a ${quote(unusable)} that is not a number`;
  // A bound applies only to numbers, so without a type the amount "1000000" would pass it.
  if (bounds.length > 0 && ![schema.type].flat().every((type) => type === "number" || type === "integer"))
    return 'has a minimum or maximum that any text would pass; put "type": "number" beside it';
  return partsOf(schema).map(faultIn).find(Boolean);
}

function boundsOf(schema: JsonObject): string[] {
  return BOUNDS.filter((bound) => bound in schema);
}

function partsOf(schema: JsonObject): unknown[] {
  return Object.entries(schema).flatMap(([key, value]) => {
    if (NAMING.includes(key)) return isObject(value) ? Object.values(value) : [value];
    return NESTING.includes(key) ? value : [];
  });
}
