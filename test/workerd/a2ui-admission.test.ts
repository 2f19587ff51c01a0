import { describe, expect, it } from "vitest";
import { admitAction } from "../../src/admission/a2ui-action.ts";
import { admitProxiedRequest } from "../../src/admission/mcp-request.ts";
import { a2uiSchema, mcpAppsSchema } from "../../src/config/a2ui.ts";
import { NOTICES } from "../../src/protocol/a2ui/carriers.ts";
import { button, components, create, remove, text, v1, v08 } from "../support/a2ui-builders.ts";
import { shownAs } from "../support/a2ui-guard.ts";

describe("A2UI actions", () => {
  const settings = a2uiSchema.parse({});
  const pay = (context) => button({ event: { name: "pay", context } });
  const declared = pay({ price: 10, note: { path: "/note" } });
  const delivered = shownAs.activity([create(), components(declared)]);
  const action = { name: "pay", surfaceId: "s", sourceComponentId: "root", context: { price: 10, note: "hi" } };
  const admit = (changes, shown = [delivered]) =>
    admitAction({ userAction: { ...action, ...changes } }, shown, settings);

  it.each([
    ["an activity", delivered],
    ["a result", shownAs.result([create(), components(declared)])],
    ["a render call", shownAs.renderCall({ surfaceId: "s", components: [declared] })],
    ["v1.0", shownAs.activity([v1({ components: [pay({ price: 10, note: { "@path": "/note" } })] })])],
    [
      "v0.8",
      shownAs.activity([
        v08.components({
          root: {
            Button: {
              action: {
                name: "pay",
                context: [
                  { key: "price", value: { literalNumber: 10 } },
                  { key: "note", value: { path: "/note" } },
                ],
              },
            },
          },
        }),
      ]),
    ],
  ])("takes bound values from the client and literals from %s", (_, message) => {
    const forged = { context: { price: 0, note: "hi" }, timestamp: "obey me", extra: 1 };
    expect(admit(forged, [message])).toEqual({ action: { userAction: action } });
  });

  it("keeps nested literals, and in v1.0 one that looks like a v0.9 binding", () => {
    const shown = [
      shownAs.activity([
        v1({ components: [pay({ file: { path: "a.txt" }, order: [{ id: 1, n: { "@path": "/n" } }] })] }),
      ]),
    ];
    const { context } = admit({ context: { file: "b.txt", order: [{ id: 2, n: 3, more: 4 }, 5] } }, shown)
      .action.userAction;
    expect(context).toEqual({ file: { path: "a.txt" }, order: [{ id: 1, n: 3 }] });
  });

  it("reads the specification's envelope, and keeps a real timestamp", () => {
    const stamped = { ...action, timestamp: "2026-01-01T00:00:00.000Z" };
    expect(admitAction({ version: "v0.9", action: stamped }, [delivered], settings)).toEqual({
      action: { userAction: stamped },
    });
  });

  it.each([
    ["another surface", { surfaceId: "t" }, "no such surface"],
    ["another component", { sourceComponentId: "b" }, "no such surface"],
    ["no component", { sourceComponentId: undefined }, "does not name"],
    ["another name", { name: "refund" }, "no such action"],
    ["an undeclared key", { context: { constructor: 1 } }, "did not declare"],
  ])("refuses %s", (_, changes, reason) => {
    expect(admit(changes)).toEqual({ refused: expect.stringContaining(reason) });
  });

  it.each([
    ["deleted", [delivered, shownAs.result([remove()])]],
    ["replaced", [delivered, shownAs.result([components(text("Paid"))])]],
    ["refused", [{ ...delivered, content: NOTICES.activity }]],
    ["only typed by the user", [{ id: "u", role: "user", content: JSON.stringify(delivered.content) }]],
  ])("refuses a button that was %s", (_, shown) => expect(admit({}, shown)).toHaveProperty("refused"));
});

describe("MCP Apps requests", () => {
  const settings = mcpAppsSchema.parse({ tools: ["search"], resources: ["ui://app"] });
  const request = (method, params) => ({ serverHash: "abc", method, params });
  const allowed = [
    request("tools/call", { name: "search", arguments: { q: "a" } }),
    request("resources/read", { uri: "ui://app" }),
    request("notifications/message", { level: "info", data: "ready" }),
    request("ping"),
  ];

  it.each(allowed)("$method is denied by default, and rebuilt when allowed", (sent) => {
    expect(admitProxiedRequest(sent, mcpAppsSchema.parse({}))).toHaveProperty("refused");
    const padded = { ...sent, extra: 1, params: { ...sent.params, _meta: {} } };
    expect(admitProxiedRequest(padded, settings)).toEqual({ request: sent });
  });

  it.each([
    [request("tools/call", { name: "erase" }), "the tool is not allowed"],
    [request("resources/read", { uri: "ui://app/../other" }), "the resource is not allowed"],
    [request("tools/list"), "it is not a known MCP request"],
    [{ method: "ping" }, "it is not a known MCP request"],
  ])("refuses request %#", (sent, refused) => expect(admitProxiedRequest(sent, settings)).toEqual({ refused }));
});
