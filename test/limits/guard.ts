import { expect } from "vitest";
import * as a2ui from "../support/a2ui-builders.ts";
import { until } from "../support/client.ts";
import { call, result, say } from "../support/events.ts";
import { inline, relayed, surface } from "../support/rich-output.ts";
import { filler, fixed, padded, saying, times } from "./cases.ts";

/** Past the limit a placeholder stands for the one item, and the run goes on. */
const replaced = ({ agent = {}, ...bound }, make) => ({
  ...bound,
  async attempt(size) {
    const { messages } = await relayed([make(size), say("after", "Still here.")].flat(), agent);
    expect(messages.at(-1).content).toBe("Still here.");
    return { replaced: JSON.stringify(messages).includes("‹redacted-") };
  },
  within: { replaced: false },
  beyond: { replaced: true },
});

const held = (of, guard) => ({
  limit: "heldChars",
  of,
  last: 256,
  agent: { limits: { heldChars: 256 }, guard },
});
const setting = (key, of, last) => ({ limit: `guard.${key}`, of, last, agent: { guard: { [key]: last } } });
const html = (text) => ({ ...result("c", text), metadata: { contentType: "text/html" } });

/** Past the limit a notice stands for the surface, and an alert names the limit. */
const withheld = ({ limits = {}, reason = "too_large", ...bound }, make) => ({
  ...bound,
  async attempt(size) {
    const { routes, stream, audit } = await relayed([surface(make(size)), ...say("m", "Still here.")], {
      guard: { a2ui: { limits } },
    });
    await until(() => audit.some(({ type }) => type === "run"));
    const alert = audit.find(({ type }) => type === "alert");
    return {
      text: stream.text,
      withheld: routes.includes("withheld"),
      reason: alert?.reason,
      named: alert?.limit,
    };
  },
  within: { text: "Still here.", withheld: false, reason: undefined },
  beyond: { text: "Still here.", withheld: true, reason, named: Object.keys(limits)[0] },
});

const surfaceLimit = (key, last, of = "a surface") => ({
  limit: `guard.a2ui.limits.${key}`,
  of,
  last,
  limits: { [key]: last },
});

/** Past the limit the request is dropped and named, and the agent is not called for it. */
const dropped = ({ guard, events = [], ...bound }, make) => ({
  ...bound,
  async attempt(size) {
    const { agent, client } = await relayed(events, { guard });
    const stream = await client.run({ forwardedProps: make(size) });
    return { calls: agent.requests.length - 1, dropped: stream.dropped };
  },
  within: { calls: 1, dropped: [] },
  beyond: { calls: 0, dropped: [{ reason: saying(`${bound.limit} (${bound.last})`) }] },
});

const ROWS = [a2ui.list("/rows", "a"), a2ui.text("a", "a")];
const BUTTON = [
  a2ui.button({ event: { name: "go", context: { note: { path: "/n" } } } }),
  a2ui.text("Go", "caption"),
];

export const GUARD_CASES = [
  replaced(held("what may yet match a pattern", { patterns: [{ name: "p", pattern: "Q-[ ,x]*!" }] }), (size) =>
    say("m", `Q-${filler(size - 2)}.`),
  ),
  replaced(held("a Markdown tag"), (size) =>
    say(
      "m",
      padded(size, (text) => `<b title="${text}">`, String),
    ),
  ),
  replaced(setting("mediaBytes", "an inline image", 1000), (size) =>
    result("c", [inline("image", "image/png", filler(size))]),
  ),
  replaced(setting("markupChars", "an HTML result", 1000), (size) =>
    html(padded(size, (text) => `<p>${text}</p>`, String)),
  ),
  replaced(fixed("nested elements", 128), (size) => html("<div>".repeat(size))),
  replaced(fixed("elements", 50_000), (size) => html("<br>".repeat(size))),
  replaced(fixed("an element's attributes", 128), (size) =>
    html(`<p ${times(size, (n) => `a${n}`).join(" ")}>`),
  ),
  replaced(fixed("nested tool arguments", 1000), (size) => call("c", "f", "[".repeat(size) + "]".repeat(size))),

  withheld(surfaceLimit("messageChars", 1000), (size) =>
    padded(
      size,
      (text) => a2ui.surface(a2ui.text(text)),
      (operations) => JSON.stringify(surface(operations).content),
    ),
  ),
  withheld(surfaceLimit("components", 5), (size) =>
    a2ui.surface(...times(size, (n) => a2ui.text("a", `c${n}`))),
  ),
  withheld(surfaceLimit("renderedComponents", 5), (size) => [
    ...a2ui.surface(...ROWS),
    a2ui.data("/rows", times(size - 1, String)),
  ]),
  withheld(surfaceLimit("patternChars", 20), (size) =>
    a2ui.surface({ ...a2ui.field("/a"), validationRegexp: "a".repeat(size) }),
  ),
  withheld({ ...fixed("components nested below a surface's root", 100), reason: "too_complex" }, (size) =>
    a2ui.surface(
      ...times(size, (n) => a2ui.column([`c${n + 1}`], n ? `c${n}` : "root")),
      a2ui.text("a", `c${size}`),
    ),
  ),
  withheld(fixed("a path into a surface's data", 64), (size) => [
    a2ui.create(),
    a2ui.data("/a".repeat(size), 1),
  ]),
  withheld({ ...fixed("nesting in a format string", 32), reason: "too_complex" }, (size) =>
    a2ui.surface(a2ui.text(a2ui.format(`${"${".repeat(size)}/a${"}".repeat(size)}`))),
  ),
  // The next two count in the guard's own units, so the size on trial is whatever first takes them past the limit.
  withheld({ ...surfaceLimit("mirrorEntries", 21, "data values"), last: 6 }, (size) => [
    a2ui.create(),
    a2ui.data("/", times(size, String)),
  ]),
  withheld({ ...surfaceLimit("steps", 1000, "lists of lists"), last: 4, reason: "too_complex" }, (size) => [
    ...a2ui.surface(
      ...times(size, (n) => a2ui.list("/rows", `c${n + 1}`, n ? `c${n}` : "root")),
      a2ui.text("a", `c${size}`),
    ),
    a2ui.data("/rows", times(5, String)),
  ]),

  dropped(
    {
      limit: "guard.a2ui.limits.actionChars",
      of: "an action",
      last: 300,
      guard: { a2ui: { limits: { actionChars: 300 } } },
      events: [surface(a2ui.surface(...BUTTON))],
    },
    (size) => {
      const action = (note) => ({ name: "go", surfaceId: "s", sourceComponentId: "root", context: { note } });
      return { a2uiAction: { userAction: padded(size, action) } };
    },
  ),
  dropped(
    {
      limit: "guard.mcpApps.requestChars",
      of: "a proxied request",
      last: 300,
      guard: { mcpApps: { tools: ["t"], requestChars: 300 } },
    },
    (size) => {
      const request = (text) => ({
        serverId: "s",
        method: "tools/call",
        params: { name: "t", arguments: { text } },
      });
      return { __proxiedMCPRequest: padded(size, request) };
    },
  ),
];
