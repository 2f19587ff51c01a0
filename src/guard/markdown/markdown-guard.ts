import { complete, type Steps, streamInSteps } from "../../base/steps.ts";
import type { UrlPolicy } from "../url-policy.ts";
import { ESCAPED_ANGLE } from "./autolinks.ts";
import { CONSTRUCT_START, readConstruct } from "./constructs.ts";
import { Context } from "./context.ts";
import { DISARMED } from "./images.ts";
import { BROKEN_DEFINITION } from "./links.ts";
import { HoldExceeded, Lookahead, type Reading } from "./lookahead.ts";
import { keep, type Medium, remove, type Scene, type Verdict } from "./verdict.ts";

/** Short text without any of these has nothing to judge. */
const OF_INTEREST = /[<\]&\\]|!\[|:\/\/|www\./i;

const WORD_END = /[\s<]/;

/** Telling a construct from prose takes its first character and the next. */
const MIN_HELD_CHARS = 2;

export interface MarkdownOptions {
  policy: UrlPolicy;
  heldChars: number;
  onRemoval: (kind: string) => void;
  medium?: Medium;
}

/**
 * Polices the links, images and HTML of one Markdown text as it arrives. Each place where one could begin
 * is judged by itself, whatever the parse around it, unless it is certain to be code. The output is safe
 * to render after every call.
 */
export class MarkdownGuard {
  readonly #scene: Scene;
  readonly #onRemoval: (kind: string) => void;
  /** The construct that is waiting for more text. */
  #reading: Reading<Verdict> | undefined;
  /** Dropping the rest of a word that was too long to hold. */
  #isDropping = false;

  constructor({ policy, heldChars, onRemoval, medium = "prose" }: MarkdownOptions) {
    const input = new Lookahead(Math.max(heldChars, MIN_HELD_CHARS));
    this.#scene = { input, context: new Context(), policy, medium };
    this.#onRemoval = onRemoval;
  }

  get isHolding(): boolean {
    return this.#scene.input.text !== "";
  }

  /** Returns what is now decided. */
  push(text: string): string {
    this.#scene.input.append(text);
    return this.#release();
  }

  /** The text is complete: returns what was held back. */
  finish(): string {
    this.#scene.input.complete();
    return this.#release();
  }

  #release(): string {
    const { input, context } = this.#scene;
    let output = "";
    while (this.isHolding) {
      const verdict = this.#decide();
      if (!verdict) break;
      const written = input.take(verdict.length);
      const text = verdict.text ?? written;
      context.read(text, verdict.endsIn);
      if (verdict.removal) this.#onRemoval(verdict.removal);
      output += text;
    }
    return output;
  }

  #decide(): Verdict | undefined {
    const { input, context } = this.#scene;
    if (this.#isDropping) {
      const length = lengthBefore(WORD_END, input.text);
      this.#isDropping = length === input.text.length;
      return { length, text: "" };
    }
    if (!this.#reading) {
      const prose = lengthBefore(CONSTRUCT_START, input.text);
      if (prose > 0) return keep(prose);
      if (context.isCodeLine) return keep(lengthBefore(/[\r\n]/, input.text));
      this.#reading = this.#readWithinHold();
    }
    const step = this.#reading.next();
    if (!step.done) return undefined;
    this.#reading = undefined;
    return step.value;
  }

  *#readWithinHold(): Reading<Verdict> {
    const { input, context } = this.#scene;
    try {
      return yield* readConstruct(this.#scene);
    } catch (error) {
      if (!(error instanceof HoldExceeded)) throw error;
      context.doubtCodeSpans();
      const held = input.slice(0, input.limit);
      // A sentence without spaces can be this long. Unless a URL or an attribute has begun, escaping is enough.
      if (held.startsWith("]:")) return BROKEN_DEFINITION;
      if (held.startsWith("![") && !held.includes("](")) return DISARMED;
      if (held.startsWith("<") && !/=["']|:\/\//.test(held)) return ESCAPED_ANGLE;
      this.#isDropping = true;
      if (held.startsWith("!")) return remove(held.length, "image");
      return remove(held.length, /^[<`]/.test(held) ? "markup" : "link");
    }
  }
}

export function guardMarkdown(text: string, options: MarkdownOptions): string {
  return complete(guardMarkdownInSteps(text, options));
}

export function* guardMarkdownInSteps(text: string, options: MarkdownOptions): Steps<string> {
  if (text.length < options.heldChars && !OF_INTEREST.test(text)) return text;
  return yield* streamInSteps(new MarkdownGuard(options), text);
}

function lengthBefore(stop: RegExp, text: string): number {
  const index = text.search(stop);
  return index < 0 ? text.length : index;
}
