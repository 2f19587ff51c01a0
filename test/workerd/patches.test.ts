import * as fc from "fast-check";
import jsonPatch from "fast-json-patch";
import { describe, expect, it } from "vitest";
import { agentWith, openPipeline } from "../../bench/guard/pipeline.ts";
import { Filters } from "../../src/guard/filters.ts";
import { guardState } from "../../src/guard/state.ts";
import { applyPatch, patchBetween } from "../../src/protocol/patch.ts";
import { PatchedDocument } from "../../src/protocol/patched-document.ts";
import { times } from "../limits/cases.ts";
import { countCalls, countGuarded } from "../support/counting.ts";
import { fakeKey, leaks } from "../support/credentials.ts";
import { patch, started, state } from "../support/events.ts";
import { seeded } from "../support/generated-runs.ts";

const KEY = fakeKey();
const AGENT = agentWith();
const KEYS = ["a", "b", "0", "password", "authorization", "messages", "a/b", "constructor", KEY, "<img src=x>"];
const key = fc.constantFrom(...KEYS);
const { value: json } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(1, null, "", "word", "hunter2", KEY),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  ),
}));
const object = fc.dictionary(key, json, { minKeys: 2, noNullPrototype: true });
const intent = fc.record({
  op: fc.constantFrom("add", "add", "replace", "replace", "remove", "test", "move", "copy"),
  at: fc.nat(),
  from: fc.nat(),
  last: fc.option(fc.constantFrom(...KEYS, "-", "1", "01", "9"), { freq: 2 }),
  value: json,
});
const intents = fc.array(fc.array(intent, { minLength: 1, maxLength: 3 }), { maxLength: 8 });

function pathsIn(value, path = "") {
  const children = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return children.flatMap(([name, child]) => {
    const below = `${path}/${jsonPatch.escapePathComponent(name)}`;
    return [below, ...pathsIn(child, below)];
  });
}

/** A patch whose paths mostly exist when their turn comes. */
function patchFor(document, wishes) {
  let current = document;
  return wishes.map(({ op, at, from, last, value }) => {
    const paths = ["/a", ...pathsIn(current)];
    const path =
      paths[at % paths.length] + (last && op === "add" ? `/${jsonPatch.escapePathComponent(last)}` : "");
    const rest =
      op === "move" || op === "copy" ? { from: paths[from % paths.length] } : op !== "remove" && { value };
    const operation = { op, path, ...rest };
    current = applyPatch(current, [operation]) ?? current;
    return operation;
  });
}

const ACTIVITY = { messageId: "m", activityType: "plan" };
const HOLDERS = {
  state: { set: state, change: (operations) => patch(...operations), read: (transcript) => transcript.state },
  activity: {
    set: (content) => ({ type: "ACTIVITY_SNAPSHOT", ...ACTIVITY, content }),
    change: (operations) => ({ type: "ACTIVITY_DELTA", ...ACTIVITY, patch: operations }),
    read: (transcript) => transcript.messages[0].content,
  },
};

describe.each(Object.entries(HOLDERS))("patches to the %s", (name, { set, change, read }) => {
  it("read none of the keys and items that they leave alone", () => {
    const { feed, transcript } = openPipeline();
    const wide = Object.fromEntries(times(2000, (index) => [`row${index}`, `Payee ${index}`]));
    const step = (index) =>
      change([
        { op: "replace", path: `/row${index}`, value: "Paid" },
        { op: "add", path: "/log/-", value: { index } },
      ]);
    feed([
      started(),
      set({ ...wide, password: "hunter2", messages: [], log: times(2000, String) }),
      step(0),
      step(1),
    ]);
    const guarded = countGuarded();
    const listed = ["keys", "values", "entries"].map((method) =>
      countCalls(Object, method, (_, all) => all.length),
    );
    feed(times(50, (index) => step(index + 2)));
    expect(listed.reduce((sum, count) => sum + count.take(), 0)).toBeLessThan(50 * 150);
    expect(guarded.take()).toBeLessThan(50 * 20);
    expect([read(transcript).row51, read(transcript).log.length]).toEqual(["Paid", 2052]);
  });

  it("leave clients with what guarding the whole would, and show no secret on the way", async () => {
    const property = fc.property(object, intents, fc.nat(3), (first, wishes, peekEvery) => {
      const { feed, transcript, shown } = openPipeline();
      feed([started(), set(first)]);
      let document = first;
      for (const [index, wish] of wishes.entries()) {
        const operations = patchFor(document, wish);
        document = applyPatch(document, operations) ?? document;
        feed([change(operations)]);
        if (index % peekEvery === 0) read(transcript);
      }
      const filters = new Filters({ agent: AGENT, secrets: [] });
      const whole =
        name === "state" ? guardState(document, filters) : filters.at("data").values.value(document);
      expect(read(transcript)).toEqual(whole);
      expect(leaks(JSON.stringify(shown), KEY)).toBe(false);
    });
    await fc.assert(property, seeded(300));
  });
});

it("a document that is patched in place agrees with the library, and never changes a value that it gave out", async () => {
  const property = fc.property(object, intents, fc.nat(3), (first, wishes, peekEvery) => {
    const document = new PatchedDocument(first);
    const given = [[first, JSON.stringify(first)]];
    let expected = first;
    for (const [index, wish] of wishes.entries()) {
      const operations = patchFor(expected, wish);
      given.push([operations, JSON.stringify(operations)]);
      const patched = applyPatch(expected, operations);
      const preview = document.preview(operations);
      if (preview) expect(preview.chars).toBeGreaterThanOrEqual(JSON.stringify(patched).length);
      document.apply(operations);
      expected = patched ?? expected;
      if (index % peekEvery === 0) given.push([document.value, JSON.stringify(document.value)]);
    }
    expect(document.value).toEqual(expected);
    for (const [value, text] of given) expect(JSON.stringify(value)).toBe(text);
  });
  await fc.assert(property, seeded(1000));
});

it("the patch between two states gives the second, with its keys in order", async () => {
  const property = fc.property(object, object, intents, (from, other, wishes) => {
    for (const to of [
      other,
      wishes.reduce((last, wish) => applyPatch(last, patchFor(last, wish)) ?? last, from),
    ]) {
      const document = new PatchedDocument(from);
      document.apply(patchBetween(from, to));
      expect(JSON.stringify(document.value)).toBe(JSON.stringify(to));
    }
  });
  await fc.assert(property, seeded(500));
});
