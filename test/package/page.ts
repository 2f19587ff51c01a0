// Reads a tutorial. A code block's first line says what a reader does with it, as in "```ts file=agent.ts".
import { fromMarkdown } from "mdast-util-from-markdown";

/** The page's sections that have code, each as `{title, blocks}`. A block is `{lang, action, target, text}`. */
export function stepsOf(markdown) {
  const steps = [];
  for (const node of fromMarkdown(markdown).children) {
    if (node.type === "heading" && node.depth === 2) steps.push({ title: node.children[0].value, blocks: [] });
    if (node.type !== "code") continue;
    const [action, target] = node.meta?.split("=") ?? [];
    steps.at(-1)?.blocks.push({ lang: node.lang, action, target, text: node.value });
  }
  return steps.filter(({ blocks }) => blocks.length > 0);
}

/** Each line that starts with "$ ", and the output that the page shows under it. */
export function commandsOf(text) {
  return text
    .split(/^\$ /m)
    .slice(1)
    .map((part) => {
      const [command, ...shown] = part.trimEnd().split("\n");
      return { command, shown: shown.join("\n") };
    });
}

/** Without the padding and blank lines that depend on a terminal. */
export const tidy = (output) =>
  output
    .replace(/[ \t\r]+/g, " ")
    .replace(/ ?\n\s*/g, "\n")
    .trim();

/** Matches a whole output, once it is tidy. "…" stands for anything. */
export function patternOf(shown) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pieces = tidy(shown).split(/\n?…\n?/);
  return new RegExp(`^${pieces.map(literal).join(".*")}$`, "s");
}
