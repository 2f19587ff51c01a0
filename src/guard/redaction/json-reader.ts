import type { Coverage } from "./coverage.ts";
import type { Matcher } from "./matcher.ts";
import { isSensitiveKey, KEY_TAIL_CHARS, masksObjects, SENSITIVE_KIND } from "./sensitive-keys.ts";

/** JSON inside a string inside JSON is lexed to this depth, and read as plain text below it. */
const STRING_NESTING = 4;
/** Text that opens more containers than this is redacted from there on. */
const CONTAINER_NESTING = 1000;

const ESCAPES: Record<string, string> = {
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  '"': '"',
  "\\": "\\",
  "/": "/",
};

type Mode = "root" | "value" | "key" | "colon" | "bare" | "after" | "string" | "text" | "swallow";

interface PendingEscape {
  text: string;
  start: number;
  end: number;
}

interface OpenString {
  isKey: boolean;
  key: string;
  content: JsonReader;
  escape: PendingEscape | undefined;
}

/**
 * Reads text that may be JSON, and feeds the matcher what a parser would see: strings decoded, syntax
 * kept out of every match. Offsets stay those of the raw text, so whatever is not redacted is left byte
 * for byte, and valid JSON stays valid. At the first thing that is not JSON it reads on as plain text.
 */
export class JsonReader {
  readonly #matcher: Matcher;
  readonly #coverage: Coverage;
  readonly #masksKeys: boolean;
  readonly #level: number;
  #mode: Mode;
  readonly #closers: string[] = [];
  /** The nesting depth of the sensitive key whose value is being read. */
  #maskedAt: number | undefined;
  #masksObjects = true;
  #string: OpenString | undefined;
  #bare: { start: number; end: number; isNumber: boolean } | undefined;

  constructor(matcher: Matcher, coverage: Coverage, masksKeys: boolean, level = 0) {
    this.#masksKeys = masksKeys;
    this.#matcher = matcher;
    this.#coverage = coverage;
    this.#level = level;
    this.#mode = level < STRING_NESTING ? "root" : "text";
  }

  /** The start of a number, a literal or an escape that is not complete yet. */
  get frozenFrom(): number {
    const own = this.#bare?.start ?? this.#string?.escape?.start ?? Number.POSITIVE_INFINITY;
    return Math.min(own, this.#string?.content.frozenFrom ?? own);
  }

  get isInsideString(): boolean {
    return this.#string !== undefined;
  }

  read(unit: number, start: number, end: number): void {
    if (this.#mode === "text") this.#matcher.read(unit, start, end);
    else if (this.#string) this.#readInString(this.#string, unit, start, end);
    else if (this.#mode === "swallow") this.#coverage.cover(start, end, "too-deep");
    else this.#readSyntax(unit, start, end);
  }

  /** Decides what was waiting for more text. Call it once the matcher has settled. */
  finish(): void {
    this.#finishBare();
    const string = this.#string;
    if (string?.escape && this.#maskedAt !== undefined) {
      this.#coverage.cover(string.escape.start, string.escape.end, SENSITIVE_KIND);
    }
    string?.content.finish();
  }

  #readSyntax(unit: number, start: number, end: number): void {
    const char = String.fromCharCode(unit);
    if (char === " " || char === "\n" || char === "\r" || char === "\t") {
      // One space after a number is read as text, in case this is "[4111 1111 …" and no JSON at all.
      if (this.#mode === "bare" || this.#mode === "root") this.#matcher.read(unit, start, end);
      else this.#matcher.pass(unit);
      if (this.#mode === "bare") this.#mode = "after";
    } else if (
      (this.#mode === "bare" && /[\w.+-]/.test(char)) ||
      (this.#mode === "value" && /[\dtfn-]/.test(char))
    ) {
      if (this.#mode === "value") this.#bare = { start, end, isNumber: /[\d-]/.test(char) };
      if (this.#bare) this.#bare.end = end;
      this.#mode = "bare";
      this.#matcher.read(unit, start, end);
    } else if (this.#allows(char)) {
      this.#matcher.pass(unit);
      this.#finishBare();
      this.#follow(char);
    } else {
      this.#finishBare();
      this.#mode = "text";
      this.#matcher.read(unit, start, end);
    }
  }

  #allows(char: string): boolean {
    const closes = char === this.#closers.at(-1);
    switch (this.#mode) {
      case "root":
      case "value":
        return char === "{" || char === "[" || char === '"' || closes;
      case "key":
        return char === '"' || closes;
      case "colon":
        return char === ":";
      default:
        return char === "," || closes;
    }
  }

  #follow(char: string): void {
    if (this.#maskedAt === this.#closers.length && (char === "," || char === "}")) this.#maskedAt = undefined;
    if (char === "{" && this.#maskedAt === this.#closers.length && !this.#masksObjects)
      this.#maskedAt = undefined;
    if (char === '"') {
      const content = new JsonReader(this.#matcher, this.#coverage, this.#masksKeys, this.#level + 1);
      this.#string = { isKey: this.#mode === "key", key: "", content, escape: undefined };
      this.#mode = "string";
    } else if (char === "}" || char === "]") {
      this.#closers.pop();
      this.#endValue();
    } else {
      if (char === "{" || char === "[") this.#closers.push(char === "{" ? "}" : "]");
      this.#mode = char !== ":" && this.#closers.at(-1) === "}" ? "key" : "value";
      if (this.#closers.length > CONTAINER_NESTING) this.#mode = "swallow";
    }
  }

  #endValue(): void {
    this.#mode = this.#closers.length === 0 ? "root" : "after";
  }

  #finishBare(): void {
    const bare = this.#bare;
    if (!bare) return;
    this.#bare = undefined;
    const kind =
      this.#maskedAt === undefined || !bare.isNumber ? this.#coverage.kindAfter(bare.start) : SENSITIVE_KIND;
    if (kind) this.#coverage.cover(bare.start, bare.end, kind, `${"\\".repeat(2 ** this.#level - 1)}"`);
  }

  #readInString(string: OpenString, unit: number, start: number, end: number): void {
    if (string.escape) this.#readEscape(string, string.escape, unit, start, end);
    else if (unit === 0x5c) string.escape = { text: "", start, end };
    else if (unit !== 0x22) this.#readContent(string, unit, start, end);
    else {
      this.#matcher.pass(unit);
      string.content.finish();
      this.#string = undefined;
      if (!string.isKey) this.#endValue();
      else {
        this.#mode = "colon";
        if (this.#masksKeys && this.#maskedAt === undefined && isSensitiveKey(string.key)) {
          this.#maskedAt = this.#closers.length;
          this.#masksObjects = masksObjects(string.key);
        }
      }
    }
  }

  #readEscape(string: OpenString, pending: PendingEscape, unit: number, start: number, end: number): void {
    const text = pending.text + String.fromCharCode(unit);
    if (/^u[\da-fA-F]{0,3}$/.test(text)) {
      Object.assign(pending, { text, end });
      return;
    }
    string.escape = undefined;
    const decoded = /^u[\da-fA-F]{4}$/.test(text)
      ? Number.parseInt(text.slice(1), 16)
      : ESCAPES[text]?.charCodeAt(0);
    if (decoded !== undefined) this.#readContent(string, decoded, pending.start, end);
    else {
      // Not an escape after all. What went before stands as one backslash, and this character as itself.
      this.#readContent(string, 0x5c, pending.start, start);
      this.#readInString(string, unit, start, end);
    }
  }

  #readContent(string: OpenString, unit: number, start: number, end: number): void {
    if (string.isKey) string.key = string.key.slice(1 - KEY_TAIL_CHARS) + String.fromCharCode(unit);
    if (!string.isKey && this.#maskedAt !== undefined) this.#coverage.cover(start, end, SENSITIVE_KIND);
    else string.content.read(unit, start, end);
  }
}
