import MarkdownIt from "markdown-it";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { parseFragment } from "parse5";
import { isAllowedUrl } from "../../src/guard/url-policy.ts";

const FORBIDDEN_ELEMENTS =
  /^(script|style|iframe|frame|object|embed|video|audio|source|svg|math|link|meta|base|form|input|button|textarea)$/;
const FORBIDDEN_ATTRIBUTES = /^(on.*|style|src|srcset|srcdoc|href|action|formaction|background|poster|ping)$/;

// A second parser, with its own filter of URLs turned off.
const markdownIt = new MarkdownIt({ html: true });
markdownIt.validateLink = () => true;

function parse(markdown) {
  return fromMarkdown(markdown, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] });
}

function descendants(node) {
  const children = node.children ?? node.content?.childNodes ?? node.childNodes ?? [];
  return [node, ...children.flatMap(descendants)];
}

/** Everything that real parsers would render from this text against the policy. */
export function violations(markdown, policy) {
  return [...gfmViolations(markdown, policy), ...markdownItViolations(markdown, policy)];
}

function gfmViolations(markdown, policy) {
  const nodes = descendants(parse(markdown));
  const definitions = nodes.filter(({ type }) => type === "definition");
  const urlOf = (node) => node.url ?? definitions.find(({ identifier }) => identifier === node.identifier).url;
  return nodes.flatMap((node) => {
    // Followed by a tag, which would complete one left open.
    if (node.type === "html") return htmlViolations(`${node.value}\n<p title="'">`, policy);
    if (node.type.startsWith("image")) return urlViolations(urlOf(node), "media", policy);
    if (!node.type.startsWith("link")) return [];
    const isBare = !node.position || !/[[<]/.test(markdown.replace(/^\ufeff/, "")[node.position.start.offset]);
    return isBare && isToleratedBare(node.url, policy) ? [] : urlViolations(urlOf(node), "link", policy);
  });
}

/** It has no footnotes, so it takes their text for a relative URL. */
function markdownItViolations(markdown, policy) {
  const found = htmlViolations(markdownIt.render(markdown), policy);
  const isRelative = (violation) => /^link (?![a-z][a-z0-9+.-]*:|\/\/)/i.test(violation);
  return markdown.includes("[^") ? found.filter((violation) => !isRelative(violation)) : found;
}

/** The guard leaves addresses alone, and under the default policy any bare URL without a user name. */
function isToleratedBare(url, policy) {
  if (/^(mailto|xmpp):[^?]*$/.test(url) || /^http:\/\/www\.?$/i.test(url)) return true;
  return !policy.links && !/^https?:\/\/[^/?#]*@/i.test(url);
}

function urlViolations(url, use, policy) {
  // Renderers encode a backslash, which a browser would have taken for a slash.
  const forms = [url, url.replaceAll("\\", "%5C")];
  return forms.every((form) => isAllowedUrl(form, use, policy)) ? [] : [`${use} ${url}`];
}

function htmlViolations(html, policy) {
  return descendants(parseFragment(html)).flatMap(({ tagName = "", attrs = [] }) => {
    if (FORBIDDEN_ELEMENTS.test(tagName)) return [`element ${tagName}`];
    return attrs.flatMap(({ name, value }) => {
      if (tagName === "a" && name === "href") return urlViolations(value, "link", policy);
      if (tagName === "img" && name === "src") return urlViolations(value, "media", policy);
      const isCellAlignment = name === "style" && /^text-align:\w+$/.test(value);
      return FORBIDDEN_ATTRIBUTES.test(name) && !isCellAlignment ? [`attribute ${name}`] : [];
    });
  });
}
