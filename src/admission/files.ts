// A request's files become references before admission sees it. The thread does the storing: this says what to store.

import type { Message, RunAgentInput } from "@ag-ui/core";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import {
  expiryOf,
  fileIdIn,
  type InlineFile,
  inlineFile,
  type MediaPart,
  mapMedia,
  mediaOf,
  partTypeOf,
  referenceTo,
  type StoredFile,
  withUrl,
} from "../protocol/files.ts";
import { admitMedia, NOT_STORED } from "./attachments.ts";
import { Dropped } from "./dropped.ts";
import { admitMessages, type ThreadView } from "./messages.ts";
import { requestedRewind } from "./rewind.ts";

export type InlineFiles = ReadonlyMap<MediaPart, InlineFile>;

/** The large inline parts that admission would take. One that a thread has long held inline stays so. */
export function inlineFilesIn(
  messages: readonly Message[],
  { conversation }: ThreadView,
  agent: Agent,
): InlineFiles {
  const files = new Map<MediaPart, InlineFile>();
  for (const message of agent.attachments.store ? messages : []) {
    const stored = conversation.shown.message(message.id);
    for (const part of mediaOf(message)) {
      if (stored && mediaOf(stored).some(({ source }) => jsonEqual(source, part.source))) continue;
      const admitted = admitMedia(part, agent);
      const file = "type" in admitted && inlineFile(admitted);
      if (file) files.set(part, file);
    }
  }
  return files;
}

/** Those of the messages that the run would add or edit. The others are resent history, or will be dropped. */
export function newFilesIn(
  input: RunAgentInput,
  files: InlineFiles,
  thread: ThreadView,
  agent: Agent,
): InlineFile[] {
  if (files.size === 0) return [];
  const { users, results } = admitMessages(input.messages, thread, agent, new Dropped("drop"));
  const isNew = (message: Message): boolean =>
    message.role === "tool"
      ? results.some(({ toolCallId }) => toolCallId === message.toolCallId)
      : message.id === requestedRewind(input) || users.some(({ id }) => id === message.id);
  return input.messages
    .filter(isNew)
    .flatMap(mediaOf)
    .flatMap((part) => files.get(part) ?? []);
}

/** Each file that the thread has becomes a reference, with the type that it was checked for. Any other is marked. */
export function withReferences(
  messages: readonly Message[],
  files: InlineFiles,
  find: (id: string) => StoredFile | undefined,
): Message[] {
  return messages.map((message) =>
    mapMedia(message, (part) => {
      const id = files.get(part)?.id ?? fileIdIn(part);
      if (id === undefined) return part;
      const file = find(id);
      if (!file) return withUrl(part, files.has(part) ? NOT_STORED.full : NOT_STORED.missing);
      return { ...withUrl(part, referenceTo(id), file.mimeType), type: partTypeOf(file.mimeType) };
    }),
  );
}

/** Whether the client holds a file's bytes, or a URL that stops working before `soon`, and so should be given new URLs. */
export function needsUrls(messages: readonly Message[], files: InlineFiles, soon: number): boolean {
  // The edge has put a reference or a mark where the largest files were.
  const isStale = (part: MediaPart): boolean =>
    part.source.value.startsWith(referenceTo("")) || (expiryOf(part) ?? soon) < soon;
  return files.size > 0 || messages.flatMap(mediaOf).some(isStale);
}
