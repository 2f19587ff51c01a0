import { type ReactNode, useId } from "react";
import { asText } from "../json.ts";
import type { Field } from "./fields.ts";

export function FieldInput({ field }: { field: Field }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{asText(field.schema.title ?? field.name)}</label>
      {control(id, field)}
    </div>
  );
}

function control(id: string, { name, schema, isRequired }: Field): ReactNode {
  const common = { id, name, required: isRequired, defaultValue: asText(schema.default) };
  const limit = (key: string): number | undefined =>
    typeof schema[key] === "number" ? schema[key] : undefined;
  if (Array.isArray(schema.enum)) {
    return (
      <select {...common}>
        {schema.default === undefined && <option value="">Choose</option>}
        {schema.enum.map(asText).map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    );
  }
  switch (schema.type) {
    case "boolean":
      return <input id={id} name={name} type="checkbox" defaultChecked={schema.default === true} />;
    case "integer":
    case "number":
      return (
        <input
          {...common}
          type="number"
          step={schema.type === "integer" ? 1 : "any"}
          min={limit("minimum")}
          max={limit("maximum")}
        />
      );
    case "string":
      return (
        <input {...common} autoComplete="off" minLength={limit("minLength")} maxLength={limit("maxLength")} />
      );
    default:
      return <textarea {...common} placeholder="JSON" />;
  }
}
