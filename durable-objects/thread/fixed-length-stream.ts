import { withDeadline } from "../../src/base/deadline.ts";

/** Takes each piece only once the reader has taken the last. A reader that takes none for `stallMs` is dropped. */
export function fixedLengthStream(
  pieces: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  length: number,
  stallMs: number,
): ReadableStream<Uint8Array> {
  const { readable, writable } = new FixedLengthStream(length);
  const writer = writable.getWriter();
  const pump = async (): Promise<void> => {
    for await (const piece of pieces)
      await withDeadline(writer.write(piece), stallMs, () => new Error("The reader stalled."));
    await writer.close();
  };
  // The reader sees the stream break, and there is nobody else to tell.
  pump()
    .catch((error: unknown) => writer.abort(error))
    .catch(() => {});
  return readable;
}
