import { type ReactNode, useState } from "react";
import type { ActivityProps } from "../../../../src/client/react/index.ts";
import { Picture } from "./markup.tsx";
import {
  isObject,
  type JsonObject,
  pathOf,
  resolve,
  revisionAt,
  type SurfaceModel,
  type SurfaceNode,
  surfacesOf,
  treeOf,
  write,
} from "./surface-model.ts";

export function Surfaces({ message, relay }: ActivityProps): ReactNode {
  const { a2ui_operations: operations, status, error } = message.content;
  if (status === "failed") return <p className="relay-problem">Surface not shown. {asText(error)}</p>;
  const models = surfacesOf(Array.isArray(operations) ? operations : []);
  return models.map((model) => <Surface key={model.id} relay={relay} model={model} />);
}

/** A small part of the basic catalog. The frame says whose form it is, so it cannot pass for the host's. */
function Surface({ model, relay }: Pick<ActivityProps, "relay"> & { model: SurfaceModel }): ReactNode {
  const [typed, setTyped] = useState<{ path: string; value: string; revision: string }[]>([]);
  // What the user typed holds until the agent sets that field again.
  const edits = typed.filter(({ path, revision }) => revision === revisionAt(model, path));
  if (edits.length < typed.length) setTyped(edits);
  const data = edits.reduce((edited, { path, value }) => write(edited, path, value), model.data);
  const isBusy = relay.isRunning || relay.pendingInterrupts.length > 0;

  function edit(binding: unknown, value: string): void {
    const path = pathOf(binding);
    if (path)
      setTyped([
        ...edits.filter((other) => other.path !== path),
        { path, value, revision: revisionAt(model, path) },
      ]);
  }

  function press(sourceComponentId: string, { name, context }: JsonObject): void {
    const values = Object.entries(isObject(context) ? context : {}).map(([key, value]) => [
      key,
      resolve(value, data),
    ]);
    const timestamp = new Date().toISOString();
    const userAction = {
      name,
      surfaceId: model.id,
      sourceComponentId,
      context: Object.fromEntries(values),
      timestamp,
    };
    relay.run({ forwardedProps: { a2uiAction: { userAction } } });
  }

  function draw({ id, props, children }: SurfaceNode): ReactNode {
    const text = (name: string): string => asText(resolve(props[name], data));
    switch (props.component) {
      case "Card":
      case "Column":
      case "List":
      case "Row":
        return (
          <div key={id} className={props.component === "Row" ? "row" : "relay-stack"}>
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
          <label key={id} className="relay-field">
            {text("label")}
            <input
              className="relay-input"
              value={text("value")}
              onChange={({ target }) => edit(props.value, target.value)}
            />
          </label>
        );
      case "Button": {
        const event = isObject(props.action) && isObject(props.action.event) ? props.action.event : undefined;
        return (
          <button
            key={id}
            type="button"
            className="relay-button relay-primary"
            aria-disabled={isBusy || !event}
            onClick={() => event && !isBusy && press(id, event)}
          >
            {children.map(draw)}
          </button>
        );
      }
      default:
        return (
          <span key={id} className="relay-muted">
            [{text("component")} is not drawn here]
          </span>
        );
    }
  }

  return (
    <div className="relay-call surface">
      <span className="relay-kind">Surface from the agent</span>
      {treeOf(model).map(draw)}
    </div>
  );
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}
