import { Base64Reader } from "../base/base64-reader.ts";
import { type Hash, newHash } from "../base/digest.ts";
import { referenceTo, SKIPPED_FILE } from "../protocol/files.ts";

/** Stands where a value was skimmed off. */
export const SKIMMED = "\u0000skimmed";

/**
 * By path, as `rawEvent` or `snapshot.messages`: the most characters of that value that are let through.
 * `CUSTOM rawEvent` replaces the rule `rawEvent` once a frame has said that it is of that type.
 */
export type SkimRules = ReadonlyMap<string, number>;

/** A snapshot repeats every file that its agent was sent inline. Each of those is replaced by its reference. */
export interface EchoedFiles {
  ids(): string[];
  /** The most that is let through of any other. */
  room: number;
}

/** Where, inside `messages`, AG-UI 1.0 and 0.x have a part's bytes. An activity's content is no list, so it is left alone. */
const FILE_PATH = /^content\[\]\.(source\.value|data|url)$/;
/** The depth of a message's own members, and the most that such a path reaches. */
const MESSAGE_DEPTH = 3;
const SOURCE_DEPTH = 6;
const DATA = "data:";
const LONGEST_KEY = 16;
const STRING_STOP = /["\\\r\n]/g;
/** Whole strings without escapes, and whatever else cannot change the depth. Bounded, since V8 keeps a stack of repeats. */
const WITHIN_DEPTH = /(?:[^"[\]{}\r\n]+|"[^"\\\r\n]*"){0,256}/y;

interface Candidate {
  /** Of the object that holds the value. */
  depth: number;
  room: number;
  /** The value so far, until it outgrows its room. */
  text: string | undefined;
  /** Set if the value is the inside of a string that may be a file. */
  echo?: { reader: Base64Reader; hash: Hash };
}

/**
 * Takes large, unwanted values out of the JSON in an SSE stream while it arrives, so that they are never
 * buffered, parsed or counted. It follows only strings and brackets; `JSON.parse` judges what is left.
 */
export class Skimmer {
  /** Characters of data that are kept so far of the frame that is arriving. */
  frameChars = 0;
  /** Whether that frame has a top-level `messages`, as a MESSAGES_SNAPSHOT does. */
  hasMessages = false;

  readonly #rules: SkimRules;
  /** Finds every key that matters here. */
  readonly #keys: RegExp;
  readonly #onSpared: (value: string) => void;
  readonly #files: EchoedFiles | undefined;
  /** The files to look for, while the frame's `messages` arrive. */
  #fileIds: string[] = [];
  /** The way from a message to the value that is arriving. */
  #path: string[] = [];
  #isAtFileKey = false;
  /** How much of `data:` the line has begun with, or -1 on a line of another kind. */
  #prefix = 0;
  #afterCarriageReturn = false;
  #depth = 0;
  #inString = false;
  #escaped = false;
  /** The start of the latest string, which is a key if a colon follows. */
  #string = "";
  #topKey = "";
  #type = "";
  #candidate: Candidate | undefined;

  /** `onSpared` sees each value that a rule names and that was small enough to let through. */
  constructor(rules: SkimRules, onSpared: (value: string) => void, files?: EchoedFiles) {
    this.#files = files;
    this.#rules = rules;
    const keys = Array.from(rules.keys(), (path) => path.replace(/^.*[ .]/, ""));
    this.#keys = new RegExp(`"(?:${[...keys, "messages"].join("|")})"`);
    this.#onSpared = onSpared;
  }

  skim(text: string): string {
    // Nearly every chunk is whole frames with nothing to skim.
    if (this.#isBetweenFrames && text.endsWith("\n\n") && !this.#keys.test(text)) return text;
    let kept = "";
    let from = 0;
    for (let index = 0; index < text.length; index++) {
      if (!this.#escaped && this.#prefix === DATA.length) {
        index = this.#inString ? this.#passString(text, index) : this.#passNested(text, index);
        if (index === text.length) break;
      }
      const before = this.#candidate;
      this.#read(text.charAt(index));
      if (before === this.#candidate) continue;
      // A candidate begins after a colon and ends before a comma or a bracket, or else lies between quotes.
      const to = before ? index : index + 1;
      kept += before ? this.#settle(before, text.slice(from, to)) : text.slice(from, to);
      from = to;
    }
    if (!this.#candidate) return kept + text.slice(from);
    hold(this.#candidate, text.slice(from));
    return kept;
  }

  get #isBetweenFrames(): boolean {
    return this.frameChars === 0 && this.#prefix === 0 && !this.#afterCarriageReturn;
  }

  #settle(candidate: Candidate, rest: string): string {
    hold(candidate, rest);
    // If it was the frame that ended, the line break before the blank line went with the value.
    if (candidate.text === undefined && this.#prefix === 0) return "\n\n";
    if (candidate.echo)
      return this.#settleFile(
        candidate.echo.reader.end() ? candidate.echo.hash.digest("hex") : undefined,
        candidate.text,
      );
    if (candidate.text === undefined) return JSON.stringify(SKIMMED);
    this.#onSpared(candidate.text);
    return candidate.text;
  }

  #settleFile(id: string | undefined, text: string | undefined): string {
    const kept = id !== undefined && this.#fileIds.includes(id) ? referenceTo(id) : (text ?? SKIPPED_FILE);
    this.frameChars += kept.length;
    return kept;
  }

  #passString(text: string, from: number): number {
    STRING_STOP.lastIndex = from;
    const to = STRING_STOP.test(text) ? STRING_STOP.lastIndex - 1 : text.length;
    if (this.#candidate) return to;
    this.frameChars += to - from;
    if ((this.#depth <= 2 || this.#fileIds.length > 0) && this.#string.length <= LONGEST_KEY)
      this.#string += text.slice(from, Math.min(to, from + LONGEST_KEY + 1));
    return to;
  }

  /** Inside a candidate's own brackets, only further brackets count. */
  #passNested(text: string, from: number): number {
    if (!this.#candidate || this.#depth <= this.#candidate.depth) return from;
    WITHIN_DEPTH.lastIndex = from;
    WITHIN_DEPTH.test(text);
    return WITHIN_DEPTH.lastIndex;
  }

  #read(char: string): void {
    const endsCrlf = char === "\n" && this.#afterCarriageReturn;
    this.#afterCarriageReturn = char === "\r";
    if (char === "\n" || char === "\r") {
      if (this.#prefix === 0 && !endsCrlf) this.#endFrame();
      this.#prefix = 0;
    } else if (this.#prefix === DATA.length) this.#readJson(char);
    else if (this.#prefix !== -1 && char !== "\uFEFF")
      this.#prefix = char === DATA[this.#prefix] ? this.#prefix + 1 : -1;
  }

  #readJson(char: string): void {
    if (!this.#candidate) this.frameChars++;
    if (this.#escaped) this.#escaped = false;
    else if (this.#inString) {
      this.#escaped = char === "\\";
      this.#inString = this.#escaped;
      if (!this.#inString && this.#candidate?.echo) this.#candidate = undefined;
      if (this.#escaped && this.#string.length <= LONGEST_KEY) this.#string += char;
    } else if (char === '"') {
      this.#inString = true;
      this.#string = "";
      if (this.#isAtFileKey && this.#files)
        this.#candidate = { depth: this.#depth, room: this.#files.room, text: "", echo: newEcho() };
      this.#isAtFileKey = false;
    } else if (char === "{" || char === "[") {
      this.#depth++;
      this.#isAtFileKey = false;
      if (char === "[") this.#step("[]");
    } else if (char === "," || char === "}" || char === "]") {
      this.#isAtFileKey = false;
      if (this.#depth === this.#candidate?.depth) this.#candidate = undefined;
      if (char !== ",") this.#depth--;
      else if (this.#topKey === "type") this.#type = this.#string;
    } else if (char === ":" && !this.#candidate) {
      if (this.#depth <= 2) this.#beginValue();
      else
        this.#isAtFileKey = FILE_PATH.test(
          this.#step(`${this.#depth > MESSAGE_DEPTH ? "." : ""}${this.#string}`),
        );
    }
  }

  /** Returns the path, or nothing where no file can be. */
  #step(step: string): string {
    if (this.#fileIds.length === 0 || this.#depth < MESSAGE_DEPTH || this.#depth > SOURCE_DEPTH) return "";
    this.#path = [...this.#path.slice(0, this.#depth - MESSAGE_DEPTH), step];
    return this.#path.join("");
  }

  #beginValue(): void {
    const isTop = this.#depth === 1;
    if (isTop) this.#topKey = this.#string;
    if (isTop && this.#topKey === "messages") this.hasMessages = true;
    if (isTop) this.#fileIds = (this.#topKey === "messages" && this.#files?.ids()) || [];
    const path = isTop ? this.#topKey : `${this.#topKey}.${this.#string}`;
    const usual = this.#rules.get(path);
    if (usual === undefined) return;
    this.#candidate = { depth: this.#depth, room: this.#rules.get(`${this.#type} ${path}`) ?? usual, text: "" };
  }

  #endFrame(): void {
    this.frameChars = 0;
    this.hasMessages = false;
    this.#type = "";
    this.#depth = 0;
    this.#inString = false;
    this.#escaped = false;
    this.#isAtFileKey = false;
    this.#candidate = undefined;
  }
}

function newEcho(): Candidate["echo"] {
  const hash = newHash();
  return { hash, reader: new Base64Reader((bytes) => hash.update(bytes)) };
}

function hold(candidate: Candidate, more: string): void {
  const { text, room, echo } = candidate;
  echo?.reader.push(more);
  candidate.text = text === undefined || text.length + more.length > room ? undefined : text + more;
}
