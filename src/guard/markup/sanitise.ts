import type { Element, Nodes, Parents, RootContent } from "hast";
import { sanitize } from "hast-util-sanitize";
import { toHtml } from "hast-util-to-html";
import { placeholder } from "../../protocol/placeholder.ts";
import { isAllowedUrl, type UrlPolicy } from "../url-policy.ts";
import { ALLOWED, MARKUP_TAGS } from "./allowlist.ts";
import { parseMarkup } from "./parse.ts";

/** Keeps a result's ids from shadowing the page's own. */
const ID_PREFIX = "user-content-";
const INLINE_IMAGE = /^data:image\/(?:png|jpeg|gif|webp|avif);base64,[A-Za-z0-9+/=]*$/;
const LOCAL_REFERENCE = /^url\(\s*["']?#([\w.:-]+)["']?\s*\)$/;
const PAINT_PROPERTIES = new Set(["fill", "stroke", "clipPath", "markerStart", "markerMid", "markerEnd"]);
const COLOUR = /^(?:[\w# -]*|(?:rgb|hsl)a?\([\d\s.,%/-]*\))$/;
/** Rows of numbers, which rules for phones and cards would take for theirs. */
const GEOMETRY = /^[\d\s.,+\-EeMmLlHhVvCcSsQqTtAaZz]*$/;
const LABEL_CHARS = 48;
const BLOCK_TAGS = /^(?:p|div|br|li|tr|h\d|pre|blockquote|section|table|text)$/;

export interface SanitiseOptions {
  urls: UrlPolicy;
  maxChars: number;
  /** Applied to text and attribute values once their entities are decoded. */
  redact: (text: string, before?: string) => string;
  onRemoval: (kind: string) => void;
}

/** Whether text is an HTML or SVG document or fragment, rather than prose or some other XML. */
export function looksLikeMarkup(text: string): boolean {
  const tag =
    /^\s{0,64}(?:<\?xml[^>]{0,200}>\s{0,64})?(?:<!--[^>]{0,500}-->\s{0,64})?<(!doctype (?:html|svg)|[a-z][a-z0-9]*)[\s/>]/i.exec(
      text,
    )?.[1];
  return (
    tag !== undefined &&
    (tag.startsWith("!") || MARKUP_TAGS.has(tag.toLowerCase())) &&
    text.trimEnd().endsWith(">")
  );
}

/** HTML or SVG that runs nothing, and loads and links only what the policy allows. */
export function sanitiseMarkup(markup: string, options: SanitiseOptions): string {
  const tree = safeTree(markup, options.maxChars);
  if (!tree || !("children" in tree.safe)) {
    options.onRemoval("markup");
    return placeholder("markup");
  }
  if (countParts(tree.safe) < countParts(tree.parsed)) options.onRemoval("markup");
  cleanChildren(tree.safe, options, { text: "" });
  // An app may hand this to a Markdown renderer instead, where a bracket could begin an image.
  return toHtml(tree.safe).replaceAll("[", "&#91;");
}

/** The words of some markup, without its tags. */
export function markupText(markup: string, maxChars: number): string {
  const tree = safeTree(markup, maxChars);
  return tree ? textOf(tree.safe).trim() : placeholder("markup");
}

function safeTree(markup: string, maxChars: number): { parsed: Nodes; safe: Nodes } | undefined {
  const parsed = markup.length <= maxChars ? parseMarkup(markup) : undefined;
  return parsed && { parsed, safe: sanitize(parsed, ALLOWED) };
}

function countParts(node: Nodes): number {
  const own = node.type === "element" ? 1 + Object.keys(node.properties).length : 0;
  return "children" in node ? node.children.reduce((sum, child) => sum + countParts(child), own) : own;
}

function textOf(node: Nodes): string {
  if (node.type === "text") return node.value;
  const inner = "children" in node ? node.children.map(textOf).join("") : "";
  if (node.type !== "element") return inner;
  return inner + (BLOCK_TAGS.test(node.tagName) ? "\n" : /^t[dh]$/.test(node.tagName) ? " " : "");
}

/** `before` holds the text just read, since a label and its value are often in different elements. */
function cleanChildren(parent: Parents, options: SanitiseOptions, before: { text: string }): void {
  // A removed tag or comment may have parted the halves of a secret.
  const merged: RootContent[] = [];
  for (const child of parent.children) {
    const last = merged.at(-1);
    if (child.type === "text" && last?.type === "text") last.value += child.value;
    else merged.push(child);
  }
  for (const child of merged) {
    if (child.type === "text") {
      const { value } = child;
      child.value = withoutBareLinks(options.redact(value, before.text), options);
      before.text = (before.text + value).slice(-LABEL_CHARS);
    } else if (child.type === "element") {
      cleanProperties(child, options);
      cleanChildren(child, options, before);
      before.text += /^t[dh]$/.test(child.tagName) ? " | " : BLOCK_TAGS.test(child.tagName) ? "\n" : " ";
    }
  }
  parent.children = merged;
}

function withoutBareLinks(text: string, { urls, onRemoval }: SanitiseOptions): string {
  if (!urls.links) return text;
  return text.replace(/(?:https?:\/\/|www\.)\S+/gi, (url) => {
    if (isAllowedUrl(url, "link", urls)) return url;
    onRemoval("link");
    return placeholder("link");
  });
}

function cleanProperties({ tagName, properties }: Element, options: SanitiseOptions): void {
  for (const [name, given] of Object.entries(properties)) {
    if (typeof given !== "string" && !Array.isArray(given)) continue;
    const value = [given].flat().join(" ");
    const isInline = tagName === "img" && name === "src" && INLINE_IMAGE.test(value);
    const isGeometry = (name === "d" || name === "points" || name === "viewBox") && GEOMETRY.test(value);
    const cleaned =
      isInline || isGeometry || name === "xmlns"
        ? value
        : cleanValue(tagName, name, options.redact(value), options);
    if (cleaned === undefined) options.onRemoval(tagName === "a" ? "link" : "image");
    properties[name] = cleaned;
  }
}

function cleanValue(tag: string, name: string, value: string, options: SanitiseOptions): string | undefined {
  const prefixed = (id: string): string => (id.startsWith(ID_PREFIX) ? id : ID_PREFIX + id);
  // Serialisers leave these bare inside quotes, where a second parser might take them for a tag.
  if (/[<>]/.test(value))
    return name === "alt" || name === "title" ? value.replaceAll("<", "‹").replaceAll(">", "›") : undefined;
  if (name === "id") return prefixed(value);
  if (name === "href" && value.startsWith("#")) return `#${prefixed(value.slice(1))}`;
  if (name === "href") return tag === "a" && isAllowedUrl(value, "link", options.urls) ? value : undefined;
  if (name === "src" || name === "poster")
    return isAllowedUrl(value, "media", options.urls) ? value : undefined;
  if (!PAINT_PROPERTIES.has(name) || COLOUR.test(value)) return value;
  const reference = LOCAL_REFERENCE.exec(value)?.[1];
  return reference && `url(#${prefixed(reference)})`;
}
