import { isObject, type JsonObject } from "../base/json.ts";

/** Rewrites the `binary` parts of AG-UI 0.x, in a run input or a snapshot, as 1.0 media parts. */
export function upgradeBinaryParts(holder: JsonObject): JsonObject {
  if (!Array.isArray(holder.messages) || !holder.messages.some(hasBinaryPart)) return holder;
  const messages = holder.messages.map((message) =>
    hasBinaryPart(message) ? { ...message, content: message.content.map(upgrade) } : message,
  );
  return { ...holder, messages };
}

function hasBinaryPart(message: unknown): message is { content: unknown[] } {
  return isObject(message) && Array.isArray(message.content) && message.content.some(isBinary);
}

function isBinary(part: unknown): part is JsonObject {
  return isObject(part) && part.type === "binary";
}

function upgrade(part: unknown): unknown {
  if (!isBinary(part)) return part;
  const { mimeType, data, url, id, filename } = part;
  const source = data ? { type: "data", value: data } : { type: url ? "url" : "file", value: url || id };
  return {
    type: /^(image|audio|video)\//.exec(String(mimeType))?.[1] ?? "document",
    source: { ...source, mimeType },
    ...(filename ? { metadata: { filename } } : {}),
  };
}
