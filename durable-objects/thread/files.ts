import type { Message } from "@ag-ui/core";
import {
  type InlineFiles,
  inlineFilesIn,
  needsUrls,
  newFilesIn,
  withReferences,
} from "../../src/admission/files.ts";
import { parseImportedMessages } from "../../src/admission/imports.ts";
import { emptyThread, type ThreadView } from "../../src/admission/messages.ts";
import { RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { cursorExpired, parseCursor } from "../../src/protocol/cursor.ts";
import { filesIn, type InlineFile, partTypeOf } from "../../src/protocol/files.ts";
import { isShownAsItIs } from "../../src/run/agent-files.ts";
import type { ThreadFile } from "../../src/wire/files.ts";
import type { Upload } from "../contracts.ts";
import { nextExpiry } from "../file-urls.ts";
import type { ThreadContext } from "./context.ts";
import { download } from "./downloads.ts";
import type { FileLinks } from "./file-links.ts";
import { FileRoom, type Sender } from "./file-room.ts";
import type { FileRow } from "./file-table.ts";
import type { Submission } from "./prepare.ts";
import type { ThreadStore } from "./store.ts";
import { fileTooLarge, receiveFile } from "./upload-body.ts";

export interface FilesParts extends ThreadContext {
  links: FileLinks;
}

/**
 * The life of a thread's files. One is uploaded, or taken out of a message. It is deleted with its thread, or
 * after `unusedFileMs` if no message holds it.
 */
export class Files {
  readonly #parts: FilesParts;
  readonly #room: FileRoom;

  constructor(parts: FilesParts) {
    this.#parts = parts;
    this.#room = new FileRoom(parts.runtime, parts.storage, parts.waitUntil);
  }

  // 1. A file is uploaded. Phones are slow, so the mutex is held only before its first byte and after its last.

  /** Resolves to the file's id. */
  async upload(upload: Sender & Upload, agent: Agent, body: Request["body"]): Promise<string> {
    const { runtime, storage, mutex, advance } = this.#parts;
    const { limits } = runtime.config;
    if ((upload.bytes ?? 0) > agent.attachments.maxBytes) throw fileTooLarge(agent.attachments.maxBytes);
    // The file's row is written first. An erasure deletes it, which fails the upload at its next chunk.
    const { store, row } = await mutex.hold(async () => {
      // A reconnect to a thread that has been erased since must not store its files anew.
      if (upload.cursor && parseCursor(upload.cursor).incarnation !== storage.store?.header.incarnation)
        throw cursorExpired();
      const store = await this.#room.begin(upload, upload.bytes);
      const pending = { id: "", mimeType: "", bytes: 0 };
      return { store, row: storage.write(() => store.files.begin(pending, Date.now() + limits.uploadMs)) };
    });
    const write = (change: () => void): Promise<void> => {
      if (!store.files.has(row)) throw unavailable("The thread was erased during the upload.");
      storage.write(change);
      // Unconfirmed writes stay in memory.
      return storage.confirmed();
    };
    try {
      // It sets the alarm that clears up after a crash.
      advance();
      const file = await receiveFile(upload, agent, body, limits, (index, chunk) =>
        write(() => store.files.writeChunk(row, index, chunk)),
      );
      await mutex.hold(async () => {
        const refusal = store.files.has(row) && (await this.#room.reserve(upload, store, file));
        if (refusal) throw refusal;
        const stored = store.files.find(file.id);
        await write(() => {
          store.files.amend(stored ?? row, { ...(stored ? {} : file), checkAt: this.#checkAt });
          if (store.isDraft) store.touch();
        });
      });
      return file.id;
    } finally {
      // It broke off, or the thread had the file already.
      if (row.id === "") this.#remove(store, [row]);
      advance();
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

  /** The request with references in place of the files that the thread has. It stores nothing. */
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
      const missing = files.filter(({ id }) => !storage.store?.files.find(id));
      const store = missing.length > 0 ? await this.#room.begin(sender) : undefined;
      for (const file of missing) {
        if (!store || (await this.#room.reserve(sender, store, file))) continue;
        storage.write(() => store.files.put(file, this.#checkAt));
        added.push(file.id);
      }
      return await use();
    } catch (error) {
      const { store } = storage;
      if (store && files.length > 0) {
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

  // 3. It is read.

  describe(store: ThreadStore, id: string, origin: string | undefined): ThreadFile {
    const file = store.files.find(id);
    if (!file) throw fileNotFound();
    const { mimeType, bytes } = file;
    const expires = nextExpiry(this.#parts.runtime.config);
    const url = this.#parts.links.urlOf(store, id, origin, expires);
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

  /** Tells the Owner what the files come to, if that has changed. */
  report(store: ThreadStore): void {
    this.#room.report(store);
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
    return this.#parts.storage.store ?? emptyThread();
  }
}

function fileNotFound(): RelayError {
  return new RelayError("not_found", "This thread has no such file.", { details: { missing: "file" } });
}
