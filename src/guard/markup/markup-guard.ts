import { parseJson } from "../../base/json.ts";
import { brokenJsonBound, closingQuote } from "../../base/json-bounds.ts";
import { complete, STEP_CHARS, type Steps } from "../../base/steps.ts";
import { placeholder } from "../../protocol/placeholder.ts";
import {
  guardMarkdown,
  guardMarkdownInSteps,
  MarkdownGuard,
  type MarkdownOptions,
} from "../markdown/markdown-guard.ts";
import type { UrlPolicy } from "../url-policy.ts";
import { MARKUP_TAGS } from "./allowlist.ts";
import { looksLikeMarkup, markupText, type SanitiseOptions, sanitiseMarkup } from "./sanitise.ts";

/** JSON inside strings is followed this deep, as the redactor follows it. */
const STRING_NESTING = 4;
/** Browsers skip control characters and spaces when they read a scheme. */
const SCRIPT_URL =
  /^(?:(?:java|vb)script:|data:(?:text\/html|application\/xhtml|image\/svg|text\/xml|\w+\/javascript))/i;
const MAY_RENDER = /[<\]:&\\]|www\./i;
const LINK_OFF_PAGE = /\][(:][\s>]*(?:<|[^\s>\]:&/\\]*(?:[:&]|[/\\]{2}|\\[^\w\s]))/;
/** Not "vec![1]", which only a definition could make an image. */
const MAY_BE_INLINE_IMAGE = /!\[(?![^[\]\\`<]*\](?!\())/;
const SCHEME = /:$/;
const ACTIVE_ATTRIBUTE = /[\s"'/](?:on[a-z]{3,32}|style|src\w{0,8}|href|background|is)\s*=/i;
/** Text beyond these is not parsed, and is guarded as Markdown. */
const JSON_BOUNDS = { jsonDepth: 1000, jsonValues: 500_000 };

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

  markdownInSteps(text: string): Steps<string> {
    return guardMarkdownInSteps(text, this.#markdown);
  }

  html(text: string): string {
    const { plainText, maxChars, redact } = this.#options;
    return plainText ? this.markdown(redact(markupText(text, maxChars))) : sanitiseMarkup(text, this.#options);
  }

  /** For text of no declared type: JSON is guarded string by string and stays JSON. */
  any(text: string): string {
    return complete(this.anyInSteps(text));
  }

  *anyInSteps(text: string, level = 0): Steps<string> {
    if (!MAY_RENDER.test(text)) return text;
    if (level < STRING_NESTING && isJson(text))
      return yield* mapStrings(text, (value) => this.anyInSteps(value, level + 1));
    if (looksLikeMarkup(text)) return this.html(text);
    if (!isScriptUrl(text))
      return couldHarm(text, this.#options.urls)
        ? yield* guardMarkdownInSteps(text, { ...this.#markdown, medium: "data" })
        : text;
    this.#options.onRemoval("link");
    return placeholder("link");
  }
}

function isScriptUrl(text: string): boolean {
  const url = text.replace(/^[\0- ]+|[\t\n\r]/g, "");
  // Two words in a row are a syntax error, so a book's title would run nothing.
  return SCRIPT_URL.test(url) && !/^\w+: (?:[A-Z]\w*|an?|the) (?!in\b|instanceof\b)\w/.test(url);
}

function isJson(text: string): boolean {
  return /^\s*["[{]/.test(text) && !brokenJsonBound(text, JSON_BOUNDS) && parseJson(text) !== undefined;
}

/**
 * Data is full of brackets that are no Markdown: patterns, indexes, XML. It is handed to the Markdown guard,
 * which escapes whatever is ambiguous, only if something in it could load, run or lead off the page.
 */
function couldHarm(text: string, { links }: UrlPolicy): boolean {
  if (text.includes("]:") ? text.includes("![") : text.includes("](") && MAY_BE_INLINE_IMAGE.test(text))
    return true;
  if (LINK_OFF_PAGE.test(text) || (links ? /:\/\/|www\./i : /:\/\/[^\s/]{0,256}@/).test(text)) return true;
  const tags = Array.from(text.matchAll(/<\/?([a-z][a-z\d+.-]*:?)/gi), ([, name = ""]) => name.toLowerCase());
  return (
    tags.some((name) => MARKUP_TAGS.has(name) || SCHEME.test(name)) ||
    (tags.length > 0 && ACTIVE_ATTRIBUTE.test(text))
  );
}

/** Every byte that `change` leaves alone stays as it was, large numbers included. */
function* mapStrings(json: string, change: (value: string) => Steps<string>): Steps<string> {
  let output = "";
  let copied = 0;
  let pausedAt = 0;
  for (let opening = json.indexOf('"'), end = 0; opening !== -1; opening = json.indexOf('"', end)) {
    end = closingQuote(json, opening) + 1;
    if (end > json.length) break;
    if (end - pausedAt > STEP_CHARS) {
      pausedAt = end;
      yield;
    }
    const literal = json.slice(opening, end);
    if (!MAY_RENDER.test(literal)) continue;
    const value = String(parseJson(literal));
    const changed = yield* change(value);
    if (changed === value) continue;
    output += json.slice(copied, opening) + JSON.stringify(changed);
    copied = end;
  }
  return output + json.slice(copied);
}
