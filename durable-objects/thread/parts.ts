/** Cloudflare caps a row at 2 MB, though local workerd does not. Larger values span rows. */
const PART_BYTES = 1024 * 1024;

/** A value numbered `n` takes the keys from `n * PARTS` on, so one integer key orders values and parts. */
export const PARTS = 1024;

export function splitIntoParts(text: string): ArrayBuffer[] {
  const bytes = new TextEncoder().encode(text);
  const count = Math.max(1, Math.ceil(bytes.length / PART_BYTES));
  return Array.from(
    { length: count },
    (_, part) => bytes.slice(part * PART_BYTES, (part + 1) * PART_BYTES).buffer,
  );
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
