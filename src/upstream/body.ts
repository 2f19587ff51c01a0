import type { ContentPart, Message, RunAgentInput } from "@ag-ui/core";
import { encodeBytes } from "../base/base64.ts";
import { newHash } from "../base/digest.ts";
import type { Agent } from "../config/agent.ts";
import { filesIn, NO_LONGER_STORED, referenceIn, type StoredFile, withUrl } from "../protocol/files.ts";

/** A thread's stored files, as a request to its agent needs them. */
export interface FileSource {
  find(id: string): StoredFile | undefined;
  /** In pieces whose lengths, but for the last, are multiples of three, so that each is base64 by itself. */
  read(file: StoredFile): Iterable<Uint8Array>;
  /** Undefined if the relay does not know where it is served. */
  absoluteUrl(id: string): string | undefined;
  /** A body with a length, since some servers and gateways take no chunked request. */
  stream(pieces: Iterable<Uint8Array>, length: number): ReadableStream<Uint8Array>;
}

/** Text is encoded once it is this long, so that a long thread is never one string. */
const PIECE_CHARS = 64 * 1024;

const encoder = new TextEncoder();

/** The JSON of a request to the agent. Its files are read from storage only while it is hashed, and while it is sent. */
export class RequestBody {
  readonly #pieces: (Uint8Array | StoredFile)[] = [];
  readonly #files: FileSource | undefined;
  #text = "";
  #byUrl = 0;

  constructor(value: object | RunAgentInput, agent: Agent, files?: FileSource) {
    this.#files = files;
    if ("messages" in value) {
      const { messages, ...rest } = value;
      this.#byUrl = this.#countByUrl(messages, agent);
      this.#addWithList(rest, "messages", messages, (message) => this.#addMessage(message));
    } else this.#add(JSON.stringify(value));
    this.#cut();
  }

  /** In unpadded base64url. */
  async sha256(): Promise<string> {
    const hash = newHash();
    for (const piece of this.#pieces) {
      for (const bytes of this.#bytesOf(piece)) hash.update(bytes);
      // Other users' runs share this thread of the isolate.
      if ("id" in piece) await new Promise((resolve) => setTimeout(resolve, 0));
    }
    return hash.digest("base64url");
  }

  /** All of it, in memory. */
  text(): string {
    const decoder = new TextDecoder();
    return Array.from(this.#bytes(), (bytes) => decoder.decode(bytes)).join("");
  }

  toBodyInit(): RequestInit["body"] {
    const encoded = this.#pieces.filter((piece) => piece instanceof Uint8Array);
    if (encoded.length === this.#pieces.length)
      return encoded.length > 1 ? new Blob(encoded) : (encoded[0] ?? "");
    const lengths = this.#pieces.map((piece) =>
      "id" in piece ? 4 * Math.ceil(piece.bytes / 3) : piece.length,
    );
    return this.#files?.stream(
      this.#bytes(),
      lengths.reduce((sum, length) => sum + length),
    );
  }

  /** How many of the oldest files go by URL. The others fit in `inlineFileBytes`, counted each time that they appear. */
  #countByUrl(messages: readonly Message[], { attachments, limits }: Agent): number {
    const sizes = filesIn(messages).flatMap((id) => this.#files?.find(id)?.bytes ?? []);
    let room = attachments.deliver === "url" ? 0 : limits.inlineFileBytes;
    return (
      1 +
      sizes.findLastIndex((bytes) => {
        room -= bytes;
        return room < 0;
      })
    );
  }

  #addMessage(message: Message): void {
    const { content, ...rest } = message;
    if (Array.isArray(content)) this.#addWithList(rest, "content", content, (part) => this.#addPart(part));
    else this.#add(JSON.stringify(message));
  }

  #addPart(part: ContentPart): void {
    const id = referenceIn(part);
    const file = id === undefined ? undefined : this.#files?.find(id);
    if (!file || part.type === "text") {
      this.#add(JSON.stringify(id === undefined ? part : { type: "text", text: NO_LONGER_STORED }));
      return;
    }
    const url = this.#byUrl-- > 0 ? this.#files?.absoluteUrl(file.id) : undefined;
    if (url) this.#add(JSON.stringify(withUrl(part, url)));
    else {
      const { source: _reference, ...rest } = part;
      this.#add(`${unclosed(rest)},"source":${unclosed({ type: "data", mimeType: file.mimeType })},"value":"`);
      this.#cut();
      this.#pieces.push(file);
      this.#add('"}}');
    }
  }

  /** An object that has a list as its last member. */
  #addWithList<Item>(rest: object, key: string, items: readonly Item[], addItem: (item: Item) => void): void {
    this.#add(`${unclosed(rest)},"${key}":[`);
    for (const [index, item] of items.entries()) {
      if (index > 0) this.#add(",");
      addItem(item);
    }
    this.#add("]}");
  }

  #add(text: string): void {
    this.#text += text;
    if (this.#text.length >= PIECE_CHARS) this.#cut();
  }

  #cut(): void {
    if (this.#text !== "") this.#pieces.push(encoder.encode(this.#text));
    this.#text = "";
  }

  *#bytes(): Generator<Uint8Array> {
    for (const piece of this.#pieces) yield* this.#bytesOf(piece);
  }

  *#bytesOf(piece: Uint8Array | StoredFile): Generator<Uint8Array> {
    if (piece instanceof Uint8Array) yield piece;
    else for (const bytes of this.#files?.read(piece) ?? []) yield encoder.encode(encodeBytes(bytes));
  }
}

/** The JSON of an object that has members, left open for more. */
function unclosed(value: object): string {
  return JSON.stringify(value).slice(0, -1);
}
