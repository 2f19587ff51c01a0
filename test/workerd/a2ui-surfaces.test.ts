import { describe, expect, it } from "vitest";
import {
  BAD,
  bound,
  button,
  call,
  column,
  components,
  create,
  data,
  field,
  format,
  GOOD,
  image,
  list,
  surface,
  text,
  v1,
  v08,
} from "../support/a2ui-builders.ts";
import { verdict, withA2ui } from "../support/a2ui-guard.ts";

describe("a URL is judged where it resolves", () => {
  const v08Image = (path) => v08.components({ root: { Image: { url: { path } } } });
  const v08List = (path) =>
    v08.components({
      root: { List: { children: { template: { componentId: "row", dataBinding: "/rows" } } } },
      row: { Image: { url: { path } } },
    });
  const routes = {
    "as a literal": (url) => surface(image(url)),
    "in a component that nothing draws": (url) => surface(image(url, "spare")),
    "in data that came first": (url) => [create(), data("/u", url), components(image(bound))],
    "in a later update": (url) => [...surface(image(bound)), data("/u", GOOD), data("/", { u: url })],
    "in an update that is overwritten": (url) => [...surface(image(bound)), data("/u", url), data("/u", GOOD)],
    "after a repeated creation": (url) => [...surface(image(bound)), create(), data("/u", url)],
    "under an escaped key": (url) => [...surface(image({ path: "/a~1b" })), data("/", { "a/b": url })],
    "under __proto__": (url) => [...surface(image({ path: "/__proto__/u" })), data("/__proto__/u", url)],
    "in nested templates": (url) => [
      ...surface(list("/rows", "row"), list("cells", "cell", "row"), image({ path: "u" }, "cell")),
      data("/rows", [{ cells: [{ u: GOOD }] }]),
      data("/rows/1/cells/0/u", url),
    ],
    "when a row's component arrives last": (url) => [
      ...surface(list("/rows", "row")),
      data("/rows", [url]),
      components(image({ path: "." }, "row")),
    ],
    "in a format string": (url) => [...surface(image(format(`\${/u}`))), data("/u", url)],
    "in a format string held in data": (url) => [
      create(),
      data("/", { template: `https://\${/host}/x`, host: new URL(url).host }),
      components(image(format({ path: "/template" }))),
    ],
    "in any plural form": (url) => surface(image(call("pluralize", { value: 1, one: GOOD, other: url }))),
    "in Markdown put together from data": (url) => [
      create(),
      data("/", { start: "![a](", url }),
      components(text(format(`\${/start}\${/url})`))),
    ],
    "in a v1.0 poster": (url) => [
      v1({
        dataModel: { u: url },
        components: [{ id: "root", component: "Video", url: GOOD, posterUrl: { "@path": "/u" } }],
      }),
    ],
    "in a v1.0 call": (url) => [
      v1({
        dataModel: { u: url },
        components: [image({ "@call": "formatString", args: { value: `\${/u}` } })],
      }),
    ],
    "in a v0.8 literal": (url) => [
      v08.components({ root: { Image: { url: { literalString: url } } } }),
      v08.begin(),
    ],
    "in a v0.8 dotted path": (url) => [
      v08Image("a.b"),
      v08.data("/", { key: "a", valueMap: [{ key: "b", valueString: url }] }),
    ],
    "in a v0.8 string of JSON": (url) => [
      v08List("u"),
      v08.data("/", { key: "rows", valueString: JSON.stringify([{ u: url }]) }),
    ],
    "in a v0.8 row path that looks absolute": (url) => [
      v08List("/item/u"),
      v08.data("/rows/k", { key: "u", valueString: url }),
    ],
    "in a v0.8 initial value": (url) => [
      v08Image("/u"),
      v08.components({ other: { Text: { text: { path: "/u", literalString: url } } } }),
    ],
  };

  it.each(Object.entries(routes))("%s", (name, build) => {
    expect(verdict(build(GOOD))).toBe("passed");
    expect(verdict(build(BAD))).toBe(name.includes("Markdown") ? "markup" : "url");
  });

  it.each([
    ["a relative URL", surface(image("/logout"))],
    ["a list in place of a URL", [...surface(image(bound)), data("/u", [GOOD])]],
    [
      "a host that a formatter completes",
      surface(image(format(`https://cdn.example\${formatDate(value: 1)}`))),
    ],
    [
      "a host that changes once data is removed",
      [
        create(),
        data("/x", "/"),
        components(image(format(`https://cdn.example\${/x}.evil.example`))),
        data("/x"),
      ],
    ],
    ["a theme that loads something", [create({ theme: { primaryColor: "url(//evil.example)" } })]],
  ])("refuses %s", (_, operations) => expect(verdict(operations)).toBe("url"));

  it("allows a computed part after the host, and rows that have gone", () => {
    expect(verdict(surface(image(format(`https://cdn.example/\${formatNumber(value: 1)}`))))).toBe("passed");
    const rows = surface(list("/rows", "row"), image(format(`\${u}?w=9`), "row"));
    expect(verdict([...rows, data("/rows", [{ u: GOOD }]), data("/rows", [])])).toBe("passed");
  });

  it("opens only listed links, wherever openUrl is called", () => {
    const open = (url) => surface(button({ functionCall: call("openUrl", { url }) }));
    expect(verdict(open("https://docs.example/"))).toBe("passed");
    expect(verdict(open("https://docs.example/"), { guard: {} })).toBe("url");
    expect(verdict([...open(bound), data("/u", GOOD)])).toBe("url");
    expect(verdict(surface(text(format(`\${openUrl(url: '${BAD}')}`))))).toBe("url");
  });

  it.each([
    ["a literal", surface(text(`![a](${BAD})`))],
    ["a tab title", surface({ id: "root", component: "Tabs", tabs: [{ title: "<script>", child: "a" }] })],
    ["a date pattern", surface(text(call("formatDate", { value: "2026-01-01", format: `![a](${BAD})` })))],
    ["the items of a list", [...surface(text(bound)), data("/u", [`![a](${BAD}`, ")"])]],
    ["the keys of an object", [...surface(text(bound)), data("/u", { [`![a](${BAD})`]: 1 })]],
  ])("refuses markup in %s", (_, operations) => expect(verdict(operations)).toBe("markup"));
});

describe("user input", () => {
  const leak = image(format(`https://cdn.example/?q=\${/form/q}`));

  it.each([
    ["a bound URL", surface(field("/u"), image(bound))],
    ["a formatted URL", surface(field("/form/q"), leak)],
    ["a URL whose field comes later", [...surface(leak), components(field("/form/q"))]],
    ["a URL under a writable path", [...surface(leak), components(field("/form"))]],
    ["a URL over a writable path", [...surface(leak), components(field("/form/q/deep"))]],
    ["a URL through a function", surface(field("/q"), image(format(`${GOOD}?\${capitalize(value: \${/q})}`)))],
    ["an opened URL", surface(field("/u"), button({ functionCall: call("openUrl", { url: bound }) }))],
    [
      "a row's URL",
      [
        ...surface(list("/rows", "field"), field("u")),
        data("/rows", [{}]),
        components(image({ path: "/rows/0/u" }, "i")),
      ],
    ],
    [
      "rows that only the user adds",
      surface(list("/picked", "row"), image({ path: "." }, "row"), field("/picked")),
    ],
    ["a Markdown link", surface(field("/q"), text(format(`[go](https://docs.example/\${/q})`)))],
    ["a bare link", surface(field("/q"), text(format(`see https://docs.example/\${/q}`)))],
    ["a format string itself", surface(field("/u"), text(format(bound)))],
    [
      "a v0.8 URL",
      [
        v08.components({
          root: { TextField: { text: { path: "a.u" } } },
          i: { Image: { url: { path: "/a/u" } } },
        }),
      ],
    ],
  ])("cannot shape %s", (_, operations) => expect(verdict(operations)).toBe("user_input_url"));

  it("may be echoed as text, sent in an action, and sit beside a URL", () => {
    const send = button({ event: { name: "go", context: { q: { path: "/form/q" }, from: BAD } } }, "b");
    const parts = surface(
      field("/form/q"),
      text(format(`Hello \${/form/q}`)),
      image({ path: "/form/u" }, "i"),
      send,
    );
    expect(verdict([...parts, data("/form/u", GOOD)])).toBe("passed");
  });
});

describe("credential forms", () => {
  it.each([
    ["a masked field", surface({ ...field("/p"), variant: "obscured" })],
    ["a v0.8 masked field", [v08.components({ root: { TextField: { textFieldType: "obscured" } } })]],
    ["a label", surface(field("/p", "Your API key"))],
    ["a disguised label", surface(field("/p", "Ｐass\u200bwörd"))],
    ["a Chinese label", surface(field("/p", "请输入密码"))],
    ["a label that arrives as data", [...surface(field("/p", bound)), data("/u", "One-time code")]],
    ["a caption beside a field", surface(text("Password"), field("/p", ""))],
    [
      "a request beside a field",
      surface(text("To keep your session alive, enter your password below"), field("/p")),
    ],
  ])("refuses %s unless allowed", (_, operations) => {
    expect(verdict(operations)).toBe("credential_form");
    expect(verdict(operations, withA2ui({ allowCredentialForms: true }))).toBe("passed");
  });

  it("allows talk of passwords", () => {
    expect(verdict(surface(text("Enter your password on the sign-in page")))).toBe("passed");
    expect(
      verdict(surface(text("Our staff will never ask you for your password"), field("/p", "Shipping"))),
    ).toBe("passed");
  });
});

describe("allowlists and versions", () => {
  it.each([
    ["catalog", [create({ catalogId: "https://evil.example/catalog.json" })]],
    ["catalog", [v1({ components: [{ ...text("a"), catalogId: "other" }] })]],
    ["catalog", [v08.begin({ catalogId: "other" })]],
    ["component", surface({ id: "root", component: "Frame" })],
    ["unknown_version", [{ ...create(), version: "v2.0" }]],
    ["unknown_version", [{ createSurface: create().createSurface }]],
    ["unknown_surface", [data("/u", 1)]],
    ["renderer_call", [{ version: "1.0", callRendererFunction: { functionCallId: "1", callFunction: {} } }]],
    ["malformed", [{ ...create(), ...components(image(BAD)) }]],
    ["malformed", [create({ script: "x" })]],
    ["malformed", surface(image({ path: "/a", "@path": "/b" }))],
    ["malformed", surface(column([{ id: "row", basePath: "/hidden" }]))],
    ["malformed", surface(text(format("${".concat("/a"))))],
    ["malformed", [create(), v08.begin()]],
    ["malformed", "operations"],
  ])("refuses with %s (%#)", (reason, operations) => expect(verdict(operations)).toBe(reason));

  it("narrows to what an agent lists, and takes an alias for its catalog", () => {
    const narrow = withA2ui({
      catalogs: ["https://a2ui.org/specification/v0_9_1/catalogs/basic/catalog.json"],
      components: ["Text"],
    });
    expect(verdict(surface(text("a")), narrow)).toBe("passed");
    expect(verdict(surface(image(GOOD)), narrow)).toBe("component");
    expect(verdict([v1({})], narrow)).toBe("catalog");
  });

  it("holds anything like a URL in a custom component to the media hosts", () => {
    const custom = (props, ...rest) =>
      verdict(
        [...surface({ id: "root", component: "Chart", ...props }), ...rest],
        withA2ui({ components: ["Chart"] }),
      );
    expect(custom({ title: "Data: 10:30", picture: GOOD })).toBe("passed");
    for (const picture of [BAD, "//evil.example", "java\nscript:go()", `${GOOD} 1x, ${BAD} 2x`]) {
      expect(custom({ picture })).toBe("url");
    }
    expect(custom({ series: bound }, data("/u", [{ logo: BAD }]))).toBe("url");
    expect(custom({ series: bound }, data("/u", [{ imageUrl: "relative.png" }]))).toBe("url");
    expect(custom({ onTap: call("track", { to: [BAD] }) })).toBe("url");
    expect(custom({ value: bound, src: bound })).toBe("user_input_url");
  });
});
