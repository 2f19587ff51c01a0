import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { call, result, say } from "../../examples/demo/script.ts";
import * as a2ui from "../support/a2ui-builders.ts";
import { startStack } from "./stack.ts";

let stack = null;
beforeAll(async () => {
  stack = await startStack();
});
afterAll(() => stack?.close());

const STORY = "One two three four five six.";
const TRANSPORTS = [
  ["its routes", {}],
  ["its single endpoint", { useSingleEndpoint: true }],
];

async function* story() {
  yield* say(STORY);
}

it("the example's types fit CopilotKit's", () => {
  const tsc = ["node_modules/typescript/bin/tsc", "--project", "examples/copilotkit"];
  expect(execFileSync(process.execPath, tsc, { encoding: "utf8" })).toBe("");
});

describe.each(TRANSPORTS)("over %s", (_, settings) => {
  it("holds turns with shared state and a frontend tool, and reloads them", async () => {
    const { tab, inputs } = await stack.visit(settings);
    const { page } = tab;
    await tab.ask("What is my balance?", "will ask for your approval");
    expect(await page.getByLabel("Account").innerText()).toContain("EUR 1840.25");

    await page.getByLabel("Nickname").fill("Ada");
    await tab.ask("Hello", "Hello, Ada.");
    await tab.ask("Go dark", "The theme is dark.");
    expect(await page.locator("html").getAttribute("class")).toBe("dark");
    await tab.screenshot("turns");

    const lines = await tab.lines();
    await tab.load();
    await expect.poll(() => tab.lines()).toEqual(lines);
    expect(await page.getByLabel("Nickname").inputValue()).toBe("Ada");
    expect([inputs.length, await tab.status()]).toEqual([4, ""]);
    const paths = new Set(tab.requests.map((request) => new URL(request.url()).pathname));
    expect(paths.size === 1).toBe(settings.useSingleEndpoint === true);
  });

  it("completes an answer after a cut, and then sends what was typed meanwhile", async () => {
    const { tab, inputs, scenes, holdAt, cut, faults, thread } = await stack.visit(settings);
    scenes.push(story);
    const release = holdAt(" five");
    await tab.type("Count");
    await tab.sees("One two");

    const mend = cut();
    await tab.sees("Reconnecting");
    await tab.type("Hello");
    release();
    await expect.poll(async () => (await thread()).run.status).toBe("completed");
    await expect.poll(() => faults.reset).toBeGreaterThan(1);
    expect((await tab.lines()).join()).not.toContain("six");
    await tab.screenshot("cut");

    mend();
    await expect.poll(() => tab.lines()).toEqual(["Count", STORY, "Hello", "Hello, whoever you are."]);
    await expect.poll(() => tab.status()).toBe("");
    expect([inputs.length, (await thread()).messages.length]).toEqual([2, 4]);
  });
});

describe("while the relay cannot be reached", () => {
  it("a message waits, and a reloaded page that follows a run catches up", async () => {
    const { tab, inputs, scenes, holdAt, cut } = await stack.visit();
    scenes.push(story);
    const release = holdAt(" five");
    const mend = cut();
    await tab.type("Count");
    await tab.sees("Reconnecting");
    mend();
    await tab.sees("One two");

    await tab.page.reload();
    await tab.sees("One two");
    const mendAgain = cut();
    await tab.sees("Reconnecting");
    release();
    mendAgain();
    await expect.poll(() => tab.lines()).toEqual(["Count", STORY]);
    await tab.ask("Hello", "Hello, whoever");
    expect(inputs).toHaveLength(2);
  });

  it("stop frees the chat at once, and reaches the run later", async () => {
    const { tab, scenes, holdAt, cut, thread } = await stack.visit();
    scenes.push(story);
    const release = holdAt(" five");
    await tab.type("Count");
    await tab.sees("One two");
    const mend = cut();
    await tab.sees("Reconnecting");
    await tab.page.getByTestId("copilot-send-button").click();
    await tab.idle();
    mend();
    await expect.poll(async () => (await thread()).run.status).toBe("cancelled");
    release();
    await tab.ask("Hello", "Hello, whoever");
  });
});

describe("an approval", () => {
  it("is refused for want of a scope, then for a bad field, and is then given", async () => {
    const { tab, inputs } = await stack.visit();
    const { page } = tab;
    await page.getByLabel("May approve payments").uncheck();
    await tab.ask("Pay the bill", "Approve send_payment?");
    await tab.button("Approve").click();
    await tab.sees("payments:approve");
    await tab.sees("Approve send_payment?");
    await tab.screenshot("refused");

    await page.getByLabel("May approve payments").check();
    await page.getByLabel("Note for your records").fill("x".repeat(81));
    await tab.button("Approve").click();
    await tab.sees("responseSchema");
    await tab.screenshot("bad-field");
    await tab.type("Is this the gas bill?");
    await tab.sees("A question is waiting");
    expect(inputs).toHaveLength(1);

    await page.getByLabel("Note for your records").fill("Gas");
    await tab.button("Approve").click();
    await tab.sees("The payment has been sent.");
    await tab.ask("Hello", "Hello, whoever");
    expect(inputs.map(({ resume }) => resume?.[0].payload)).toEqual([
      undefined,
      { approved: true, note: "Gas" },
      undefined,
    ]);
    expect(inputs[1].messages.at(-1).content).toBe("Is this the gas bill?");
    expect((await tab.lines()).join()).not.toMatch(/not accepted|is waiting/);
    expect([await tab.button("Approve").count(), await tab.status()]).toEqual([0, ""]);
  });

  it("pays once though a stale tab approves too, and that tab goes on", async () => {
    const { tab, openTab, inputs } = await stack.visit();
    await tab.ask("Pay the bill", "Approve send_payment?");
    const stale = await openTab(tab.page.url());
    await stale.sees("Approve send_payment?");
    await tab.button("Approve").click();
    await tab.sees("The payment has been sent.");

    await stale.button("Approve").click();
    await stale.sees("already answered");
    await stale.sees("The payment has been sent.");
    await stale.screenshot("stale");
    await stale.ask("Hello", "Hello, whoever");
    expect(inputs.filter(({ resume }) => resume)).toHaveLength(1);
    expect(await stale.page.getByLabel("Account").innerText()).toContain("EUR 1719.75");

    // Now the first tab is the stale one, and writes without knowing that a question is open.
    await stale.ask("Pay 30", "Send EUR 30.00");
    await tab.type("Thanks");
    await tab.sees("Send EUR 30.00");
    await tab.button("Decline").click();
    await tab.sees("I have not sent anything.");
    expect(inputs.at(-1).messages.at(-1)).toMatchObject({ role: "user", content: "Thanks" });
  });

  it("that has expired does not stop the chat, on the page that asked or after a reload", async () => {
    const { tab, scenes } = await stack.visit();
    for (const reloads of [false, true]) {
      let expiresAt = 0;
      scenes.push(
        async function* () {
          yield* say("Quick.");
          expiresAt = Date.now() + 1500;
          const interrupt = {
            id: `i${expiresAt}`,
            reason: "confirm",
            expiresAt: new Date(expiresAt).toISOString(),
          };
          return { type: "interrupt", interrupts: [interrupt] };
        },
        async function* () {
          yield* say(`Moved on ${reloads}.`);
        },
      );
      await tab.ask("Ask me", "Approve this?");
      await expect.poll(() => Date.now()).toBeGreaterThan(expiresAt);
      if (reloads) await tab.load();
      expect(await tab.button("Approve").count()).toBe(reloads ? 0 : 1);
      await tab.ask("Never mind", `Moved on ${reloads}.`);
    }
  });
});

it("an image keeps showing, and is sent only once", async () => {
  const { tab, inputs } = await stack.visit();
  const { page } = tab;
  // Noise, so that it is large enough to be stored.
  const base64 = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 96, height: 96 });
    const pixels = new ImageData(96, 96);
    crypto.getRandomValues(pixels.data);
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas.toDataURL().split(",")[1];
  });
  const file = { name: "receipt.png", mimeType: "image/png", buffer: Buffer.from(base64, "base64") };
  await page.locator("input[type=file]").setInputFiles(file);
  await page.getByTestId("copilot-attachment-queue").locator("img").waitFor();
  await tab.ask("Keep this", "I have your picture.");
  await tab.ask("Hello", "Hello, whoever");

  const image = page.getByAltText("Image attachment");
  const isShown = () => expect.poll(() => image.evaluate(({ naturalWidth }) => naturalWidth)).toBe(96);
  await isShown();
  const runs = tab.requests.filter((request) => request.url().endsWith("/run"));
  expect(runs.map((request) => request.postData().includes(base64))).toEqual([true, false]);
  expect(inputs.map(({ messages }) => messages[0].content[1].source.value)).toEqual([base64, base64]);
  await tab.load();
  await isShown();
  expect(await image.getAttribute("src")).toContain("/v1/files/");
  await tab.screenshot("image");
});

it.each(TRANSPORTS)("threads are named, opened, renamed and deleted over %s", async (_, settings) => {
  const { tab } = await stack.visit(settings);
  const rows = tab.page.getByRole("navigation").getByRole("listitem");
  const names = () => rows.locator("button:first-child").allInnerTexts();
  await tab.ask("Hello there", "Hello, whoever");
  await tab.button("New chat").click();
  await expect.poll(() => tab.lines()).toEqual([]);
  await tab.ask("What is my balance?", "will ask for your approval");
  await expect.poll(names).toEqual(["What is my balance?", "Hello there"]);
  await tab.screenshot("threads");

  await tab.button("Hello there").click();
  await expect.poll(() => tab.lines()).toEqual(["Hello there", "Hello, whoever you are."]);
  tab.page.on("dialog", (dialog) => dialog.accept("Greetings"));
  await rows.last().getByLabel("Rename").click();
  await expect.poll(names).toContain("Greetings");
  await rows.filter({ hasText: "balance" }).getByLabel("Delete").click();
  await expect.poll(names).toEqual(["Greetings"]);
  await tab.load();
  await expect.poll(names).toEqual(["Greetings"]);
});

describe("A2UI", () => {
  it("draws a tool's result, after a reload too, and its button reaches the model once", async () => {
    const { tab, inputs, holdAt } = await stack.visit();
    await tab.ask("Set a savings goal", "press its button");
    await tab.sees("Put aside EUR 200 a month");
    await tab.load();
    await tab.page.getByLabel("What is it for?").fill("A piano");
    await tab.screenshot("a2ui");

    const release = holdAt(" performed");
    await tab.button("Save goal").click();
    await expect.poll(() => inputs.length).toBe(2);
    // CopilotKit stops reading the first press's run, and the relay refuses the second.
    const refused = tab.page.waitForResponse((response) => response.url().endsWith("/run"));
    await tab.button("Save goal").click();
    await refused;
    release();
    await tab.sees('Context: {"goal":"A piano"}');
    await tab.sees("still answering");
    await tab.screenshot("a2ui-pressed");
    await tab.ask("Hello", "Hello, whoever");
    expect([inputs.length, await tab.button("Save goal").count()]).toEqual([3, 1]);
  });

  it("draws a render call, a later update of it, and a notice for a refused surface", async () => {
    const { tab, scenes } = await stack.visit();
    const drawn = { surfaceId: "s", components: [a2ui.text({ path: "/stage" })], data: { stage: "Packed" } };
    const returning = (id, ...operations) =>
      async function* () {
        yield* call(id, "track", {});
        yield result(id, { a2ui_operations: operations });
      };
    scenes.push(
      async function* () {
        yield* call("c1", "render_a2ui", drawn);
        yield result("c1", { status: "rendered" });
      },
      returning("c2", a2ui.data("/stage", "Shipped")),
      returning("c3", ...a2ui.surface(a2ui.image(a2ui.BAD))),
    );
    await tab.ask("Where is it?", "Packed");
    await tab.ask("And now?", "Shipped");
    await tab.ask("Show me", "generate the UI");
    await tab.screenshot("a2ui-refused");
    expect(await tab.page.locator("main").innerText()).not.toContain("Packed");
  });
});
