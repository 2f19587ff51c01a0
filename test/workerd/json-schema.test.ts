import { format, Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { schemaViolation } from "../../src/base/json-schema.ts";
import { linearPattern } from "../../src/base/linear-pattern.ts";
import { refusal } from "../support/client.ts";
import { interrupted, started } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const SLOW = "^(\\w+\\s?)+$";
const NEARLY = `${"a".repeat(5000)}!`;

describe("an answer that would make a backtracking engine hang", () => {
  it.each([
    ["format", { type: "string", format: "url" }, `http://${"internal".repeat(20)}_`, "https://example.com/a"],
    ["pattern", { type: "string", pattern: SLOW }, NEARLY, "two words"],
  ])("is refused for its %s, and can be corrected", async (keyword, responseSchema, bad, good) => {
    const { agent, client } = await startRelay();
    agent.reply(started(), interrupted({ id: "i", reason: "input_required", responseSchema }));
    await client.run();
    const answer = (payload) => ({ resume: [{ interruptId: "i", status: "resolved", payload }] });
    expect((await refusal(client.post(answer(bad)))).message).toContain(`it fails "${keyword}"`);
    expect((await client.run(answer(good))).last.type).toBe("RUN_FINISHED");
  });

  it.each([
    ["a reference", { $ref: "#/x/y", x: { y: { pattern: SLOW } } }, NEARLY],
    ["a property named like a keyword", { properties: { pattern: { pattern: SLOW } } }, { pattern: NEARLY }],
    [
      "such a dependency",
      { dependencies: { type: { propertyNames: { pattern: SLOW } } } },
      { type: 1, [NEARLY]: 1 },
    ],
    [
      "patternProperties",
      { patternProperties: { [SLOW]: true }, additionalProperties: false },
      { [NEARLY]: 1 },
    ],
    ["a lookahead", { pattern: "^(?=(a+)+$)" }, NEARLY],
  ])("is refused behind %s", (_, schema, value) => {
    expect(schemaViolation(schema, value)).toMatch(/^at /);
  });

  it.each(Object.keys(format))("is judged for the format %s", (name) => {
    for (const unit of ["a", "a.", "a-", "a:", "/a", "1", "{a"])
      for (const start of ["", "http://", "a@", "P"])
        expect(schemaViolation({ format: name }, `${start}${unit.repeat(20_000)}~ \\`)).toMatch(
          /fails "format"/,
        );
  });
});

describe("a check", () => {
  it("takes large, ordinary values", () => {
    expect(schemaViolation({ pattern: "^[\\w+/]*=*$" }, "A".repeat(1_000_000))).toBeUndefined();
    const rows = Array.from({ length: 20_000 }, (_, id) => ({ id }));
    expect(schemaViolation({ uniqueItems: true, items: { required: ["id"] } }, rows)).toBeUndefined();
  });

  it("fails closed, even under `not`, when it would take too much or cannot be made", () => {
    expect(schemaViolation({ not: { pattern: "(a{1000}){1000}" } }, "b")).toContain("50000000 steps");
    expect(schemaViolation({ not: { pattern: "(a)\\1" } }, "b")).toContain("backreference");
    expect(schemaViolation({ not: { pattern: "(" } }, "b")).toContain("cannot be evaluated");
  });

  it("stops in a schema that branches at each level of the value", { tags: "long" }, () => {
    const nested = Array.from({ length: 50 }).reduce((inner) => [inner], []);
    const branch = () => ({ items: { $ref: "#" } });
    expect(schemaViolation({ allOf: [branch(), branch()] }, nested)).toContain("50000000 steps");
  });

  it.each([
    [
      true,
      ["https://example.com", "ftp://u:p@a-b.example:2121/x?y#z", "http://bücher.example", "http://8.8.8.8/"],
    ],
    [
      false,
      ["example.com", "http://localhost", "http://10.0.0.1", "http://a.example/a b", "file:///a.example"],
    ],
  ])("gives %s for the url format, as the validator's own does", (expected, urls) => {
    for (const url of urls)
      expect([url, !schemaViolation({ format: "url" }, url), format.url(url)]).toEqual([
        url,
        expected,
        expected,
      ]);
  });

  it("agrees with the validator on the keywords that it rewrites", async () => {
    const word = fc.constantFrom("a", "b", "ab", "", "__proto__");
    const pattern = fc.constantFrom("^a", "b$", "^$", "_");
    const { value, schema } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 2 },
        word,
        fc.array(tie("value"), { maxLength: 3 }),
        fc.dictionary(word, tie("value"), { maxKeys: 3 }),
      ),
      schema: fc.oneof(
        { maxDepth: 2 },
        fc.boolean(),
        fc.record(
          {
            pattern,
            uniqueItems: fc.boolean(),
            items: tie("schema"),
            allOf: fc.tuple(tie("schema")),
            properties: fc.dictionary(word, tie("schema"), { maxKeys: 2 }),
            patternProperties: fc.dictionary(pattern, tie("schema"), { maxKeys: 2 }),
            additionalProperties: tie("schema"),
            unevaluatedProperties: tie("schema"),
          },
          { requiredKeys: [] },
        ),
      ),
    }));
    await fc.assert(
      fc.property(schema, value, (part, given) => {
        const { valid } = new Validator(structuredClone({ allOf: [part] }), "2020-12").validate(given);
        expect(schemaViolation({ allOf: [part] }, given) === undefined).toBe(valid);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});

describe("a pattern", () => {
  const expectSame = (source, texts) => {
    const matches = linearPattern(source, () => {});
    expect(texts.map(matches), source).toEqual(texts.map((text) => new RegExp(source, "u").test(text)));
  };

  it("means what it does in JavaScript, for those that schema libraries write", () => {
    const texts = [
      "a.b@example.com",
      "a..b@example.com",
      "P1Y2M",
      "PT",
      "-1.50",
      "+.",
      "Pa55word",
      "aGk=",
      "😀",
      "a/\n",
    ];
    const fromZod = [z.email(), z.iso.duration(), z.base64(), z.emoji(), z.hostname(), z.iso.datetime()];
    for (const schema of fromZod) expectSame(z.toJSONSchema(schema).pattern, texts);
    for (const source of [
      "^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$",
      "^(?=.*\\d)(?=.*[A-Z]).{8,}$",
      "^(?i:pA5)",
      "/\n",
      "",
    ])
      expectSame(source, texts);
  });

  it("means what it does in JavaScript, for generated ones", async () => {
    const atom = fc.constantFrom(
      ..."ab.😀",
      "[^a]",
      "[\\]b]",
      "[]",
      "\\s",
      "\\p{L}",
      "\\u{1F600}",
      "\\uD83D\\uDE00",
      "\\x61",
    );
    const quantifier = fc.constantFrom("", "", "*", "+?", "?", "{2}", "{0,2}", "{1,}");
    const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));
    const { source } = fc.letrec((tie) => ({
      source: fc.oneof(
        { maxDepth: 4 },
        joined(atom, quantifier),
        joined(tie("source"), fc.constantFrom("", "", "|", "\\b", "$"), tie("source")),
        joined(fc.constantFrom("(", "(?:", "^("), tie("source"), fc.constant(")"), quantifier),
        joined(fc.constantFrom("(?=", "(?!", "(?<=", "(?<!"), tie("source"), fc.constant(")"), atom),
      ),
    }));
    const text = fc.string({ unit: fc.constantFrom(..."aab \n]😀"), maxLength: 6 });
    await fc.assert(fc.property(source, fc.array(text, { minLength: 8 }), expectSame), {
      seed: 1,
      numRuns: 1000,
    });
  });
});
