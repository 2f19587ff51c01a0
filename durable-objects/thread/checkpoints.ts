import type { Message, MessagesSnapshotEvent, Role } from "@ag-ui/core";
import { Conversation } from "../../src/protocol/conversation.ts";
import type { SubagentRecord } from "../../src/protocol/subagents.ts";
import { Transcript } from "../../src/protocol/transcript.ts";
import { Document, type Documents } from "./documents.ts";
import { decodeLines, encodeLines } from "./event-lines.ts";
import type { Log } from "./log.ts";
import { PageIndex, type Pages, type RetiredPages } from "./pages.ts";
import { revive } from "./parts.ts";

/** What a message takes in memory besides its text, counted in characters. */
const MESSAGE_CHARS = 100;
/** How far a run's snapshots may grow an index before the forms that they have replaced are taken out. */
const INDEX_SLACK_CHARS = 1024 * 1024;

interface CheckpointHead {
  position: number;
  displaced: [string, Role][];
  subagents?: SubagentRecord[];
  guardedUnder?: string | undefined;
  retired?: RetiredPages[] | undefined;
}

/** What is stored of a conversation that is in memory. */
interface Stored {
  index: PageIndex;
  /** The index's size when it last held only current messages. */
  currentChars: number;
  retired: RetiredPages[];
}

/**
 * The conversation as of a log position, written as each run ends so that no reader replays the log. Each side's
 * lines are a `CheckpointHead`, the state, and then the items that list its messages.
 */
export class Checkpoints {
  readonly #documents: Documents;
  readonly #pages: Pages;
  readonly #stored = new WeakMap<Conversation, Stored>();

  constructor(documents: Documents, pages: Pages) {
    this.#documents = documents;
    this.#pages = pages;
  }

  read(): { conversation: Conversation; position: number } {
    const { shown, original } = decodeLines(this.#documents.read(Document.checkpoint));
    const [head = '{"position":0}', state = "{}", ...items] = shown;
    const [, originalState = "{}", ...originalItems] = original;
    const { position, displaced, subagents, guardedUnder, retired = [] } = revive<CheckpointHead>(head);
    const index = new PageIndex();
    // Most is on both sides. Parsed once, its text is in memory once.
    const parsed = new Map<string, Message[]>();
    const messagesOf = (item: string): Message[] => {
      const messages = parsed.get(item) ?? this.#pages.read(item, index);
      parsed.set(item, messages);
      return messages;
    };
    const clients = new Transcript(items.flatMap(messagesOf), revive(state));
    const agents = new Transcript(
      originalItems.flatMap(messagesOf),
      originalState === state ? clients.state : revive(originalState),
    );
    const conversation = new Conversation(clients, agents, displaced, subagents);
    conversation.guardedUnder = guardedUnder;
    this.#stored.set(conversation, { index, currentChars: index.chars, retired });
    return { conversation, position };
  }

  /** Checkpoints a conversation that `read` gave, at the log's head. Returns roughly how many characters it holds. */
  write(conversation: Conversation, log: Log): number {
    const stored = this.#storedOf(conversation);
    const { shown, original } = conversation;
    // Text that has left the thread must not stay stored for the sake of its neighbours in a page.
    const kept = stored.index.narrowedTo([...shown.messages, ...original.messages]).ofWholePages();
    const clients = this.#pages.list(shown.messages, kept);
    const agents = this.#pages.list(original.messages, kept);
    const index = new PageIndex([...clients.paged, ...agents.paged]);
    const { retired, bytes } = this.#pages.sweep(index, stored.retired, log);
    // They are kept only for the log's sake, so they count towards its limit.
    if (bytes > 0) log.addBytes(bytes);
    this.#stored.set(conversation, { index, currentChars: index.chars, retired });

    const head = JSON.stringify({
      position: log.head,
      displaced: [...conversation.removedOrMoved],
      subagents: conversation.subagents.toJSON(),
      guardedUnder: conversation.guardedUnder,
      retired: retired.length > 0 ? retired : undefined,
    } satisfies CheckpointHead);
    const state = JSON.stringify(shown.state);
    const originalState = original.state === shown.state ? state : JSON.stringify(original.state);
    const text = encodeLines({
      shown: [head, state, ...clients.items],
      original: [head, originalState, ...agents.items],
    });
    this.#documents.write(Document.checkpoint, text);
    return text.length + index.chars + MESSAGE_CHARS * original.messages.length;
  }

  /** For a checkpoint that was written before there were pages. */
  get storedBytes(): number {
    return this.#documents.sizes(Document.checkpoint, Document.checkpoint + 1).get(Document.checkpoint) ?? 0;
  }

  /** A snapshot of this conversation as a line of the log, which refers to the same pages as its checkpoint. */
  lineOf(snapshot: MessagesSnapshotEvent, conversation: Conversation): { line: string; chars: number } {
    const stored = this.#storedOf(conversation);
    if (stored.index.chars > stored.currentChars + INDEX_SLACK_CHARS) {
      const { shown, original } = conversation;
      stored.index = stored.index.narrowedTo([...shown.messages, ...original.messages]);
      stored.currentChars = stored.index.chars;
    }
    return this.#pages.lineOf(snapshot, stored.index);
  }

  #storedOf(conversation: Conversation): Stored {
    const stored = this.#stored.get(conversation);
    if (!stored) throw new Error("This conversation was not read from the thread's checkpoint.");
    return stored;
  }
}
