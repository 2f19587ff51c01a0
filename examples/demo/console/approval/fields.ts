import { asText, isObject, type JsonObject, parseJson } from "../json.ts";

export interface Field {
  name: string;
  schema: JsonObject;
  isRequired: boolean;
}

/** How a `responseSchema` is asked, and how the form becomes a payload. */
export interface Question {
  fields: Field[];
  /** False if the schema has no way to say no, which leaves cancelling. */
  canDeny: boolean;
  payload(form: FormData, approved: boolean): unknown;
}

export function questionOf(schema: unknown): Question {
  if (!isObject(schema)) return { fields: [], canDeny: true, payload: (_, approved) => ({ approved }) };
  if (schema.type === "boolean") return { fields: [], canDeny: true, payload: (_, approved) => approved };
  const { properties, required } = schema;
  if (!isObject(properties)) {
    const field = { name: "answer", schema, isRequired: true };
    return { fields: [field], canDeny: false, payload: (form) => read(field, form) };
  }
  // The buttons answer `approved`, so it gets no field.
  const canDeny = isObject(properties.approved) && properties.approved.type === "boolean";
  const fields = Object.entries(properties)
    .filter(([name]) => !(canDeny && name === "approved"))
    .map(([name, member]) => ({
      name,
      schema: isObject(member) ? member : {},
      isRequired: Array.isArray(required) && required.includes(name),
    }));
  return {
    fields,
    canDeny,
    payload: (form, approved) => ({
      ...Object.fromEntries(fields.map((field) => [field.name, read(field, form)])),
      ...(canDeny && { approved }),
    }),
  };
}

function read({ name, schema }: Field, form: FormData): unknown {
  const text = asText(form.get(name) ?? "");
  if (Array.isArray(schema.enum)) return schema.enum.find((option) => asText(option) === text);
  if (schema.type === "boolean") return form.has(name);
  if (text === "") return undefined;
  if (schema.type === "number" || schema.type === "integer") return Number(text);
  // Text that is not JSON goes as it is, and the relay says why it does not fit.
  return schema.type === "string" ? text : (parseJson(text) ?? text);
}
