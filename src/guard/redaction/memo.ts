const REMEMBERED_CHARS = 4 * 1024 * 1024;
const ENTRY_CHARS = 32;

/** Remembers what texts became. Agents restate their whole state and transcript many times in a run. */
export class TextMemo {
  readonly #results = new Map<string, string>();
  #chars = 0;

  get(key: string, compute: () => string): string {
    let result = this.#results.get(key);
    if (result !== undefined) return result;
    result = compute();
    this.#chars += key.length + ENTRY_CHARS;
    if (this.#chars > REMEMBERED_CHARS) {
      this.#results.clear();
      this.#chars = key.length;
    }
    this.#results.set(key, result);
    return result;
  }
}
