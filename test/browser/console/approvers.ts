import { describe, expect } from "vitest";
import { expectAccessible } from "../chromium.ts";
import { EXPIRING_AMOUNT } from "../stack.ts";
import { badges, dialog, eventually, it, log, PHONE, press, region, shows } from "./app.ts";

const waiting = (page) => page.locator(".relay-reminder").filter({ hasText: "approver" });

async function request(app, amount) {
  const page = await app.ask(`Pay ${amount}`);
  await press(page, "Approve");
  return page;
}

async function asManager(app, options) {
  const page = await app.open(`${app.url}/?as=manager`, options);
  const card = (amount) => page.getByRole("article").filter({ hasText: `"amount": ${amount},` });
  return Object.assign(page, { card });
}

describe.concurrent("a large payment", () => {
  it("says who else must approve, waits for them through a reload, and is then paid", async ({ app }) => {
    const page = await app.play("Large payment");
    await shows(dialog(page), "After you, 1 approver with payments:manage must agree.");
    await press(page, "Approve");
    await shows(waiting(page), "waits for 1 approver with payments:manage.Expires in 14 min");
    await page.reload();
    await waiting(page).waitFor();
    expect([await dialog(page).count(), await badges(page)]).toEqual([0, ["waiting"]]);
    await expectAccessible(page);

    const manager = await asManager(app);
    const card = manager.card(48500.75);
    await shows(card, "user-a asks");
    await expectAccessible(manager);
    await press(card, "Approve");
    await shows(card, "It is approved.");
    await shows(log(page), "The payment has been sent.");
    await shows(log(page), "Approved by manager");
    expect(await waiting(page).count()).toBe(0);
    await manager.getByLabel("Signed in as").selectOption("user-b");
    await press(manager, "Inbox");
    await shows(region(manager, "Inbox"), "Nothing waits for you.");
  });

  it("shows each edit to both people, holds back its companion, and is paid as edited", async ({ app }) => {
    const page = await request(app, "11 and 30,001");
    await shows(dialog(page), '"amount": 30001');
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
    await waiting(page).waitFor();
    await edit(30002);
    const manager = await asManager(app);
    await shows(manager.card(30002), "Before the requester edited it");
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

  it("is denied from a phone, with a comment that stays, and a double click decides no other", async ({
    app,
  }) => {
    const [page, next] = [await request(app, 20001), await request(app, 20002)];
    const manager = await asManager(app, PHONE);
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

    const watching = await asManager(app);
    await watching.card(20002).waitFor();
    await manager.route(/\/approvals$/, () => {});
    await press(waiting(next), "Withdraw");
    await shows(log(next), "I have not sent anything.");
    await next.reload();
    await eventually(() => badges(next), ["withdrawn"]);
    await press(manager.card(20002), "Approve");
    await shows(manager.card(20002), "Too late: it was already withdrawn.");
    await shows(watching.card(20002), "It no longer waits for you");
  });

  it("expires if nobody decides", async ({ app }) => {
    const page = await request(app, EXPIRING_AMOUNT);
    await shows(log(page), "I have not sent anything.");
    await page.reload();
    await eventually(() => badges(page), ["expired"]);
  });
});
