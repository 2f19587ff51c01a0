import { describe, expect } from "vitest";
import {
  answered,
  box,
  button,
  eventually,
  focused,
  it,
  log,
  press,
  region,
  shows,
  threads,
  write,
} from "./app.ts";

const names = (page) => threads(page).locator(".thread span").allTextContents();
const threadOf = (page) => new URL(page.url()).searchParams.get("thread");

describe.concurrent("threads", () => {
  it("are named after a first message with a tab, or an emoji at character 60", async ({ app }) => {
    const page = await app.ask("Rent\tand food");
    await eventually(() => names(page), ["Rent and food"]);
    await press(page, "New thread");
    await eventually(() => focused(page), "Message");
    await write(page, `${"a".repeat(59)}😀 and more`);
    await eventually(() => names(page), [expect.stringMatching(/^a{50}/), "Rent and food"]);
    expect([(await names(page))[0].isWellFormed(), await page.getByRole("alert").count()]).toEqual([true, 0]);
  });

  it("are all reachable, and can be renamed and deleted", async ({ app }) => {
    app.scripts.push(...Array.from({ length: 60 }, () => function* () {}));
    for (let number = 1; number <= 60; number++) {
      const messages = [{ id: "u", role: "user", content: `Topic ${number}` }];
      await app.request("POST", "", { threadId: `t${number}`, runId: "r", messages });
    }
    const page = await app.open();
    await press(page, "Show older");
    await eventually(async () => (await names(page)).length, 60);
    const oldest = threads(page).getByRole("listitem").last();
    page.once("dialog", (asked) => asked.accept("<b>Taxes</b>"));
    await press(oldest, "Rename");
    await eventually(() => names(page), expect.arrayContaining(["<b>Taxes</b>"]));
    page.once("dialog", (asked) => asked.accept());
    await press(threads(page).getByRole("listitem").filter({ hasText: "Taxes" }), "Delete");
    await eventually(async () => (await names(page)).filter((name) => name.startsWith("Topic")).length, 59);
    await eventually(async () => (await names(page)).length, 59);
  });

  it("keep their drafts, for their own user, and Back returns to them", async ({ app }) => {
    const page = await app.ask("Hello");
    await answered(page, "Your balance");
    await box(page).fill("Half a thought");
    await press(page, "New thread");
    await region(page, "Welcome").waitFor();
    expect(await box(page).inputValue()).toBe("");
    await page.goBack();
    await shows(log(page), "Your balance");
    await page.reload();
    expect(await box(page).inputValue()).toBe("Half a thought");
    await page.getByLabel("Signed in as").selectOption("user-b");
    await region(page, "Welcome").waitFor();
    expect([await box(page).inputValue(), await names(page)]).toEqual(["", []]);
  });

  it("say so when opened offline", async ({ app }) => {
    const page = await app.ask("Hello");
    await answered(page, "Your balance");
    await press(page, "New thread");
    await region(page, "Welcome").waitFor();
    await press(page, "Cut network");
    await button(threads(page), "Hello").click();
    await shows(log(page), "cannot be loaded without a connection");
    expect(await region(page, "Welcome").count()).toBe(0);
    await press(page, "Restore network");
    await shows(log(page), "Your balance");
  });

  it("clear when deleted elsewhere, and leave nothing to the next", async ({ app }) => {
    const page = await app.ask("A private matter");
    await answered(page, "Your balance");
    await app.request("DELETE", `/threads/${threadOf(page)}`);
    await eventually(() => log(page).textContent(), "This conversation was deleted.");
    await eventually(() => names(page), []);
    await write(page, "Something else");
    await eventually(() => names(page), ["Something else"]);
    await answered(page, "Your balance");
    expect(app.heard()).toEqual(["Something else"]);
  });
});
