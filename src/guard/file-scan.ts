import { placeholder } from "../protocol/placeholder.ts";
import { type RedactionOptions, RedactionStream } from "./redaction/stream.ts";

/** Looks through a text file's bytes as they arrive, and changes nothing. */
export class FileScan {
  /** What has been found so far. */
  readonly kinds = new Set<string>();
  /** The line of the first match, or the line that has been reached if there is none. */
  line = 1;
  readonly #stream: RedactionStream;
  readonly #decoder = new TextDecoder();

  constructor(options: Omit<RedactionOptions, "onRedaction">) {
    this.#stream = new RedactionStream({ ...options, onRedaction: (kind) => this.kinds.add(kind) }, "data");
  }

  /** Call it with no bytes at the end. */
  read(bytes?: Uint8Array): void {
    const hadMatch = this.kinds.size > 0;
    const output = bytes ? this.#stream.push(this.#decode(bytes)) : this.#stream.finish();
    if (hadMatch) return;
    const [first] = this.kinds;
    const before = first === undefined ? output : output.slice(0, output.indexOf(placeholder(first)));
    this.line += before.split("\n").length - 1;
  }

  /**
   * Without its zero bytes, the digits and letters of UTF-16 read as those of UTF-8. A byte that is not UTF-8 reads as
   * a space, since between digits it is a no-break space or a dash in an encoding such as Windows-1252.
   */
  #decode(bytes: Uint8Array): string {
    return this.#decoder.decode(bytes, { stream: true }).replaceAll("\0", "").replaceAll("\uFFFD", " ");
  }
}
