const REMEMBERED_CHARS = 4 * 1024 * 1024;
const ENTRY_CHARS = 32;
/** A longer text is its own key, since joining it to its context would copy it. */
const SHORT_CHARS = 64;

/** Remembers what texts became. Agents restate their whole state many times in a run. */
export class TextMemo {
  readonly #short = new Map<string, string>();
  readonly #long = new Map<string, { context: string; result: string }>();
  #chars = 0;

  get(context: string, text: string): string | undefined {
    if (text.length <= SHORT_CHARS) return this.#short.get(context + text);
    const known = this.#long.get(text);
    return known?.context === context ? known.result : undefined;
  }

  /** Returns the result. */
  set(context: string, text: string, result: string): string {
    const chars = context.length + text.length + ENTRY_CHARS;
    this.#chars += chars;
    if (this.#chars > REMEMBERED_CHARS) {
      this.#short.clear();
      this.#long.clear();
      this.#chars = chars;
    }
    // Equal texts are then one string in memory.
    const kept = result === text ? text : result;
    if (text.length <= SHORT_CHARS) this.#short.set(context + text, kept);
    else this.#long.set(text, { context, result: kept });
    return kept;
  }
}
