import { describe, expect, it } from "vitest";
import * as a2ui from "../support/a2ui-builders.ts";
import { officialFold } from "../support/client.ts";
import { fakeKey } from "../support/credentials.ts";
import { assistant, call, finished, result, say, snapshot, started, state } from "../support/events.ts";
import { startRelay, threadObject } from "../support/relay.ts";
import { EVIL, GUARD, inline, relayed, shownResult, surface } from "../support/rich-output.ts";

describe("an injected image", () => {
  it.each([`![a](${EVIL})`, `<img src="${EVIL}">`, `Look: <img\nsrc=x onerror="fetch('//evil.example')">`])(
    "%j reaches no client, from any place",
    async (text) => {
      const {
        messages,
        state: shown,
        stream,
      } = await relayed([
        snapshot(assistant("s", text)),
        ...say("m", ...text),
        ...[...text].flatMap((char) => say("reopened", char)),
        result("c", text),
        result("d", JSON.stringify({ page: text })),
        state({ text }),
        { type: "CUSTOM", name: "n", value: text },
      ]);
      const texts = [
        ...messages.slice(0, 4).map(({ content }) => content),
        JSON.parse(messages[4].content).page,
        shown.text,
        stream.ofType("CUSTOM")[0].value,
      ];
      for (const guarded of texts) expect(guarded).not.toMatch(/!\[a\]\(|<img[^>]*(evil|onerror)/);
      expect(new Set(texts.slice(0, 3)).size).toBe(1);
    },
  );

  it("passes from a listed host, and links follow their own list", async () => {
    const text =
      "![a](https://cdn.example/a.png) [b](https://docs.example/b) [c](https://other.example/c) `![d](https://evil.example)`";
    expect((await relayed(say("m", ...text))).stream.text).toBe(text);
    const { stream } = await relayed(say("m", ...text), { guard: { ...GUARD, links: ["docs.example"] } });
    expect(stream.text).toBe(text.replace("(https://other.example/c)", " ‹redacted-link›"));
  });
});

describe("HTML and SVG results", () => {
  it.each([
    ['<p onclick="x()" style="color:red">a<script>x()</script></p>', "<p>a</p>"],
    [
      '<a href="jav&#x09;ascript:x()">a</a><a href="https://docs.example/">b</a>',
      '<a>a</a><a href="https://docs.example/">b</a>',
    ],
    [
      `<div><img src="${EVIL}"><img src="https://cdn.example/a.png" srcset="${EVIL}"></div>`,
      '<div><img><img src="https://cdn.example/a.png"></div>',
    ],
    [
      `<!doctype html><html><head><link rel=stylesheet href="${EVIL}"></head><body><form action="${EVIL}"><input type=password>a</form></body></html>`,
      "a",
    ],
    ['<noscript><p title="</noscript><img src=x onerror=x()>"></p>', '<img>"><p></p>'],
    [`<div>\n\n![a](${EVIL})\n\n</div>`, `<div>\n\n!&#91;a](${EVIL})\n\n</div>`],
    [
      `<svg viewBox="0 0 9 9" onload="x()"><rect fill="url(${EVIL})" stroke="#f00"/><use href="${EVIL}#a"/><foreignObject><p>a</p></foreignObject><image href="${EVIL}"/></svg>`,
      '<svg viewBox="0 0 9 9"><rect stroke="#f00"></rect><use></use></svg>',
    ],
    [
      '<svg><linearGradient id="g"/><rect fill="url(#g)"/></svg>',
      '<svg><linearGradient id="user-content-g"></linearGradient><rect fill="url(#user-content-g)"></rect></svg>',
    ],
    [`<p>${fakeKey().replace("_", "&#95;<!-- -->")}</p>`, "<p>‹redacted-github-token›</p>"],
    [
      '<table><tbody><tr><td colspan="2">1 &#x3C; 2</td></tr></tbody></table>',
      '<table><tbody><tr><td colspan="2">1 &#x3C; 2</td></tr></tbody></table>',
    ],
    [
      '<svg><path d="M 200 200 3000 010 20 30 40"></path></svg>',
      '<svg><path d="M 200 200 3000 010 20 30 40"></path></svg>',
    ],
    [
      `<p>-----BEGIN ${"PRIVATE"} KEY-----\n<br>AAAA<br>BBBB<br>-----END ${"PRIVATE"} KEY-----</p>`,
      "<p>‹redacted-private-key›</p>",
    ],
    ["<div>".repeat(5000), "‹redacted-markup›"],
    [`<p ${Array.from({ length: 500 }, (_, n) => `a${n}`).join(" ")}>`, "‹redacted-markup›"],
  ])("are sanitised (%#)", async (markup, expected) => {
    expect(await shownResult(markup)).toBe(expected);
  });

  it("are sanitised when declared by metadata, or sent as a part", async () => {
    const declared = { ...result("c", "a `<script>x()</script>`"), metadata: { contentType: "text/html" } };
    expect((await relayed([declared])).messages[0].content).toBe("a ``");
    const parts = (tail) => [
      inline("image", "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg">${tail}</svg>`),
      inline("document", "text/html; charset=utf-8", `<p>é${tail}</p>`),
    ];
    expect(await shownResult(parts("<script>x()</script>"))).toEqual(parts(""));
  });
});

describe("other results", () => {
  const linked = (type, value) => ({ type, source: { type: "url", value } });
  const options = { guard: { ...GUARD, mediaBytes: 100 } };

  it.each([
    inline("image", "image/png", "bytes"),
    inline("audio", "audio/mpeg", "bytes"),
    inline("document", "application/pdf", "bytes"),
    inline("document", "application/x-unknown", "bytes"),
    inline("document", "application/vnd.ag-ui.chart+json", '{"chart_type":"waterfall","start":1.50}'),
    linked("image", "https://cdn.example/a.png"),
  ])("pass: %j", async (part) => {
    expect(await shownResult([part], options)).toEqual([part]);
  });

  it.each([
    linked("image", EVIL),
    linked("document", "javascript:x()"),
    { type: "image", source: { type: "file", value: EVIL } },
    { type: "image", source: { type: "file", value: "//evil.example/a.png" } },
    { type: "image", source: { type: "file", value: "file-1", provider: fakeKey() } },
    inline("document", "application/a2ui+json", "{}"),
    inline("image", "text/html", "<p>"),
    inline("image", "image/png", "x".repeat(101)),
    inline("document", "text/javascript", "x()"),
    inline("document", "application/xml", "<a/>"),
    inline("document", "text/plain; charset=utf-16", "a"),
  ])("are replaced: %j", async (part) => {
    expect(await shownResult([part], options)).toEqual([{ type: "text", text: "‹redacted-media›" }]);
  });

  it("keep to mediaTypes where it is set, and text in them is redacted", async () => {
    const parts = [inline("image", "image/png", "a"), inline("document", "text/csv", `key\n${fakeKey()}`)];
    expect(await shownResult(parts, { guard: { mediaTypes: ["text/*"] } })).toEqual([
      { type: "text", text: "‹redacted-media›" },
      inline("document", "text/csv", "key\n‹redacted-github-token›"),
    ]);
  });

  it("are scanned if they turn out to be text, or only look like JSON", async () => {
    const script = (key) => [inline("document", "application/x-sh", `run ${key}`)];
    expect(await shownResult(script(fakeKey()))).toEqual(script("‹redacted-github-token›"));
    expect(await shownResult(`"![a" "](${EVIL})"`)).not.toContain("![");
    expect(
      JSON.parse(await shownResult(`{"h":"a \\u003cimg src=x onerror=x()>"}${" ".repeat(70)}`)).h,
    ).not.toContain("<img");
    expect(JSON.stringify((await relayed([state({ "a <img src=x onerror=x()>": 1 })])).state)).not.toContain(
      "<img",
    );
  });

  it("stay byte for byte as JSON, but for strings that could run", async () => {
    const json = (url) => `{ "id": 12345678901234567890, "note": "JavaScript: a language", "url": "${url}" }`;
    expect(await shownResult(json("javascript:x()"))).toBe(json("‹redacted-link›"));
  });
});

describe("an MCP app's proxied request", () => {
  const forwardedProps = (uri) => ({
    __proxiedMCPRequest: { serverHash: "h", method: "resources/read", params: { uri } },
  });

  it("is denied unless allowlisted, and then its app arrives whole", async () => {
    const { agent, client } = await startRelay({ agent: { guard: { mcpApps: { resources: ["ui://app"] } } } });
    expect((await client.run({ forwardedProps: forwardedProps("file:///secrets") })).dropped).toHaveLength(1);
    expect(agent.requests).toEqual([]);

    const app = (key) => ({ contents: [{ text: `<script>run("${key}")</script>` }] });
    agent.reply(started(), finished({ result: app(fakeKey()) }));
    expect((await client.run({ forwardedProps: forwardedProps("ui://app") })).last.result).toEqual(
      app("‹redacted-github-token›"),
    );
    expect(agent.input.forwardedProps).toEqual(forwardedProps("ui://app"));
  });
});

describe("plainText", () => {
  const tools = [{ name: "set_theme", description: "" }];
  const operations = [a2ui.create(), a2ui.components(a2ui.text("Hello"))];
  const rich = [
    surface(operations),
    ...call("render", "render_a2ui", JSON.stringify({ surfaceId: "s", components: [a2ui.text("Hello")] })),
    result("render", JSON.stringify({ a2ui_operations: operations })),
    result("page", "<h1>Title</h1><p>Words</p>"),
    result("picture", [{ type: "text", text: "A chart" }, inline("image", "image/png", "bytes")]),
    ...say("m", "![a](https://cdn.example/a.png)"),
  ];
  const plain = (messages) =>
    messages.map((message) => message.toolCalls?.[0].function.arguments ?? message.content);
  const PLAIN = [
    "{}",
    "‹redacted-surface›",
    "Title\nWords",
    "A chart\n‹redacted-media›",
    "‹redacted-image› (a)",
  ];

  it("leaves no generative UI, rich result or frontend tool", async () => {
    const { agent, messages, alerts } = await relayed(
      [...rich, ...call("front", "set_theme", "{}")],
      { guard: GUARD, tools, plainText: true },
      { tools },
    );
    expect([plain(messages), agent.input.tools, alerts().includes("untrusted_input")]).toEqual([
      PLAIN,
      [],
      false,
    ]);
  });

  it("is switched on by a variable, and then covers what was stored before", async () => {
    const { client, messages } = await relayed(rich);
    expect(messages).toHaveLength(6);
    await startRelay({ agent: { guard: GUARD }, bindings: { PLAIN_TEXT: "true" } });
    await (await threadObject(client)).crash();
    expect(plain((await client.thread()).messages)).toEqual(PLAIN);
    expect(plain((await officialFold((await client.replay()).events)).messages)).toEqual(PLAIN);
  });
});
