import type { UserMessage } from "@ag-ui/core";
import type { RunSettings } from "../approvals/decisions.ts";

/** Text, or AG-UI content parts. */
export type Content = UserMessage["content"];

/** `sending` until the relay has it, `queued` until its run starts, and then `sent`. */
export type MessageStatus = "sending" | "queued" | "sent" | "failed";

/** A message that is not in the thread yet, or that never got there. */
export interface QueuedMessage {
  /** The message's id, which it keeps in the transcript. */
  id: string;
  /** The run that will add it. */
  runId: string;
  /** It gains the parts for `uploads` once all have finished. */
  content: Content;
  /** One that has `failed` is never sent unasked. It stays listed until it is retried or taken back. */
  status: Exclude<MessageStatus, "sent">;
  /** Why it failed. */
  error?: unknown;
  /** The files that it was sent with from this device. */
  uploads?: Upload[];
}

/** One file of a message. */
export interface Upload {
  file: Blob;
  /** The file's name, or "" for a `Blob`. */
  name: string;
  /** From 0 to 1. */
  progress: number;
  status: "uploading" | "uploaded" | "failed";
  /** Why it failed, with a message that is fit to show. */
  error?: unknown;
}

/** How to send one message. */
export interface SendOptions extends RunSettings {
  /** The message's id. Default: a random one. */
  id?: string;
  /** They are uploaded first, and become parts after the text. */
  files?: Iterable<Blob>;
  /** What the relay does with the message if a run is in progress. Default: the agent's setting there. */
  whileRunning?: "reject" | "queue" | "interrupt";
}

export function partsOf(content: Content): Exclude<Content, string> {
  if (typeof content !== "string") return content;
  return content ? [{ type: "text", text: content }] : [];
}

/** Adds keys to `forwardedProps.relay`, which steers the relay. */
export function withRelayProps<Settings extends RunSettings>(settings: Settings, relay: object): Settings {
  const { forwardedProps } = settings;
  return { ...settings, forwardedProps: { ...forwardedProps, relay: { ...forwardedProps?.relay, ...relay } } };
}
