import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { launchChromium, openPage } from "../chromium.ts";
import { startStack } from "../stack.ts";

export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
export const LANDSCAPE = { ...PHONE, viewport: { width: 740, height: 360 } };

let stack: Awaited<ReturnType<typeof startStack>>;
let browser: Awaited<ReturnType<typeof launchChromium>>;
beforeAll(async () => {
  stack = await startStack();
  browser = await launchChromium();
});
afterAll(() => Promise.all([browser?.close(), stack?.close()]));

/** `expect.poll` cannot tell concurrent tests apart. */
export const eventually = (read, expected) =>
  vi.waitFor(async () => expect(await read()).toEqual(expected), { timeout: 30_000 });
export const shows = (locator, text) => eventually(() => locator.textContent(), expect.stringContaining(text));
export const button = (within, name) => within.getByRole("button", { name: new RegExp(`^${name}`) }).first();
export const press = (within, name) => button(within, name).click();
export const chat = (page) => page.locator(".chat");
export const log = (page) => page.getByRole("log");
export const dialog = (page) => page.getByRole("dialog");
export const box = (page) => page.getByRole("textbox", { name: "Message" });
export const status = (page) => page.locator("[data-state]");
export const threads = (page) => page.getByRole("navigation", { name: "Threads" });
export const region = (page, name) => page.getByRole("region", { name });
export const badges = (page) => log(page).locator(".relay-badge").allTextContents();
export const focused = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.tagName);
/** For a check that something does not happen. */
export const aMoment = () => sleep(300);

export async function write(page, text) {
  await box(page).fill(text);
  await box(page).press("Enter");
}

/** Waits until the agent has said this, and the run is over. */
export async function answered(page, text) {
  await shows(log(page), text);
  await shows(status(page), "Connected");
}

/** Each test gets `app`, a tenant of its own, so that tests can run side by side. */
export const it = test.extend({
  app: async ({ onTestFinished }, use) => {
    const tenant = stack.newTenant();
    const app = Object.assign(tenant, {
      url: stack.url,
      /** A new device, which has not gone anywhere yet. */
      async device(options) {
        const page = await openPage(browser, options, onTestFinished);
        await page
          .context()
          .route(/\/token\?/, (route) =>
            route.continue({ url: `${route.request().url()}&tenant=${tenant.id}` }),
          );
        return page;
      },
      async open(url = stack.url, options = {}) {
        const page = await app.device(options);
        await page.goto(url);
        return page;
      },
      async play(scene, options) {
        const page = await app.open(stack.url, options);
        await press(page, scene);
        return page;
      },
      async ask(text, options) {
        const page = await app.open(stack.url, options);
        await write(page, text);
        return page;
      },
      /** A request of user-a's from elsewhere. */
      async request(method, path, body) {
        const token = await (await fetch(`${stack.url}/token?user=user-a&tenant=${tenant.id}`)).text();
        const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
        const response = await fetch(stack.agentUrl + path, { method, headers, body: JSON.stringify(body) });
        expect(response.ok, await response.text()).toBe(true);
      },
      /** The user's messages, as the agent last got them. */
      heard: () =>
        tenant.inputs.at(-1).messages.flatMap(({ role, content }) => (role === "user" ? [content] : [])),
      answers: () => tenant.inputs.flatMap(({ resume }) => resume ?? []),
    });
    await use(app);
  },
});
