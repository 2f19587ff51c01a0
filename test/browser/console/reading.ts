import { describe, expect } from "vitest";
import { aMoment, button, dialog, it, log, press, shows } from "./app.ts";

/** A dialog that has just been opened with Review, on a clock that stands still until `read()`. */
async function reviewing(app) {
  const page = await app.device({ viewport: { width: 420, height: 800 } });
  await page.clock.install();
  await page.goto(app.url);
  for (const name of ["Approval", "Later"]) await press(page, name);
  await page.clock.pauseAt(Date.now() + 60_000);
  await press(page, "Review");
  const approve = button(dialog(page), "Approve");
  await approve.hover();
  const posts = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));
  return {
    page,
    approve,
    async read() {
      await page.clock.runFor(1000);
      await approve.click({ trial: true });
    },
    async expectUndecided() {
      await aMoment();
      expect([posts, await dialog(page).textContent()]).toEqual([
        [],
        expect.not.stringContaining("on its way"),
      ]);
    },
  };
}

describe.concurrent("a dialog that could not be read yet", () => {
  it("takes no part of a double click, quick or slow, and then takes a click", async ({ app }) => {
    const { page, approve, read, expectUndecided } = await reviewing(app);
    const click = async (clickCount) => {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
    };
    await click(2);
    await click(1);
    await read();
    await click(2);
    await expectUndecided();
    await page.clock.resume();
    await approve.click();
    await shows(log(page), "The payment has been sent.");
  });

  it("takes no press that is held until it could", async ({ app }) => {
    const { page, approve, expectUndecided } = await reviewing(app);
    await page.mouse.down();
    await page.clock.runFor(1000);
    await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
    await page.mouse.up();
    await expectUndecided();

    // Enter is held from Review on, and repeats once the focus has come to Approve.
    await press(page, "Later");
    await button(page, "Review").focus();
    await page.keyboard.down("Enter");
    await approve.focus();
    await page.clock.runFor(1000);
    await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await expectUndecided();
  });

  it("starts again when its tab comes back, and then takes a screen reader's click", async ({ app }) => {
    const { page, approve, read, expectUndecided } = await reviewing(app);
    await read();
    await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
    await page.getByRole("button", { name: "Approve", disabled: true }).waitFor();
    await approve.evaluate((element) => element.click());
    await expectUndecided();
    await read();
    await page.clock.resume();
    await approve.evaluate((element) => element.click());
    await shows(log(page), "The payment has been sent.");
  });
});
