// The scenarios that docs/frameworks.md lists. Every framework plays the same ones.
import { expect } from "vitest";
import { refusal, sleep, until } from "../support/client.ts";
import { PAUSE_SECONDS, SHORT_WAIT_SECONDS, SLOW_REPLY } from "./model/replies.ts";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const ADA = { name: expect.stringMatching(/send_payment$/), to: "Ada", amount: 40 };
/** The adapter's own words, which no model said. */
const AGNO_NOTICE = "assistant: I have tools to execute, but I need confirmation.";

/** Each framework has its own words for it. */
export const REFUSED = /not (been )?approved?|denied|declined|rejected|cancelled/i;

const turns = (...phrases) => phrases.flatMap((phrase) => [`user: ${phrase}`, `assistant: You said ${phrase}`]);
const questions = (lines) => lines.filter((line) => line.startsWith("user: "));
const count = (lines, start) => lines.filter((line) => line.startsWith(start)).length;
export const toolSaid = (text) => expect.stringMatching(new RegExp(`^assistant: The tool said .*${text}`, "s"));

/** One more turn works, the screen keeps what it showed, and the model gets each question once. */
export async function expectGoodTurn(cell, chat) {
  const before = chat.lines;
  await chat.say("Thanks");
  // A call that was cut off gains a result.
  const shown = (lines) => lines.filter((line) => line !== "result");
  expect(shown(chat.lines), "the screen").toEqual(shown([...before, ...turns("Thanks")]));
  expect(questions(cell.heard()), "the questions that the model was sent").toEqual(questions(chat.lines));
  const made = cell.prompts().reduce((sum, { callsMade }) => sum + callsMade, 0);
  expect(count(cell.heard(), "call: "), "calls sent to the model").toBeLessThanOrEqual(made);
  expect((await chat.reload()).lines, "the screen after a reload").toEqual(chat.lines);
}

/** As that, and the model gets just what the screen shows. */
async function expectSameHistory(cell, chat) {
  await expectGoodTurn(cell, chat);
  const shown = chat.lines.slice(0, -1).filter((line) => line !== AGNO_NOTICE);
  expect(cell.heard().sort(), "what the model was sent").toEqual(shown.sort());
}

async function askToPay(cell, scope) {
  const chat = await cell.chat("ann", scope);
  await chat.say("Pay Ada");
  expect(chat.asked, "the approval asked for").toEqual([ADA]);
  return chat;
}

async function refusePayment(cell, answer) {
  const chat = await askToPay(cell, "");
  await chat.finish(chat.answers(() => answer));
  expect(chat.asked).toEqual([]);
  await expectGoodTurn(cell, chat);
  expect(cell.results(), "what the model was told").toEqual([expect.stringMatching(REFUSED)]);
  const shown = chat.stock.messages.filter(({ role }) => role !== "user").map(({ content }) => content);
  expect(JSON.stringify(shown), "what the user was told").not.toContain("Sent");
}

async function cancelWhen(cell, phrase, isDue) {
  const chat = await cell.chat();
  await chat.say("Hello");
  await cancel(chat, phrase, isDue);
  await expectGoodTurn(cell, chat);
}

async function cancel(chat, phrase, isDue) {
  const running = chat.write(phrase).run();
  await until(() => chat.events.length && isDue(chat));
  await chat.client.cancel(chat.runId, chat.tag);
  expect((await running).outcome, "the outcome").toEqual({ type: "cancelled" });
}

/** Leaves a run in the middle of its text, until the model's `endPause`. */
async function startSlowAnswer(cell) {
  const chat = await cell.chat();
  await chat.say("Hello");
  const running = chat.write("Answer slowly").run();
  await until(() => has(chat, "TEXT_MESSAGE_CONTENT"));
  return { chat, running, prompt: cell.lastPrompt() };
}

/** From another device, since the official client has one run at a time. */
function sendMeanwhile(chat, whileRunning) {
  const messages = [{ id: crypto.randomUUID(), role: "user", content: `Next #${chat.tag}` }];
  return chat.client.start({ threadId: chat.tag, messages, forwardedProps: { relay: { whileRunning } } });
}

const SLOW_TURN = ["user: Answer slowly", `assistant: ${SLOW_REPLY}`];

const comesTrue = (condition, seconds) => until(condition, seconds * 1000).catch(() => false);

const has = (chat, type) => chat.events.some((event) => event.type === type);

/** Not every adapter shows a call before it is done, so this goes by the model, and leaves time for the events. */
const afterPrompt = (cell) => () => cell.prompts().length > 1 && sleep(700).then(() => true);

export const SCENARIO = {
  async "Three turns"(cell) {
    const chat = await cell.chat();
    for (const phrase of ["One", "Two", "Three"]) await chat.say(phrase);
    expect(chat.lines, "the screen").toEqual(turns("One", "Two", "Three"));
    expect(cell.heard(), "what the model was sent").toEqual([...turns("One", "Two"), "user: Three"]);
  },

  async "Two users, one thread id"(cell) {
    const [ann, bob] = [await cell.chat("ann"), await cell.chat("bob")];
    await ann.say("I am Ann");
    await bob.say("I am Bob");
    expect(JSON.stringify(cell.lastPrompt())).not.toContain("I am Ann");
    expect(bob.lines).toEqual(turns("I am Bob"));
    await expectSameHistory(cell, ann);
    expect(JSON.stringify(cell.lastPrompt())).not.toContain("I am Bob");
  },

  async Reload(cell) {
    const chat = await cell.chat();
    await chat.say("Hello");
    await chat.say("What is my balance?");
    const page = await chat.reload();
    expect(page.lines).toEqual(chat.lines);
    await expectSameHistory(cell, page);
  },

  async "Server tool"(cell) {
    const chat = await cell.chat();
    await chat.say("What is my balance?");
    const call = expect.stringMatching(/^call: .*get_balance$/);
    expect(chat.lines, "the screen").toEqual([
      "user: What is my balance?",
      call,
      "result",
      toolSaid("Balance: 120"),
    ]);
    await expectSameHistory(cell, chat);
  },

  async "Parallel tools"(cell) {
    const chat = await cell.chat();
    await chat.say("Check both accounts");
    expect([count(chat.lines, "call: "), count(chat.lines, "result")], "calls and results").toEqual([2, 2]);
    await expectSameHistory(cell, chat);
    expect(
      cell
        .results()
        .join()
        .match(/Balance: \d+/g)
        .sort(),
    ).toEqual(["Balance: 120", "Balance: 900"]);
  },

  async "Frontend tool"(cell) {
    const chat = await cell.chat();
    await chat.say("Make it dark");
    const calls = chat.stock.messages.flatMap(({ toolCalls }) => toolCalls ?? []);
    const called = calls.map((call) => [call.function.name, JSON.parse(call.function.arguments)]);
    expect(called, "the calls").toEqual([["set_theme", { theme: "dark" }]]);
    const content = '{"applied":"midnight"}';
    if (chat.stock.pendingInterrupts.length) {
      await chat.finish(chat.answers(() => ({ status: "resolved", payload: JSON.parse(content) })));
    } else {
      chat.stock.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId: calls[0].id, content });
      await chat.finish();
    }
    expect(chat.reply, "the reply").toEqual(toolSaid("midnight"));
    await expectGoodTurn(cell, chat);
    expect(JSON.stringify(cell.lastPrompt()), "the next prompt").toContain("midnight");
  },

  async "Shared state"(cell) {
    const chat = await cell.chat();
    chat.stock.setState({ currency: "NOK" });
    await chat.say("Set my budget");
    expect(JSON.stringify(cell.lastPrompt()), "the prompt").toContain("NOK");
    expect(chat.stock.state, "the state").toEqual({ currency: "NOK", budget: 50 });
    await expectGoodTurn(cell, chat);
    expect((await chat.reload()).stock.state, "the state after a reload").toEqual({
      currency: "NOK",
      budget: 50,
    });
  },

  async Image(cell) {
    const chat = await cell.chat();
    const sent = () => cell.lastPrompt().messages.flatMap(({ images }) => images);
    await chat.say("Look", { type: "image", source: { type: "data", value: PIXEL, mimeType: "image/png" } });
    expect(sent(), "the images sent to the model").toEqual([PIXEL]);
    await expectSameHistory(cell, chat);
    expect(chat.stock.messages[0].content[1], "the image on screen").toMatchObject({ type: "image" });
  },

  async "Payment approved"(cell) {
    const chat = await (await askToPay(cell)).reload();
    const otherDevice = await chat.reload();
    expect(chat.asked, "the approval after a reload").toEqual([ADA]);
    cell.approved = ["40 to Ada"];
    await chat.finish(chat.answers(() => cell.yes));
    expect(chat.reply, "the reply").toEqual(toolSaid("Sent"));
    const again = {
      threadId: chat.tag,
      messages: otherDevice.stock.messages,
      ...otherDevice.answers(() => cell.yes),
    };
    expect(await refusal(chat.client.post(again))).toMatchObject({ code: "interrupt_spent" });
    await expectSameHistory(cell, chat);
  },

  "Payment denied": (cell) => refusePayment(cell, cell.no),
  "Payment cancelled": (cell) => refusePayment(cell, { status: "cancelled" }),

  // The framework is told yes, so only the example's own check stands between it and the payment.
  async "Approval that is not signed"(cell) {
    const chat = await askToPay(cell);
    cell.withholdApprovals();
    await chat.finish(chat.answers(() => cell.yes));
    expect(cell.payments(), "the payments made").toEqual([]);
    expect(chat.reply, "the reply").toEqual(toolSaid("Not approved"));
    await expectGoodTurn(cell, chat);
  },

  async "Approval without the scope"(cell) {
    const chat = await askToPay(cell, "");
    const approval = { threadId: chat.tag, messages: chat.stock.messages, ...chat.answers(() => cell.yes) };
    expect(await refusal(chat.client.post(approval))).toMatchObject({ status: 403, code: "forbidden" });
    const entitled = await chat.reload(await cell.login());
    expect(cell.payments()).toEqual([]);
    cell.approved = ["40 to Ada"];
    await entitled.finish(entitled.answers(() => cell.yes));
    await expectGoodTurn(cell, entitled);
  },

  "Two payments, both approved": (cell) => payTwo(cell, ["Ada", "Bo"]),
  "Two payments, one denied": (cell) => payTwo(cell, ["Bo"]),

  "Cancel in mid-text": (cell) =>
    cancelWhen(cell, "Answer slowly", (chat) => has(chat, "TEXT_MESSAGE_CONTENT")),
  "Cancel in mid-arguments": (cell) => cancelWhen(cell, "Check it slowly", afterPrompt(cell)),
  "Cancel in mid-tool": (cell) => cancelWhen(cell, "Wait a while", afterPrompt(cell)),

  async "Cancel stops the model"(cell) {
    await cancel(await cell.chat(), "Answer slowly", (chat) => has(chat, "TEXT_MESSAGE_CONTENT"));
    const hungUp = await comesTrue(() => cell.lastPrompt().hungUp, PAUSE_SECONDS / 3);
    expect(hungUp, "the model was hung up on").toBe(true);
    // Not `expect.poll`, which fails if another framework's test has just ended.
    await comesTrue(() => cell.requests().includes("DELETE 204"), 20);
    expect(cell.requests(), "the requests").toEqual(["POST 200", "DELETE 204"]);
  },

  async "Cancel stops the next step"(cell) {
    await cancel(
      await cell.chat(),
      "Wait a moment",
      () => cell.prompts().length && sleep(300).then(() => true),
    );
    const wentOn = await comesTrue(() => cell.prompts().length > 1, SHORT_WAIT_SECONDS + 2);
    expect(wentOn, "the model was called again").toBe(false);
  },

  async "Rejoins after a cut"(cell) {
    const { chat, running, prompt } = await startSlowAnswer(cell);
    cell.cut();
    await until(() => cell.requests().includes("GET 200"));
    prompt.endPause();
    expect((await running).type).toBe("RUN_FINISHED");
    expect(chat.lines, "the screen").toEqual([...turns("Hello"), ...SLOW_TURN]);
    expect(cell.requests(), "the requests").toEqual(["POST 200", "POST 200", "GET 200"]);
    expect(cell.prompts(), "calls to the model").toHaveLength(2);
    await expectSameHistory(cell, chat);
  },

  async "Rejoins after a restart"(cell) {
    const { chat, running, prompt } = await startSlowAnswer(cell);
    await Promise.all([running.catch(() => {}), cell.restartRelay()]);
    const reloading = chat.reload();
    await until(() => cell.requests().includes("GET 200"));
    prompt.endPause();
    const page = await reloading;
    expect(page.events.at(-1)).toMatchObject({ type: "RUN_FINISHED" });
    expect(page.lines, "the screen").toEqual([...turns("Hello"), ...SLOW_TURN]);
    expect(cell.requests(), "the requests").toEqual(["POST 200", "POST 200", "GET 200"]);
    expect(cell.prompts(), "calls to the model").toHaveLength(2);
    await expectSameHistory(cell, page);
  },

  async "A queued message runs next"(cell) {
    const { chat, running, prompt } = await startSlowAnswer(cell);
    const next = await sendMeanwhile(chat, "queue");
    expect(next.response.headers.get("Relay-Run-Status")).toBe("queued");
    prompt.endPause();
    expect((await running).type).toBe("RUN_FINISHED");
    expect((await next.end()).last.type).toBe("RUN_FINISHED");
    const page = await chat.reload();
    expect(page.lines, "the screen").toEqual([...turns("Hello"), ...SLOW_TURN, ...turns("Next")]);
    expect(cell.heard(), "what the model was sent").toEqual(page.lines.slice(0, -1));
    await expectSameHistory(cell, page);
  },

  async "A message interrupts a run"(cell) {
    const { chat, running, prompt } = await startSlowAnswer(cell);
    const next = await sendMeanwhile(chat, "interrupt");
    expect((await running).outcome, "the outcome").toEqual({ type: "cancelled" });
    expect((await next.end()).last).toMatchObject({ type: "RUN_FINISHED" });
    expect(await comesTrue(() => prompt.hungUp, PAUSE_SECONDS / 3), "the model was hung up on").toBe(true);
    const page = await chat.reload();
    expect(page.lines, "the screen").toEqual([...chat.lines, ...turns("Next")]);
    expect(questions(cell.heard()), "the questions that the model was sent").toEqual(questions(page.lines));
    await expectGoodTurn(cell, page);
  },

  async "Failing tool"(cell) {
    const chat = await cell.chat();
    // Some frameworks tell the model and some end the run. Either way the thread must go on.
    await chat.write("Check the closed account").run();
    expect(chat.lines[1]).toMatch(/^call: .*get_balance$/);
    await expectGoodTurn(cell, chat);
  },

  async "Failing model"(cell) {
    const chat = await cell.chat();
    await chat.say("Hello");
    const { type, code = "" } = await chat.write("Break").run();
    expect(type).toBe("RUN_ERROR");
    expect(code, "the agent's own error, not a lost connection").not.toMatch(/^upstream_/);
    await expectGoodTurn(cell, chat);
  },

  async Edit(cell) {
    const chat = await cell.chat();
    for (const phrase of ["One", "Two", "Three"]) await chat.say(phrase);
    const [, second] = chat.stock.messages.filter(({ role }) => role === "user");
    const kept = chat.stock.messages.slice(0, chat.stock.messages.indexOf(second));
    chat.stock.setMessages([...kept, { ...second, content: `Deux #${chat.tag}` }]);
    await chat.finish({ forwardedProps: { relay: { rewindTo: second.id } } });
    expect(cell.heard(), "what the model was sent").toEqual([...turns("One"), "user: Deux"]);
    expect(chat.lines, "the screen").toEqual(turns("One", "Deux"));
    await expectSameHistory(cell, chat);
  },

  async Regenerate(cell) {
    const chat = await cell.chat();
    for (const phrase of ["One", "Two"]) await chat.say(phrase);
    const { messages } = chat.stock;
    chat.stock.setMessages(messages.slice(0, messages.findLastIndex(({ role }) => role === "user") + 1));
    await chat.finish();
    expect(cell.prompts(), "calls to the model").toHaveLength(3);
    expect(cell.heard(), "what the model was sent").toEqual([...turns("One"), "user: Two"]);
    expect(chat.lines, "the screen").toEqual(turns("One", "Two"));
    await expectSameHistory(cell, chat);
  },
};

/** A framework may ask about both at once, or about one after the other. */
async function payTwo(cell, payees) {
  const chat = await cell.chat();
  const asked = [];
  await chat.say("Pay Ada and Bo");
  do {
    asked.push(...chat.asked);
    const approving = chat.asked.filter(({ to }) => payees.includes(to));
    cell.approved.push(...approving.map(({ to, amount }) => `${amount} to ${to}`));
    await chat.finish(chat.answers(({ to }) => (payees.includes(to) ? cell.yes : cell.no)));
  } while (chat.asked.length && asked.length < 3);
  await expectGoodTurn(cell, chat);
  const paid = cell.payments().map((payment) => payment.split(" ").at(-1));
  expect({ asked: asked.map(({ to }) => to).sort(), paid: paid.sort() }, "the payees").toEqual({
    asked: ["Ada", "Bo"],
    paid: payees,
  });
}
