import { decodeBytes } from "../base/base64.ts";
import { newHash } from "../base/digest.ts";

const DATA_URL = /^data:[^,]{0,200};base64,/;
/** Long enough to hold all of such a URL's start. */
const START_CHARS = 256;
const UNFINISHED_ESCAPE = /\\(u[0-9a-f]{0,3})?$/i;
/** Serialisers escape `/` and `+`, and some break base64 into lines. */
const ESCAPE = /\\(?:u([0-9a-f]{4})|(\/)|[nr])/gi;

/** Finds which file a JSON string is the base64 of, a piece at a time and without keeping it. */
export class Echo {
  readonly #hash = newHash();
  #rest = "";
  #hasBegun = false;
  #isBase64 = true;

  push(piece: string): void {
    if (!this.#isBase64) return;
    this.#rest += piece;
    if (this.#rest.length >= START_CHARS) this.#digest(false);
  }

  /** The id that such a file would have. */
  end(): string | undefined {
    if (this.#isBase64) this.#digest(true);
    return this.#isBase64 ? this.#hash.digest("hex") : undefined;
  }

  #digest(isLast: boolean): void {
    const held = (!isLast && UNFINISHED_ESCAPE.exec(this.#rest.slice(-5))?.[0]) || "";
    let text = this.#rest.slice(0, this.#rest.length - held.length).replace(ESCAPE, unescaped);
    if (!this.#hasBegun) text = text.replace(DATA_URL, "");
    this.#hasBegun = true;
    const whole = isLast ? text.length : text.length - (text.length % 4);
    const bytes = decodeBytes(text.slice(0, whole).replaceAll("-", "+").replaceAll("_", "/"));
    this.#rest = text.slice(whole) + held;
    if (bytes) this.#hash.update(bytes);
    else this.#isBase64 = false;
  }
}

function unescaped(_escape: string, code: string | undefined, slash = ""): string {
  return code === undefined ? slash : String.fromCharCode(Number.parseInt(code, 16));
}
