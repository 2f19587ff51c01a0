import { type ReactNode, useState } from "react";
import { asText, isObject, type JsonObject } from "../json.ts";
import { Picture } from "./markup.tsx";
import {
  pathOf,
  resolve,
  type SurfaceModel,
  type SurfaceNode,
  surfacesOf,
  treeOf,
  write,
} from "./surface-model.ts";

export interface SurfaceHost {
  isBusy: boolean;
  onAction(userAction: JsonObject): void;
}

export function Surfaces({ operations, ...host }: SurfaceHost & { operations: unknown[] }): ReactNode {
  const models = surfacesOf(operations);
  if (models.length === 0) return <pre>{asText(operations)}</pre>;
  return models.map((model) => <Surface key={model.id} {...host} model={model} />);
}

/** A small part of the basic catalog. The frame says whose form it is, so it cannot pass for the host's. */
function Surface({ model, isBusy, onAction }: SurfaceHost & { model: SurfaceModel }): ReactNode {
  const [edits, setEdits] = useState<Record<string, unknown>>({});
  const data = Object.entries(edits).reduce((edited, [path, value]) => write(edited, path, value), model.data);

  function edit(binding: unknown, value: unknown): void {
    const path = pathOf(binding);
    if (path) setEdits({ ...edits, [path]: value });
  }

  function press(sourceComponentId: string, { name, context }: JsonObject): void {
    const values = Object.entries(isObject(context) ? context : {}).map(([key, value]) => [
      key,
      resolve(value, data),
    ]);
    const timestamp = new Date().toISOString();
    onAction({ name, surfaceId: model.id, sourceComponentId, context: Object.fromEntries(values), timestamp });
  }

  function draw({ id, props, children }: SurfaceNode): ReactNode {
    const text = (name: string): string => asText(resolve(props[name], data));
    switch (props.component) {
      case "Card":
      case "Column":
      case "List":
      case "Row":
        return (
          <div key={id} className={props.component === "Row" ? "row" : "column"}>
            {children.map(draw)}
          </div>
        );
      case "Text":
        return /^h\d$/.test(text("variant")) ? (
          <h3 key={id}>{text("text")}</h3>
        ) : (
          <span key={id}>{text("text")}</span>
        );
      case "Divider":
        return <hr key={id} />;
      case "Image":
        return <Picture key={id} src={text("url")} alt={text("description")} />;
      case "TextField":
        return (
          <label key={id} className="field">
            {text("label")}
            <input value={text("value")} onChange={({ target }) => edit(props.value, target.value)} />
          </label>
        );
      case "Button": {
        const event = isObject(props.action) && isObject(props.action.event) ? props.action.event : undefined;
        return (
          <button
            key={id}
            type="button"
            className="primary"
            disabled={isBusy || !event}
            onClick={() => event && press(id, event)}
          >
            {children.map(draw)}
          </button>
        );
      }
      default:
        return (
          <span key={id} className="muted">
            [{text("component")} is not drawn here]
          </span>
        );
    }
  }

  return (
    <section className="card surface" aria-label="Surface from the agent">
      <span className="kind">Surface from the agent</span>
      {treeOf(model).map(draw)}
    </section>
  );
}
