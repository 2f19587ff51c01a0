import { z } from "zod";

const MAX_DEPTH = 32;

const target = z.object({ surfaceId: z.string() });
const operationSchema = z.object({
  updateComponents: target.extend({ components: z.array(z.looseObject({ id: z.string() })) }).optional(),
  updateDataModel: target.extend({ path: z.string().default("/"), value: z.unknown().optional() }).optional(),
  deleteSurface: target.optional(),
});

export type JsonObject = Record<string, unknown>;

export interface SurfaceModel {
  id: string;
  components: Map<string, JsonObject>;
  data: unknown;
  /** The paths that the agent has set, in order. */
  writes: string[];
}

export interface SurfaceNode {
  id: string;
  props: JsonObject;
  children: SurfaceNode[];
}

/** Folds A2UI 0.9 operations into the surfaces that they leave. */
export function surfacesOf(operations: unknown[]): SurfaceModel[] {
  const surfaces = new Map<string, SurfaceModel>();
  function surface(id: string): SurfaceModel {
    const model = surfaces.get(id) ?? { id, components: new Map(), data: {}, writes: [] };
    surfaces.set(id, model);
    return model;
  }
  for (const operation of operations) {
    const { updateComponents, updateDataModel, deleteSurface } =
      operationSchema.safeParse(operation).data ?? {};
    if (updateComponents) {
      const { components } = surface(updateComponents.surfaceId);
      for (const component of updateComponents.components) components.set(component.id, component);
    }
    if (updateDataModel) {
      const model = surface(updateDataModel.surfaceId);
      model.data = write(model.data, updateDataModel.path, updateDataModel.value);
      model.writes.push(updateDataModel.path);
    }
    if (deleteSurface) surfaces.delete(deleteSurface.surfaceId);
  }
  return [...surfaces.values()];
}

/** Each component is drawn once, so a cycle or a repeated child cannot hang the page. */
export function treeOf({ components }: SurfaceModel): SurfaceNode[] {
  const seen = new Set<string>();
  function grow(id: unknown, depth: number): SurfaceNode[] {
    if (typeof id !== "string" || seen.has(id) || depth > MAX_DEPTH) return [];
    seen.add(id);
    const props = components.get(id);
    if (!props) return [];
    return [
      { id, props, children: [props.child, props.children].flat().flatMap((child) => grow(child, depth + 1)) },
    ];
  }
  return grow("root", 0);
}

/** Changes whenever the agent sets this path, even to the value that it had. */
export function revisionAt({ data, writes }: SurfaceModel, path: string): string {
  const keys = keysOf(path);
  const covering = writes.filter((written) => keysOf(written).every((key, index) => key === keys[index]));
  return JSON.stringify([covering.length, resolve({ path }, data)]);
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function pathOf(value: unknown): string | undefined {
  return isObject(value) && typeof value.path === "string" ? value.path : undefined;
}

/** A literal as it is, or what a binding points at. */
export function resolve(value: unknown, data: unknown): unknown {
  const path = pathOf(value);
  return path === undefined ? value : keysOf(path).reduce(memberOf, data);
}

export function write(data: unknown, path: string, value: unknown): unknown {
  function into(parent: unknown, [key, ...rest]: string[]): unknown {
    if (key === undefined) return value;
    const member = into(memberOf(parent, key), rest);
    if (Array.isArray(parent) && Number(key) >= 0) return parent.toSpliced(Number(key), 1, member);
    return { ...(isObject(parent) && parent), [key]: member };
  }
  return into(data, keysOf(path).slice(0, MAX_DEPTH));
}

function memberOf(parent: unknown, key: string): unknown {
  return typeof parent === "object" && parent ? Object.getOwnPropertyDescriptor(parent, key)?.value : undefined;
}

function keysOf(path: string): string[] {
  return path
    .split("/")
    .filter(Boolean)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}
