/** A reader that pauses when it needs text that has not arrived, so chunk boundaries never enter its logic. */
export type Reading<Result> = Generator<void, Result, void>;

/** A reader asked for more than may be held. */
export class HoldExceeded extends Error {}

/** The undecided text. Offsets count from its first character. */
export class Lookahead {
  readonly limit: number;
  #text = "";
  #isComplete = false;

  constructor(limit: number) {
    this.limit = limit;
  }

  get text(): string {
    return this.#text;
  }

  append(text: string): void {
    this.#text += text;
  }

  complete(): void {
    this.#isComplete = true;
  }

  take(length: number): string {
    const taken = this.#text.slice(0, length);
    this.#text = this.#text.slice(length);
    return taken;
  }

  slice(from: number, to: number): string {
    return this.#text.slice(from, to);
  }

  /** The character at an offset, or "" past the end of the complete text. */
  *at(offset: number): Reading<string> {
    while (offset >= Math.min(this.#text.length, this.limit)) {
      if (this.#text.length >= this.limit) throw new HoldExceeded();
      if (this.#isComplete) return "";
      yield;
    }
    return this.#text.charAt(offset);
  }

  /** The offset of the next character in a class, or of the end of the complete text. */
  *find(stop: RegExp, from: number): Reading<number> {
    let offset = from;
    while ((yield* this.at(offset)) !== "") {
      const unread = this.#text.slice(offset, this.limit);
      const found = unread.search(stop);
      if (found >= 0) return offset + found;
      offset += unread.length;
    }
    return offset;
  }

  /** The offset after the line ending at `offset`, or `offset` itself if there is none. */
  *skipLineEnding(offset: number): Reading<number> {
    const next = (yield* this.at(offset)) === "\r" ? offset + 1 : offset;
    return (yield* this.at(next)) === "\n" ? next + 1 : next;
  }
}
