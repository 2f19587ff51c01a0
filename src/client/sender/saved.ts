import { RelayClientError } from "../error.ts";
import { partsOf, type QueuedMessage } from "./message.ts";

/** Where unsent messages outlast a reload, such as `sessionStorage`. */
export type MessageStorage = Pick<Storage, "getItem" | "setItem" | "removeItem">;

interface SavedMessage extends Pick<QueuedMessage, "id" | "runId" | "content"> {
  /** It had files that the relay does not hold. They are too large to keep here. */
  lacksFiles: boolean;
}

/** One thread's unsent messages in the app's storage. A storage that is full or forbidden fails no send. */
export class SavedMessages {
  readonly #storage: MessageStorage;
  readonly #key: string;

  constructor(storage: MessageStorage, threadUrl: string) {
    this.#storage = storage;
    this.#key = `agui-relay:unsent:${threadUrl}`;
  }

  /** They come back as failed, since only the user knows whether they should still go. */
  load(): QueuedMessage[] {
    return this.#read().map(({ id, runId, content, lacksFiles }) => {
      const error = new RelayClientError(
        lacksFiles
          ? { code: "files_lost", message: "It was not sent, and its files must be attached again." }
          : { code: "stopped", message: "It was not sent before the app was closed." },
      );
      return { id, runId, content, status: "failed", error };
    });
  }

  save({ id, runId, content, uploads = [] }: QueuedMessage): void {
    const kept = partsOf(content).filter((part) => part.type === "text" || part.source.type !== "data");
    const lacksFiles =
      kept.length < partsOf(content).length || uploads.some(({ status }) => status !== "uploaded");
    this.#write(id, { id, runId, content: typeof content === "string" ? content : kept, lacksFiles });
  }

  remove(id: string): void {
    this.#write(id);
  }

  #read(): SavedMessage[] {
    try {
      const saved: SavedMessage[] = JSON.parse(this.#storage.getItem(this.#key) ?? "[]");
      return saved.filter(({ id, runId, content }) => id && runId && partsOf(content).every(Boolean));
    } catch {
      return [];
    }
  }

  /** Reads first, since another tab, or the sender of a view that was closed, may have written meanwhile. */
  #write(id: string, message?: SavedMessage): void {
    const saved = this.#read();
    const index = saved.findIndex((other) => other.id === id);
    if (index === -1 && !message) return;
    saved.splice(index === -1 ? saved.length : index, 1, ...(message ? [message] : []));
    try {
      if (saved.length > 0) this.#storage.setItem(this.#key, JSON.stringify(saved));
      else this.#storage.removeItem(this.#key);
    } catch {
      // The message is still listed in memory.
    }
  }
}
