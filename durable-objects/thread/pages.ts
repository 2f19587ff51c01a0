// A long thread's messages are stored once, in pages that never change. A checkpoint or a logged MESSAGES_SNAPSHOT
// lists items: a message's JSON, or `@12-40` for the paged messages numbered from 12 up to 40. So each costs what has
// changed, and a snapshot can still be replayed exactly.
import type { Message, MessagesSnapshotEvent } from "@ag-ui/core";
import { sameJsonText } from "../../src/base/json.ts";
import type { Write } from "../../src/base/json-text.ts";
import { copyMessage } from "../../src/protocol/transcript.ts";
import { Document, type Documents } from "./documents.ts";
import { revive } from "./parts.ts";

/** Messages stay in the list itself until they come to this much, so a short thread has no pages. */
const PAGE_CHARS = 8 * 1024;
const REFERENCE = "@";
/** JSON text has no tabs of its own. */
const SEPARATOR = "\t";

interface Paged {
  message: Message;
  number: number;
  chars: number;
  /** The numbers of its page's messages. */
  page: Range;
}

interface Unpaged {
  message: Message;
  line: string;
}

/** The messages of one conversation that are known to be in pages. */
export class PageIndex {
  readonly #byId = new Map<string, Paged[]>();
  readonly #byNumber = new Map<number, Paged>();

  /** Of all its messages' JSON. */
  chars = 0;

  constructor(entries: Iterable<Paged> = []) {
    for (const paged of entries) this.add(paged);
  }

  get numbers(): Iterable<number> {
    return this.#byNumber.keys();
  }

  /** An index of these messages alone. */
  narrowedTo(messages: readonly Message[]): PageIndex {
    return new PageIndex(messages.flatMap((message) => this.find(message) ?? []));
  }

  /** An index without the pages that hold any other message. What it has left out is paged again when it is listed. */
  ofWholePages(): PageIndex {
    const pages = Map.groupBy(this.#byNumber.values(), ({ page }) => page.to);
    return new PageIndex(
      [...this.#byNumber.values()].filter(({ page }) => pages.get(page.to)?.length === page.to - page.from),
    );
  }

  at(number: number): Paged | undefined {
    return this.#byNumber.get(number);
  }

  find(message: Message): Paged | undefined {
    return this.#byId.get(message.id)?.findLast((paged) => sameJsonText(paged.message, message));
  }

  add(paged: Paged): Paged {
    if (this.#byNumber.has(paged.number)) return paged;
    this.#byNumber.set(paged.number, paged);
    this.#byId.set(paged.message.id, [...(this.#byId.get(paged.message.id) ?? []), paged]);
    this.chars += paged.chars;
    return paged;
  }
}

interface Listing {
  items: string[];
  /** Of the messages' JSON, with a comma each. */
  chars: number;
  paged: Paged[];
}

/** Pages that no checkpoint has listed since the log's head was at `position`. Earlier snapshots still may. */
export interface RetiredPages {
  position: number;
  pages: number[];
}

/** A page is the document whose number, past `Document.pages`, is one more than that of its last message. */
export class Pages {
  /** Since the object woke. */
  charsWritten = 0;
  readonly #documents: Documents;

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** Lists messages, and writes pages of those that `index` lacks. */
  list(messages: readonly Message[], index: PageIndex): Listing {
    const paged = new Map<Message, Paged>();
    let waiting: Unpaged[] = [];
    let waitingChars = 0;
    for (const message of messages) {
      const known = index.find(message);
      if (known) {
        paged.set(message, known);
        continue;
      }
      const line = JSON.stringify(message);
      // A large one has a page to itself, so that it is not written again when a small neighbour is replaced.
      if (line.length >= PAGE_CHARS) {
        this.#writePage([{ message, line }], index, paged);
        continue;
      }
      waiting.push({ message, line });
      waitingChars += line.length;
      if (waitingChars < PAGE_CHARS) continue;
      this.#writePage(waiting, index, paged);
      [waiting, waitingChars] = [[], 0];
    }
    const lines = new Map(waiting.map(({ message, line }) => [message, line]));
    return listingOf(messages.map((message) => paged.get(message) ?? lines.get(message) ?? ""));
  }

  /** The messages that an item stands for. Those in pages are added to `index`, and parsed only if it lacks them. */
  read(item: string, index: PageIndex): Message[] {
    if (!isByReference(item)) return [revive(item)];
    const messages: Message[] = [];
    let { from, to } = rangeOf(item);
    for (let known = index.at(from); known && from < to; known = index.at(++from)) messages.push(known.message);
    this.#readLines({ from, to }, (line, number, page) => {
      const paged = index.at(number) ?? index.add({ message: revive(line), number, chars: line.length, page });
      messages.push(paged.message);
    });
    return messages;
  }

  /** A snapshot as a line of the log, and the length of the JSON that it stands for. */
  lineOf(event: MessagesSnapshotEvent, index: PageIndex): { line: string; chars: number } {
    const { items, chars, paged } = this.list(event.messages, index);
    const members = Object.entries({ ...event, messages: [] });
    const upToMessages = members.slice(0, members.findIndex(([key]) => key === "messages") + 1);
    const before = JSON.stringify(Object.fromEntries(upToMessages)).slice(0, -"]}".length);
    const after = JSON.stringify(Object.fromEntries(members)).slice(before.length);
    const line =
      paged.length > 0 ? [REFERENCE, before, ...items, after].join(SEPARATOR) : before + items.join() + after;
    return { line, chars: before.length + chars + after.length };
  }

  /** Writes the JSON of the event that a line of the log stands for. */
  writeEvent(line: string, write: Write): void {
    if (!isByReference(line)) {
      write(line);
      return;
    }
    const [, before = "", ...items] = line.split(SEPARATOR);
    const after = items.pop() ?? "";
    let comma = "";
    const writeMessage = (json: string): void => {
      write(comma);
      write(json);
      comma = ",";
    };
    write(before);
    for (const item of items) {
      if (isByReference(item)) this.#readLines(rangeOf(item), writeMessage);
      else writeMessage(item);
    }
    write(after);
  }

  /**
   * Retires the pages of which `live` holds no message, and deletes those that the log can no longer refer to.
   * Returns what is retired now, and the bytes that this call has added to it.
   */
  sweep(
    live: PageIndex,
    earlier: readonly RetiredPages[],
    log: { head: number; floor: number },
  ): { retired: RetiredPages[]; bytes: number } {
    const wasRetired = new Set(earlier.flatMap(({ pages }) => pages));
    const numbers = [...live.numbers].sort((left, right) => right - left);
    const pages: number[] = [];
    let bytes = 0;
    for (const [document, size] of this.#documents.sizes(Document.pages)) {
      const page = document - Document.pages;
      const count = numbers.length;
      while ((numbers.at(-1) ?? page) < page) numbers.pop();
      if (numbers.length < count || wasRetired.has(page)) continue;
      pages.push(page);
      bytes += size;
    }
    const floor = earlier.length > 0 ? log.floor : 0;
    const { gone = [], kept = [] } = Object.groupBy(earlier, ({ position }) =>
      position <= floor ? "gone" : "kept",
    );
    for (const page of gone.flatMap((group) => group.pages))
      this.#documents.write(Document.pages + page, undefined);
    return { retired: pages.length > 0 ? [...kept, { position: log.head, pages }] : kept, bytes };
  }

  #writePage(content: Unpaged[], index: PageIndex, paged: Map<Message, Paged>): void {
    const first = Math.max(0, this.#documents.last - Document.pages);
    const text = content.map(({ line }) => line).join("\n");
    this.#documents.write(Document.pages + first + content.length, text);
    this.charsWritten += text.length;
    const page = { from: first, to: first + content.length };
    for (const [offset, { message, line }] of content.entries())
      paged.set(
        message,
        index.add({ message: copyMessage(message), number: first + offset, chars: line.length, page }),
      );
  }

  #readLines({ from, to }: Range, take: (line: string, number: number, page: Range) => void): void {
    if (from >= to) return;
    let next = from;
    this.#documents.readEach(Document.pages + from + 1, Document.pages + to, (text, document) => {
      const lines = text.split("\n");
      const page = { from: document - Document.pages - lines.length, to: document - Document.pages };
      for (const [offset, line] of lines.entries())
        if (next < to && page.from + offset === next) take(line, next++, page);
    });
    if (next < to) throw new Error("A page of the thread's messages is missing.");
  }
}

function isByReference(line: string): boolean {
  return line.startsWith(REFERENCE);
}

interface Range {
  from: number;
  to: number;
}

function rangeOf(reference: string): Range {
  const [from = 0, to = 0] = reference.slice(REFERENCE.length).split("-").map(Number);
  return { from, to };
}

function listingOf(entries: (Paged | string)[]): Listing {
  const runs: (Range | string)[] = [];
  let chars = 0;
  for (const entry of entries) {
    const last = runs.at(-1);
    chars += (typeof entry === "string" ? entry.length : entry.chars) + 1;
    if (typeof entry === "string") runs.push(entry);
    else if (typeof last === "object" && last.to === entry.number) last.to++;
    else runs.push({ from: entry.number, to: entry.number + 1 });
  }
  return {
    items: runs.map((run) => (typeof run === "string" ? run : `${REFERENCE}${run.from}-${run.to}`)),
    chars,
    paged: entries.filter((entry) => typeof entry !== "string"),
  };
}
