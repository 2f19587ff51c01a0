import type { Message } from "@ag-ui/core";
import { member } from "../base/json.ts";

/** Why the edge passed on only a message's id. */
const REASONS = {
  "relay-unreadable": "it is not an AG-UI message",
  "relay-oversized": "it does not fit in limits.requestBytes",
};

/**
 * Stock clients resend a refused message with every later turn, so one bad message before the last must not
 * refuse the request. This marker replaces it. It is a system message, which admission never accepts from a
 * client.
 */
export function unread(message: unknown, why: keyof typeof REASONS): Message {
  const id = member(message, "id");
  return { id: typeof id === "string" ? id : "", role: "system", name: why, content: "" };
}

export function whyUnread(message: Message): string | undefined {
  if (message.role !== "system") return undefined;
  return Object.entries(REASONS).find(([name]) => name === message.name)?.[1];
}
