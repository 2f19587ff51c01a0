import { refuse } from "../../protocol/a2ui/refusal.ts";

export const MAX_EXPRESSION_DEPTH = 32;

/** Literal text, a binding or a call, in the shape that v0.9 components use. */
export type FormatPart = string | { path: string } | { call: string; args: Record<string, FormatPart> };

const LITERAL = /(?:(?!\\?\$\{)[\s\S]){1,1024}/y;
const ESCAPED_OPENING = /\\\$\{/y;
const OPENING = /\$\{/y;
const CLOSING = /\s*\}/y;
const SPACE = /\s*/y;
const QUOTED = /'(?:[^'\\]|\\[\s\S]){0,10000}'|"(?:[^"\\]|\\[\s\S]){0,10000}"/y;
const NUMBER = /[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?/iy;
const KEYWORD = /(?:true|false|null)(?!\p{XID_Continue})/uy;
const NAME = /@\w+|[\p{XID_Continue}/.-]+/uy;
const ARGUMENTS_OPENING = /\s*\(/y;
const ARGUMENTS_CLOSING = /\s*\)/y;
const ARGUMENT_NAME = /\s*\p{XID_Continue}+\s*:/uy;
const COMMA = /\s*,/y;
const ESCAPES = new Map([
  ["n", "\n"],
  ["r", "\r"],
  ["t", "\t"],
]);

/** Splits a `formatString` template. What it cannot read is refused, since a renderer might read it. */
export function parseFormatString(template: string): FormatPart[] {
  let position = 0;

  function take(pattern: RegExp): string | undefined {
    pattern.lastIndex = position;
    const text = pattern.exec(template)?.[0];
    position += text?.length ?? 0;
    return text;
  }

  function interpolation(depth: number): FormatPart {
    const part = expression(depth + 1);
    return take(CLOSING) ? part : refuse("malformed");
  }

  function expression(depth: number): FormatPart {
    if (depth > MAX_EXPRESSION_DEPTH) refuse("too_complex");
    take(SPACE);
    if (take(OPENING)) return interpolation(depth);
    const quoted = take(QUOTED);
    if (quoted)
      return quoted.slice(1, -1).replace(/\\([\s\S])/g, (_, char: string) => ESCAPES.get(char) ?? char);
    const number = take(NUMBER);
    if (number) return String(Number(number));
    const keyword = take(KEYWORD);
    if (keyword) return keyword === "null" ? "" : keyword;
    const name = take(NAME);
    if (!name) return "";
    return take(ARGUMENTS_OPENING) ? { call: name, args: callArguments(depth) } : { path: name };
  }

  function callArguments(depth: number): Record<string, FormatPart> {
    const args = new Map<string, FormatPart>();
    while (!take(ARGUMENTS_CLOSING)) {
      const name = take(ARGUMENT_NAME) ?? refuse("malformed");
      args.set(name.slice(0, -1).trim(), expression(depth + 1));
      take(COMMA);
    }
    return Object.fromEntries(args);
  }

  const parts: FormatPart[] = [];
  while (position < template.length) {
    if (take(ESCAPED_OPENING)) parts.push("${");
    else if (take(OPENING)) parts.push(interpolation(0));
    else parts.push(take(LITERAL) ?? refuse("malformed"));
  }
  return parts;
}
