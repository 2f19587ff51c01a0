// A stored file stands in a message as an AG-UI `url` source whose value is a reference. References never leave the
// relay: clients get a URL in their place, and the agent gets that or the bytes.

import type { ContentPart, Message } from "@ag-ui/core";
import { decodeBytes } from "../base/base64.ts";
import { newHash } from "../base/digest.ts";
import { member } from "../base/json.ts";

export type MediaPart = Exclude<ContentPart, { type: "text" }>;

/** A file is named by the SHA-256 of its bytes, so the same file twice is stored once. */
export interface StoredFile {
  id: string;
  mimeType: string;
  bytes: number;
}

/** A file that came inside a message. */
export interface InlineFile extends StoredFile {
  base64: string;
}

/** Shorter base64 stays in its message, where it costs less than a request for it would. */
export const LARGE_FILE_CHARS = 8 * 1024;

export const FILENAME_CHARS = 255;

const REFERENCE = /^relay-file:([0-9a-f]{64})$/;
/** Quotes within a string are escaped, so no message's text can match. */
const REFERENCES_IN_JSON = /"value":"relay-file:([0-9a-f]{64})"/g;
const FILE_URL = /^(?:https?:\/\/[^?#]{1,512})?\/v1\/files\/[0-9a-f]{64}\/([0-9a-f]{64})(?:\?expires=(\d+))?/;

/** Stands where a file from the agent was too large to read. */
export const SKIPPED_FILE = "relay-file:too-large";

export const NO_LONGER_STORED = "[A file that is no longer stored.]";

export function referenceTo(id: string): string {
  return `relay-file:${id}`;
}

/** The id in a reference. */
export function referencedId(value: string): string | undefined {
  return REFERENCE.exec(value)?.[1];
}

/** The id in a reference, or in a URL that was made of one, whether or not that has expired. */
export function fileIdIn({ source }: MediaPart): string | undefined {
  return referencedId(source.value) ?? (source.type === "url" ? FILE_URL.exec(source.value)?.[1] : undefined);
}

/** When a stored file's URL stops working, in milliseconds. */
export function expiryOf({ source }: MediaPart): number | undefined {
  const seconds = source.type === "url" ? FILE_URL.exec(source.value)?.[2] : undefined;
  return seconds === undefined ? undefined : Number(seconds) * 1000;
}

/** The part's file, if it is inline and large enough to be stored apart. */
export function inlineFile({ source }: MediaPart): InlineFile | undefined {
  if (source.type !== "data" || source.value.length < LARGE_FILE_CHARS) return undefined;
  const { value: base64, mimeType } = source;
  const bytes = decodeBytes(base64);
  return bytes && { id: newHash().update(bytes).digest("hex"), mimeType, bytes: bytes.length, base64 };
}

export function withUrl(part: MediaPart, value: string, mimeType = part.source.mimeType): MediaPart {
  return { ...part, source: { type: "url", value, ...(mimeType === undefined ? {} : { mimeType }) } };
}

export function filenameOf({ metadata }: ContentPart): string | undefined {
  const filename = member(metadata, "filename");
  return typeof filename === "string" ? filename.slice(0, FILENAME_CHARS) : undefined;
}

/** Takes a refused file's place in its message, where the user and the model both read it. */
export function notAttached(part: ContentPart, why: string): ContentPart {
  return { type: "text", text: `[${filenameOf(part) || "A file"} was not attached: ${why}.]` };
}

export function mediaOf(message: Message): MediaPart[] {
  const content = message.role === "user" || message.role === "tool" ? message.content : "";
  return typeof content === "string" ? [] : content.filter((part) => part.type !== "text");
}

/** The same holder, unless `change` replaces one of its parts. */
export function mapContent<Holder extends { content: string | ContentPart[] }>(
  holder: Holder,
  change: (part: MediaPart) => ContentPart,
): Holder {
  const { content } = holder;
  if (typeof content === "string") return holder;
  const parts = content.map((part) => (part.type === "text" ? part : change(part)));
  return parts.every((part, index) => part === content[index]) ? holder : { ...holder, content: parts };
}

export function mapMedia(message: Message, change: (part: MediaPart) => ContentPart): Message {
  return message.role === "user" || message.role === "tool" ? mapContent(message, change) : message;
}

/** The stored files that these messages hold, oldest first. */
export function filesIn(messages: readonly Message[]): string[] {
  return messages.flatMap(mediaOf).flatMap((part) => referenceIn(part) ?? []);
}

/** The id that a part refers to. What the agent is sent may hold parts of a later AG-UI version, of any shape. */
export function referenceIn(part: unknown): string | undefined {
  const value = member(member(part, "source"), "value");
  return typeof value === "string" ? referencedId(value) : undefined;
}

/** The same text if it has no reference. */
export function linkFiles(json: string, urlOf: (id: string) => string): string {
  return json.replace(REFERENCES_IN_JSON, (_match, id: string) => `"value":${JSON.stringify(urlOf(id))}`);
}

export function partTypeOf(mimeType: string): MediaPart["type"] {
  return (
    (["image", "audio", "video"] as const).find((family) => mimeType.startsWith(`${family}/`)) ?? "document"
  );
}
