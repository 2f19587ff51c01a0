import { describe, expect, it } from "vitest";
import { locked, resolve } from "../support/approvals.ts";
import { refusal } from "../support/client.ts";
import { call, run, user } from "../support/events.ts";
import { CARD, contents, HIDDEN } from "../support/input-guard.ts";
import { busyRelay } from "../support/queue.ts";
import { redeploy } from "../support/receiver.ts";
import { startRelay, threadObject } from "../support/relay.ts";

const PICK = { name: "pick", description: "Picks." };

function moderator() {
  const asked = [];
  const beforeRun = async (_caller, { messages }) => {
    asked.push(contents(messages));
    return messages.some(({ content }) => content === "rude") ? "Please be polite." : undefined;
  };
  return { asked, beforeRun };
}

describe("beforeRun's messages", () => {
  it("are the new ones and edits, after guard.input", async () => {
    const { asked, beforeRun } = moderator();
    const { client } = await startRelay({ beforeRun, agent: { guard: { input: {} } } });
    await client.run({ messages: [user("u1", CARD)] });
    const messages = [...(await client.thread()).messages, user("u2")];
    await client.run({ messages });
    await client.run({ messages });
    await client.run({ messages: [user("u1", "Edited")], forwardedProps: { relay: { rewindTo: "u1" } } });
    expect(asked).toEqual([[HIDDEN], ["text of u2"], [], ["Edited"]]);
  });

  it("are a copy", async () => {
    const beforeRun = (_caller, { messages }) => void Object.assign(messages[0], { content: "Changed" });
    const { agent, client } = await startRelay({ beforeRun });
    await client.run({ messages: [user("u")] });
    expect(agent.input.messages).toEqual([user("u")]);
  });

  it("are judged in a queued run when its turn comes", async () => {
    const { asked, beforeRun } = moderator();
    const { agent, client, finish } = await busyRelay({ beforeRun, agent: { guard: { input: {} } } });
    const rude = await client.start({ messages: [user("B", "rude")] });
    const next = await client.start({ messages: [user("C", "rude"), user("D", CARD)] });
    finish();
    expect((await rude.end()).last).toMatchObject({ code: "forbidden", message: "Please be polite." });
    expect((await next.end()).dropped).toMatchObject([{ name: "C" }]);
    expect(asked.slice(1)).toEqual([["rude"], ["rude", HIDDEN], [HIDDEN]]);
    expect(contents(agent.input.messages)).toEqual(["text of A", "One. Two.", HIDDEN]);
  });
});

describe("a message that beforeRun refused", () => {
  it("does not wedge a stock client, and is never stored", async () => {
    const { beforeRun } = moderator();
    const { agent, client } = await startRelay({ beforeRun });
    const stock = client.httpAgent();
    for (const id of ["u1", "u2"]) {
      stock.addMessage(user(id, "rude"));
      await expect(stock.runAgent()).rejects.toThrow("Please be polite.");
    }
    stock.addMessage(user("u3", "Sorry"));
    await stock.runAgent();
    expect([contents(agent.input.messages), contents(stock.messages)]).toEqual([
      ["Sorry"],
      ["Sorry", "Hello."],
    ]);
    expect(await (await threadObject(client)).dump()).not.toContain("rude");
  });

  it.each([
    ["rude", "fine", "The app ran this call, but the relay withheld its result."],
    ["fine", "rude", "fine"],
  ])("costs a result only if that is what it refuses: %s, then %s", async (content, text, expected) => {
    const { agent, client } = await startRelay({ beforeRun: moderator().beforeRun, agent: { tools: [PICK] } });
    agent.reply(run(call("c", "pick", "{}")));
    await client.run({ messages: [user("u1")], tools: [PICK] });
    const messages = [{ id: "r", role: "tool", toolCallId: "c", content }, user("u2", text)];
    await client.run({ messages: [...messages, user("u3")] });
    expect(contents(agent.input.messages).slice(2)).toEqual([expected, "text of u3"]);
  });

  it("does not keep a user from approving", async () => {
    const { agent, approver } = await locked();
    await redeploy({ beforeRun: moderator().beforeRun }, await threadObject(approver));
    const input = { runId: "r", messages: [user("u2", "rude")], ...resolve(true) };
    expect((await approver.run(input)).dropped).toMatchObject([{ name: "u2" }]);
    expect((await approver.run(input)).last.type).toBe("RUN_FINISHED");
    expect([agent.requests.length, agent.requests[1].body]).toEqual([2, expect.not.stringContaining("rude")]);
  });

  it("is no reason to ask a hook twice that never reads messages", async () => {
    let calls = 0;
    const { client } = await startRelay({ beforeRun: () => calls++ > 0 });
    expect([(await refusal(client.post({ messages: [user("u1"), user("u2")] }))).status, calls]).toEqual([
      403, 1,
    ]);
  });
});
