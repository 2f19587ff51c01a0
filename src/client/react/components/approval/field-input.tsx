import { type ReactNode, useId } from "react";
import { asText } from "../json.ts";
import { controlName, type Field } from "./fields.ts";

export function FieldInput({ field }: { field: Field }): ReactNode {
  const id = useId();
  const { title = field.name, description } = field.schema;
  const hintId = description ? `${id}hint` : undefined;
  return (
    <div className="relay-field">
      <label htmlFor={id}>{asText(title)}</label>
      {control(field, { id, name: controlName(field), "aria-describedby": hintId })}
      {hintId && (
        <small id={hintId} className="relay-muted">
          {asText(description)}
        </small>
      )}
    </div>
  );
}

function control({ schema, isRequired }: Field, names: Record<string, string | undefined>): ReactNode {
  const common = {
    ...names,
    className: "relay-input",
    required: isRequired,
    defaultValue: asText(schema.default),
  };
  const limit = (key: string): number | undefined =>
    typeof schema[key] === "number" ? schema[key] : undefined;
  if (Array.isArray(schema.enum)) {
    return (
      <select {...common}>
        {schema.default === undefined && <option value="">Choose</option>}
        {[...new Set(schema.enum.map(asText))].map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    );
  }
  switch (schema.type) {
    case "boolean":
      return <input {...names} type="checkbox" defaultChecked={schema.default === true} />;
    case "integer":
    case "number":
      return (
        <input
          {...common}
          type="number"
          step={schema.type === "integer" ? 1 : "any"}
          min={limit("minimum")}
          // A larger one would be sent rounded.
          max={limit("maximum") ?? Number.MAX_SAFE_INTEGER}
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
