/** What V8 spends on keeping a frame, beyond its bytes. Most frames are smaller than this. */
const FRAME_OVERHEAD_BYTES = 256;
const BATCH_BYTES = 64 * 1024;

const encoder = new TextEncoder();

/** A run's frames, numbered from 1, and how far its reader has got. Only what that reader has had is dropped. */
export class FrameLog {
  readonly #frames = new Map<number, Uint8Array>();
  #bytes = 0;
  #lastId = 0;
  #droppedId = 0;
  #deliveredId = 0;

  get bytes(): number {
    return this.#bytes;
  }

  get isDelivered(): boolean {
    return this.#deliveredId === this.#lastId;
  }

  append(frame: Uint8Array): void {
    this.#frames.set(++this.#lastId, frame);
    this.#bytes += frame.length + FRAME_OVERHEAD_BYTES;
  }

  /** Makes delivery go on after this id. Returns false, and changes nothing, if it cannot. */
  seek(id: number): boolean {
    if (id < this.#droppedId || id > this.#lastId) return false;
    this.#deliveredId = id;
    return true;
  }

  /** The next frames, each with its `id` line. */
  deliver(): Uint8Array {
    const parts: Uint8Array[] = [];
    let size = 0;
    while (size < BATCH_BYTES) {
      const frame = this.#frames.get(this.#deliveredId + 1);
      if (!frame) break;
      const idLine = encoder.encode(`id: ${++this.#deliveredId}\n`);
      parts.push(idLine, frame);
      size += idLine.length + frame.length;
    }
    const batch = new Uint8Array(size);
    let offset = 0;
    for (const part of parts) {
      batch.set(part, offset);
      offset += part.length;
    }
    return batch;
  }

  /** Drops the oldest delivered frames until the rest fit. */
  trimTo(maxBytes: number): void {
    while (this.#bytes > maxBytes && this.#droppedId < this.#deliveredId) {
      this.#bytes -= (this.#frames.get(++this.#droppedId)?.length ?? 0) + FRAME_OVERHEAD_BYTES;
      this.#frames.delete(this.#droppedId);
    }
  }

  clear(): void {
    this.#deliveredId = this.#lastId;
    this.trimTo(0);
  }
}
