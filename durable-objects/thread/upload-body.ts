import { readableSize } from "../../src/admission/attachments.ts";
import { withDeadline } from "../../src/base/deadline.ts";
import { newHash } from "../../src/base/digest.ts";
import { quote, RelayError, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { isOfType } from "../../src/config/hosts.ts";
import { citeLimit, type Limits } from "../../src/config/limits.ts";
import { InputGuard } from "../../src/guard/input-guard.ts";
import { bareType, checkedType, mayHoldText } from "../../src/protocol/file-types.ts";
import type { StoredFile } from "../../src/protocol/files.ts";
import type { ThreadAddress, Upload } from "../contracts.ts";
import { MemoryClaim } from "../memory-budget.ts";
import { CHUNK_BYTES, TRANSFER_BYTES } from "./file-table.ts";

const NOT_WHOLE = "The file did not arrive whole.";

/** Checks an upload's bytes, and hands them to `write` a chunk at a time. */
export async function receiveFile(
  upload: Upload & { address: ThreadAddress },
  agent: Agent,
  body: Request["body"],
  limits: Limits,
  write: (index: number, chunk: Uint8Array) => Promise<void>,
): Promise<StoredFile> {
  const { maxBytes, types } = agent.attachments;
  const guard = InputGuard.of(agent);
  const arriving = body && chunksOf(body, { declared: upload.bytes, maxBytes }, limits);
  const chunks = arriving && guard ? guardedChunks(arriving, guard, upload.mimeType) : arriving;
  const claim = new MemoryClaim("bodies", ownerKey(upload.address.owner), limits);
  const hash = newHash();
  let mimeType: string | undefined;
  let bytes = 0;
  try {
    // The edge would otherwise wait for its own claim.
    if (!upload.isCounted) await claim.reserve(TRANSFER_BYTES);
    for await (const chunk of chunks ?? []) {
      mimeType ??= typeOf(chunk, upload.mimeType, types);
      hash.update(chunk);
      await write(bytes / CHUNK_BYTES, chunk);
      bytes += chunk.length;
    }
  } finally {
    claim.release();
  }
  if (!mimeType) throw new RelayError("invalid_input", "The file is empty.");
  return { id: hash.digest("hex"), mimeType, bytes };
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

/** An upload's bytes, in full chunks but for the last. Each is valid only until the next is asked for. */
async function* chunksOf(
  body: ReadableStream<Uint8Array>,
  { declared, maxBytes }: { declared: number | undefined; maxBytes: number },
  limits: Limits,
): AsyncGenerator<Uint8Array, void> {
  const reader = body.getReader();
  const endsAt = Date.now() + limits.uploadMs;
  const chunk = new Uint8Array(CHUNK_BYTES);
  let total = 0;
  try {
    for (;;) {
      const left = endsAt - Date.now();
      const limit = left <= limits.stallMs ? "uploadMs" : "stallMs";
      const late = (): Error => brokenOff(`The file took longer than ${citeLimit(limits, limit)}.`);
      const read = reader.read().catch(() => Promise.reject(brokenOff(NOT_WHOLE)));
      const { done, value } = await withDeadline(read, Math.min(left, limits.stallMs), late);
      if (done) break;
      if (total + value.length > maxBytes) throw fileTooLarge(maxBytes);
      if (total + value.length > (declared ?? maxBytes)) throw brokenOff(NOT_WHOLE);
      for (let rest = value; rest.length > 0; ) {
        const taken = rest.subarray(0, CHUNK_BYTES - (total % CHUNK_BYTES));
        chunk.set(taken, total % CHUNK_BYTES);
        rest = rest.subarray(taken.length);
        total += taken.length;
        if (total % CHUNK_BYTES === 0) yield chunk;
      }
    }
    if (total < (declared ?? 0)) throw brokenOff(NOT_WHOLE);
    if (total % CHUNK_BYTES > 0) yield chunk.subarray(0, total % CHUNK_BYTES);
  } finally {
    reader.cancel().catch(() => {});
  }
}

/** The same chunks, each held back until the guard has read the next too, since a match may lie across both. */
async function* guardedChunks(
  chunks: AsyncIterable<Uint8Array>,
  guard: InputGuard,
  declared: string,
): AsyncGenerator<Uint8Array, void> {
  const check = guard.fileReader();
  let isText: boolean | undefined;
  let held: Uint8Array | undefined;
  for await (const chunk of chunks) {
    isText ??= mayHoldText(checkedType(chunk, declared) ?? "");
    if (isText) check(chunk);
    if (held) yield held;
    held = chunk.slice();
  }
  check();
  if (held) yield held;
}

export function fileTooLarge(maxBytes: number): RelayError {
  return new RelayError("too_large", `The file is larger than ${readableSize(maxBytes)}.`, {
    details: { setting: "attachments.maxBytes", maxBytes },
  });
}

/** Clients send an upload again after this code. */
function brokenOff(message: string): RelayError {
  return unavailable(`${message} Send it again.`);
}
