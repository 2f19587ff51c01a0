import type { Message } from "@ag-ui/core";
import { z } from "zod";
import { isObject, type JsonObject, member } from "../base/json.ts";
import type { A2uiSettings } from "../config/a2ui.ts";
import { jsonObject } from "../config/fields.ts";
import { carriersOf } from "../protocol/a2ui/carriers.ts";
import type { Version } from "../protocol/a2ui/paths.ts";

interface DeliveredComponent {
  props: JsonObject;
  version: Version;
}

const actionSchema = z.object({
  name: z.string(),
  surfaceId: z.string(),
  sourceComponentId: z.string(),
  context: jsonObject.nullish(),
  timestamp: z.iso.datetime({ offset: true }).max(40).optional().catch(undefined),
});

const V08_LITERAL_KEYS = ["literalString", "literalNumber", "literalBoolean", "literalArray"];

/**
 * Rebuilds `forwardedProps.a2uiAction` from what the thread delivered. `shownMessages` must leave out
 * tool results that a client wrote, or it could deliver a surface to itself.
 */
export function admitAction(
  sent: unknown,
  shownMessages: readonly Message[],
  settings: A2uiSettings,
): { action: JsonObject } | { refused: string } {
  // The middleware's envelope, or the specification's.
  const action = actionSchema.safeParse(member(sent, "userAction") ?? member(sent, "action")).data;
  if (!action) return { refused: "it does not name a surface, a component and an action" };
  const { actionChars } = settings.limits;
  if (JSON.stringify(action).length > actionChars)
    return { refused: `it is too large for guard.a2ui.limits.actionChars (${actionChars})` };
  const { name, surfaceId, sourceComponentId, timestamp } = action;
  const component = deliveredComponent(surfaceId, sourceComponentId, shownMessages, settings);
  if (!component) return { refused: "this thread shows no such surface or component" };
  const offered = declaredContexts(component.props, name, component.version);
  if (offered.length === 0) return { refused: "the component has no such action" };
  const sentKeys = Object.keys(action.context ?? {});
  const declared = offered.find((context) => sentKeys.every((key) => Object.hasOwn(context, key)));
  if (!declared) return { refused: "its context has a key that the component did not declare" };
  const context = rebuildMembers(declared, action.context, component.version);
  return {
    action: { userAction: { name, surfaceId, sourceComponentId, context, ...(timestamp && { timestamp }) } },
  };
}

function deliveredComponent(
  surfaceId: string,
  componentId: string,
  messages: readonly Message[],
  settings: A2uiSettings,
): DeliveredComponent | undefined {
  let delivered: DeliveredComponent | undefined;
  const carriers = messages.flatMap((message) => carriersOf(message, settings.renderTools));
  for (const operation of carriers.flatMap((carrier) => (carrier.mayName(surfaceId) ? carrier.read() : []))) {
    if (operation.surfaceId !== surfaceId) continue;
    const component = operation.components?.findLast(({ id }) => id === componentId);
    if (component) delivered = { props: component.props, version: operation.version };
    if (operation.kind === "delete") delivered = undefined;
  }
  return delivered;
}

/** Searches every property, since a custom component may offer several actions. */
function declaredContexts(value: unknown, name: string, version: Version): JsonObject[] {
  if (typeof value !== "object" || value === null) return [];
  const declaration = member(value, version === "0.8" ? "action" : "event");
  if (!isObject(declaration))
    return Object.values(value).flatMap((inner) => declaredContexts(inner, name, version));
  if (declaration.name !== name) return [];
  const { context } = declaration;
  if (!Array.isArray(context)) return [isObject(context) ? context : {}];
  return [Object.fromEntries(context.filter(isObject).map(({ key, value }) => [String(key), value]))];
}

/** Takes from the client only what a binding or a call fills in. Every literal is the delivered one. */
function rebuild(declared: unknown, sent: unknown, version: Version): unknown {
  if (Array.isArray(declared)) {
    return declared.map(
      (item, index) => rebuild(item, Array.isArray(sent) ? sent[index] : undefined, version) ?? null,
    );
  }
  if (!isObject(declared)) return declared;
  const bindingKeys = version === "1.0" ? ["@path", "@call"] : ["path", "call"];
  if (bindingKeys.some((key) => typeof declared[key] === "string")) return sent;
  const literalKey = version === "0.8" && V08_LITERAL_KEYS.find((key) => key in declared);
  return literalKey ? declared[literalKey] : rebuildMembers(declared, sent, version);
}

function rebuildMembers(declared: JsonObject, sent: unknown, version: Version): JsonObject {
  const members = Object.entries(declared).map(([key, value]) => [
    key,
    rebuild(value, member(sent, key), version),
  ]);
  return Object.fromEntries(members.filter(([, value]) => value !== undefined));
}
