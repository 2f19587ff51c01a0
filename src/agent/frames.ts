import { parseJson } from "../base/json.ts";

const LF = 10;
const CR = 13;
const BYTE_ORDER_MARK = "\xef\xbb\xbf";
const FIRST_BUFFER_BYTES = 1024;

/**
 * Cuts an event stream into the frames that have data, each without its comments and `id` lines. It works on
 * bytes, because an SSE parser gives values and a replay must give what the agent wrote.
 */
export class FrameSplitter {
  /** The kept lines of the frame that is arriving, then the line that is arriving. */
  #buffer = new Uint8Array(FIRST_BUFFER_BYTES);
  #length = 0;
  #lineStart = 0;
  #hasData = false;
  #isFirstLine = true;
  /** Set after a CR: what became of its line, and so of an LF that follows. */
  #afterCr: "kept" | "dropped" | undefined;

  get pendingBytes(): number {
    return this.#length;
  }

  feed(chunk: Uint8Array): { frames: Uint8Array[]; hadComment: boolean } {
    const frames: Uint8Array[] = [];
    let hadComment = false;
    let start = 0;
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (byte !== LF && byte !== CR) continue;
      if (byte === LF && this.#afterCr && index === start) {
        if (this.#afterCr === "kept") this.#keepLine([LF]);
        this.#afterCr = undefined;
      } else {
        this.#append(chunk.subarray(start, index));
        const head = this.#lineHead();
        const isKept = !/^(id)?(:|$)/.test(head);
        if (isKept) this.#keepLine([byte]);
        else this.#length = this.#lineStart;
        if (head === "") frames.push(...this.#takeFrame());
        this.#hasData ||= /^data(:|$)/.test(head);
        hadComment ||= head.startsWith(":");
        this.#afterCr = byte === LF ? undefined : isKept ? "kept" : "dropped";
      }
      start = index + 1;
    }
    if (start < chunk.length) this.#afterCr = undefined;
    this.#append(chunk.subarray(start));
    return { frames, hadComment };
  }

  /** The stream has ended. Gives a last frame that lacks only its blank line: one whose data is JSON. */
  end(): Uint8Array[] {
    return this.feed(Uint8Array.of(LF, LF)).frames.filter((frame) => {
      const lines = new TextDecoder().decode(frame).split(/[\r\n]/);
      const data = lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length));
      return parseJson(data.join("\n")) !== undefined;
    });
  }

  /** Enough of the line that has just ended to tell its field. */
  #lineHead(): string {
    const end = Math.min(this.#length, this.#lineStart + "data:".length);
    const head = String.fromCharCode(...this.#buffer.subarray(this.#lineStart, end));
    const hasMark = this.#isFirstLine && head.startsWith(BYTE_ORDER_MARK);
    this.#isFirstLine = false;
    if (!hasMark) return head;
    // After an id line, the mark would be read as part of the field's name.
    this.#buffer.copyWithin(0, BYTE_ORDER_MARK.length, this.#length);
    this.#length -= BYTE_ORDER_MARK.length;
    return this.#lineHead();
  }

  #keepLine(lineEnd: number[]): void {
    this.#append(lineEnd);
    this.#lineStart = this.#length;
  }

  #takeFrame(): Uint8Array[] {
    // The blank line is spelt as the line before it, since the LF of its own CRLF may not have arrived.
    const [beforeLast, last = LF] = this.#buffer.subarray(Math.max(0, this.#length - 2), this.#length);
    this.#append(beforeLast === CR ? [CR, LF] : [last]);
    const frames = this.#hasData ? [this.#buffer.slice(0, this.#length)] : [];
    if (this.#buffer.length > FIRST_BUFFER_BYTES) this.#buffer = new Uint8Array(FIRST_BUFFER_BYTES);
    this.#length = 0;
    this.#lineStart = 0;
    this.#hasData = false;
    return frames;
  }

  #append(bytes: ArrayLike<number>): void {
    const length = this.#length + bytes.length;
    if (length > this.#buffer.length) {
      const larger = new Uint8Array(Math.ceil(length * 1.5));
      larger.set(this.#buffer);
      this.#buffer = larger;
    }
    this.#buffer.set(bytes, this.#length);
    this.#length = length;
  }
}
