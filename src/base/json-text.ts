// A transcript is never made into one string. V8 would keep two bytes for each of its characters if a single one
// were outside Latin-1, and encoding it would make another copy.
import { isObject } from "./json.ts";

/** Takes the next piece of a text. */
export type Write = (piece: string) => void;

const CHUNK_CHARS = 64 * 1024;
const encoder = new TextEncoder();

/** The UTF-8 of all that `compose` writes. */
export function encodePieces(compose: (write: Write) => void): Uint8Array {
  const chunks: Uint8Array[] = [];
  let text = "";
  compose((piece) => {
    // A large piece is encoded by itself, since joining would copy it.
    if (text !== "" && text.length + piece.length > CHUNK_CHARS) {
      chunks.push(encoder.encode(text));
      text = "";
    }
    text += piece;
  });
  const last = encoder.encode(text);
  if (chunks.length === 0) return last;
  chunks.push(last);
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

/** Writes what `JSON.stringify` would give, with each value that lies `depth` deep as a piece of its own. */
export function writeJson(value: unknown, depth: number, write: Write): void {
  if (depth > 0 && Array.isArray(value)) {
    write("[");
    for (const [index, item] of value.entries()) {
      if (index > 0) write(",");
      writeJson(item, depth - 1, write);
    }
    write("]");
  } else if (depth > 0 && isObject(value)) {
    write("{");
    const members = Object.entries(value).filter(([, child]) => child !== undefined);
    for (const [index, [key, child]] of members.entries()) {
      write(`${index > 0 ? "," : ""}${JSON.stringify(key)}:`);
      writeJson(child, depth - 1, write);
    }
    write("}");
  } else write(JSON.stringify(value ?? null));
}

/** The length of the JSON of a list of messages, or at a `depth` of 2, of something that holds one. */
export function jsonChars(value: unknown, depth = 1): number {
  let chars = 0;
  writeJson(value, depth, (piece) => {
    chars += piece.length;
  });
  return chars;
}
