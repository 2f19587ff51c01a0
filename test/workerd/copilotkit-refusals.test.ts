import { describe, expect, it } from "vitest";
import { ASK, cancel, locked, resolve, SCHEMA } from "../support/approvals.ts";
import { officialFold, refusal, Stream, sleep } from "../support/client.ts";
import { post, read } from "../support/copilotkit.ts";
import { call, close, delta, finished, open, result, run, say, started, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";

const IN_CHAT = { copilotkit: { refusalsInChat: true } };
const YES = resolve({ approved: true });

/** Posts from a page that holds `messages`, and gives what the official client then holds. */
async function answerFrom(client, messages, input) {
  const stream = await read(client, "run", { messages, ...input });
  const page = await officialFold(stream.events, { messages });
  const [error] = stream.ofType("RUN_ERROR");
  return {
    error,
    outcome: stream.last.outcome,
    messages: page.messages,
    notice: page.messages.at(-1)?.content,
  };
}

it.each([
  [1, {}, 400],
  [1, { Prefer: "refusals-in-chat" }, 200],
  [2, {}, 200],
])("in edition %i, with the headers %j, a refused answer gets HTTP %i", async (edition, headers, status) => {
  const { client } = await startRelay({ edition });
  expect((await refusal(post(client, "run", YES, headers))).status).toBe(status);
});

describe("a refused answer", () => {
  it("fails its run, asks again, keeps what was typed, and stores nothing", async () => {
    const { agent, client, approver } = await locked(IN_CHAT);
    const before = await client.thread();
    const page = [
      ...before.messages,
      user("typed"),
      { id: "x", role: "tool", toolCallId: "c", content: "yes" },
    ];
    const { error, outcome, messages, notice } = await answerFrom(client, page, YES);
    expect(error).toMatchObject({ code: "forbidden", metadata: { relay: { refused: true, scopes: ["pay"] } } });
    expect(outcome).toEqual({ type: "interrupt", interrupts: before.interrupts });
    expect([messages.slice(0, -1), notice]).toEqual([
      [...before.messages, user("typed")],
      `That answer was not accepted. ${error.message}`,
    ]);
    expect([await client.thread(), agent.requests.length]).toEqual([before, 1]);

    agent.reply(run(result("c", "paid")));
    const given = await answerFrom(approver, messages, YES);
    expect([given.error, given.messages]).toEqual([undefined, (await client.thread()).messages]);
    expect(given.messages.at(-1)).toEqual(user("typed"));
  });

  it("quotes the agent's words only as code, and not at all if the app wants no notices", async () => {
    const id = "`![x](//evil.example/a)`";
    const { approver } = await locked({ ...IN_CHAT, interrupts: [{ ...ASK, responseSchema: SCHEMA }] });
    const { messages } = await approver.thread();
    expect((await answerFrom(approver, messages, resolve(true, id))).notice).toMatch(/^[\w .]+`[^`\n]+`$/);
    const quiet = { ...resolve({ approved: "maybe" }), forwardedProps: { relay: { notices: false } } };
    expect(await answerFrom(approver, messages, quiet)).toMatchObject({
      error: { code: "invalid_resume" },
      messages,
    });
  });

  it("shows a stale tab the other tab's run to its end, but no call that it would run again", async () => {
    const tools = [{ name: "print", description: "Prints" }];
    const { agent, approver } = await locked({ ...IN_CHAT, tools });
    const { messages } = await approver.thread();
    const answer = agent.hold().send(started(), result("c", "paid"), open("m"), delta("m", "Paid. "));
    const first = await (await approver.start({ ...YES, tools })).until(({ text }) => text !== "");
    const stale = await Stream.of(post(approver, "run", { messages, ...YES }));
    answer.end(delta("m", "Printing."), close("m"), ...call("p", "print", "{}"), finished());
    await Promise.all([first.end(), stale.end()]);

    const page = (await officialFold(stale.events, { messages })).messages;
    expect(stale.ofType("RUN_ERROR")).toMatchObject([{ code: "interrupt_spent" }]);
    expect(page.map(({ content }) => content)).toContain("Paid. Printing.");
    expect(page.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id))).toEqual(["c"]);
    expect(agent.requests).toHaveLength(2);
  });

  it("takes away a message that was the reason, so that the next answer passes", async () => {
    const guard = { input: { action: "reject" } };
    const { client } = await locked({ ...IN_CHAT, guard });
    const { messages } = await client.thread();
    const card = user("typed", `Use ${"4111 ".padEnd(19, "1111 ")}`);
    const page = await answerFrom(client, [...messages, card], cancel());
    expect([page.error.code, page.messages.slice(0, -1)]).toEqual(["invalid_input", messages]);
    expect((await answerFrom(client, page.messages, cancel())).error).toBeUndefined();
  });

  it.each([
    ["guard.input", { guard: { input: { action: "reject" } } }, `Use ${"4111 ".padEnd(19, "1111 ")}`],
    ["the thread's size", { limits: { transcriptChars: 20_000 } }, "tea ".repeat(6000)],
    [
      "an attachment",
      { untrusted: "reject" },
      [{ type: "image", source: { type: "url", value: "ftp://x/a" } }],
    ],
  ])("takes away only the message at fault, and says so: %s", async (_, options, content) => {
    const { client } = await locked({ ...IN_CHAT, ...options });
    const kept = [...(await client.thread()).messages, user("fine")];
    const page = await answerFrom(client, [...kept, { id: "bad", role: "user", content }], cancel());
    expect([page.error.metadata.relay.messageId, page.messages.slice(0, -1)]).toEqual(["bad", kept]);
    expect(page.notice).toMatch(/^Your message was refused and has been removed/);
  });

  it("keeps every message when something else was invalid", async () => {
    const { client } = await locked(IN_CHAT);
    const kept = [...(await client.thread()).messages, user("typed")];
    const page = await answerFrom(client, kept, {
      ...cancel(),
      forwardedProps: { relay: { rewindTo: "none" } },
    });
    expect([page.error.code, page.messages.slice(0, -1)]).toEqual(["invalid_input", kept]);
  });

  it("does not bring an erased thread back", async () => {
    const { approver } = await locked(IN_CHAT);
    const { messages } = await approver.thread();
    await approver.json("DELETE", approver.threadPath());
    const page = await answerFrom(approver, messages, YES);
    expect([page.messages.length, page.outcome.type]).toEqual([1, "success"]);
  });
});

it("a message from a tab that has not seen the question brings the question", async () => {
  const { client } = await locked(IN_CHAT);
  const { error, outcome, messages } = await answerFrom(client, [user("typed")], {});
  expect([error.code, outcome.interrupts[0].id, messages.at(-2)]).toEqual([
    "interrupt_pending",
    "i",
    user("typed"),
  ]);
});

it("other refusals stay HTTP errors", async () => {
  const { client } = await startRelay({ agent: IN_CHAT, beforeRun: () => "Not today." });
  expect(await refusal(post(client, "run", { messages: [user("u")] }))).toMatchObject({ status: 403 });
});

it("an expired interrupt is not restored, and does not hold up the answer to another", async () => {
  const expiresAt = new Date(Date.now() + 50).toISOString();
  const { agent, client } = await locked({ interrupts: [ASK, { id: "old", reason: "confirm", expiresAt }] });
  await sleep(60);
  expect((await read(client, "connect")).last.outcome.interrupts).toMatchObject([{ id: "i" }]);
  agent.reply(run(say("m", "Fine.")));
  expect((await read(client, "run", cancel())).text).toBe("Fine.");
  expect(agent.input.resume).toMatchObject([{ interruptId: "i" }, { interruptId: "old", status: "cancelled" }]);
});

it.each([[{}], [IN_CHAT]])(
  "an approval beside an expired interrupt can be posted again: %j",
  async (options) => {
    const expiresAt = new Date(Date.now() + 50).toISOString();
    const interrupts = [ASK, { id: "old", reason: "confirm", expiresAt }];
    const { agent, approver } = await locked({ ...options, interrupts });
    await sleep(60);
    const { messages } = await approver.thread();
    agent.reply(run(result("c", "paid")));
    const first = await answerFrom(approver, messages, { ...YES, runId: "yes" });
    const again = await answerFrom(approver, messages, { ...YES, runId: "yes" });
    expect([again.error, again.notice, again.messages]).toEqual([undefined, "paid", first.messages]);
    expect(agent.requests).toHaveLength(2);
  },
);

it("a run id that is used again is not said to have been refused", async () => {
  const { agent, approver } = await locked(IN_CHAT);
  const { messages } = await approver.thread();
  agent.reply(run(result("c", "paid")));
  await answerFrom(approver, messages, { ...YES, runId: "yes" });
  const { error, notice } = await answerFrom(approver, [...messages, user("typed")], { ...YES, runId: "yes" });
  expect([error.code, notice]).toEqual(["run_id_reused", expect.stringMatching(/^This was already sent/)]);
});
