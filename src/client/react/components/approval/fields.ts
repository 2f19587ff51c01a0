import { asText, isObject, type JsonObject, parseJson } from "../json.ts";

/** The keys under which frameworks ask for the yes or no itself. The buttons answer it, so it gets no field. */
const VERDICT_KEYS = ["approved", "accepted", "confirmed"];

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
  payload(form: FormData, isYes: boolean): unknown;
}

export function questionOf(schema: unknown, calls: readonly { arguments: string }[]): Question {
  if (!isObject(schema)) return { fields: [], canDeny: true, payload: (_, approved) => ({ approved }) };
  if (schema.type === "boolean") return { fields: [], canDeny: true, payload: (_, isYes) => isYes };
  const { properties, required } = schema;
  if (!isObject(properties)) {
    const field = { name: "answer", schema: { title: "Your answer", ...schema }, isRequired: true };
    return { fields: [field], canDeny: false, payload: (form) => read(field, form) };
  }
  const all = Object.entries(properties).map(([name, member]) => ({
    name,
    schema: isObject(member) ? member : {},
    isRequired: Array.isArray(required) && required.includes(name),
  }));
  const verdicts = all.filter(({ name, schema }) => VERDICT_KEYS.includes(name) && schema.type === "boolean");
  // AG-UI's schemas offer `editedArgs`, and Agent Framework's each argument. The relay would refuse any change there.
  const argumentNames = calls
    .map((call) => parseJson(call.arguments))
    .filter(isObject)
    .flatMap(Object.keys);
  // An empty text box sends nothing, so it stays: a `reason` may be the user's own, beside the call's.
  const isEdit = ({ name, schema, isRequired }: Field): boolean =>
    name === "editedArgs" ||
    (!isRequired && argumentNames.includes(name) && (schema.type === "boolean" || "enum" in schema));
  const fields = all.filter((field) => !verdicts.includes(field) && !isEdit(field));
  return {
    fields,
    canDeny: verdicts.length > 0,
    payload: (form, isYes) =>
      Object.fromEntries([
        ...fields.map((field) => [field.name, read(field, form)]),
        ...verdicts.map(({ name }) => [name, isYes]),
      ]),
  };
}

/** A form lets a control's name hide its own members, such as `checkValidity`, so the agent's names get a prefix. */
export function controlName({ name }: Field): string {
  return `field:${name}`;
}

function read(field: Field, form: FormData): unknown {
  const { schema } = field;
  const text = asText(form.get(controlName(field)) ?? "");
  if (Array.isArray(schema.enum)) return schema.enum.find((option) => asText(option) === text);
  if (schema.type === "boolean") return form.has(controlName(field));
  if (text === "") return undefined;
  if (schema.type === "number" || schema.type === "integer") return Number(text);
  // Text that is not JSON goes as it is, and the relay says why it does not fit.
  return schema.type === "string" ? text : (parseJson(text) ?? text);
}
