import type { ContentPart } from "@ag-ui/core";
import { decodedBytes, decodeHead, isBase64 } from "../base/base64.ts";
import type { Agent } from "../config/agent.ts";
import { isOfType, isOnHost } from "../config/hosts.ts";
import { checkedType, HEAD_BYTES } from "../protocol/file-types.ts";
import { fileIdIn, filenameOf, type MediaPart, notAttached, referenceTo, withUrl } from "../protocol/files.ts";
import type { Dropped } from "./dropped.ts";

type Content = string | ContentPart[];

const URL_CHARS = 8192;

/** Why an attachment is not taken: for the app's developer, and in the words that its user is shown. */
interface Objection {
  reason: string;
  note: string;
  code: "invalid_input" | "too_large";
  /** Whether no client could have known. */
  isHonest?: true;
}

/** What stands in place of a reference that could not be given, since admission cannot look into storage. */
export const NOT_STORED = {
  missing: "relay-file:missing",
  full: "relay-file:full",
  oversized: "relay-file:oversized",
  refused: "relay-file:refused",
};

const STORAGE_OBJECTIONS = new Map<string, Objection>([
  [
    NOT_STORED.missing,
    honest("invalid_input", "this thread has no such file; upload it again", "it is no longer stored"),
  ],
  [
    NOT_STORED.full,
    honest(
      "too_large",
      "it does not fit in limits.threadFiles, threadFileBytes or ownerFileBytes",
      "there is no room for more files",
    ),
  ],
  [
    NOT_STORED.oversized,
    honest("too_large", "it exceeds attachments.maxBytes or limits.requestBytes", "it is too large"),
  ],
  [
    NOT_STORED.refused,
    honest(
      "invalid_input",
      "attachments.types or guard.input does not allow it, or its bytes are not of its type",
      "its type or content is not accepted",
    ),
  ],
]);

/**
 * Keeps a message's text, and the attachments that the agent takes. With `attachments.store` a note stands in for each
 * of the others, since stock clients show nothing else, and the model should know too.
 */
export function admitContent(
  message: { id: string; content: Content },
  agent: Agent,
  dropped: Dropped,
): Content {
  if (typeof message.content === "string") return message.content;
  let says = false;
  const content = message.content.flatMap((part): ContentPart[] => {
    const admitted = part.type === "text" ? { type: part.type, text: part.text } : admitMedia(part, agent);
    if ("type" in admitted) {
      says ||= admitted.type !== "text" || admitted.text.trim() !== "";
      return [admitted];
    }
    const { reason, note, code, isHonest } = admitted;
    if (isHonest) dropped.refuse("attachment", message.id, reason, code);
    else dropped.distrust("attachment", message.id, reason, code);
    if (!agent.attachments.store) return [];
    dropped.hasRefused = true;
    return [notAttached(part, note)];
  });
  if (!says && agent.attachments.store && dropped.messages.has(message.id)) dropped.emptied.add(message.id);
  return content;
}

export function admitMedia(part: MediaPart, { attachments }: Agent): MediaPart | Objection {
  const { types, hosts, maxBytes, store } = attachments;
  const { type, source } = part;
  const filename = filenameOf(part);
  const bare: MediaPart = { type, source, ...(filename === undefined ? {} : { metadata: { filename } }) };
  const wrongType = invalid("its type is not in attachments.types", "files of its type are not accepted");
  const unstored = STORAGE_OBJECTIONS.get(source.value);
  if (unstored) return unstored;
  // The agent would fetch it with its own credentials, which may reach other users' files.
  if (source.type === "file") return invalid("a provider's file id cannot be tied to the caller");
  if (!isOfType(source.mimeType ?? `${type}/*`, types)) return wrongType;
  const id = fileIdIn(part);
  if (id) return withUrl(bare, referenceTo(id));
  if (source.type === "url") {
    if (source.value.length > URL_CHARS) return invalid(`its URL has more than ${URL_CHARS} characters`);
    const url = URL.parse(source.value);
    // The agent's URL parser must read the same host that ours did.
    return url && isOnHost(url, hosts)
      ? withUrl(bare, url.href)
      : invalid("its URL is not https on a host in attachments.hosts");
  }
  if (decodedBytes(source.value) > maxBytes) {
    const reason = `it exceeds attachments.maxBytes (${maxBytes})`;
    return { reason, note: `it is larger than ${readableSize(maxBytes)}`, code: "too_large" };
  }
  const damaged = invalid("its data is not base64", "it is damaged");
  if (!isBase64(source.value)) return damaged;
  if (!store) return bare;
  const head = decodeHead(source.value, HEAD_BYTES);
  if (!head?.length || /=[^=\r\n]/.test(source.value)) return damaged;
  const mimeType = checkedType(head, source.mimeType);
  if (!mimeType) return invalid("its bytes are not of its declared type", "it is not what its type says");
  return isOfType(mimeType, types) ? { ...bare, source: { ...source, mimeType } } : wrongType;
}

function honest(code: Objection["code"], reason: string, note: string): Objection {
  return { reason, note, code, isHonest: true };
}

function invalid(reason: string, note = "files from that place are not accepted"): Objection {
  return { reason, note, code: "invalid_input" };
}

/** Rounded down, so that a file of the stated size fits. */
export function readableSize(bytes: number): string {
  const [unit, size] = bytes >= 1e6 ? ["MB", 1e6] : bytes >= 1e3 ? ["kB", 1e3] : ["bytes", 1];
  return `${Math.floor(bytes / size)} ${unit}`;
}
