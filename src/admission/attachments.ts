import type { ContentPart } from "@ag-ui/core";
import { decodedBytes, isBase64 } from "../base/base64.ts";
import { member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { isOfType, isOnHost } from "../config/hosts.ts";
import type { Dropped } from "./dropped.ts";

type MediaPart = Exclude<ContentPart, { type: "text" }>;
type Content = string | ContentPart[];

const URL_CHARS = 8192;
const FILENAME_CHARS = 255;

/** Keeps a message's text, and the attachments that the agent takes. */
export function admitContent(
  message: { id: string; content: Content },
  agent: Agent,
  dropped: Dropped,
): Content {
  if (typeof message.content === "string") return message.content;
  return message.content.flatMap((part): ContentPart[] => {
    if (part.type === "text") return [{ type: "text", text: part.text }];
    const objection = objectionTo(part, agent.attachments);
    if (!objection) return [rebuild(part)];
    dropped.distrust("attachment", message.id, objection.reason, objection.code);
    return [];
  });
}

function objectionTo(
  { type, source }: MediaPart,
  { types, hosts, maxBytes }: Agent["attachments"],
): { reason: string; code: "invalid_input" | "too_large" } | undefined {
  const invalid = (reason: string): { reason: string; code: "invalid_input" } => ({
    reason,
    code: "invalid_input",
  });
  // The agent would fetch it with its own credentials, which may reach other users' files.
  if (source.type === "file") return invalid("a provider's file id cannot be tied to the caller");
  if (!isOfType(source.mimeType ?? `${type}/*`, types)) return invalid("its type is not in attachments.types");
  if (source.type === "url") {
    if (source.value.length > URL_CHARS) return invalid(`its URL has more than ${URL_CHARS} characters`);
    const url = URL.parse(source.value);
    return url && isOnHost(url, hosts)
      ? undefined
      : invalid("its URL is not https on a host in attachments.hosts");
  }
  if (decodedBytes(source.value) > maxBytes) {
    return { reason: `it exceeds attachments.maxBytes (${maxBytes})`, code: "too_large" };
  }
  return isBase64(source.value) ? undefined : invalid("its data is not base64");
}

function rebuild({ type, source, metadata }: MediaPart): ContentPart {
  const filename = member(metadata, "filename");
  return {
    type,
    // The agent's URL parser must read the same host that ours did.
    source: source.type === "url" ? { ...source, value: new URL(source.value).href } : source,
    ...(typeof filename === "string" ? { metadata: { filename: filename.slice(0, FILENAME_CHARS) } } : {}),
  };
}
