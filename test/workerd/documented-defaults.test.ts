// Reads the comments in src/config/options, which editors show, and holds each `@default` to the real one.
import { describe, expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { appliesAt } from "../../src/config/guard.ts";

const sources = import.meta.glob("../../src/config/options/*.ts", {
  query: "?raw",
  import: "default",
  eager: true,
});
const TYPE = /^(?:export )?type (\w+) = (?:(\w+) & )?\{\n(.*?)^\};/gms;
const MEMBER = /(?:^ {2}\/\*\*((?:(?!\*\/).)*)\*\/\n)?^ {2}(\w+)(\??):(.*?);$/gms;
const DEFAULT = /@default (.*?)(?: \((.*?)\))?(?:, or (.*?)(?: \((.*?)\))? in edition 2)?$/m;
const UNITS = { s: 1e3, min: 6e4, h: 36e5, day: 864e5, days: 864e5, Ki: 2 ** 10, Mi: 2 ** 20, MiB: 2 ** 20 };
const PLACES = ["text", "arguments", "approvals", "results", "errors", "data"];

const types = new Map(
  [...Object.values(sources).join("\n").matchAll(TYPE)].map(([, name, base, body]) => [name, { base, body }]),
);

function membersOf(type) {
  const { base, body } = types.get(type);
  const own = [...body.matchAll(MEMBER)].map(([, comment = "", key, mark, holds]) => ({
    key,
    comment,
    isOptional: mark === "?" || type.endsWith("Limits"),
    inner: holds.match(/\w+/g).find((word) => types.has(word)),
  }));
  return base ? [...membersOf(base), ...own] : own;
}

/** Each key, with the way to it from the top. */
function keysUnder(type, path = []) {
  return membersOf(type).flatMap((member) => {
    const here = { ...member, path: [...path, member.key] };
    return member.inner ? [here, ...keysUnder(member.inner, here.path)] : [here];
  });
}

const url = "https://example.test/";
const signingKey = { kty: "EC", crv: "P-256", x: "x", y: "y", d: "d" };
/** The least that is valid, for each setting that is absent or empty by default. A new one needs a line here. */
const SAMPLES = {
  auth: [{ issuer: "issuer", jwksUrl: url, audience: "chat" }],
  agents: { a: { url } },
  telemetry: { url },
  webhooks: [{ url, secret: `whsec_${btoa("k".repeat(24))}` }],
  "agents.tools": [{ name: "tool", description: "" }],
  "agents.approvals": [{ tool: "tool" }],
  "agents.approvals.approvers": { scopes: [] },
  "agents.guard.patterns": [{ name: "name", pattern: "x" }],
};

/** Steps into a list's first item, or to the one agent. */
function inside(holder, key) {
  const value = holder[key];
  if (key === "agents") return value instanceof Map ? value.get("a") : value.a;
  return Array.isArray(value) ? value[0] : value;
}

function realDefault(path, edition) {
  const samples = structuredClone(SAMPLES);
  const given = { edition, signingKey, auth: samples.auth, agents: samples.agents };
  const parents = path.slice(0, -1);
  const key = path.at(-1);
  const written = parents.reduce((holder, parent, index) => {
    holder[parent] ??= samples[path.slice(0, index + 1).join(".")] ?? {};
    return inside(holder, parent);
  }, given);
  // The sample needs one of several keys, so it had to give this one.
  if (key in written) return undefined;
  const config = parseConfig(given);
  const { guard, strictApprovals } = inside(config, "agents");
  if (parents.join(".") === "agents.guard.rules") return PLACES.filter((place) => appliesAt(guard, key, place));
  return path.join() === "strictApprovals" ? strictApprovals : parents.reduce(inside, config)[key];
}

const keys = keysUnder("RelayConfig").map((key) => ({ ...key, name: key.path.join(".") }));

test("every key says what it does, and gives its default or says that it is required", () => {
  expect(keys.map(({ name }) => name)).toContain("agents.guard.a2ui.limits.steps");
  const lacking = keys.filter(
    ({ comment, isOptional }) => !(isOptional ? /\w.*@default \S/s : /\w.*\sRequired\./s).test(comment),
  );
  expect(lacking.map(({ name }) => name)).toEqual([]);
});

describe.each([1, 2])("in edition %i", (edition) => {
  test("each documented default is the real one", () => {
    for (const { name, path, comment } of keys.filter(({ name }) => name !== "edition")) {
      const [, first, firstGloss, second, secondGloss] = DEFAULT.exec(comment) ?? [];
      if (first === undefined) continue;
      const [text, gloss] = edition === 2 && second ? [second, secondGloss] : [first, firstGloss];
      const real = realDefault(path, edition);
      if (/^(none|any)$/.test(text)) expect.soft(real, name).toBeUndefined();
      else if (/^(["[{\d]|true$|false$|null$)/.test(text))
        expect.soft(real, name).toEqual(JSON.parse(text.replace(/(?<=\d)_(?=\d)/g, "")));
      // Words may stand for a list, a table or a value that follows another, but never for a number or a switch.
      else expect.soft(typeof real, name).not.toMatch(/number|boolean/);
      if (gloss) expect.soft(Number.parseInt(gloss, 10) * UNITS[gloss.split(" ")[1]], name).toBe(real);
    }
  });
});

test("the documented edition is the one that a configuration gets without asking", () => {
  const { edition } = parseConfig({ auth: SAMPLES.auth, agents: SAMPLES.agents, signingKey });
  expect(DEFAULT.exec(keys.find(({ name }) => name === "edition").comment)[1]).toBe(String(edition));
});
