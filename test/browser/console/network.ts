import { describe, expect } from "vitest";
import { answered, eventually, it, log, press, region, shows, status } from "./app.ts";

const marks = async (page) =>
  (await log(page).textContent()).match(/Build a buffer|errands|whole guide|before the end/g);
const WHOLE = ["Build a buffer", "errands", "whole guide"];

async function halfAnswered(app) {
  const release = app.holdAt("errands");
  const page = await app.play("Long answer");
  await shows(log(page), "Build a buffer");
  return { page, release };
}

describe.concurrent("an answer that is interrupted half way", () => {
  it("resumes from its cursor when the network returns", async ({ app }) => {
    const { page, release } = await halfAnswered(app);
    await press(page, "Cut network");
    await shows(status(page), "Reconnecting");
    release();
    const whole = await app.open(page.url());
    await answered(whole, "the whole guide.");
    expect(await log(page).textContent()).not.toContain("errands");

    await press(page, "Restore network");
    await eventually(() => log(page).textContent(), await log(whole).textContent());
    await shows(region(page, "Events"), "resumed from");
    expect(app.inputs).toHaveLength(1);
  });

  it("survives a reload", async ({ app }) => {
    const { page, release } = await halfAnswered(app);
    await page.reload();
    await shows(log(page), "Build a buffer");
    release();
    await eventually(() => marks(page), WHOLE);
    expect(app.inputs).toHaveLength(1);
  });
});

// It would break the other tests' requests, so it runs alone.
it("an answer goes on through a restart of the relay, which only the console can ask for", async ({ app }) => {
  const { page, release } = await halfAnswered(app);
  expect(
    (await fetch(`${app.url}/restart`, { method: "POST", headers: { Origin: "https://other.example" } }))
      .status,
  ).toBe(404);
  await press(page, "Restart relay");
  await shows(status(page), "Reconnecting");
  release();
  await answered(page, "the whole guide.");
  expect([await marks(page), app.inputs.length]).toEqual([WHOLE, 1]);
});
