import * as fc from "fast-check";
import { expect } from "vitest";
import { agentWith } from "../../bench/guard/pipeline.ts";
import { parseJson } from "../../src/base/json.ts";
import { Filters } from "../../src/guard/filters.ts";
import { fakeKey, leaks } from "../support/credentials.ts";
import { chunkSizes, cut } from "../support/markdown-documents.ts";
import { mutateText, mutations, pick } from "./mutations.ts";

const KEY = fakeKey();
const CARD = "4111111111111111";
/** Found only by the key above it. */
const MASKED = "zqzqzqzqzq";
const SHORT_ESCAPES = { '"': '\\"', "\\": "\\\\", "/": "\\/", "\n": "\\n", "\t": "\\t", "\b": "\\b" };
const INSERTIONS = [...'"\\{}[]:, \n0e-', "\\u", "\\u00", '\\"', "true", "\ud83d", '"password":'];

const { redactor } = new Filters({ agent: agentWith(), secrets: [] }).at("arguments");

function redact(chunks) {
  const stream = redactor.stream("data");
  return chunks.map((chunk) => stream.push(chunk)).join("") + stream.finish();
}

/** A tree of `{raw}` literals, `{text}`, `{items}`, `{members}`, and `{inner}` for JSON inside a string. */
function trees(isSecretive) {
  const words = ["a", " ", '"', "\\", "/", "\n", "\t", "\b", "密", "😀", "{", "[", ":", ",", "u0041"];
  const text = fc
    .array(fc.constantFrom(...words, ...(isSecretive ? [` ${KEY} `, ` ${CARD} `] : [])), { maxLength: 4 })
    .map((pieces) => ({ text: pieces.join("") }));
  const literals = ["true", "false", "null", "0", "-0", "12", "-1.5", "1e9", "2E-3", "1.0e+2"];
  const raw = fc
    .constantFrom(...literals, ...(isSecretive ? [CARD, `-${CARD}`] : []))
    .map((given) => ({ raw: given }));
  const masked = fc.constantFrom(
    { text: MASKED },
    { text: `"${MASKED}\\` },
    { items: [{ raw: "1" }, { text: MASKED }] },
    {
      members: [
        [{ text: "a" }, { items: [] }],
        [{ text: "b" }, { text: MASKED }],
      ],
    },
  );
  const sensitive = fc.tuple(fc.constantFrom({ text: "password" }, { text: "x-Api_Key" }), masked);
  return fc.letrec((tie) => ({
    member: fc.oneof(fc.tuple(text, tie("value")), ...(isSecretive ? [sensitive] : [])),
    container: fc.oneof(
      fc.record({ items: fc.array(tie("value"), { maxLength: 3 }) }),
      fc.record({ members: fc.array(tie("member"), { maxLength: 3 }) }),
    ),
    // With the outermost text, that is the four levels of strings that the reader follows.
    value: fc.oneof({ maxDepth: 3 }, text, raw, tie("container"), fc.record({ inner: tie("container") })),
  })).container;
}

/** Writes a tree as JSON, with the white space and the escapes that `style` chooses. */
function spell(tree, style) {
  let turn = 0;
  const choose = (options) => pick(options, pick(style, turn++));
  const space = () => choose(["", "", "", " ", "\n", "\r\t"]);
  const unit = (char) => {
    const hex = char.charCodeAt(0).toString(16).padStart(4, "0");
    const plain = JSON.stringify(char).length === 3 || char > "\ud7ff" ? char : SHORT_ESCAPES[char];
    return (
      choose([...new Array(9).fill(plain), SHORT_ESCAPES[char], `\\u${hex}`, `\\u${hex.toUpperCase()}`]) ??
      `\\u${hex}`
    );
  };
  const quote = (text) => `"${text.split("").map(unit).join("")}"`;
  const write = ({ raw, text, inner, items, members }) => {
    if (items) return `[${space()}${items.map(padded).join()}]`;
    if (members) return `{${space()}${members.map((member) => member.map(padded).join(":")).join()}}`;
    return raw ?? quote(text ?? write(inner));
  };
  const padded = (node) => space() + write(node) + space();
  return padded(tree);
}

const spelled = (isSecretive) =>
  fc
    .tuple(trees(isSecretive), fc.array(fc.nat(11), { minLength: 1, maxLength: 7 }))
    .map(([tree, style]) => spell(tree, style))
    .filter((text) => text.length < 20_000);

/** Every key, string and number that a parser would find, in strings that hold JSON too. */
function scalarsIn(value) {
  if (typeof value === "object" && value !== null) return Object.entries(value).flat().flatMap(scalarsIn);
  const inner = typeof value === "string" ? parseJson(value) : undefined;
  return [String(value), ...(typeof inner === "object" ? scalarsIn(inner) : [])];
}

/** A document's syntax alone, so that keys which redaction made equal still count. */
const skeleton = (json) => json.replace(/"(?:\\.|[^"\\])*"|[\w.+-]+/gs, "_");

export const harmlessJson = fc.property(spelled(false), chunkSizes, (text, sizes) => {
  JSON.parse(text);
  expect(redact(cut(text, sizes))).toBe(text);
});

export const secretiveJson = fc.property(spelled(true), chunkSizes, (text, sizes) => {
  const output = redact(cut(text, sizes));
  expect(skeleton(output)).toBe(skeleton(text));
  const shown = scalarsIn(JSON.parse(output)).join("\n");
  expect(
    [KEY.slice(4), CARD, MASKED].filter((secret) => leaks(shown, secret)),
    output,
  ).toEqual([]);
});

export const damagedJson = fc.property(spelled(true), mutations(3), chunkSizes, (valid, changes, sizes) => {
  const text = mutateText(valid, changes, INSERTIONS);
  const output = redact(cut(text, sizes));
  expect(output).toBe(redact([text]));
  if (parseJson(text) !== undefined) expect(parseJson(output), output).toBeDefined();
  // Whatever became of the syntax around it.
  if (text.includes(` ${KEY} `)) expect(output).not.toContain(` ${KEY} `);
});
