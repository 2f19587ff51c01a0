import {
  type ContentPart,
  type Event,
  EventType,
  type MessagesSnapshotEvent,
  type ToolCallResultEvent,
} from "@ag-ui/core";
import { decodedBytes, decodeHead } from "../base/base64.ts";
import type { Agent } from "../config/agent.ts";
import { isOfType } from "../config/hosts.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { bareType, checkedType, HEAD_BYTES, isOpaque } from "../protocol/file-types.ts";
import {
  fileIdIn,
  filesIn,
  type InlineFile,
  inlineFile,
  type MediaPart,
  mapContent,
  mapMedia,
  NO_LONGER_STORED,
  referencedId,
  referenceTo,
  SKIPPED_FILE,
  type StoredFile,
  withUrl,
} from "../protocol/files.ts";

/** Where a run's files go. */
export interface FileStore {
  find(id: string): StoredFile | undefined;
  hasRoomFor(files: readonly StoredFile[]): boolean;
  /** Does nothing if the file is there already. */
  put(file: InlineFile): void;
}

/** Turns the files in an agent's results and snapshots into references: those that it echoes, and large new ones. */
export class AgentFiles {
  readonly #store: FileStore;
  readonly #agent: Agent;
  readonly #conversation: () => Conversation;
  readonly #offered = new Map<string, InlineFile>();

  constructor(store: FileStore, agent: Agent, conversation: () => Conversation) {
    this.#store = store;
    this.#agent = agent;
    this.#conversation = conversation;
  }

  /** The files that the agent knows of, and so may echo. */
  get ids(): string[] {
    return filesIn(this.#conversation().original.messages);
  }

  /** Stores only the files that `fold` keeps, since most of a snapshot gives way to what the thread holds. */
  take(event: Event, fold: (event: Event) => void): void {
    if (event.type !== EventType.TOOL_CALL_RESULT && event.type !== EventType.MESSAGES_SNAPSHOT) fold(event);
    else this.#foldWithReferences(event, fold);
  }

  #foldWithReferences(event: ToolCallResultEvent | MessagesSnapshotEvent, fold: (event: Event) => void): void {
    const refer = (part: MediaPart): ContentPart => this.#refer(part);
    try {
      if (event.type === EventType.TOOL_CALL_RESULT) fold(mapContent(event, refer));
      else fold({ ...event, messages: event.messages.map((message) => mapMedia(message, refer)) });
    } finally {
      for (const id of this.#offered.size > 0 ? this.ids : []) {
        const file = this.#offered.get(id);
        if (file) this.#store.put(file);
      }
      this.#offered.clear();
    }
  }

  #refer(part: MediaPart): ContentPart {
    if (part.source.value === SKIPPED_FILE) return { type: "text", text: "[A file was too large to keep.]" };
    const echoed = fileIdIn(part);
    const stored = echoed === undefined ? undefined : this.#store.find(echoed);
    if (stored) return withUrl(part, referenceTo(stored.id), stored.mimeType);
    if (referencedId(part.source.value)) return { type: "text", text: NO_LONGER_STORED };
    const file = isShownAsItIs(part, this.#agent) ? inlineFile(part) : undefined;
    // With no room it stays inline, within the limits on the transcript.
    if (!file || !this.#store.hasRoomFor([...this.#offered.values(), file])) return part;
    this.#offered.set(file.id, { ...file, mimeType: bareType(file.mimeType) });
    return withUrl(part, referenceTo(file.id));
  }
}

/** Whether the guard would pass an inline file unchanged. What it would read or hide must reach it inline. */
export function isShownAsItIs({ source }: MediaPart, { attachments, guard, plainText }: Agent): boolean {
  if (!attachments.store || plainText || source.type !== "data") return false;
  const type = bareType(source.mimeType);
  if (!isOpaque(type) || decodedBytes(source.value) > guard.mediaBytes) return false;
  if (guard.mediaTypes && !isOfType(type, guard.mediaTypes)) return false;
  const head = decodeHead(source.value, HEAD_BYTES);
  return head !== undefined && checkedType(head, type) !== undefined;
}
