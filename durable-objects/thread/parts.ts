/** Cloudflare caps a row at 2 MB, though local workerd does not. Larger values span rows. */
const PART_BYTES = 1024 * 1024;

/** A value numbered `n` takes the keys from `n * PARTS` on, so one integer key orders values and parts. */
export const PARTS = 1024;

const encoder = new TextEncoder();

export function splitIntoParts(text: string): Uint8Array[] {
  const bytes = encoder.encode(text);
  const parts = [bytes.subarray(0, PART_BYTES)];
  for (let start = PART_BYTES; start < bytes.length; start += PART_BYTES)
    parts.push(bytes.subarray(start, start + PART_BYTES));
  return parts;
}

/** An upper bound that needs no encoding: a UTF-16 unit takes at most three bytes. */
export function mostPartsOf(text: string): number {
  return Math.ceil((3 * text.length) / PART_BYTES);
}

export function joinParts(rows: Iterable<{ body: ArrayBuffer }>): string {
  const decoder = new TextDecoder();
  let text = "";
  for (const { body } of rows) text += decoder.decode(body, { stream: true });
  return text + decoder.decode();
}

/** Reads back JSON that these objects wrote. Its shape is fixed by the storage format, not checked again. */
export function revive<Stored>(json: string): Stored {
  return JSON.parse(json);
}
