import type { Message, MessagesSnapshotEvent } from "@ag-ui/core";
import { jsonEqual } from "../base/json.ts";
import type { Conversation } from "../protocol/conversation.ts";
import { mergeSnapshot } from "../protocol/history/merge.ts";
import { Rewound } from "../protocol/history/rewound.ts";
import { wordsOf } from "../protocol/history/turns.ts";
import type { Ledger, Summary } from "../protocol/ledger.ts";
import { callsOf } from "../protocol/tool-results.ts";
import type { DistinctIds } from "./distinct-ids.ts";

/** Works out what each of a run's message snapshots makes of the thread. */
export class SnapshotMerger {
  summary: Summary | null;
  readonly #conversation: Conversation;
  readonly #accepted: ReadonlySet<string>;
  readonly #rewound: Rewound;
  readonly #ids: DistinctIds;
  readonly #undelivered: ReadonlySet<string>;
  readonly #storedAtStart: ReadonlySet<string>;
  readonly #callsAtStart: ReadonlySet<string>;
  /** The latest snapshot, if messages were taken out of it because a rewind had removed them. */
  #censored: MessagesSnapshotEvent | undefined;

  constructor(conversation: Conversation, ledger: Ledger, ids: DistinctIds) {
    this.summary = ledger.summary;
    this.#conversation = conversation;
    this.#accepted = new Set(ledger.accepted);
    this.#rewound = new Rewound(ledger);
    this.#ids = ids;
    this.#undelivered = new Set(ledger.undelivered);
    this.#storedAtStart = new Set(conversation.original.messages.map(({ id }) => id));
    this.#callsAtStart = new Set(conversation.original.messages.flatMap(callsOf).map(({ id }) => id));
  }

  /** The snapshot, with the whole thread as it should now stand. Undefined if a partial one changes nothing. */
  merge(snapshot: MessagesSnapshotEvent): MessagesSnapshotEvent | undefined {
    const stored = this.#conversation.original.messages;
    const messages = this.#rewound.censor(snapshot.messages, stored);
    this.#censored = messages.length < snapshot.messages.length ? snapshot : undefined;
    const merged = this.#merge({ ...snapshot, messages });
    // Otherwise a small snapshot that changes nothing would send every client the whole thread, with its
    // attachments.
    return snapshot.messages.length < stored.length && jsonEqual(merged.messages, stored) ? undefined : merged;
  }

  /**
   * After a rewind, an agent that numbers its messages may give the same answer under the same id. That looks
   * like the removed message coming back, so it is accepted only if the run ends with no other answer.
   */
  repeatedAnswer(): MessagesSnapshotEvent | undefined {
    const snapshot = this.#censored;
    const last = this.#conversation.original.messages.at(-1);
    if (!snapshot || last?.role !== "user") return undefined;
    const start = snapshot.messages.findLastIndex(({ role }) => role === "user");
    const question = snapshot.messages[start];
    if (question && wordsOf(question) !== wordsOf(last)) return undefined;
    return this.#merge({ ...snapshot, messages: [last, ...snapshot.messages.slice(start + 1)] });
  }

  #merge(snapshot: MessagesSnapshotEvent): MessagesSnapshotEvent {
    const { original, open, removedOrMoved } = this.#conversation;
    const isOpen = (message: Message): boolean =>
      open.has(`text:${message.id}`) ||
      open.has(`reasoning:${message.id}`) ||
      callsOf(message).some(({ id }) => open.has(`call:${id}`));
    const { messages, summary } = mergeSnapshot(
      {
        messages: original.messages,
        names: this.#ids.names,
        nameCall: (id, name) => this.#ids.rename(id, name),
        isAccepted: ({ id }) => this.#accepted.has(id),
        isOpen,
        isFresh: ({ id }) => !this.#storedAtStart.has(id),
        isFreshCall: ({ id }) => !this.#callsAtStart.has(id),
        isNews: ({ id }) => this.#undelivered.has(id),
        isRetired: (id) => removedOrMoved.has(id) || this.#rewound.has(id),
      },
      snapshot,
    );
    this.summary = summary ?? this.summary;
    // What is unchanged stays the stored object, so that its text is in memory once and later steps can tell at a glance.
    const settled = messages.map((message) => {
      const stored = original.message(message.id);
      return stored && jsonEqual(stored, message) ? stored : message;
    });
    return { ...snapshot, messages: settled };
  }
}
