import { describe, expect } from "vitest";
import { expectAccessible } from "../chromium.ts";
import {
  answered,
  box,
  eventually,
  focused,
  it,
  LANDSCAPE,
  log,
  PHONE,
  press,
  region,
  shows,
  threads,
  write,
} from "./app.ts";

const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

describe.concurrent("on a phone", () => {
  it("the welcome opens at its top, and every pane is accessible and left with Back", async ({ app }) => {
    const page = await app.open(app.url, PHONE);
    expect(await isInView(page.getByRole("heading", { name: "See what" }))).toBe(true);
    await expectAccessible(page);
    await write(page, "Hello");
    await answered(page, "Your balance");
    for (const pane of ["Inspector", "Threads"]) {
      await press(page, pane);
      await expectAccessible(page);
    }
    await shows(threads(page), "Hello");
    await page.goBack();
    await region(page, "Events").waitFor();
  });

  it("an approval works by keyboard, in both themes", async ({ app }) => {
    const page = await app.open(app.url, { ...PHONE, colorScheme: "dark" });
    await box(page).pressSequentially("Pay 20,000 and 5\n");
    await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
    await expectAccessible(page);
    for (const choice of ["Deny", "Approve"]) {
      await page.getByRole("button", { name: choice, disabled: false }).waitFor();
      while ((await page.locator(":focus").textContent()) !== choice) await page.keyboard.press("Tab");
      await page.keyboard.press("Enter");
      if (choice === "Deny") await shows(page.locator(":focus"), "2 of 2");
    }
    await shows(log(page), "The payment has been sent.");
    expect(await focused(page)).toBe("Message");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe("rgb(20, 22, 29)");
    await press(page, "Switches");
    await page.getByLabel("Theme").selectOption("light");
    await eventually(background, "rgb(255, 255, 255)");
    await expectAccessible(page);
  });

  it("in landscape the chat has most of the screen, and sending scrolls to the end", async ({ app }) => {
    const page = await app.play("Long answer", LANDSCAPE);
    await answered(page, "the whole guide.");
    expect((await log(page).boundingBox()).height).toBeGreaterThan(250);
    await page.getByRole("heading", { name: "A short guide" }).scrollIntoViewIfNeeded();
    await write(page, "Which instructions did you get?");
    await answered(page, "0 system messages");
    expect(await isInView(log(page).getByText("0 system messages"))).toBe(true);
  });
});
