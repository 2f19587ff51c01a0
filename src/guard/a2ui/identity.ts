import { isObject, type JsonObject, jsonEqual } from "../../base/json.ts";

export interface Identity {
  name: string | undefined;
  icon: string | undefined;
}

const IDENTITY_KEYS = new Map<string, keyof Identity>([
  ["agentDisplayName", "name"],
  ["iconUrl", "icon"],
  ["logoUrl", "icon"],
]);

/** Puts the configured name and icon wherever a surface claims its own. Returns `holder` itself if none differs. */
export function withIdentity(holder: JsonObject, keys: readonly string[], identity: Identity): JsonObject {
  const changed = { ...holder };
  for (const key of keys) {
    const operations = holder[key];
    if (Array.isArray(operations)) changed[key] = operations.map((sent) => inOperation(sent, identity));
  }
  return jsonEqual(changed, holder) ? holder : changed;
}

export function withoutIdentity(appearance: unknown): unknown {
  return replaceClaims(appearance, { name: undefined, icon: undefined });
}

function inOperation(operation: unknown, identity: Identity): unknown {
  if (!isObject(operation)) return operation;
  const name = "beginRendering" in operation ? "beginRendering" : "createSurface";
  const body = operation[name];
  if (!isObject(body)) return operation;
  const changed = { ...body };
  for (const key of ["theme", "styles", "metadata"]) {
    if (key in body) changed[key] = replaceClaims(body[key], identity);
  }
  return { ...operation, [name]: changed };
}

/** Searches at every depth, since v1.0 leaves the layout of `metadata.extensions` open. */
function replaceClaims(value: unknown, identity: Identity): unknown {
  if (Array.isArray(value)) return value.map((item) => replaceClaims(item, identity));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, member]) => {
    const field = IDENTITY_KEYS.get(key);
    const replaced = field ? identity[field] : replaceClaims(member, identity);
    return replaced === undefined ? [] : [[key, replaced]];
  });
  return Object.fromEntries(entries);
}
