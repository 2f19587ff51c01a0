import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

export function launchChromium() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  if (!executablePath) throw new Error("These tests need chromium on PATH.");
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  return chromium.launch({ executablePath, args });
}

/** A page whose test fails on an uncaught error, a policy violation or a request that leaves loopback. */
export async function openPage(browser, options = {}, onFinished = onTestFinished) {
  const context = await browser.newContext({ viewport: { width: 1360, height: 860 }, ...options });
  const faults = [];
  context.on("weberror", (error) => faults.push(String(error.error())));
  await context.route(
    ({ hostname }) => hostname !== "127.0.0.1",
    (route) => {
      faults.push(route.request().url());
      return route.abort();
    },
  );
  await context.exposeFunction("reportViolation", (violation) => faults.push(violation));
  await context.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) =>
      globalThis.reportViolation(`${event.violatedDirective} ${event.blockedURI}`),
    ),
  );
  onFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return context.newPage();
}

/** Checks what is on show against axe-core's rules for WCAG 2.2 AA, and its best practices. */
export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  const tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];
  // Its preloading fetches stylesheets, which a strict policy may refuse.
  const { violations } = await page.evaluate(
    (runOnly) => globalThis.axe.run({ runOnly, preload: false }),
    tags,
  );
  expect(
    violations.flatMap(({ id, nodes }) =>
      nodes.map(({ target, failureSummary }) => `${id} ${target} ${failureSummary}`),
    ),
  ).toEqual([]);
}
