import { parseJson } from "../../base/json.ts";
import { closingQuote } from "../../base/json-bounds.ts";
import { placeholder } from "../../protocol/placeholder.ts";
import { guardMarkdown, MarkdownGuard, type MarkdownOptions } from "../markdown/markdown-guard.ts";
import { looksLikeMarkup, markupText, type SanitiseOptions, sanitiseMarkup } from "./sanitise.ts";

/** JSON inside strings is followed this deep, as the redactor follows it. */
const STRING_NESTING = 4;
/** Browsers skip control characters and spaces when they read a scheme. */
const SCRIPT_URL =
  /^(?:(?:java|vb)script:|data:(?:text\/html|application\/xhtml|image\/svg|text\/xml|\w+\/javascript))/i;
const MAY_RENDER = /[<\]:&\\]|www\./i;

export interface MarkupOptions extends SanitiseOptions {
  heldChars: number;
  /** Reduces HTML and SVG to their text. */
  plainText: boolean;
}

/** Removes what could run, load or link where it should not, from text that an app may render. */
export class MarkupGuard {
  readonly #options: MarkupOptions;
  readonly #markdown: MarkdownOptions;

  constructor(options: MarkupOptions) {
    this.#options = options;
    this.#markdown = { policy: options.urls, heldChars: options.heldChars, onRemoval: options.onRemoval };
  }

  stream(): MarkdownGuard {
    return new MarkdownGuard(this.#markdown);
  }

  markdown(text: string): string {
    return guardMarkdown(text, this.#markdown);
  }

  html(text: string): string {
    const { plainText, maxChars, redact } = this.#options;
    return plainText ? this.markdown(redact(markupText(text, maxChars))) : sanitiseMarkup(text, this.#options);
  }

  /** For text of no declared type: JSON is guarded string by string and stays JSON. */
  any(text: string, level = 0): string {
    if (!MAY_RENDER.test(text)) return text;
    if (level < STRING_NESTING && isJson(text)) return mapStrings(text, (value) => this.any(value, level + 1));
    if (looksLikeMarkup(text)) return this.html(text);
    if (!isScriptUrl(text)) return this.markdown(text);
    this.#options.onRemoval("link");
    return placeholder("link");
  }
}

function isScriptUrl(text: string): boolean {
  // "JavaScript: a language" is a sentence, though as a link it would be tried as code. Code has a call or an assignment.
  const url = text.replace(/^[\0- ]+|[\t\n\r]/g, "");
  return SCRIPT_URL.test(url) && !/^\w+: [\w ,.'-]*$/.test(url);
}

/** Judged on a skeleton without strings, so that a large result is not parsed into memory. */
function isJson(text: string): boolean {
  if (!/^\s*["[{]/.test(text)) return false;
  let valid = true;
  const skeleton = mapLiterals(text, (literal) => {
    valid &&= !/[\\\p{Cc}]/u.test(literal) || typeof parseJson(literal) === "string";
    return '""';
  });
  return valid && !/[^\s\d"[\]{},:.+\-Eetrufalsn]/.test(skeleton) && /["\]}]\s*$/.test(skeleton.slice(-64));
}

/** Every byte that `change` leaves alone stays as it was, large numbers included. */
function mapStrings(json: string, change: (value: string) => string): string {
  return mapLiterals(json, (literal) => {
    if (!MAY_RENDER.test(literal)) return literal;
    const value = String(parseJson(literal));
    const changed = change(value);
    return changed === value ? literal : JSON.stringify(changed);
  });
}

function mapLiterals(json: string, change: (literal: string) => string): string {
  let output = "";
  let position = 0;
  for (let opening = json.indexOf('"'); opening !== -1; opening = json.indexOf('"', position)) {
    const end = closingQuote(json, opening) + 1;
    if (end > json.length) break;
    output += json.slice(position, opening) + change(json.slice(opening, end));
    position = end;
  }
  return output + json.slice(position);
}
