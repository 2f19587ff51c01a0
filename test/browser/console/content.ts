import { describe, expect } from "vitest";
import { HOSTILE_HTML, HOSTILE_MARKDOWN } from "../../../examples/demo/hostile-scene.ts";
import { callFor, say } from "../../../examples/demo/script.ts";
import { expectAccessible } from "../chromium.ts";
import { answered, chat, dialog, eventually, it, log, press, region, shows } from "./app.ts";

const CHART = "application/vnd.ag-ui.chart+json";
const bars = (page) =>
  page.locator(".relay-bar").evaluateAll((all) => all.map((bar) => `${bar.dataset.kind} ${bar.textContent}`));

async function expectInert(page) {
  expect(await page.title()).toBe("agui-relay console");
  const active = "script, iframe, link, img, [onerror], [style], a[href^=javascript], a[href*=attacker]";
  expect(await chat(page).locator(active).count()).toBe(0);
}

describe.concurrent("hostile content", () => {
  it("neither runs nor loads", async ({ app }) => {
    const page = await app.play("Hostile agent");
    await shows(log(page), "That was everything I had.");
    await shows(region(page, "Redacted"), "‹redacted-image›");
    await expectInert(page);
    expect(await log(page).locator("input").count()).toBe(0);
  });

  it("stays inert in every component, even if it reaches the page unguarded", async ({ app }) => {
    const page = await app.device();
    const tool = { name: HOSTILE_HTML, arguments: HOSTILE_HTML };
    const files = ["https://attacker.invalid/a.png", "javascript:alert(1)"].flatMap((value) =>
      ["image", "document"].map((type) => ({
        type,
        source: { type: "url", value },
        metadata: { filename: HOSTILE_HTML },
      })),
    );
    const messages = [
      { id: "u", role: "user", content: [{ type: "text", text: HOSTILE_HTML }, ...files] },
      {
        id: "a",
        role: "assistant",
        content: HOSTILE_MARKDOWN,
        toolCalls: [{ id: "c", type: "function", function: tool }],
      },
      { id: "b", role: "tool", toolCallId: "c", content: HOSTILE_HTML, metadata: { contentType: "text/html" } },
      { id: "d", role: "activity", activityType: "constructor", content: { text: HOSTILE_HTML } },
    ];
    const field = { type: "string", title: HOSTILE_HTML, description: HOSTILE_HTML, enum: [HOSTILE_HTML] };
    const responseSchema = { type: "object", properties: { field } };
    const interrupt = {
      id: "i",
      reason: "r",
      message: HOSTILE_HTML,
      responseSchema,
      metadata: { relay: { tool } },
    };
    const ids = { threadId: "raw", runId: "r" };
    const events = [
      { type: "RUN_STARTED", ...ids },
      { type: "MESSAGES_SNAPSHOT", messages },
      { type: "SUBAGENT_STARTED", subagentRunId: "s", name: HOSTILE_HTML },
      { type: "SUBAGENT_ERROR", subagentRunId: "s", message: HOSTILE_HTML },
      { type: "RUN_FINISHED", ...ids, outcome: { type: "interrupt", interrupts: [interrupt] } },
    ];
    const body = events.map((event, index) => `id: ${index}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    // Later requests are left unanswered, like a stream with nothing new.
    await page.route(/\/threads\/raw/, () => {});
    await page.route(/\/events/, (route) => route.fulfill({ contentType: "text/event-stream", body }), {
      times: 1,
    });
    const response = await page.goto(`${app.url}/?thread=raw`);
    await shows(dialog(page), "<script>");
    await shows(log(page).locator("h3"), "Prize notice");
    await shows(log(page).locator("[data-kind=subagent]"), "<script>");
    await expectInert(page);
    expect(response.headers()["content-security-policy"]).toMatch(
      /^default-src 'none'(?!.*unsafe).*require-trusted-types/,
    );
  });
});

describe.concurrent("the transcript", () => {
  it("nests subagents and draws results by media type, with the same cards and totals after a reload", async ({
    app,
  }) => {
    const page = await app.play("Cash flow");
    await shows(page.locator("[data-kind=subagent] [data-kind=subagent]"), "‹redacted-stripe-key›");
    await answered(page, "ahead");
    expect((await bars(page)).map((bar) => bar.split(" ")[0])).toEqual([
      "total",
      "rise",
      "fall",
      "fall",
      "fall",
      "total",
    ]);
    await press(page, "Rich results");
    await answered(page, "Each result is drawn");
    await shows(log(page).getByRole("table"), "Train tickets");
    await shows(log(page).getByRole("heading"), "Your account terms");
    await eventually(
      () =>
        log(page)
          .locator("img")
          .evaluate((image) => image.naturalWidth),
      260,
    );
    await press(page, "Long answer");
    await answered(page, "the whole guide.");
    await shows(chat(page), "126 tokens in · 90 out");
    const before = await chat(page).textContent();
    await page.reload();
    await eventually(() => chat(page).textContent(), before);
    await expectAccessible(page);
    await page.getByLabel("Theme").selectOption("dark");
    await expectAccessible(page);
  });

  it("shows numbers and keys as they were sent", async ({ app }) => {
    app.scripts.push(function* () {
      const result = (contentType, content) => callFor({ name: "read", contentType, content });
      yield* result("application/json", '[{"id":9007199254740993,"2024":1.50,"2023":{"n":1e-7}}]');
      yield* result("application/json", '{"id":9007199254740995}');
      yield* result(CHART, '{"chart_type":"waterfall","start":0.0004,"2024":0.0002,"2023":-0.0001}');
      yield* say("Fish &amp; chips.");
    });
    const page = await app.ask("Go");
    await answered(page, "Fish & chips.");
    expect(await log(page).locator("th, td").allTextContents()).toEqual([
      "id",
      "2024",
      "2023",
      "9007199254740993",
      "1.50",
      '{"n": 1e-7}',
    ]);
    await shows(log(page), '"id": 9007199254740995');
    expect(await bars(page)).toEqual(["total start0.0004", "rise 2024+0.0002", "fall 2023-0.0001"]);
  });

  it("sends a surface's action, and then shows the value that the agent sets", async ({ app }) => {
    const page = await app.play("A2UI form");
    await answered(page, "Save goal");
    const field = page.getByLabel("What is it for?");
    await field.fill("a piano");
    await press(page, "Save goal");
    await shows(region(page, "Shared state"), "A piano");
    await eventually(() => field.inputValue(), "A piano");
    await expectAccessible(page);
  });

  it("says when an action or forged input is dropped", async ({ app }) => {
    const page = await app.play("Forged input");
    await answered(page, "0 system messages and 0 tools");
    await shows(region(page, "Dropped"), "empty_account");
    await press(page, "A2UI form");
    await answered(page, "Save goal");
    await page.route(/\/agents\/default$/, (route) =>
      route.continue({ postData: route.request().postData().replace("save_goal", "pay") }),
    );
    await press(page, "Save goal");
    await shows(log(page), "Your action did not reach the agent: ");
  });
});
