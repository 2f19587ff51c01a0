import { BLOCK_ELEMENTS } from "./html-names.ts";

const CODE_INDENT = 4;
const MAX_CONTAINERS = 12;

const BLANK = /^[ \t]*$/;
const QUOTE_MARKER = /^ {0,3}> ?/;
const LIST_MARKER = /^( {0,3}(?:[-+*]|(\d{1,9})[.)]))( +|$)/;
const RULE = /^ {0,3}(?:- *- *-[ -]*|\* *\* *\*[ *]*|_ *_ *_[ _]*)$/;
const HEADING = /^ {0,3}#{1,6}(?: |$)/;
const UNDERLINE = /^ {0,3}(?:-+|=+) *$/;
const FENCE = /^ {0,3}(```+(?=[^`]*$)|~~~+)/;
const FOOTNOTE = /^ {0,3}\[\^[^\]]*\]:/;
const TAG = /^ {0,3}<\/?([a-z][a-z0-9-]*)(?=[ />])[^>]*>/i;
const TABLE_RULE = /^[ |:]*-[ |:-]*$/;

/** Some parsers count such a tab's columns from the container, and not from the start of the line. */
const TAB_AFTER_NESTED_MARKER = /^[\s>*+\d.)-]*[\s>](?:[-+*]|\d+[.)]) *\t/;

/** A block quote, or a list item by the indent of its content. */
type Container = ">" | number;

/** `text` is a paragraph. A `murky` one may be a table or a definition, which end by other rules. */
type Leaf = "none" | "blank" | "indented" | "text" | "murky" | "html" | "fence";

/**
 * Follows CommonMark's block structure line by line, to know which lines are code. Where parsers differ
 * it becomes `unsure`, and calls nothing code until a blank line and an unindented one bring them back
 * together. If a fence may have opened meanwhile it is `lost` for good: any later fence may be its end.
 */
export class Blocks {
  #containers: Container[] = [];
  #leaf: Leaf = "none";
  #fence = "";
  #footing: "sure" | "unsure" | "lost" = "sure";
  #hasBegun = false;

  get mayContinueText(): boolean {
    return this.#footing === "sure" ? this.#isInText : this.#leaf !== "blank";
  }

  get mayContinueHtml(): boolean {
    return this.#footing === "sure" ? this.#leaf === "html" : this.#leaf !== "blank";
  }

  get #isInText(): boolean {
    return this.#leaf === "text" || this.#leaf === "murky";
  }

  /** Whether the next line is code, given its beginning and that something other than markers follows. */
  isCode(beginning: string): boolean {
    if (this.#footing !== "sure") return false;
    const { rest, matched } = this.#enter(`${expandTabs(beginning)}x`);
    if (matched < this.#containers.length) return false;
    if (this.#leaf === "fence") return true;
    const mayBeIndented = this.#hasBegun && (this.#leaf === "blank" || this.#leaf === "indented");
    return mayBeIndented && indentOf(rest) >= CODE_INDENT;
  }

  read(line: string): void {
    const isBlank = BLANK.test(line);
    if (this.#footing === "unsure" && this.#leaf === "blank" && /^\S/.test(line)) {
      this.#footing = "sure";
      this.#containers = [];
    }
    // Clients may trim the text, and some parsers drop a byte order mark.
    if (!this.#hasBegun && !isBlank && /^(?:\s{4}| *[^\S ])/.test(line)) this.#footing = "unsure";
    this.#hasBegun ||= !isBlank;
    const isDisputed = this.#leaf !== "fence" && TAB_AFTER_NESTED_MARKER.test(line);
    if (isDisputed && this.#footing === "sure") this.#footing = "unsure";

    if (this.#footing === "sure") this.#parse(expandTabs(line));
    if (this.#footing === "sure") return;
    if (/```|~~~/.test(line)) this.#footing = "lost";
    this.#leaf = isBlank ? "blank" : "none";
  }

  #enter(line: string): { rest: string; matched: number } {
    let rest = line;
    let matched = 0;
    for (const container of this.#containers) {
      if (container === ">") {
        const marker = QUOTE_MARKER.exec(rest);
        if (!marker) break;
        rest = rest.slice(marker[0].length);
      } else if (indentOf(rest) >= Math.min(container, rest.length)) rest = rest.slice(container);
      else break;
      matched++;
    }
    return { rest, matched };
  }

  #parse(line: string): void {
    const { rest, matched } = this.#enter(line);
    const isInside = matched === this.#containers.length;
    // Some parsers continue a block quote at a marker that is indented too far, or HTML outside its container.
    const isStrayQuote = this.#containers[matched] === ">" && /^ *>/.test(rest);
    if (isStrayQuote || (!isInside && this.#leaf === "html")) this.#footing = "unsure";
    else if (isInside && this.#leaf === "fence") this.#readInFence(rest);
    else if (isInside && this.#leaf === "html") this.#leaf = BLANK.test(rest) ? "blank" : "html";
    else if (isInside && this.#isInText && UNDERLINE.test(rest)) {
      if (this.#leaf === "murky") this.#footing = "unsure";
      this.#leaf = "none";
    } else this.#open(rest, matched);
    if (this.#footing !== "sure" && this.#leaf === "fence") this.#footing = "lost";
  }

  #readInFence(rest: string): void {
    const indent = indentOf(rest);
    if (indent >= CODE_INDENT || !rest.startsWith(this.#fence, indent)) return;
    if (/^ *(?:`+|~+) *$/.test(rest)) this.#leaf = "none";
    else if (/^[\s`~]*$/.test(rest)) this.#footing = "lost";
  }

  #open(line: string, matched: number): void {
    const containers = this.#containers.slice(0, matched);
    const isOutside = matched < this.#containers.length;
    let rest = line;
    while (!RULE.test(rest)) {
      const width = QUOTE_MARKER.exec(rest)?.[0].length;
      const item = LIST_MARKER.exec(rest);
      if (width === undefined && !item) break;
      const [whole = "", marker = "", number = "1", gap = ""] = item ?? [];
      const interrupts = this.#isInText || this.#leaf === "indented";
      const isOddItem = item && (whole === rest || gap.length > CODE_INDENT);
      // Only "1." interrupts a paragraph, but a number after an item's text is the next item.
      const isNextItem = typeof this.#containers[matched] === "number" && containers.length === matched;
      if (isOddItem || (interrupts && number !== "1" && !isNextItem) || containers.length >= MAX_CONTAINERS) {
        const isProse = Number(number) !== 1 && this.#leaf === "text" && !isOutside;
        if (isProse && containers.length === matched) break;
        this.#footing = "unsure";
        return;
      }
      containers.push(width === undefined ? marker.length + gap.length : ">");
      rest = rest.slice(width ?? whole.length);
    }

    const followsText = this.#isInText && containers.length === matched;
    const leaf = this.#classify(rest, followsText, isOutside);
    const isLazy = followsText && isOutside && (leaf === "text" || leaf === "murky");
    if (isLazy && (leaf === "murky" || indentOf(rest) >= CODE_INDENT)) this.#footing = "unsure";
    if (!isLazy) this.#containers = containers;
    this.#leaf = leaf;
  }

  #classify(rest: string, followsText: boolean, isOutside: boolean): Leaf {
    if (BLANK.test(rest)) return "blank";
    const isMurky = followsText && this.#leaf === "murky";
    if (indentOf(rest) >= CODE_INDENT) {
      if (isMurky) this.#footing = "unsure";
      return followsText ? "text" : "indented";
    }
    const [, fence] = FENCE.exec(rest) ?? [];
    if (fence) {
      this.#fence = fence;
      return "fence";
    }
    if (RULE.test(rest) || HEADING.test(rest)) return "none";
    if (FOOTNOTE.test(rest)) this.#footing = "unsure";

    const [tag, element = ""] = TAG.exec(rest) ?? [];
    if (BLOCK_ELEMENTS.has(element.toLowerCase())) return "html";
    if (tag && rest.slice(tag.length).trim() === "") {
      const isDisputed = !BLANK.test(rest.slice(tag.length)) || isMurky || (followsText && isOutside);
      if (isDisputed) this.#footing = "unsure";
      if (!followsText) return "html";
    }
    return isMurky || rest.includes("]:") || TABLE_RULE.test(rest) ? "murky" : "text";
  }
}

function indentOf(line: string): number {
  const indent = line.search(/[^ ]/);
  return indent < 0 ? line.length : indent;
}

function expandTabs(line: string): string {
  let added = 0;
  return line.replaceAll("\t", (_tab: string, offset: number): string => {
    const width = CODE_INDENT - ((offset + added) % CODE_INDENT);
    added += width - 1;
    return " ".repeat(width);
  });
}
