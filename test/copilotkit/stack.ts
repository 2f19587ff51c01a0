import { mkdirSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { copilotScene } from "../../examples/copilotkit/demo/scenes.ts";
import { agentOptions, serveApp } from "../../examples/copilotkit/demo/site.ts";
import { startDemoAgent } from "../../examples/demo/agent.ts";
import { launchChromium, openPage } from "../browser/chromium.ts";
import { deploy } from "../support/deployment.ts";
import { faultyProxy } from "../support/faulty-proxy.ts";

/** The example, the deployable bundle, the example's scripted agent and Chromium. Tests share them, in turn. */
export async function startStack() {
  const closers = [];
  let current = null;

  async function* script(input) {
    const test = current;
    test.inputs.push(input);
    const scene = test.scenes.shift()?.(input) ?? copilotScene(input);
    let step = await scene.next();
    for (; !step.done; step = await scene.next()) {
      if (test.hold && JSON.stringify(step.value).includes(test.hold.words)) await test.hold.released;
      yield step.value;
    }
    return step.value;
  }

  const tokenUrl = (scope) =>
    `${relay.identity.url}/token?${new URLSearchParams({ user: current.user, scope })}`;
  const site = await serveApp(() => current.settings, tokenUrl);
  const relay = await deploy(
    async (url) => {
      const agent = await startDemoAgent(url, 1, script);
      closers.push(agent.close);
      return { EDITION: "2", AGENT_URL: agent.url, AGENT_OPTIONS: agentOptions, ALLOWED_ORIGINS: site.url };
    },
    { atEnd: (close) => closers.push(close) },
  );
  const browser = await launchChromium();
  closers.push(site.close, () => browser.close());

  /** A new user, whose browser reaches the relay only through a TCP proxy. */
  async function visit(settings = {}) {
    let isDown = false;
    const proxy = await faultyProxy(
      relay.url,
      () => isDown && { fault: "reset", direction: "up", afterBytes: 0 },
    );
    const test = { user: crypto.randomUUID(), inputs: [], scenes: [], hold: undefined };
    current = Object.assign(test, { settings: { runtimeUrl: `${proxy.url}/copilotkit`, ...settings } });
    const client = await relay.login(`user=${test.user}`);
    const openTab = async (url = site.url) => Tab.open(await openPage(browser), url);
    const tab = await openTab();
    const threadId = new URL(tab.page.url()).hash.slice(1);
    return {
      tab,
      openTab,
      client,
      /** What the agent was sent. */
      inputs: test.inputs,
      /** Scenes that the agent plays next, in place of the example's. */
      scenes: test.scenes,
      thread: () => client.json("GET", client.threadPath(threadId)),
      faults: proxy.faults,
      /** Holds the agent before the event with these words. Returns the release. */
      holdAt(words) {
        const { promise, resolve } = Promise.withResolvers<void>();
        test.hold = { words, released: promise };
        return resolve;
      },
      /** Destroys every connection, and resets each new one. Returns the undo. */
      cut() {
        isDown = true;
        proxy.cutAll();
        return () => {
          isDown = false;
        };
      },
    };
  }

  return { visit, close: () => Promise.all(closers.map((close) => close())) };
}

/** The app as its user sees it. */
class Tab {
  page;
  /** The requests that it has made of the relay. */
  requests = [];

  constructor(page) {
    this.page = page;
    page.on("request", (request) => request.url().includes("/copilotkit") && this.requests.push(request));
    // `openPage` fails the test on a request that leaves loopback, but does not see these.
    page.on("websocket", (socket) => expect.soft(socket.url()).toBeUndefined());
    onTestFinished(
      ({ task }) => task.result.state === "fail" && this.screenshot(`failed-${task.id.replace(/^[^_]*/, "")}`),
    );
  }

  static async open(page, url) {
    const tab = new Tab(page);
    await tab.load(() => page.goto(url));
    return tab;
  }

  /** CopilotKit drops what is typed before it knows its agents. It lists the threads once it does. */
  async load(navigate = () => this.page.reload()) {
    const lists = (response) => /\/threads\?/.test(response.url() + response.request().postData());
    await Promise.all([this.page.waitForResponse(lists), navigate()]);
    await this.idle();
  }

  async type(text) {
    const box = this.page.getByTestId("copilot-chat-textarea");
    await box.fill(text);
    await box.press("Enter");
  }

  /** Sends a message, and waits for the run that answers with these words to end. */
  async ask(text, words) {
    await this.type(text);
    await this.sees(words);
    await this.idle();
  }

  sees(words) {
    return expect.poll(() => this.page.locator("main").innerText()).toContain(words);
  }

  idle() {
    return expect.poll(() => this.page.locator('[data-copilot-running="true"]').count()).toBe(0);
  }

  async lines() {
    const texts = await this.page.getByTestId(/^copilot-(user|assistant)-message$/).allInnerTexts();
    return texts.map((text) => text.trim()).filter(Boolean);
  }

  status() {
    return this.page.locator(".status").innerText();
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** Saves one only if SCREENSHOTS names a folder. */
  async screenshot(name) {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    mkdirSync(folder, { recursive: true });
    await this.page.screenshot({ path: `${folder}/${name}.png` });
  }
}
