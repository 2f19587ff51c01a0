import { placeholder } from "../../protocol/placeholder.ts";

interface Span {
  start: number;
  end: number;
  kind: string;
  /** The kinds, or tags, of all the matches that were merged into it. */
  kinds: readonly string[];
  /** Put around the placeholder where it stands for a JSON number. */
  quote: string;
}

/** Text waiting to be released, and the parts of it that matches cover. Offsets count from the text's start. */
export class Coverage {
  readonly #onRedaction: (kind: string) => void;
  #spans: Span[] = [];
  #waiting = "";
  #released = 0;
  #lastRunEnd = -1;

  constructor(onRedaction: (kind: string) => void) {
    this.#onRedaction = onRedaction;
  }

  get length(): number {
    return this.#released + this.#waiting.length;
  }

  get waitingChars(): number {
    return this.#waiting.length;
  }

  append(text: string): void {
    this.#waiting += text;
  }

  /** Spans that touch merge, under the kind of the one that starts first. */
  cover(start: number, end: number, kind: string, quote = "", tag = kind): void {
    const span: Span = { start, end, kind, quote, kinds: [tag] };
    for (let last = this.#spans.at(-1); last && last.end >= start; last = this.#spans.at(-1)) {
      span.kinds = span.kinds.every((each) => last?.kinds.includes(each))
        ? last.kinds
        : [...new Set([...last.kinds, ...span.kinds])];
      if (last.start <= span.start)
        Object.assign(span, { start: last.start, kind: last.kind, quote: quote || last.quote });
      span.end = Math.max(span.end, last.end);
      this.#spans.pop();
    }
    this.#spans.push(span);
  }

  /** Takes back the latest spans, as far as they lie within these bounds: those of some kinds, or of any. */
  uncover(start: number, end: number, kinds: readonly string[] | true): void {
    const outside = this.#spans.findLastIndex((span) => span.start < start || span.end > end);
    const within = this.#spans.splice(outside + 1);
    if (kinds !== true)
      this.#spans.push(...within.filter((span) => span.kinds.some((kind) => !kinds.includes(kind))));
  }

  kindAfter(offset: number): string | undefined {
    const last = this.#spans.at(-1);
    return last && last.end > offset ? last.kind : undefined;
  }

  /**
   * Gives out text that no match can still reach, with one placeholder for each covered run.
   * Covered text goes as soon as its turn comes, unless it lies past `frozenFrom`.
   */
  release(undecidedFrom: number, frozenFrom: number): string {
    const base = this.#released;
    const limit = Math.min(undecidedFrom, frozenFrom, this.length);
    let output = "";
    let position = base;
    let used = 0;
    for (const span of this.#spans) {
      if (span.start > Math.max(limit, position) || span.end > frozenFrom) break;
      output += this.#waiting.slice(position - base, Math.max(position, span.start) - base);
      if (span.start > this.#lastRunEnd) {
        output += span.quote + placeholder(span.kind) + span.quote;
        this.#onRedaction(span.kind);
      }
      position = Math.max(position, span.end);
      this.#lastRunEnd = position;
      used++;
    }
    if (used > 0) this.#spans = this.#spans.slice(used);
    const end = Math.max(position, Math.min(limit, this.#spans[0]?.start ?? limit));
    output += this.#waiting.slice(position - base, end - base);
    this.#waiting = this.#waiting.slice(end - base);
    this.#released = end;
    return output;
  }
}
