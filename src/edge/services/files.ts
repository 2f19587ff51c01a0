import type { Upload } from "../../../durable-objects/contracts.ts";
import { NOT_STORED } from "../../admission/attachments.ts";
import { referenceTo } from "../../protocol/files.ts";
import type { ThreadFile } from "../../wire/files.ts";
import { askThread, requireAgent, type Session, type ThreadRef, ThreadRefusal } from "./session.ts";

/** Resolves to what stands for the file in its message. */
export type StoreFile = (threadId: string, mimeType: string, pieces: Uint8Array[]) => Promise<string>;

export async function uploadFile(
  session: Session,
  thread: ThreadRef,
  upload: Upload,
  body: ReadableStream | undefined,
): Promise<ThreadFile> {
  return (await askThread(session, thread, { action: "upload", ...upload }, body)).json();
}

/** For inline files that are too large to stay in their request. As with any inline file, a refusal spares the message. */
export function fileStorer(session: Session, agent: string, cursor: string | null): StoreFile | undefined {
  if (!requireAgent(session, agent).attachments.store) return undefined;
  return async (threadId, mimeType, pieces) => {
    const upload = {
      mimeType: mimeType.slice(0, 255),
      bytes: pieces.reduce((sum, { length }) => sum + length, 0),
      isCounted: true,
      cursor,
    };
    try {
      const { id } = await uploadFile(session, { agent, threadId }, upload, draining(pieces));
      return referenceTo(id);
    } catch (error) {
      if (!(error instanceof ThreadRefusal) || ![400, 413].includes(error.response.status)) throw error;
      const { code, limit } = await error.read();
      if (code !== "too_large") return NOT_STORED.refused;
      return limit ? NOT_STORED.full : NOT_STORED.oversized;
    }
  };
}

/** Lets each piece go as it is read. */
function draining(pieces: Uint8Array[]): ReadableStream<Uint8Array> {
  return new ReadableStream({
    pull(controller) {
      const piece = pieces.shift();
      if (piece) controller.enqueue(piece);
      else controller.close();
    },
  });
}
