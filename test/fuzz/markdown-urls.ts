import * as fc from "fast-check";
import { expect } from "vitest";
import { isAllowedUrl } from "../../src/guard/url-policy.ts";
import { TRAPS } from "../support/markdown-cases.ts";
import {
  chunkSizes,
  cut,
  hostileDocument,
  OPEN,
  prefixes,
  STRICT,
  stream,
} from "../support/markdown-documents.ts";
import { violations } from "../support/markdown-oracle.ts";
import { mutateText, mutations, pick } from "./mutations.ts";

const INSERTIONS = [
  ..."[]()<>!\\`\"'&;:/@#?.%*_~|= \t\n\r\0\u00a0\u3002",
  "](",
  "![",
  "]:",
  "&#x",
  "\n\n",
  "\n> ",
];
const of = (list) => fc.constantFrom(...list.split(" "));

/** The ways to write one character, some of which only one renderer or another decodes. */
const SPELLINGS = [
  (char) => `&#${char.codePointAt(0)};`,
  (char) => `&#X${char.codePointAt(0).toString(16)};`,
  (char) => `&#000000${char.codePointAt(0)}`,
  (char) => ({ ":": "&colon;", "/": "&sol;", "@": "&commat;", ".": "&period;", "\\": "&bsol;" })[char] ?? char,
  (char) => `\\${char}`,
  (char) => `%${char.codePointAt(0).toString(16)}`,
  (char) => char.toUpperCase(),
  (char) => `&Tab;${char}`,
];

const url = fc
  .tuple(
    of("https:// https:// https:// http:// // https: https:/ https:\\\\ www. javascript: data: mailto: #"),
    fc.constantFrom("", "", "", "docs.example@", "cdn.example:1@", "cdn.example\\@", "cdn.example."),
    of("docs.example cdn.example cdn.example evil.example 127.0.0.1 [::1] cdn.example:8443 cdn。example"),
    fc.constantFrom(
      "",
      "/",
      "/a.png",
      "?q=(1)",
      "#a",
      "/a)b",
      ".evil.example",
      "@evil.example",
      "_.evil.example",
    ),
    fc.array(fc.tuple(fc.nat(99), fc.nat(99)), { maxLength: 2 }),
  )
  .map(([scheme, before, host, after, respellings]) => {
    const chars = [...(scheme + before + host + after)];
    for (const [where, how] of respellings)
      chars[where % chars.length] = pick(SPELLINGS, how)(pick(chars, where));
    return chars.join("");
  });

const FRAMES = [
  ...[
    "<b title=U>",
    'a <b title="U" lang=a/>',
    'a <b title="U" lang=U>',
    "a <b title=' U '/>",
    "<b\ttitle = U />",
  ],
  ...["U", "<U>", "(U)", "*U*", "[a](U)", "![a](U)", "[a](<U>)", "![a]( U 't')", "[![a](U)](U)", "[U](U)"],
  ...["[r]\n\n[r]: U", "[r]: <U>\n\n![r]", "![a][r]\n\n> [r]:\n> U", "|a|\n|-|\n|![a](U)|"],
  ...['<a href="U">a</a>', "<img src=U>", "<img src='U' alt=a>", '<div>\n<img src="U">'],
];
const framed = fc
  .tuple(fc.constantFrom(...FRAMES), url, url)
  .map(([frame, ...urls]) => frame.replace(/U/g, () => urls.pop()));

/** At every moment of the stream, two real renderers find nothing that the policy forbids. */
const safeToRender = (documents) =>
  fc.property(
    documents,
    mutations(3),
    chunkSizes,
    fc.constantFrom(OPEN, STRICT),
    (given, changes, sizes, policy) => {
      const text = mutateText(given, changes, INSERTIONS);
      const { releases, output } = stream(cut(text, sizes), policy);
      expect(output).toBe(stream([text], policy).output);
      for (const shown of prefixes(releases))
        expect(violations(shown, policy), JSON.stringify([text, shown])).toEqual([]);
    },
  );

/** That oracle asks the relay's own policy about each URL, so this holds the policy to where a browser would go. */
export const allowedUrls = fc.property(url, mutations(2), (given, changes) => {
  const text = mutateText(given, changes, INSERTIONS);
  const destinationIf = (use) => {
    if (!isAllowedUrl(text, use, STRICT)) return "refused";
    const { origin, username, password } = new URL(text, "https://app.example/");
    return text.startsWith("#") ? "this page" : origin + username + password;
  };
  expect(["refused", "https://cdn.example"]).toContain(destinationIf("media"));
  expect(["refused", "https://docs.example"]).toContain(destinationIf("action"));
  expect(["refused", "https://docs.example", "this page"]).toContain(destinationIf("link"));
});

export const markdownUrls = safeToRender(framed);
export const damagedMarkdown = safeToRender(fc.oneof(fc.constantFrom(...TRAPS), hostileDocument));
