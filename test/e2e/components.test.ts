import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import * as fc from "fast-check";
import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import { create } from "react-test-renderer";
import { describe, expect, it, vi } from "vitest";
import { RelayAgent } from "../../src/client/index.ts";
import { layOut, parseExact, stringifyExact } from "../../src/client/react/components/json.ts";
import {
  ApprovalDialog,
  ApprovalInbox,
  RunViewer,
  SubagentCard,
  useRelay,
} from "../../src/client/react/index.ts";

const ORIGIN = "https://relay.example";

/** The hook's view of these messages, with no relay behind it. */
function viewing(Component, messages, { relay: changes, ...props } = {}) {
  const agent = new RelayAgent({
    url: `${ORIGIN}/v1/agents/default`,
    threadId: "t",
    initialMessages: messages,
    token: () => "",
  });
  return createElement(() => {
    const relay = { ...useRelay(agent, { follow: false }), threadStatus: "ready", ...changes };
    return createElement(Component, { relay, ...props });
  });
}
const html = (...args) => renderToStaticMarkup(viewing(...args));

const result = (content, contentType) => [
  {
    id: "a",
    role: "assistant",
    toolCalls: [{ id: "c", type: "function", function: { name: "read", arguments: "{}" } }],
  },
  { id: "r", role: "tool", toolCallId: "c", content, metadata: { contentType } },
];

async function bundled(names) {
  const stdin = { contents: `export { ${names} } from "./src/client/react/index.ts";`, resolveDir: "." };
  const external = ["@ag-ui/*", "rxjs", "react"];
  const options = { bundle: true, minify: true, format: "esm", write: false, metafile: true, external };
  const { outputFiles, metafile } = await build({ stdin, ...options });
  const files = Object.keys(Object.values(metafile.outputs)[0].inputs).filter((file) =>
    file.includes("/components/"),
  );
  return { files, code: outputFiles[0].text, bytes: gzipSync(outputFiles[0].contents).length };
}

describe("a bundle", () => {
  it("of the hooks alone holds none of the components", async () => {
    const { files, code } = await bundled("useRelay, useThreads");
    expect([files, code.includes("jsx-runtime")]).toEqual([[], false]);
  });

  it("of the dialog holds none of the viewer, and all components add at most 12 KB gzipped", async () => {
    expect((await bundled("ApprovalDialog")).files.join()).toMatch(/^(?!.*transcript).*approval-form/);
    const all = await bundled("useRelay, ApprovalDialog, ApprovalInbox, useInbox, RunViewer, SubagentCard");
    const added = all.bytes - (await bundled("useRelay")).bytes;
    console.log(`${added} bytes`);
    expect(added).toBeLessThanOrEqual(12_000);
  });
});

describe("without a browser", () => {
  it("the dialog renders, closed", () => {
    expect(html(ApprovalDialog, [])).toMatch(/<dialog(?![^>]*open)/);
  });

  it("the dialog asks for no optional copy of an argument, whose empty box would be an edit", () => {
    const properties = {
      accepted: { type: "boolean" },
      instant: { type: "boolean" },
      note: { type: "string" },
    };
    const metadata = { relay: { tool: { name: "pay", arguments: '{"instant":true,"note":"Rent"}' } } };
    const interrupt = {
      id: "i",
      reason: "tool_call",
      responseSchema: { type: "object", properties },
      metadata,
    };
    const dialog = html(ApprovalDialog, [], { relay: { pendingInterrupts: [{ interrupt }] } });
    expect(dialog.match(/name="field:\w+"/g)).toEqual(['name="field:note"']);
  });

  it("a subagent's card has its own messages and its children's, and no others", () => {
    const said = (id, subagentRunId) => ({ id, role: "assistant", content: `said by ${id}`, subagentRunId });
    const child = { id: "b", name: "ledger", status: "failed", error: "No ledger", messages: [], children: [] };
    const subagent = { id: "a", name: "analyst", status: "completed", messages: [], children: [child] };
    const messages = [said("main"), said("a", "a"), said("b", "b"), said("a again", "a")];
    const card = html(SubagentCard, messages, { subagent, relay: { subagents: [subagent] } });
    expect(card).toMatch(
      /analyst.*completed.*said by a.*ledger.*failed.*said by b.*No ledger.*said by a again/,
    );
    expect(card).not.toContain("main");
  });
});

describe("a renderer", () => {
  const named =
    (name) =>
    ({ mediaType, text }) =>
      `${name} drew ${mediaType} ${text}`;

  it("is chosen by exact type, then by its family, and otherwise it is text", () => {
    const renderers = { "text/*": named("family"), "text/csv": named("exact") };
    expect(html(RunViewer, result("a,b", "Text/CSV; header=present"), { renderers })).toContain(
      "exact drew text/csv a,b",
    );
    expect(html(RunViewer, result("x", "text/tsv"), { renderers })).toContain("family drew text/tsv x");
    for (const type of ["text/html", "constructor", "image/png", "application/vnd.ag-ui.chart+json"])
      expect(html(RunViewer, result("<b>x</b>", type))).toContain("&lt;b&gt;x&lt;/b&gt;");
  });

  it("that throws leaves the text, and the rest of the thread", async () => {
    vi.spyOn(console, "error").mockImplementation(() => {});
    const renderers = { "text/csv": ({ text }) => JSON.parse(text) };
    const root = create(
      viewing(RunViewer, [...result("a,b", "text/csv"), { id: "z", role: "assistant", content: "Done." }], {
        renderers,
      }),
    );
    await expect.poll(() => JSON.stringify(root.toJSON())).toMatch(/a,b.*Done\./);
    root.unmount();
    vi.restoreAllMocks();
  });

  it("gets a file's address only if it is the relay's or on mediaOrigins", () => {
    const urls = [
      `${ORIGIN}/v1/files/k/f`,
      "https://cdn.example/a",
      `${ORIGIN}.other.example/a`,
      `${ORIGIN}@other.example/a`,
      "/a",
    ];
    const content = urls.map((value) => ({ type: "image", source: { type: "url", value } }));
    const loaded = (props) =>
      [...html(RunViewer, result(content), props).matchAll(/<img [^>]*src="(.*?)"/g)].map(([, src]) => src);
    expect(loaded()).toEqual(urls.slice(0, 1));
    expect(loaded({ mediaOrigins: ["https://cdn.example", "", "https://"] })).toEqual(urls.slice(0, 2));
  });

  it("for images renews an address that fails, once, and then gives a link", async () => {
    const value = `${ORIGIN}/v1/files/k/f?expires=1`;
    const content = [{ type: "image", source: { type: "url", value } }];
    const root = create(viewing(RunViewer, result(content), { relay: { renewUrl: async (url) => `${url}0` } }));
    const images = () => (root.toJSON() ? root.root.findAllByType("img") : []);
    for (const src of [value, `${value}0`]) {
      await expect.poll(() => images()[0]?.props.src).toBe(src);
      await images()[0].props.onError();
    }
    await expect.poll(() => root.root.findAllByType("a").map(({ props }) => props.href)).toEqual([value]);
    root.unmount();
  });

  it("is not given a table too large to draw", () => {
    const rows = Array.from({ length: 2000 }, (_, index) => ({ [`key${index}`]: index }));
    expect(html(RunViewer, result(JSON.stringify(rows)))).not.toContain("<table");
    expect(html(RunViewer, result(JSON.stringify(rows.slice(0, 5))))).toContain("<table");
  });
});

describe("JSON on show", () => {
  it("means what was sent", async () => {
    await fc.assert(
      fc.property(fc.json({ stringUnit: "binary" }), (text) => {
        const value = JSON.parse(text);
        expect(layOut(text)).toBe(JSON.stringify(value, null, 2));
        expect(JSON.parse(stringifyExact(parseExact(text)))).toEqual(value);
      }),
      { seed: 17, numRuns: 300 },
    );
  });

  it("hides no repeated key, and leaves other text alone", () => {
    expect(layOut('{"a":9007199254740993, "a":[ ]}')).toBe('{\n  "a": 9007199254740993,\n  "a": []\n}');
    const huge = JSON.stringify(["\n".repeat(4e6)]);
    expect(layOut(huge) === huge).toBe(true);
    expect(layOut("pay 1 000, {now}")).toBe("pay 1 000, {now}");
  });
});

describe.each([
  [
    "the dialog",
    (tool) => {
      const interrupt = { id: "i", reason: "tool_call", metadata: { relay: { tool } } };
      return html(ApprovalDialog, [], { relay: { pendingInterrupts: [{ interrupt }] } });
    },
  ],
  [
    "the card",
    (tool) =>
      html(RunViewer, [
        { id: "a", role: "assistant", toolCalls: [{ id: "c", type: "function", function: tool }] },
      ]),
  ],
  [
    "the inbox",
    (tool) => {
      const at = new Date().toISOString();
      const approval = {
        id: "a",
        requester: "ada",
        tool,
        votes: [],
        needs: [],
        requestedAt: at,
        expiresAt: at,
      };
      const inbox = { requests: [{ approval, outcome: "Ended." }] };
      return renderToStaticMarkup(createElement(ApprovalInbox, { inbox }));
    },
  ],
])("%s", (_, draw) => {
  it.each([
    ["\u202e", "\\u{202e}"],
    ["\u2800\u0085\u007f", "\\u{2800}\\u{85}\\u{7f}"],
    ["\u00a0\u3164\u{e0041}\u{e0041}", "\\u{a0}\\u{3164}\\u{e0041×2}"],
    [" ".repeat(3000), "\\u{20×3000}"],
    ["\u0301".repeat(40), "\\u{301×40}"],
    [" Müller, שם, हिन्दी ", " Müller, שם, हिन्दी "],
  ])("shows case %# for what it is, in a name, a value and unfinished JSON", (sent, shown) => {
    const drawn = draw({ name: `pay${sent}x`, arguments: JSON.stringify({ to: `a${sent}b` }) });
    expect(drawn).toContain(`>pay${shown}x<`);
    expect(drawn).toContain(`<bdi>&quot;to&quot;</bdi>: <bdi>&quot;a${shown}b&quot;</bdi>`);
    expect(draw({ name: "pay", arguments: `{"to":"a${sent}b` })).toContain(`<bdi>&quot;a${shown}b</bdi>`);
  });

  it("keeps the order of arguments that are not JSON, or too long to lay out", () => {
    expect(draw({ name: "pay", arguments: "שם:\n12\u202e" })).toContain('<bdo dir="ltr">שם: 12\\u{202e}</bdo>');
    const long = JSON.stringify({ שם: "\u2800".repeat(1_100_000) });
    expect(draw({ name: "pay", arguments: long })).toMatch(/<bdo dir="ltr">.*\\u\{2800×1100000\}/);
  });
});
