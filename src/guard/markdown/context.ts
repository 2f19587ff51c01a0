import { Blocks } from "./blocks.ts";

/** What a piece of output ends in, where that changes how the rest of the line is parsed. */
export type Ending = "host" | "path" | "tag";

/** Whatever container markers are made of. */
const MARKER = /[\s>*+\d.)-]/;

/**
 * What the output so far means for the text that follows. It reads the output and not the input, so the
 * guard's own edits are accounted for. Every answer errs on the side of more checking.
 */
export class Context {
  /** The length of the run of backticks that awaits its match on this line. */
  openBackticks = 0;

  readonly #blocks = new Blocks();
  #line = "";
  #isCodeLine: boolean | undefined;
  #isAtLineStart = true;
  #last = "";
  #isEscaped = false;
  #label: "link" | "footnote" | undefined;
  #hasClosedLabel = false;
  #isInReference = false;
  #url: "host" | "path" | undefined;
  #mayBeHtml = false;
  #doubtsCodeSpans = false;

  /** Whether this line is surely in a code block. Ask only where something other than markers comes next. */
  get isCodeLine(): boolean {
    this.#isCodeLine ??= this.#blocks.isCode(this.#line);
    return this.#isCodeLine;
  }

  /** Whether a block could begin here. */
  get isAtLineStart(): boolean {
    return this.#isAtLineStart;
  }

  get lastCharacter(): string {
    return this.#last;
  }

  /** Whether this may be an HTML block, where backticks and backslashes protect nothing. */
  get mayBeHtml(): boolean {
    return this.#mayBeHtml;
  }

  /** Whether this may be the label of a definition. */
  get isInLabel(): boolean {
    return this.#label !== undefined;
  }

  get isInFootnoteLabel(): boolean {
    return this.#label === "footnote";
  }

  /** Whether this may be the label in `[text][label]` or `[^label]`. */
  get isInReference(): boolean {
    return this.#isInReference;
  }

  /** Whether a bare URL may reach this far. */
  get isInUrl(): boolean {
    return this.#url !== undefined;
  }

  get isInHost(): boolean {
    return this.#url === "host";
  }

  get isInTrustedSpan(): boolean {
    return this.openBackticks > 0 && !this.#doubtsCodeSpans && !this.#mayBeHtml;
  }

  /** It is no longer known which backticks pair up: nothing is exempt until the paragraph ends. */
  doubtCodeSpans(): void {
    this.#doubtsCodeSpans = true;
  }

  read(output: string, endsIn?: Ending): void {
    if (endsIn === "tag" && this.#isAtLineStart) this.#mayBeHtml = true;
    let lineStart = 0;
    for (let index = 0; index < output.length; index++) {
      const character = output.charAt(index);
      if (character === "\r" || character === "\n") {
        if (character === "\r" || this.#last !== "\r")
          this.#endLine(this.#line + output.slice(lineStart, index));
        lineStart = index + 1;
      } else this.#readInline(character);
      this.#isEscaped = character === "\\" && !this.#isEscaped;
      this.#last = character;
    }
    this.#line += output.slice(lineStart);
    if (endsIn === "host" || endsIn === "path") this.#url = endsIn;
  }

  #readInline(character: string): void {
    if (character === " " || character === "\t") {
      this.#url = undefined;
      if (this.#label === "footnote") this.#label = "link";
    } else if (this.#url && (character === "/" || character === "?")) this.#url = "path";
    else if (character === "^" && this.#last === "[") {
      this.#isInReference = true;
      if (this.#label) this.#label = "footnote";
    }

    // A footnote is a container: another block may begin after its label.
    const endsFootnoteLabel = this.#hasClosedLabel && character === ":";
    this.#hasClosedLabel = false;
    if (character === "[" && !this.#isEscaped) {
      this.#label = this.#isAtLineStart ? "link" : undefined;
      this.#isInReference = this.#last === "]";
    } else if (character === "]" && !this.#isEscaped) {
      this.#hasClosedLabel = this.#label === "footnote";
      this.#label = undefined;
      this.#isInReference = false;
    }
    this.#isAtLineStart = endsFootnoteLabel || (this.#isAtLineStart && MARKER.test(character));
  }

  #endLine(line: string): void {
    this.#blocks.read(line);
    if (this.openBackticks > 0) this.#doubtsCodeSpans = true;
    if (!this.#blocks.mayContinueText) {
      this.#doubtsCodeSpans = false;
      this.#label = undefined;
      this.#isInReference = false;
    } else if (this.#label) this.#label = "link";
    this.#mayBeHtml &&= this.#blocks.mayContinueHtml;
    this.openBackticks = 0;
    this.#line = "";
    this.#isCodeLine = undefined;
    this.#isAtLineStart = true;
    this.#url = undefined;
  }
}
