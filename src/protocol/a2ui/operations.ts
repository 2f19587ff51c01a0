import { z } from "zod";
import { isObject, type JsonObject, member, parseJson } from "../../base/json.ts";
import { brokenJsonBound } from "../../base/json-bounds.ts";
import { V08_CATALOG } from "../../config/a2ui.ts";
import { jsonObject } from "../../config/fields.ts";
import { pathSegments, type Version } from "./paths.ts";
import { refuse } from "./refusal.ts";

export const JSON_BOUNDS = { jsonDepth: 64, jsonValues: 200_000 };

export interface Component {
  id: string;
  type: string;
  props: JsonObject;
}

export interface DataWrite {
  path: string[];
  value: unknown;
}

/** One operation of any version, in a single shape. */
export interface Operation {
  version: Version;
  surfaceId: string;
  kind: "create" | "update" | "delete";
  catalogId?: string;
  root?: string;
  /** Theme, styles and metadata. */
  appearance?: unknown[];
  components?: Component[];
  writes?: DataWrite[];
}

const VERSIONS = new Map<unknown, Version>([
  [undefined, "0.8"],
  ["v0.8", "0.8"],
  ["v0.9", "0.9"],
  ["v0.9.1", "0.9"],
  ["1.0", "1.0"],
  ["v1.0", "1.0"],
]);

const objects = z.array(jsonObject);
const deletion = z.strictObject({ surfaceId: z.string() });
const componentUpdate = deletion.extend({ components: objects });
const dataUpdate = deletion.extend({ path: z.string().default("/"), value: z.unknown().optional() });
const entryUpdate = deletion.extend({ path: z.string().default("/"), contents: objects });
const beginning = deletion.extend({
  root: z.string(),
  catalogId: z.string().default(V08_CATALOG),
  styles: jsonObject.optional(),
});
const creation = deletion.extend({
  catalogId: z.string().optional(),
  sendDataModel: z.boolean().optional(),
  theme: jsonObject.optional(),
  metadata: jsonObject.optional(),
  components: objects.default([]),
  dataModel: jsonObject.optional(),
});
const renderCall = z.object({
  surfaceId: z.string(),
  catalogId: z.string().optional(),
  components: objects,
  data: jsonObject.nullish(),
});

/** Throws a `SurfaceRefusal` for whatever is not exactly one known operation of a known version. */
export function readOperation(sent: unknown): Operation {
  if (!isObject(sent)) refuse("malformed");
  const version = VERSIONS.get(sent.version) ?? refuse("unknown_version");
  const [name, ...others] = Object.keys(sent).filter((key) => key !== "version");
  if (name === undefined || others.length > 0) refuse("malformed");
  if (name === "deleteSurface") return { version, kind: "delete", ...read(deletion, sent[name]) };
  return version === "0.8" ? readV08(name, sent[name]) : readCurrent(name, sent[name], version);
}

/** A render call as the operations that the middleware derives from it. */
export function readRenderCall(args: unknown): Operation[] {
  const { surfaceId, catalogId, components, data } = read(renderCall, args);
  const target = { version: "0.9", surfaceId } as const;
  return [
    { ...target, kind: "create", catalogId: catalogId && catalogId !== "basic" ? catalogId : undefined },
    { ...target, kind: "update", components: components.map(readComponent) },
    { ...target, kind: "update", writes: data ? [{ path: [], value: data }] : [] },
  ];
}

function readCurrent(name: string, body: unknown, version: Version): Operation {
  switch (name) {
    case "createSurface": {
      const { surfaceId, catalogId, theme, metadata, components, dataModel } = read(creation, body);
      return {
        version,
        surfaceId,
        kind: "create",
        catalogId,
        appearance: [theme, metadata],
        components: components.map(readComponent),
        writes: dataModel ? [{ path: [], value: dataModel }] : [],
      };
    }
    case "updateComponents": {
      const { surfaceId, components } = read(componentUpdate, body);
      return { version, surfaceId, kind: "update", components: components.map(readComponent) };
    }
    case "updateDataModel": {
      const { surfaceId, path, value } = read(dataUpdate, body);
      return { version, surfaceId, kind: "update", writes: [{ path: pathSegments(path, version), value }] };
    }
    // These operations act without a click, and AG-UI has no way to carry their replies.
    case "callRendererFunction":
    case "agentFunctionResponse":
      return refuse("renderer_call");
    default:
      return refuse("malformed");
  }
}

function readV08(name: string, body: unknown): Operation {
  const version = "0.8";
  switch (name) {
    case "beginRendering": {
      const { styles, ...surface } = read(beginning, body);
      return { version, kind: "create", ...surface, appearance: [styles] };
    }
    case "surfaceUpdate": {
      const { surfaceId, components } = read(componentUpdate, body);
      return { version, surfaceId, kind: "update", components: components.map(readV08Component) };
    }
    case "dataModelUpdate": {
      const { surfaceId, path, contents } = read(entryUpdate, body);
      // One renderer trims the path and another does not.
      if (path !== path.trim()) refuse("malformed");
      return { version, surfaceId, kind: "update", writes: entryWrites(pathSegments(path, version), contents) };
    }
    default:
      return refuse("unknown_version");
  }
}

function readComponent({ id, component, ...props }: JsonObject): Component {
  if (typeof id !== "string" || typeof component !== "string") refuse("malformed");
  return { id, type: component, props };
}

function readV08Component({ id, component, ...outer }: JsonObject): Component {
  const [entry, ...others] = isObject(component) ? Object.entries(component) : [];
  if (typeof id !== "string" || !entry || others.length > 0) refuse("malformed");
  const [type, props] = entry;
  if (!isObject(props)) refuse("malformed");
  return { id, type, props: { ...outer, ...props } };
}

function entryWrites(parent: string[], entries: readonly unknown[], depth = 0): DataWrite[] {
  if (parent.length + depth > JSON_BOUNDS.jsonDepth) refuse("too_large");
  return entries.filter(isObject).flatMap((entry) => {
    const path = [...parent, ...pathSegments(typeof entry.key === "string" ? entry.key : "", "0.8")];
    return Object.entries(entry).flatMap(([field, value]) => {
      if (!field.startsWith("value")) return [];
      if (field === "valueMap" && Array.isArray(value)) return entryWrites(path, value, depth + 1);
      // Renderers unpack a string that holds JSON, and take a list of keyed objects in it for entries.
      const unpacked = typeof value === "string" ? unpack(value.trim()) : undefined;
      if (unpacked === undefined) return [{ path, value }];
      const nested = Array.isArray(unpacked) && member(unpacked[0], "key") !== undefined ? unpacked : [];
      return [{ path, value }, { path, value: unpacked }, ...entryWrites(path, nested, depth + 1)];
    });
  });
}

function unpack(text: string): unknown {
  if (!/^[[{]/.test(text)) return undefined;
  return brokenJsonBound(text, JSON_BOUNDS) ? refuse("too_large") : parseJson(text);
}

function read<Body>(schema: z.ZodType<Body>, body: unknown): Body {
  return schema.safeParse(body).data ?? refuse("malformed");
}
