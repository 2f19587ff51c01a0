import { describe, expect, it } from "vitest";
import { NOTICES } from "../../src/protocol/a2ui/carriers.ts";
import {
  BAD,
  bound,
  components,
  create,
  data,
  field,
  format,
  GOOD,
  image,
  list,
  remove,
  surface,
  text,
  v1,
  v08,
} from "../support/a2ui-builders.ts";
import { shownAs, surfaceGuard, verdict, withA2ui } from "../support/a2ui-guard.ts";

describe("name and icon", () => {
  const claimed = { agentDisplayName: "Your bank", iconUrl: BAD, primaryColor: "#112233" };
  const identity = { name: "Support", icon: "https://app.example/icon.png" };

  it("come from configuration in every version, and then pass unchanged", () => {
    const own = { ...claimed, agentDisplayName: identity.name, iconUrl: identity.icon };
    const builders = [
      (theme) => create({ theme }),
      (styles) => v08.begin({ styles }),
      (brand) => v1({ metadata: { extensions: { brand } } }),
    ];
    for (const build of builders) {
      expect(surfaceGuard({ identity }).show([build(claimed)])).toEqual({ a2ui_operations: [build(own)] });
      expect(verdict([build(own)], { identity })).toBe("passed");
    }
  });

  it("are removed if none is configured, and never added", () => {
    expect(surfaceGuard().show([create({ theme: claimed })]).a2ui_operations).toEqual([
      create({ theme: { primaryColor: "#112233" } }),
    ]);
    expect(verdict([create({ theme: {} })], { identity })).toBe("passed");
  });

  it("are rewritten in a result, which keeps its encoding", () => {
    const twice = (theme) => JSON.stringify(JSON.stringify({ a2ui_operations: [create({ theme })] }));
    expect(surfaceGuard().surfaces.result("c", twice({ iconUrl: BAD }))).toBe(twice({}));
  });
});

describe("carriers", () => {
  const args = (url) =>
    JSON.stringify({ surfaceId: "s", components: [image(bound)], data: { u: url } }, null, 1);
  const result = (url) => JSON.stringify({ a2ui_operations: surface(image(url)) }, null, 1);
  const escaped = (json) => json.replace("a2ui_", "\\u00612ui\\u005F");

  it("judges render calls whole", () => {
    const { surfaces, refusals } = surfaceGuard();
    expect(surfaces.renderArguments("a", args(GOOD))).toBe(args(GOOD));
    expect(surfaces.renderArguments("b", args(BAD))).toBe(NOTICES.renderCall);
    expect(surfaces.renderArguments("c", args(GOOD).slice(0, -1))).toBe(NOTICES.renderCall);
    expect(refusals).toEqual(["url", "malformed"]);
  });

  it("drops the unjudged one of a repeated key", () => {
    const repeated = `{"data":{"u":"${BAD}"},${args(GOOD).slice(1)}`;
    const shown = surfaceGuard().surfaces.renderArguments("a", repeated);
    expect(shown).not.toContain("evil");
    expect(JSON.parse(shown)).toEqual(JSON.parse(args(GOOD)));
  });

  it.each([
    ["plain", (json) => json],
    ["encoded twice", (json) => JSON.stringify(json)],
    ["with an escaped key", escaped],
    [
      "with an escaped key, encoded twice",
      (json) => JSON.stringify(escaped(json)).replace("\\\\u0061", "\\u005cu0061"),
    ],
  ])("judges a result, %s", (_, encode) => {
    const { surfaces } = surfaceGuard();
    expect(surfaces.result("a", encode(result(GOOD)))).toBe(encode(result(GOOD)));
    expect(surfaces.result("b", encode(result(BAD)))).toBe(NOTICES.result);
  });

  it("leaves other content alone, without reading the transcript", () => {
    const { surfaces } = surfaceGuard({ shown: new Proxy([], { get: () => expect.unreachable() }) });
    for (const other of ['{"a":"\\u003c"}', "Return a2ui_operations."])
      expect(surfaces.result("a", other)).toBeUndefined();
    const progress = { status: "building" };
    expect(surfaces.activity("m", "a2ui-surface", progress)).toBe(progress);
  });

  it("passes its own notices, even where Text is not allowed", () => {
    const { surfaces, refusals } = surfaceGuard(withA2ui({ components: [] }));
    expect(surfaces.activity("m", "a2ui-surface", NOTICES.activity)).toBe(NOTICES.activity);
    expect(surfaces.renderArguments("a", NOTICES.renderCall)).toBe(NOTICES.renderCall);
    expect(surfaces.result("a", NOTICES.result)).toBe(NOTICES.result);
    expect(refusals).toEqual([]);
  });
});

describe("across messages and runs", () => {
  it.each([
    ["an activity", shownAs.activity(surface(image(bound)))],
    ["a result", shownAs.result(surface(image(bound)))],
    ["a render call", shownAs.renderCall({ surfaceId: "s", components: [image(bound)] })],
  ])("judges an update against %s of an earlier run", (_, message) => {
    expect(verdict([data("/u", GOOD)], { shown: [message] })).toBe("passed");
    expect(verdict([data("/u", BAD)], { shown: [message] })).toBe("url");
    expect(verdict([components(field("/u"))], { shown: [message] })).toBe("user_input_url");
  });

  it("follows cumulative snapshots, replaces the one that turns bad, and alerts once", () => {
    const { show, refusals } = surfaceGuard();
    const snapshot = (...urls) => [
      ...surface(list("/rows", "row"), image({ path: "" }, "row")),
      data("/", { rows: urls }),
    ];
    expect(show(snapshot(GOOD))).toEqual({ a2ui_operations: snapshot(GOOD) });
    expect(show(snapshot(GOOD, BAD))).toEqual(NOTICES.activity);
    expect(show(snapshot(GOOD, BAD, GOOD))).toEqual(NOTICES.activity);
    expect(show(snapshot(GOOD, GOOD))).toEqual({ a2ui_operations: snapshot(GOOD, GOOD) });
    expect(refusals).toEqual(["url"]);
  });

  it("does not revive a refused surface, and keeps nothing of it", () => {
    const { show, refusals } = surfaceGuard();
    show([...surface(field("/u")), components(image(BAD))], "a");
    expect(show([components(text("a"))], "b")).toEqual(NOTICES.activity);
    expect(show(surface(image(bound)), "c")).toHaveProperty("a2ui_operations");
    expect(refusals).toEqual(["url", "unknown_surface"]);
  });

  it("does not let a deletion or an overwrite that a client may ignore hide anything", () => {
    expect(
      verdict([create(), data("/u", BAD)], { shown: [shownAs.result([...surface(image(bound)), remove()])] }),
    ).toBe("url");
    expect(
      verdict([components(image(bound))], {
        shown: [shownAs.result([create(), data("/u", BAD), data("/u", GOOD)])],
      }),
    ).toBe("url");
  });

  it("also judges a message as a renderer of its own would see it", () => {
    const shown = [shownAs.activity([create(), data("/x", "/")])];
    expect(verdict(surface(image(format(`https://cdn.example\${/x}.evil.example`))), { shown })).toBe("url");
  });

  it("refuses updates to a surface that the policy has since outlawed", () => {
    const shown = [shownAs.activity(surface(image(BAD, "old"), image(bound)))];
    expect(verdict([create(), data("/u", BAD)], { shown })).toBe("url");
  });
});
