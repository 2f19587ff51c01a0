import type { Message } from "@ag-ui/core";
import {
  type InlineFiles,
  inlineFilesIn,
  needsUrls,
  newFilesIn,
  withReferences,
} from "../../src/admission/files.ts";
import { parseImportedMessages } from "../../src/admission/imports.ts";
import type { ThreadView } from "../../src/admission/messages.ts";
import { newHash } from "../../src/base/digest.ts";
import { quote, RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { isOfType } from "../../src/config/hosts.ts";
import { citeLimit } from "../../src/config/limits.ts";
import { InputGuard } from "../../src/guard/input-guard.ts";
import { Conversation } from "../../src/protocol/conversation.ts";
import { bareType, checkedType } from "../../src/protocol/file-types.ts";
import { filesIn, type InlineFile, partTypeOf, type StoredFile } from "../../src/protocol/files.ts";
import { emptyLedger } from "../../src/protocol/ledger.ts";
import { isShownAsItIs } from "../../src/run/agent-files.ts";
import type { ThreadFile } from "../../src/wire/files.ts";
import type { Upload } from "../contracts.ts";
import { nextExpiry } from "../file-urls.ts";
import { MemoryClaim } from "../memory-budget.ts";
import type { Mutex } from "../mutex.ts";
import { citeQuota, quotaError, quotasFor } from "../quotas.ts";
import type { Runtime } from "../runtime.ts";
import { download } from "./downloads.ts";
import type { FileLinks } from "./file-links.ts";
import { CHUNK_BYTES, type FileRow, TRANSFER_BYTES } from "./file-table.ts";
import { newHeader, type Submission } from "./prepare.ts";
import type { ThreadStore } from "./store.ts";
import type { Transactions } from "./transactions.ts";
import { chunksOf, fileTooLarge, guardedChunks } from "./upload-body.ts";

type Sender = Pick<Submission, "address" | "caller">;

export interface FilesParts {
  runtime: Runtime;
  storage: Transactions;
  mutex: Mutex;
  links: FileLinks;
  waitUntil(work: Promise<unknown>): void;
  advance(): void;
}

/**
 * The life of a thread's files. One is uploaded, or taken out of a message. It is deleted with its thread, or
 * after `unusedFileMs` if no message holds it.
 */
export class Files {
  readonly #parts: FilesParts;
  /** What the Owner was last told that the files come to. */
  #reportedBytes: number | undefined;

  constructor(parts: FilesParts) {
    this.#parts = parts;
  }

  // 1. A file is uploaded. Phones are slow, so the mutex is held only while room is set aside.

  async upload(sender: Sender, agent: Agent, upload: Upload, body: Request["body"]): Promise<ThreadFile> {
    const { runtime, storage, mutex } = this.#parts;
    const { limits } = runtime.config;
    const { maxBytes, types } = agent.attachments;
    if ((upload.bytes ?? 0) > maxBytes) throw fileTooLarge(maxBytes);
    const guard = InputGuard.of(agent);
    const arriving = body && chunksOf(body, { declared: upload.bytes, maxBytes }, limits);
    const chunks = arriving && guard ? guardedChunks(arriving, guard, upload.mimeType) : arriving;
    const claim = new MemoryClaim("bodies", ownerKey(sender.address.owner), limits);
    try {
      await claim.reserve(TRANSFER_BYTES);
      const first = (await chunks?.next())?.value;
      if (!chunks || !first) throw new RelayError("invalid_input", "The file is empty.");
      const atMost = first.length < CHUNK_BYTES ? first.length : (upload.bytes ?? maxBytes);
      const planned = { id: "", mimeType: typeOf(first, upload.mimeType, types), bytes: atMost };
      const { store, row } = await mutex.hold(async () => {
        const store = await this.#makeRoom(sender, planned);
        if (store instanceof RelayError) throw store;
        return { store, row: storage.write(() => store.files.begin(planned, this.#checkAt)) };
      });
      return this.describe(store, await this.#receive(store, row, first, chunks));
    } finally {
      claim.release();
      await chunks?.return();
    }
  }

  /** Resolves to the file's id. */
  async #receive(
    store: ThreadStore,
    row: FileRow,
    first: Uint8Array,
    rest: AsyncIterable<Uint8Array>,
  ): Promise<string> {
    const { storage, advance } = this.#parts;
    const write = (change: () => void): Promise<void> => {
      if (!store.files.has(row)) throw unavailable("The thread was erased during the upload.");
      storage.write(change);
      // Unconfirmed writes stay in memory.
      return storage.confirmed();
    };
    const hash = newHash();
    let bytes = 0;
    const append = (chunk: Uint8Array): Promise<void> => {
      const index = bytes / CHUNK_BYTES;
      hash.update(chunk);
      bytes += chunk.length;
      return write(() => store.files.writeChunk(row, index, chunk));
    };
    try {
      // It sets the alarm that clears up after a crash.
      advance();
      await append(first);
      for await (const chunk of rest) await append(chunk);
      const id = hash.digest("hex");
      await write(() => {
        store.files.amend(store.files.find(id) ?? row, { id, bytes, checkAt: this.#checkAt });
        if (store.isDraft) store.touch();
      });
      return id;
    } finally {
      // It broke off, or the thread had the file already.
      if (row.id === "") this.#remove(store, [row]);
      this.report(store);
    }
  }

  // 2. Or it comes inside a message, as stock clients send it.

  /** Calls `submit` with the request's new files stored, and all referred to. Call it holding the mutex. */
  storingInline<Result>(
    submission: Submission,
    submit: (stored: Submission) => Promise<Result>,
  ): Promise<Result> {
    const { input, agent } = submission;
    const thread = this.#thread;
    const files = inlineFilesIn(input.messages, thread, agent);
    const added = newFilesIn(input, files, thread, agent);
    return this.#withStored(submission, added, () => submit(this.referringToStored(submission, files)));
  }

  /** Stores nothing, as befits a run that is posted again. */
  referringToStored(
    submission: Submission,
    files = inlineFilesIn(submission.input.messages, this.#thread, submission.agent),
  ): Submission {
    const { input } = submission;
    const soon = Date.now() + (this.#parts.runtime.config.limits.fileUrlSeconds * 1000) / 2;
    return {
      ...submission,
      input: { ...input, messages: this.#referring(input.messages, files) },
      needsUrls: needsUrls(input.messages, files, soon),
    };
  }

  /** An import is taken whole or not at all. Call it holding the mutex. */
  storingImported(
    { agent, ...sender }: Submission,
    messages: Message[],
    submit: (messages: Message[]) => Promise<void>,
  ): Promise<void> {
    const all = inlineFilesIn(messages, this.#thread, agent);
    const files = new Map([...all].filter(([part]) => isShownAsItIs(part, agent)));
    return this.#withStored(sender, [...files.values()], () =>
      submit(parseImportedMessages(this.#referring(messages, files), agent)),
    );
  }

  /** A file that finds no room is left out, for admission to say so. If `use` throws, none stays. */
  async #withStored<Result>(sender: Sender, files: InlineFile[], use: () => Promise<Result>): Promise<Result> {
    const { storage } = this.#parts;
    const added: string[] = [];
    try {
      for (const file of files) {
        if (storage.store?.files.find(file.id)) continue;
        const store = await this.#makeRoom(sender, file);
        if (store instanceof RelayError) continue;
        storage.write(() => store.files.put(file, this.#checkAt));
        added.push(file.id);
      }
      return await use();
    } catch (error) {
      const { store } = storage;
      if (store && added.length > 0) {
        const held = this.#heldBy(store);
        const rows = added.flatMap((id) => (held.has(id) ? [] : (store.files.find(id) ?? [])));
        this.#remove(store, rows);
        this.report(store);
        this.#parts.advance();
      }
      throw error;
    }
  }

  #referring(messages: readonly Message[], files: InlineFiles): Message[] {
    return withReferences(messages, files, (id) => this.#parts.storage.store?.files.find(id));
  }

  /** Call it holding the mutex. Returns the refusal if the thread or its owner is full, and throws any other. */
  async #makeRoom({ address, caller }: Sender, file: StoredFile): Promise<ThreadStore | RelayError> {
    const { runtime, storage, links } = this.#parts;
    const { limits } = runtime.config;
    const quotas = await quotasFor(runtime, caller);
    const full = (limit: keyof typeof limits, advice: string, cited = citeLimit(limits, limit)): RelayError =>
      new RelayError("too_large", `There is no room for this file in ${cited}. ${advice}`, {
        details: { limit },
      });
    const broken = storage.store
      ? storage.store.files.limitBrokenBy([file], limits)
      : file.bytes > limits.threadFileBytes && "threadFileBytes";
    if (broken) return full(broken, "Start a new thread.");
    // The Owner lists the thread before it stores anything, or erasing all of them could miss it.
    const bytes = (storage.store?.files.bytes ?? 0) + file.bytes;
    const refusal = await runtime.owner(address.owner).reserveFile(address, bytes, quotas);
    if (refusal?.limit === "ownerFileBytes")
      return full(refusal.limit, "Erase a thread first.", citeQuota(limits, quotas, refusal.limit));
    if (refusal) throw quotaError(refusal, limits, quotas);
    this.#reportedBytes = bytes;
    return (
      storage.store ??
      storage.write(() => {
        const store = storage.create(newHeader(address, links.origin));
        store.touch();
        return store;
      })
    );
  }

  // 3. It is read.

  describe(store: ThreadStore, id: string): ThreadFile {
    const file = store.files.find(id);
    if (!file) throw fileNotFound();
    const { mimeType, bytes } = file;
    const expires = nextExpiry(this.#parts.runtime.config);
    const url = this.#parts.links.urlOf(store, id, expires);
    const part = { type: partTypeOf(mimeType), source: { type: "url", value: url, mimeType } } as const;
    return { id, mimeType, bytes, url, expiresAt: new Date(expires * 1000).toISOString(), part };
  }

  download(id: string, request: Request): Response {
    const { storage, runtime } = this.#parts;
    const file = storage.store?.files.find(id);
    if (!storage.store || !file) throw fileNotFound();
    return download(storage.store, file, request, runtime.config.limits);
  }

  // 4. It is deleted if no message came to hold it, or a rewind took that message back.

  /** Call it between runs. */
  sweep(store: ThreadStore): void {
    const due = store.files.list().filter(({ checkAt }) => checkAt !== null && checkAt <= Date.now());
    if (due.length === 0) return;
    const held = this.#heldBy(store);
    // A queued message may yet be taken back.
    const checkAt = store.state.queue.length > 0 ? this.#checkAt : null;
    this.#parts.storage.write(() => {
      for (const row of due) {
        if (held.has(row.id)) store.files.amend(row, { checkAt });
        else store.files.remove(row);
      }
    });
    this.report(store);
  }

  /** Call it inside the transaction of a rewind. The user may yet send its files again. */
  checkAgain({ files }: ThreadStore): void {
    for (const row of files.list()) if (row.checkAt === null) files.amend(row, { checkAt: this.#checkAt });
  }

  /** Each report is the whole count, so the next makes up for one that is lost. */
  report(store: ThreadStore): void {
    const { runtime, storage, waitUntil } = this.#parts;
    const { files, header } = store;
    if (store !== storage.store || !files.wasUsed || files.bytes === this.#reportedBytes) return;
    this.#reportedBytes = files.bytes;
    const noted = runtime.owner(header.owner).noteFileBytes(header.name, files.bytes);
    waitUntil(
      noted.catch(() => {
        this.#reportedBytes = undefined;
      }),
    );
  }

  #heldBy(store: ThreadStore): Set<string> {
    const { conversation, ledger, state } = store;
    const queued = state.queue.flatMap(({ runId }) => store.queuedJob(runId).job.input.messages);
    const { shown, original } = conversation;
    return new Set(
      [shown.messages, original.messages, ledger.summary?.messages ?? [], queued].flatMap(filesIn),
    );
  }

  #remove(store: ThreadStore, rows: FileRow[]): void {
    this.#parts.storage.write(() => {
      for (const row of rows) store.files.remove(row);
    });
  }

  get #checkAt(): number {
    return Date.now() + this.#parts.runtime.config.limits.unusedFileMs;
  }

  get #thread(): ThreadView {
    return this.#parts.storage.store ?? { conversation: new Conversation(), ledger: emptyLedger() };
  }
}

function typeOf(head: Uint8Array, declared: string, types: readonly string[]): string {
  const mimeType = checkedType(head, declared);
  const named = quote(mimeType ?? bareType(declared));
  if (mimeType && isOfType(mimeType, types)) return mimeType;
  if (!mimeType && isOfType(bareType(declared), types))
    throw new RelayError("invalid_input", `The file is said to be ${named}, but its bytes are not.`);
  const message = `Files of the type ${named} are not accepted. These are: ${types.join(", ")}.`;
  throw new RelayError("invalid_input", message, { details: { setting: "attachments.types", types } });
}

function fileNotFound(): RelayError {
  return new RelayError("not_found", "This thread has no such file.", { details: { missing: "file" } });
}
