import { ownerKey } from "../../src/config/caller.ts";
import type { Limits } from "../../src/config/limits.ts";
import { isOpaque } from "../../src/protocol/file-types.ts";
import type { StoredFile } from "../../src/protocol/files.ts";
import { MemoryClaim } from "../memory-budget.ts";
import { TRANSFER_BYTES } from "./file-table.ts";
import { fixedLengthStream } from "./fixed-length-stream.ts";
import type { ThreadStore } from "./store.ts";

/** A page could load these as a script, a style sheet or a document, whatever the other headers say. */
const ACTIVE_TYPE = /script|css$|html$|xml$|xsl$|wasm$|^multipart\/|^message\//;

/** Serves a file so that no browser runs it. */
export function download(store: ThreadStore, file: StoredFile, request: Request, limits: Limits): Response {
  const headers = headersFor(file);
  const range = rangeOf(request.headers.get("Range"), file.bytes);
  const [start, end] = range ?? [0, file.bytes];
  if (start >= end)
    return new Response(null, { status: 416, headers: { "Content-Range": `bytes */${file.bytes}` } });
  if (range) headers.set("Content-Range", `bytes ${start}-${end - 1}/${file.bytes}`);
  headers.set("Content-Length", String(end - start));

  async function* chunks(): AsyncGenerator<Uint8Array> {
    // A page asks for all its pictures at once. Those that wait here hold nothing.
    const claim = new MemoryClaim("bodies", ownerKey(store.header.owner), limits);
    try {
      await claim.reserve(TRANSFER_BYTES);
      yield* store.files.read(file, start, end);
    } finally {
      claim.release();
    }
  }
  const body = request.method === "HEAD" ? null : fixedLengthStream(chunks(), end - start, limits.stallMs);
  return new Response(body, { status: range ? 206 : 200, headers });
}

function headersFor({ mimeType }: StoredFile): Headers {
  // An <img> needs a drawing's own type, and runs none of its scripts.
  const isActive = ACTIVE_TYPE.test(mimeType) && mimeType !== "image/svg+xml";
  const isPlayed = isOpaque(mimeType) && mimeType !== "application/pdf";
  return new Headers({
    "Content-Type": isActive ? "text/plain" : mimeType,
    "Content-Disposition": isPlayed ? "inline" : "attachment",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cross-Origin-Resource-Policy": "cross-origin",
    "Referrer-Policy": "no-referrer",
    "Accept-Ranges": "bytes",
  });
}

/** Safari plays no sound or film without ranges. HTTP lets a server ignore any but a single one. */
function rangeOf(header: string | null, size: number): [start: number, end: number] | undefined {
  const [, first, last] = /^bytes=(\d{0,15})-(\d{0,15})$/i.exec(header ?? "") ?? [];
  if (!first) return last ? [Math.max(size - Number(last), 0), size] : undefined;
  if (last && Number(last) < Number(first)) return undefined;
  return [Number(first), last ? Math.min(Number(last) + 1, size) : size];
}
