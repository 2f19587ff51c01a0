import { decodeBytes } from "./base64.ts";

const DATA_URL = /^data:[^,]{0,200};base64,/;
/** Long enough to hold all of such a URL's start. */
const START_CHARS = 256;
const UNFINISHED_ESCAPE = /\\(u[0-9a-f]{0,3})?$/i;
/** Serialisers escape `/` and `+`, and some break base64 into lines. */
const ESCAPE = /\\(?:u([0-9a-f]{4})|(\/)|[nr])/gi;

/** Decodes the inside of a JSON string that holds base64 or a data URL, a piece at a time. */
export class Base64Reader {
  readonly #onBytes: (bytes: Uint8Array) => void;
  #rest = "";
  #hasBegun = false;
  #isBase64 = true;

  constructor(onBytes: (bytes: Uint8Array) => void) {
    this.#onBytes = onBytes;
  }

  push(piece: string): void {
    if (!this.#isBase64) return;
    this.#rest += piece;
    if (this.#rest.length >= START_CHARS) this.#decode(false);
  }

  /** Whether all of it was base64. */
  end(): boolean {
    if (this.#isBase64) this.#decode(true);
    return this.#isBase64;
  }

  #decode(isLast: boolean): void {
    const held = (!isLast && UNFINISHED_ESCAPE.exec(this.#rest.slice(-5))?.[0]) || "";
    let text = this.#rest.slice(0, this.#rest.length - held.length).replace(ESCAPE, unescaped);
    if (!this.#hasBegun) text = text.replace(DATA_URL, "");
    this.#hasBegun = true;
    const whole = isLast ? text.length : text.length - (text.length % 4);
    const bytes = decodeBytes(text.slice(0, whole).replaceAll("-", "+").replaceAll("_", "/"));
    this.#rest = text.slice(whole) + held;
    if (!bytes) this.#isBase64 = false;
    else if (bytes.length > 0) this.#onBytes(bytes);
  }
}

function unescaped(_escape: string, code: string | undefined, slash = ""): string {
  return code === undefined ? slash : String.fromCharCode(Number.parseInt(code, 16));
}
