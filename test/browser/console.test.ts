import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { layOut } from "../../examples/demo/console/approval/lay-out.ts";
import { HOSTILE_HTML, HOSTILE_MARKDOWN } from "../../examples/demo/hostile-scene.ts";
import { launchChromium, openPage } from "./chromium.ts";
import { EXPIRING_AMOUNT, startStack } from "./stack.ts";

let stack: Awaited<ReturnType<typeof startStack>>;
let browser: Awaited<ReturnType<typeof launchChromium>>;
beforeAll(async () => {
  stack = await startStack();
  browser = await launchChromium();
});
afterAll(() => Promise.all([browser?.close(), stack?.close()]));

const press = (page, name) =>
  page
    .getByRole("button", { name: new RegExp(`^${name}`) })
    .first()
    .click();
const shows = (locator, text) => expect.poll(() => locator.textContent()).toContain(text);
const log = (page) => page.getByRole("log");
const region = (page, name) => page.getByRole("region", { name });
const badges = (page) => log(page).locator(".badge").allTextContents();
const runsOf = (page) => stack.inputs.filter(({ messages }) => messages[0]?.id === page.firstMessageId);

async function play(scene, options = {}) {
  const page = await openPage(browser, options);
  await page.goto(stack.url);
  const posted = page.waitForRequest((request) => request.method() === "POST");
  await press(page, scene);
  return Object.assign(page, { firstMessageId: (await posted).postDataJSON().messages[0].id });
}

async function ask(text) {
  const page = await openPage(browser);
  await page.goto(stack.url);
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
  return page;
}

async function expectInert(page) {
  expect(await page.title()).toBe("agui-relay console");
  expect(
    await log(page).locator("script, iframe, link, img, [onerror], [style], a[href^=javascript]").count(),
  ).toBe(0);
}

describe("an answer that is interrupted half way", () => {
  it("resumes from its cursor when the network returns", async () => {
    const whole = await openPage(browser);
    const release = stack.holdAt("errands");
    const page = await play("Long answer");
    await shows(log(page), "Build a buffer");
    await press(page, "Cut network");
    await shows(page.getByRole("status"), "Reconnecting");
    release();
    await whole.goto(page.url());
    await shows(log(whole), "the whole guide.");
    expect(await log(page).textContent()).not.toContain("errands");

    await press(page, "Restore network");
    await expect.poll(() => log(page).textContent()).toBe(await log(whole).textContent());
    await shows(region(page, "Events"), "resumed from");
    expect(runsOf(page)).toHaveLength(1);
  });

  it("survives a reload", async () => {
    const release = stack.holdAt("errands");
    const page = await play("Long answer");
    await shows(log(page), "Build a buffer");
    await page.reload();
    await shows(log(page), "Build a buffer");
    release();
    await shows(log(page), "the whole guide.");
    expect((await log(page).textContent()).match(/Build a buffer|errands/g)).toEqual([
      "Build a buffer",
      "errands",
    ]);
    expect(runsOf(page)).toHaveLength(1);
  });

  it("is followed by a message written offline, once the browser is back", async () => {
    const page = await play("Crash");
    await page.getByRole("alert").waitFor();
    await page.context().setOffline(true);
    await press(page, "Long answer");
    await shows(page.getByRole("status"), "Reconnecting");
    await page.context().setOffline(false);
    await shows(log(page), "the whole guide.");
    expect(runsOf(page)).toHaveLength(2);
  });

  it("ends as a failure if the agent dies", async () => {
    const page = await play("Crash");
    await shows(page.getByRole("alert"), "(upstream_truncated)");
  });
});

it("a message typed during a run is queued, survives a reload, and can be taken back", async () => {
  const release = stack.holdAt("errands");
  const page = await play("Long answer");
  await shows(log(page), "Build a buffer");
  const box = page.getByRole("textbox", { name: "Message" });
  const rows = () =>
    page.getByRole("list", { name: "Queued messages" }).getByRole("listitem").allTextContents();
  for (const text of ["Never mind", "Show my statement"]) {
    await box.fill(text);
    await box.press("Enter");
  }
  const both = ["QueuedNever mindTake back", "QueuedShow my statementTake back"];
  await expect.poll(rows).toEqual(both);
  await shows(page.getByRole("status"), "Answering");
  await page.reload();
  await expect.poll(rows).toEqual(both);

  await press(page, "Take back");
  await expect.poll(() => box.inputValue()).toBe("Never mind");
  expect(await rows()).toEqual(both.slice(1));
  release();
  await shows(log(page), "Show my statement");
  await shows(page.getByRole("status"), "Connected");
  expect((await log(page).textContent()).match(/the whole guide|Never mind|Show my statement/g)).toEqual([
    "the whole guide",
    "Show my statement",
  ]);
  expect([await rows(), runsOf(page).length]).toEqual([[], 2]);
});

describe("an approval", () => {
  it("lays arguments out without changing or hiding any", () => {
    expect(layOut('{"a":9007199254740993,"a":["x, \\"y\u202e"]}')).toBe(
      '{\n  "a": 9007199254740993,\n  "a": [\n    "x, \\"y\\u{202e}"\n  ]\n}',
    );
  });

  it("shows the exact call on two devices, and is spent once", async () => {
    const page = await play("Approval");
    await shows(
      page.getByRole("dialog"),
      `send_payment${JSON.stringify({ payee: "Example Utilities", amount: 120.5, currency: "EUR" }, null, 2)}`,
    );
    await page.keyboard.press("Escape");
    const [second] = await Promise.all([page.context().waitForEvent("page"), press(page, "Second device")]);
    await second.getByLabel("Note for your records").fill("March");
    await press(second, "Approve");
    for (const device of [page, second]) await shows(log(device), "The payment has been sent.");
    await shows(region(page, "Shared state"), "1719.75");
    expect(await page.locator("dialog").count()).toBe(0);
    expect(runsOf(page).flatMap(({ resume }) => resume ?? [])).toMatchObject([
      { payload: { approved: true, note: "March", receipt: "none" } },
    ]);
  });

  it("offers no second answer while the first waits for the network", async () => {
    const page = await play("Approval");
    await press(page, "Later");
    await press(page, "Cut network");
    await press(page, "Review");
    await press(page, "Approve");
    await shows(page.getByRole("dialog"), "Your approval is on its way");
    expect(await page.getByRole("dialog").locator("button:enabled").allTextContents()).toEqual(["Later"]);
    await press(page, "Later");
    await press(page, "Restore network");
    await shows(log(page), "The payment has been sent.");
  });

  it("is absent for another user, and can only be denied without the scope", async () => {
    const page = await play("Approval");
    await press(page, "Later");
    await page.getByLabel("Signed in as").selectOption("user-b");
    await shows(page.getByRole("status"), "Connected");
    expect(await log(page).count()).toBe(0);

    await page.getByLabel("Signed in as").selectOption("user-a-limited");
    await page.getByLabel("Note for your records").fill("March");
    await press(page, "Approve");
    await shows(page.getByRole("dialog"), "(forbidden)");
    expect(await page.getByLabel("Note for your records").inputValue()).toBe("March");
    await press(page, "Deny");
    await shows(log(page), "I have not sent anything.");
  });
});

describe("two approvals", () => {
  it("take one double click for one, whose answer outlasts a reload", async () => {
    const page = await ask("Pay 11 and 22");
    await shows(page.getByRole("dialog"), "1 more after this one");
    await page.getByRole("button", { name: "Approve" }).dblclick({ delay: 150 });
    await shows(page.getByRole("dialog"), '"amount": 22');
    await page.reload();
    await shows(page.getByRole("dialog"), '"amount": 22');
    await press(page, "Deny");
    await shows(log(page), "One payment was not sent.");
    await expect.poll(() => badges(page)).toEqual(["approved", "denied"]);
  });

  it("leave a second device's dialog once answered, and tell a late device which way it went", async () => {
    const page = await ask("Pay 11 and 22");
    await shows(page.getByRole("dialog"), '"amount": 11');
    const [second, late] = [await openPage(browser), await openPage(browser)];
    await late.route(/\/interrupts$/, (route) => route.abort());
    for (const device of [second, late]) {
      await device.goto(page.url());
      await shows(device.getByRole("dialog"), '"amount": 11');
    }
    await press(page, "Deny");
    await shows(second.getByRole("dialog"), '"amount": 22');
    await press(late, "Approve");
    await shows(late.getByRole("alert"), "Too late: the request that you answered was already denied.");
  });
});

describe("a large payment", () => {
  async function request(amount) {
    const page = await ask(`Pay ${amount}`);
    await press(page, "Approve");
    return page;
  }

  async function asManager(options) {
    const page = await openPage(browser, options);
    await page.goto(`${stack.url}/?as=manager`);
    const card = (amount) => page.getByRole("article").filter({ hasText: `"amount": ${amount},` });
    return Object.assign(page, { card });
  }

  it("waits for the manager, through a reload, and is then paid", async () => {
    const page = await play("Large payment");
    await press(page, "Approve");
    await shows(region(page, "Waiting for approval"), "waits for 1 approver with payments:manage. Expires");
    await page.reload();
    await region(page, "Waiting for approval").waitFor();
    expect([await page.locator("dialog").count(), await badges(page)]).toEqual([0, ["waiting"]]);

    const card = (await asManager()).card(48500.75);
    await shows(card, "user-a asks");
    await press(card, "Approve");
    await shows(card, "It is approved.");
    await shows(log(page), "The payment has been sent.");
    await shows(log(page), "Approved by manager");
    expect(await region(page, "Waiting for approval").count()).toBe(0);
  });

  it("shows each edit to both people, holds back its companion, and is paid as edited", async () => {
    const page = await ask("Pay 11 and 30,001");
    await press(page, "Approve");
    await shows(page.getByRole("dialog"), '"amount": 30001');
    const posted = page.waitForRequest((sent) => sent.method() === "POST");
    await press(page, "Approve");
    const answer = await posted;
    await shows(log(page), "It goes ahead once everything");
    async function edit(amount) {
      const editedArgs = { payee: "Other Ltd", amount, currency: "EUR" };
      const data = { status: "resolved", payload: { approved: true, editedArgs } };
      const headers = { Authorization: answer.headers().authorization };
      expect((await page.request.post(answer.url(), { data, headers })).status()).toBe(202);
    }
    await region(page, "Waiting for approval").waitFor();
    await edit(30002);
    const manager = await asManager();
    await manager.card(30002).waitFor();
    await edit(30003);
    await edit(30002);
    await shows(manager.card(30002).last(), "has edited it since");
    await shows(log(page), '"amount": 30002');
    // The open request comes first.
    await press(manager.card(30002).first(), "Approve");
    await shows(region(page, "Shared state"), String(1840.25 - 11 - 30002));
    await page.reload();
    await shows(log(page), "You edited the call, so");
    expect(await log(page).textContent()).not.toContain("It goes ahead");
  });

  it("is denied from a phone, with a comment that stays, and a double click decides no other", async () => {
    const [page, next] = [await request(20001), await request(20002)];
    const manager = await asManager({ viewport: { width: 360, height: 740 } });
    await manager.card(20002).waitFor();
    await manager.card(20001).getByLabel("Comment for user-a").fill("No <b>invoice</b>");
    await press(manager.card(20001), "Deny");
    await shows(manager.card(20001), "It is denied.");
    // The second click of a double click, with the next request having moved under it.
    const deny = manager.card(20002).getByRole("button", { name: "Deny" });
    await deny.click({ trial: true });
    await deny.hover();
    await manager.mouse.down({ clickCount: 2 });
    await manager.mouse.up({ clickCount: 2 });
    expect(await manager.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    await shows(log(page), "I have not sent anything.");
    await page.reload();
    await shows(log(page), "Denied by manager: No <b>invoice</b>");
    expect(await badges(page)).toEqual(["denied"]);

    const watching = await asManager();
    await watching.card(20002).waitFor();
    await manager.route(/\/approvals$/, () => {});
    await press(region(next, "Waiting for approval"), "Withdraw");
    await shows(log(next), "I have not sent anything.");
    await next.reload();
    await expect.poll(() => badges(next)).toEqual(["withdrawn"]);
    await press(manager.card(20002), "Approve");
    await shows(manager.card(20002), "Too late: it was already withdrawn.");
    await shows(watching.card(20002), "It no longer waits for you");
  });

  it("expires if nobody decides", async () => {
    const page = await request(EXPIRING_AMOUNT);
    await shows(log(page), "I have not sent anything.");
    await page.reload();
    await expect.poll(() => badges(page)).toEqual(["expired"]);
  });
});

describe("hostile content", () => {
  it("neither runs nor loads", async () => {
    const page = await play("Hostile agent");
    await shows(log(page), "That was everything I had.");
    await shows(region(page, "Redactions"), "‹redacted-image›");
    await expectInert(page);
    expect(await log(page).locator("input").count()).toBe(0);
  });

  it("stays inert even if it reaches the page unguarded", async () => {
    const page = await openPage(browser);
    const toolCalls = [
      { id: "c", type: "function", function: { name: HOSTILE_HTML, arguments: HOSTILE_HTML } },
    ];
    const messages = [
      { id: "a", role: "assistant", content: HOSTILE_MARKDOWN, toolCalls },
      { id: "b", role: "tool", toolCallId: "c", content: HOSTILE_HTML, metadata: { contentType: "text/html" } },
    ];
    const ids = { threadId: "raw", runId: "r" };
    const events = [
      { type: "RUN_STARTED", ...ids },
      { type: "MESSAGES_SNAPSHOT", messages },
      { type: "RUN_FINISHED", ...ids },
    ];
    const body = events.map((event, index) => `id: ${index}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    // Later requests are left unanswered, like a stream with nothing new.
    await page.route(/\/events/, () => {});
    await page.route(/\/events/, (route) => route.fulfill({ contentType: "text/event-stream", body }), {
      times: 1,
    });
    const response = await page.goto(`${stack.url}/?thread=raw`);
    await page.getByRole("heading", { name: "Prize notice" }).waitFor();
    await expectInert(page);
    expect(response.headers()["content-security-policy"]).toMatch(/^default-src 'none'(?!.*unsafe)/);
  });
});

describe("the transcript", () => {
  it("nests subagents, and draws results by media type", async () => {
    const page = await play("Cash flow");
    await shows(page.locator(".subagent .subagent"), "‹redacted-stripe-key›");
    await shows(page.getByRole("main"), "42 tokens in · 30 out · last run");
    expect(
      await page.locator(".chart rect").evaluateAll((bars) => bars.map((bar) => bar.classList[0])),
    ).toEqual(["total", "rise", "fall", "fall", "fall", "total"]);
    await press(page, "Rich results");
    await shows(log(page).getByRole("table"), "Train tickets");
    await shows(log(page).getByRole("heading"), "Your account terms");
    await expect
      .poll(() =>
        log(page)
          .locator("img")
          .evaluate((image) => image.naturalWidth),
      )
      .toBe(260);
    await shows(page.locator(".subagent .subagent"), "ledger");
    await shows(page.getByRole("navigation", { name: "Threads" }), "Explain last month's cash flow");
  });

  it("sends a surface's action, and lists forged input as dropped", async () => {
    const page = await play("A2UI form");
    await page.getByLabel("What is it for?").fill("A piano");
    await press(page, "Save goal");
    await shows(region(page, "Shared state"), "A piano");
    await press(page, "Forged input");
    await shows(log(page), "0 system messages and 0 tools");
    await shows(region(page, "Drops"), "empty_account");
  });

  it("works by keyboard on a phone, in both themes", async () => {
    const page = await openPage(browser, { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    await page.goto(stack.url);
    await page.getByLabel("Message").pressSequentially("Pay it\n");
    await page.getByRole("button", { name: "Approve", disabled: false }).waitFor();
    while ((await page.locator(":focus").textContent()) !== "Approve") await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows(log(page), "The payment has been sent.");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe("rgb(20, 22, 29)");
    await page.getByLabel("Theme").selectOption("light");
    await expect.poll(background).toBe("rgb(255, 255, 255)");
  });
});
