import { Base64Reader } from "../base/base64-reader.ts";

/** Stands in for a string that was evicted, followed by a number. */
export const EVICTED = "‹relay-evicted›";

/** Shorter strings are never evicted. */
const LARGE_CHARS = 16 * 1024;
/** A file's bytes are a `value`, or in earlier versions of the protocol its `data`. Their start tells them from text. */
const FILE_KEY = /"(value|data)"\s*:\s*"$/;
const BASE64_START = /^(data:[^,]{0,200};base64,)?[\w+/\\-]+$/;
const START_CHARS = 256;

/** One string on its way out. */
interface Eviction {
  push(text: string): void;
  /** Returns what stands in for it. */
  end(rest: string): string;
}

/**
 * A run request's JSON text, gathered as it arrives. Stock clients resend every photo with each turn, so a body that
 * outgrows `requestBytes` has large strings taken out of its `messages`, the earliest first. With `keepsFiles`, base64
 * files are taken first, and their bytes are kept in `files`. Other evicted text is lost.
 */
export class EvictingText {
  evictedChars = 0;
  /** The bytes of evicted strings that were base64, by what stands in for each. Undefined if they are not wanted. */
  readonly files: Map<string, Uint8Array[]> | undefined;
  /** What lies around the large strings and, at the odd places, their insides. */
  readonly #parts: string[] = [];
  #nextEvictable = 1;
  #nextFile = 1;
  /** The text since the last large string, up to the inside of the string that is open. */
  #tail = "";
  #open: string | undefined;
  #openEviction: Eviction | undefined;
  #evictions = 0;
  #isEscaped = false;
  #depth = 0;
  /** Whether the last string among the input's own keys, and so the key of what is open, is `messages`. */
  #isInMessages = false;
  #unscanned: string[] = [];
  readonly #inputDepth: number;

  /** `inputDepth` is 1 if the run's input is the whole text, and 2 if it is a member of it. */
  constructor(inputDepth = 1, keepsFiles = false) {
    this.files = keepsFiles ? new Map() : undefined;
    this.#inputDepth = inputDepth;
  }

  /** Nearly every body fits, and is never looked into. */
  push(chunk: string): void {
    this.#unscanned.push(chunk);
  }

  /** Whether it could bring `evictedChars` up to `chars`. */
  evict(chars: number): boolean {
    for (const chunk of this.#unscanned.splice(0)) this.#scan(chunk);
    if (this.files) this.#evictFiles(chars);
    if (this.#openEviction) this.#evictOpen();
    for (; this.evictedChars < chars && this.#nextEvictable < this.#parts.length; this.#nextEvictable += 2)
      this.#evictPart(this.#nextEvictable);
    if (this.evictedChars < chars) this.#evictOpen();
    return this.evictedChars >= chars;
  }

  /** The whole text. Its pieces are let go, so call it once. */
  take(): string {
    if (this.evictedChars > 0) this.evict(0);
    const rest = [this.#tail, this.#open ?? ""];
    [this.#tail, this.#open] = ["", undefined];
    return [...this.#parts.splice(0), ...rest, ...this.#unscanned.splice(0)].join("");
  }

  get #isEvictable(): boolean {
    return this.#isInMessages && this.#depth > this.#inputDepth;
  }

  #evictFiles(chars: number): void {
    for (; this.evictedChars < chars && this.#nextFile < this.#parts.length; this.#nextFile += 2)
      if (isFile(this.#parts[this.#nextFile - 1], this.#parts[this.#nextFile])) this.#evictPart(this.#nextFile);
    if (this.evictedChars < chars && isFile(this.#tail, this.#open)) this.#evictOpen();
  }

  #evictPart(place: number): void {
    const inside = this.#parts[place] ?? "";
    if (!inside.startsWith(EVICTED) || inside.length >= LARGE_CHARS)
      this.#parts[place] = this.#newEviction().end(inside);
  }

  #evictOpen(): void {
    if (this.#open === undefined || !this.#isEvictable) return;
    this.#openEviction ??= this.#newEviction();
    this.#openEviction.push(this.#open);
    this.#open = "";
  }

  #newEviction(): Eviction {
    const standIn = `${EVICTED}${this.#evictions++}`;
    const pieces: Uint8Array[] = [];
    const reader = this.files && new Base64Reader((bytes) => pieces.push(bytes));
    const push = (text: string): void => {
      this.evictedChars += text.length;
      reader?.push(text);
    };
    return {
      push,
      end: (rest) => {
        push(rest);
        if (reader?.end()) this.files?.set(standIn, pieces);
        return standIn;
      },
    };
  }

  #scan(chunk: string): void {
    // The chunk is cut only around large strings: a cut at every short one would cost more than the text.
    let copied = 0;
    let inside = 0;
    for (let at = 0; at < chunk.length; at++) {
      const char = chunk[at];
      if (this.#isEscaped || char === "\\") this.#isEscaped = !this.#isEscaped;
      else if (this.#open === undefined && (char === "{" || char === "[")) this.#depth++;
      else if (this.#open === undefined && (char === "}" || char === "]")) this.#depth--;
      else if (char === '"' && this.#open === undefined) {
        this.#open = "";
        inside = at + 1;
      } else if (char === '"' && this.#open !== undefined) {
        if (this.#depth === this.#inputDepth)
          this.#isInMessages = this.#open + chunk.slice(inside, at) === "messages";
        if (this.#openEviction || (this.#isEvictable && this.#open.length + at - inside >= LARGE_CHARS)) {
          const rest = this.#open + chunk.slice(inside, at);
          const text = this.#openEviction?.end(rest) ?? rest;
          this.#parts.push(this.#tail + chunk.slice(copied, inside), text);
          this.#tail = "";
          copied = at;
        } else if (inside === 0) this.#tail += this.#open;
        this.#open = undefined;
        this.#openEviction = undefined;
      }
    }
    this.#tail += chunk.slice(copied, this.#open === undefined ? undefined : inside);
    if (this.#open !== undefined) this.#open += chunk.slice(inside);
  }
}

function isFile(before = "", inside = ""): boolean {
  return (
    inside.length >= START_CHARS &&
    BASE64_START.test(inside.slice(0, START_CHARS)) &&
    FILE_KEY.test(before.slice(-START_CHARS))
  );
}
