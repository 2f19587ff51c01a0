import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fromMarkdown } from "mdast-util-from-markdown";
import { gfmFromMarkdown } from "mdast-util-gfm";
import { gfm } from "micromark-extension-gfm";
import { expect, it } from "vitest";

const descendants = (node) => [node, ...(node.children ?? []).flatMap(descendants)];

/** As GitHub makes them: a repeated heading gets a number. */
function anchorsOf(headings) {
  const slugs = headings.map((heading) =>
    descendants(heading)
      .map(({ value = "" }) => value)
      .join("")
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier ? `${slug}-${earlier}` : slug;
  });
}

function read(path) {
  const options = { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] };
  const nodes = descendants(fromMarkdown(readFileSync(path, "utf8"), options));
  return {
    anchors: anchorsOf(nodes.filter(({ type }) => type === "heading")),
    links: nodes.flatMap(({ url }) => (url === undefined || URL.canParse(url) ? [] : url)),
  };
}

const pages = new Map(["README.md", ...globSync("docs/*.md")].map((path) => [path, read(path)]));

function resolves(path, anchor) {
  return anchor === undefined ? existsSync(path) : pages.get(path)?.anchors.includes(anchor);
}

it("every relative link in the README and the docs leads to a file, and to a heading of it", () => {
  const links = [...pages].flatMap(([page, { links }]) => links.map((link) => ({ page, link })));
  const broken = links.filter(({ page, link }) => {
    const [file, anchor] = link.split("#");
    return !resolves(file ? join(dirname(page), file) : page, anchor);
  });
  expect(links.length).toBeGreaterThan(pages.size);
  expect(broken.map(({ page, link }) => `${page}: ${link}`)).toEqual([]);
});

it("every page and heading that a message or a comment names is there", () => {
  const sources = globSync("{src,durable-objects,python/src,scripts}/**/*.{ts,tsx,mjs,py}");
  const mentions = sources.flatMap((source) =>
    [...readFileSync(source, "utf8").matchAll(/(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)].map(
      ([link, page, anchor]) => ({ source, link, page, anchor }),
    ),
  );
  const broken = mentions.filter(({ page, anchor }) => !resolves(page, anchor));
  expect(mentions).not.toEqual([]);
  expect(broken.map(({ source, link }) => `${source}: ${link}`)).toEqual([]);
});

it("the README links to every page", () => {
  const linked = pages.get("README.md").links.map((link) => link.split("#")[0]);
  expect(globSync("docs/*.md").filter((page) => !linked.includes(page))).toEqual([]);
});
