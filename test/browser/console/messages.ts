import { describe, expect } from "vitest";
import { say } from "../../../examples/demo/script.ts";
import { expectAccessible } from "../chromium.ts";
import { answered, box, eventually, focused, it, log, press, shows, status, write } from "./app.ts";

const unsent = (page) => page.locator('.relay-user:not([data-status="sent"])');
const unsentTexts = (page) => unsent(page).allTextContents();
const choose = (page, ...files) => page.locator("[type=file]").setInputFiles(files);

/** A real PNG, 40 pixels wide. */
const photo = async (page) => ({
  name: "receipt.png",
  mimeType: "image/png",
  buffer: await page.screenshot({ clip: { x: 0, y: 0, width: 40, height: 40 } }),
});

describe.concurrent("a message", () => {
  it("typed during a run is queued, survives a reload, and can be taken back", async ({ app }) => {
    const release = app.holdAt("errands");
    const page = await app.play("Long answer");
    await shows(log(page), "Build a buffer");
    for (const text of ["Never mind", "Show my statement"]) await write(page, text);
    const both = ["You: Never mindQueuedTake back", "You: Show my statementQueuedTake back"];
    await eventually(() => unsentTexts(page), both);
    await shows(status(page), "Answering");
    await page.reload();
    await eventually(() => unsentTexts(page), both);

    await press(page, "Take back");
    await eventually(() => box(page).inputValue(), "Never mind");
    expect(await unsentTexts(page)).toEqual(both.slice(1));
    release();
    await answered(page, "Each result is drawn");
    expect([await unsentTexts(page), app.heard()]).toEqual([
      [],
      ["Write me a guide to saving", "Show my statement"],
    ]);
  });

  it("written offline looks unsent, and goes once the browser is back", async ({ app }) => {
    const page = await app.ask("Hello");
    await answered(page, "Your balance");
    await page.context().setOffline(true);
    await write(page, "Show my statement");
    await shows(unsent(page), "Sending…");
    await page.context().setOffline(false);
    await answered(page, "Each result is drawn");
    expect([await unsentTexts(page), app.inputs.length]).toEqual([[], 2]);
  });

  it("stopped offline never goes unasked, even after a reload", async ({ app }) => {
    const page = await app.open();
    await shows(status(page), "Connected");
    await page.context().setOffline(true);
    await write(page, "Close my account");
    await press(page, "Stop");
    await shows(unsent(page), "Close my accountNot sent");
    await expectAccessible(page);
    await page.context().setOffline(false);
    await write(page, "hello");
    await answered(page, "Your balance");
    expect(app.heard()).toEqual(["hello"]);

    await page.reload();
    await shows(unsent(page), "Close my accountNot sent");
    await press(page, "Retry");
    await eventually(app.heard, ["hello", "Close my account"]);
  });

  it("can be edited, and its answer regenerated", async ({ app }) => {
    app.scripts.push(...["First.", "Second.", "Third.", "Fourth."].map((text) => () => say(text)));
    const page = await app.ask("Send 500");
    await answered(page, "First.");
    await write(page, "Thanks");
    await answered(page, "Second.");
    await press(page, "Edit");
    await expectAccessible(page);
    await page.getByLabel("Edited text").fill("Send 5");
    await page.keyboard.press("Enter");
    await answered(page, "Third.");
    expect(app.heard()).toEqual(["Send 5"]);
    await press(page, "Regenerate");
    await answered(page, "Fourth.");
    expect([app.inputs.at(-1).messages.length, await focused(page)]).toEqual([1, "Conversation"]);
    await page.reload();
    await eventually(() => log(page).textContent(), "You: Send 5EditFourth.Regenerate");
  });

  it("takes a new line on Shift+Enter", async ({ app }) => {
    const page = await app.open();
    for (const key of ["a", "Shift+Enter", "b", "Enter"]) await box(page).press(key);
    await answered(page, "Your balance");
    expect(app.heard()).toEqual(["a\nb"]);
  });
});

describe.concurrent("an answer that did not end", () => {
  it("keeps its mark after later turns and a reload", async ({ app }) => {
    const release = app.holdAt("errands");
    const page = await app.play("Long answer");
    await shows(log(page), "Build a buffer");
    await press(page, "Stop");
    expect(await focused(page)).toBe("Message");
    await answered(page, "Stopped before the end.");
    release();
    await write(page, "Crash");
    await answered(page, "Failed before the end.");
    expect(await page.getByRole("alert").count()).toBe(0);
    await write(page, "Hello");
    await answered(page, "Your balance");
    const before = await log(page).textContent();
    expect(before).toMatch(
      /Build a buffer.*Stopped before the end.*Crash.*I found is.*Failed before the end.*Hello/s,
    );
    await page.reload();
    await eventually(() => log(page).textContent(), before);
  });
});

describe.concurrent("an attachment", () => {
  it("reaches the agent, and is shown again after a reload", async ({ app }) => {
    const page = await app.open();
    const image = await photo(page);
    const note = { name: "note.txt", mimeType: "text/plain", buffer: Buffer.from("Lunch") };
    await choose(page, image, note, { ...note, name: "wrong.txt" });
    await press(page, "Remove wrong.txt");
    await press(page, "Send");
    await answered(page, `receipt.png: image/png, ${image.buffer.length} bytes`);
    expect(app.heard()[0].filter(({ source }) => source)).toHaveLength(2);
    await page.reload();
    await eventually(
      () => page.getByRole("img", { name: "receipt.png" }).evaluate((img) => img.naturalWidth),
      40,
    );
    expect(
      await (await fetch(await page.getByRole("link", { name: "note.txt" }).getAttribute("href"))).text(),
    ).toBe("Lunch");
    await expectAccessible(page);
  });

  it("that is refused says why, and loses neither the text nor the file", async ({ app }) => {
    const page = await app.open();
    await choose(page, { name: "tool.zip", mimeType: "application/zip", buffer: Buffer.from("PK") });
    await write(page, "Open this");
    await shows(unsent(page), "Not sent");
    await shows(unsent(page), "application/zip");
    await press(page, "Take back");
    await press(page, "Remove tool.zip");
    await press(page, "Send");
    await answered(page, "Your balance");
    expect(app.heard()).toEqual(["Open this"]);
  });

  it("that the relay drops is named in the conversation", async ({ app }) => {
    const page = await app.open();
    const file = { type: "document", source: { type: "url", value: "https://other.example/a.pdf" } };
    await page.route(/\/agents\/default$/, (route) => {
      const input = route.request().postDataJSON();
      input.messages[0].content = [{ type: "text", text: "Hello" }, file];
      return route.continue({ postData: input });
    });
    await write(page, "Hello");
    await shows(log(page), "A file did not reach the agent: ");
  });
});
