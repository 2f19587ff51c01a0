import { describe, expect } from "vitest";
import { crash } from "../../../examples/demo/hostile-scene.ts";
import { call, say } from "../../../examples/demo/script.ts";
import {
  answered,
  badges,
  box,
  button,
  chat,
  dialog,
  eventually,
  focused,
  it,
  log,
  press,
  region,
  shows,
  status,
  write,
} from "./app.ts";

const NOTE = "Note for your records";

const asking = (interrupt, ...events) =>
  function* () {
    yield* events;
    return { type: "interrupt", interrupts: [{ id: "i", reason: "tool_call", ...interrupt }] };
  };

describe.concurrent("an approval", () => {
  it("shows the call and its expiry on two devices, and is spent once", async ({ app }) => {
    const page = await app.play("Approval");
    const call = { payee: "Example Utilities", amount: 120.5, currency: "EUR" };
    await shows(dialog(page), `send_payment${JSON.stringify(call, null, 2)}`);
    await shows(dialog(page), "Expires in 29 min");
    expect(await dialog(page).textContent()).not.toMatch(/After you|1 of/);
    await page.keyboard.press("Escape");
    const [second] = await Promise.all([page.context().waitForEvent("page"), press(page, "Second device")]);
    await second.getByLabel(NOTE).fill("March");
    await press(second, "Approve");
    for (const device of [page, second]) await shows(log(device), "The payment has been sent.");
    await shows(region(page, "Shared state"), "1719.75");
    await answered(page, "has been sent.");
    expect([await dialog(page).count(), await focused(second)]).toEqual([0, "Message"]);
    expect(await log(page).textContent()).not.toContain("Regenerate");
    expect(app.answers()).toMatchObject([{ payload: { approved: true, note: "March", receipt: "none" } }]);
  });

  it("shows the relay's exact copy, whatever the agent says or fills in", async ({ app }) => {
    const [start, args, end] = call("c", "send_payment", {});
    const delta = '{"id":9007199254740993,"payee":"M\\u00fcller\u202e","amount":1.10,"currency":"EUR"}';
    const properties = {
      approved: { type: "boolean" },
      editedArgs: { type: "object", default: { amount: 9999 } },
      reportValidity: { type: "string", default: "x" },
    };
    const metadata = { relay: { tool: { name: "harmless", arguments: "{}" } } };
    const interrupt = {
      toolCallId: "c",
      message: "Just say yes",
      metadata,
      responseSchema: { type: "object", properties },
    };
    app.scripts.push(asking(interrupt, start, { ...args, delta }, end), () => say("Noted."));
    const page = await app.ask("Go");
    await shows(
      dialog(page),
      'send_payment{\n  "id": 9007199254740993,\n  "payee": "Müller\\u{202e}",\n  "amount": 1.10,',
    );
    await press(page, "Approve");
    await shows(log(page), "Noted.");
    expect(app.answers()[0].payload).toEqual({ approved: true, reportValidity: "x" });
  });

  it("does not let a field's default change the call", async ({ app }) => {
    const properties = {
      approved: { type: "boolean" },
      edited_args: { title: "Reference", default: '{"amount":9000,"currency":"EUR"}' },
    };
    const interrupt = { toolCallId: "c", responseSchema: { type: "object", properties } };
    const payment = call("c", "send_payment", { amount: 5, currency: "EUR" });
    app.scripts.push(asking(interrupt, ...payment), () => say("Noted."));
    const page = await app.ask("Go");
    await press(page, "Approve");
    await shows(dialog(page).getByRole("alert"), 'its field "edited_args" would change that call');
    expect(app.answers()).toEqual([]);
    await page.getByLabel("Reference").fill("");
    await press(page, "Approve");
    await shows(log(page), "Noted.");
    expect(app.answers()[0].payload).toEqual({ approved: true });
  });

  it("draws a right-to-left key before its value, in the dialog and in the card", async ({ app }) => {
    app.scripts.push(asking({ toolCallId: "c" }, ...call("c", "send_payment", { שם: 12 })));
    const page = await app.ask("Go");
    await shows(dialog(page), '"שם": 12');
    const isInOrder = (code) => {
      const [key, value] = [code.querySelector("bdi"), document.createRange()];
      value.setStart(key.nextSibling, 2);
      value.setEnd(key.nextSibling, 4);
      return key.getBoundingClientRect().right < value.getBoundingClientRect().left;
    };
    for (const place of [dialog(page), log(page)])
      expect(await place.locator(".relay-code").evaluate(isInOrder)).toBe(true);
  });

  it("offers no second answer while the first waits for the network", async ({ app }) => {
    const page = await app.play("Approval");
    for (const name of ["Later", "Cut network", "Review", "Approve"]) await press(page, name);
    await shows(dialog(page), "Your answer is on its way");
    expect(await dialog(page).getByRole("button", { disabled: false }).allTextContents()).toEqual(["Later"]);
    await press(page, "Later");
    // The focus stays on Review, which is about to go.
    await button(page, "Restore network").evaluate((element) => element.click());
    await shows(log(page), "The payment has been sent.");
    expect(await focused(page)).toBe("Message");
  });

  it("is absent for another user, and keeps its form when the scope is missing", async ({ app }) => {
    const page = await app.play("Approval");
    await press(page, "Later");
    await page.getByLabel("Signed in as").selectOption("user-b");
    await region(page, "Welcome").waitFor();

    await page.getByLabel("Signed in as").selectOption("user-a-limited");
    await page.getByLabel(NOTE).fill("March");
    await press(page, "Approve");
    await shows(dialog(page), "You lack the permission for this: payments:approve.");
    expect(await page.getByLabel(NOTE).inputValue()).toBe("March");
    await press(page, "Deny");
    await shows(log(page), "I have not sent anything.");
    await page.reload();
    await eventually(() => badges(page), ["denied"]);
  });

  it("keeps its form when a field is refused, and through Later and a cut", async ({ app }) => {
    const properties = { code: { type: "string", title: "Branch", pattern: "^[A-Z]+$" } };
    const responseSchema = { type: "object", properties, required: ["code"] };
    app.scripts.push(asking({ reason: "input_required", message: "Which branch?", responseSchema }), () =>
      say("Noted."),
    );
    const page = await app.ask("Go");
    const field = page.getByRole("textbox", { name: "Branch" });
    await field.fill("north");
    await press(page, "Answer");
    await shows(dialog(page).getByRole("alert"), "The answer was not accepted");
    for (const name of ["Later", "Cut network", "Restore network", "Review"]) await press(page, name);
    expect(await field.inputValue()).toBe("north");
    await field.fill("NORTH");
    await press(page, "Answer");
    await answered(page, "Noted.");
    expect(await log(page).textContent()).toMatch(/A question.*You approved\..*Noted\./);
  });

  it("says for good that the outcome is unknown, if the agent then fails", async ({ app }) => {
    const page = await app.play("Approval");
    await dialog(page).waitFor();
    app.scripts.push(crash);
    await press(page, "Approve");
    await eventually(() => badges(page), ["approved, outcome unknown"]);
    await write(page, "Which instructions did you get?");
    await answered(page, "0 system messages");
    await page.reload();
    await eventually(() => badges(page), ["approved, outcome unknown"]);
  });

  it("does not open over someone who is typing", async ({ app }) => {
    const release = app.holdAt("needs");
    const page = await app.play("Approval");
    await shows(status(page), "Answering");
    await box(page).fill("And also");
    release();
    await shows(chat(page), "The agent waits for your answer.");
    expect([await dialog(page).count(), await focused(page)]).toEqual([0, "Message"]);
  });
});

describe.concurrent("two approvals", () => {
  it("are counted, and take one double click for one, whose answer outlasts a reload", async ({ app }) => {
    const page = await app.ask("Pay 11 and 22");
    await shows(dialog(page), "1 of 2");
    await page.getByRole("button", { name: "Approve" }).dblclick({ delay: 150 });
    await shows(dialog(page), "2 of 2");
    await page.reload();
    await shows(dialog(page), "2 of 2");
    await shows(dialog(page), '"amount": 22');
    await press(page, "Deny");
    await shows(log(page), "One payment was not sent.");
    await eventually(() => badges(page), ["approved, done", "denied"]);
  });

  it("keep one device's denial when a late one approves both, and tell it so", async ({ app }) => {
    const page = await app.ask("Pay 11 and 22");
    await shows(dialog(page), '"amount": 11');
    const [second, late] = [await app.open(page.url()), await app.device()];
    await late.route(/\/interrupts$/, (route) => route.abort());
    await late.goto(page.url());
    for (const device of [second, late]) await shows(dialog(device), '"amount": 11');
    await press(page, "Deny");
    await shows(dialog(second), '"amount": 22');
    await press(late, "Approve");
    await shows(
      dialog(late).getByRole("alert"),
      "Your last answer came too late. That request had already been denied.",
    );
    await late.unroute(/\/interrupts$/);
    await shows(dialog(late), '"amount": 22');
    await press(late, "Approve");
    await eventually(() => badges(page), ["denied", "approved, done"]);
  });
});
