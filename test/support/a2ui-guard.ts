import { a2uiSchema } from "../../src/config/a2ui.ts";
import { SurfaceGuard } from "../../src/guard/a2ui/surface-guard.ts";
import { isAllowedUrl } from "../../src/guard/url-policy.ts";

const TEST_GUARD = { media: ["cdn.example"], links: ["docs.example"] };
export const withA2ui = (a2ui) => ({ guard: { ...TEST_GUARD, a2ui } });

/** A SurfaceGuard over an agent's `guard` settings, with a stand-in for the Markdown guard. */
export function surfaceGuard({ guard = TEST_GUARD, shown = [], identity = {} } = {}) {
  const urls = { links: guard.links, media: guard.media ?? [] };
  const refusals = [];
  const texts = [];
  const guardText = (markdown) => {
    texts.push(markdown);
    return markdown
      .replace(/(!?)\[[^\]]*\]\(([^)]*)\)/g, (whole, bang, url) =>
        isAllowedUrl(url, bang ? "media" : "link", urls) ? whole : "",
      )
      .replace(/<(script|img)/g, "");
  };
  const settings = a2uiSchema.parse(guard.a2ui ?? {});
  const onRefusal = (reason) => refusals.push(reason);
  const surfaces = new SurfaceGuard({ settings, urls, identity, guardText, onRefusal }, shown);
  const show = (operations, id = "m") => surfaces.activity(id, "a2ui-surface", { a2ui_operations: operations });
  return { surfaces, show, refusals, texts };
}

/** "passed" if the operations come back as the same object, or else why they were refused. */
export function verdict(operations, options) {
  const { surfaces, refusals } = surfaceGuard(options);
  const content = { a2ui_operations: operations };
  return surfaces.activity("m", "a2ui-surface", content) === content ? "passed" : (refusals[0] ?? "changed");
}

export const shownAs = {
  activity: (operations) => ({
    id: "earlier",
    role: "activity",
    activityType: "a2ui-surface",
    content: { a2ui_operations: operations },
  }),
  result: (operations) => ({
    id: "earlier",
    role: "tool",
    toolCallId: "call",
    content: JSON.stringify({ a2ui_operations: operations }),
  }),
  renderCall: (args) => ({
    id: "earlier",
    role: "assistant",
    toolCalls: [
      { id: "call", type: "function", function: { name: "render_a2ui", arguments: JSON.stringify(args) } },
    ],
  }),
};
