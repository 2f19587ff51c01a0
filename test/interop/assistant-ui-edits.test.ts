import { describe, expect, it } from "vitest";
import { until } from "../support/client.ts";
import { httpAgent } from "../support/deployment.ts";
import { delta, open, run, say, started, user } from "../support/events.ts";
import { agentFor, openPage } from "./support/assistant-ui.ts";
import { relayFor } from "./support/relay.ts";

/** Its agent numbers its answers, and never finishes the one to "Slow". */
async function chat(...questions) {
  const agent = await httpAgent(({ messages }, send, response) => {
    const { content } = messages.at(-1);
    const id = `a${agent.inputs.length}`;
    if (content === "Slow") return send(started(), open(id), delta(id, "Thinking. "));
    send(run(say(id, `${content} #${agent.inputs.length}`)));
    response.end();
  });
  const relay = await relayFor(agent, { untrusted: "reject" });
  const client = await relay.login();
  const load = (options) => openPage(agentFor({ relay, client }, options));
  const page = await load();
  for (const [index, question] of questions.entries()) {
    page.say(question);
    await page.settlesOn(`assistant: ${question} #${index + 1}`);
  }
  const stored = async () => (await client.thread()).messages.map(({ content }) => content);
  /** The page, the relay and a fresh page agree, and the agent was last sent nothing else. */
  async function expectThread(shown, ...contents) {
    await shown.settlesOn(`assistant: ${contents.at(-1)}`);
    const lines = contents.map((content) => `${/#|Thinking/.test(content) ? "assistant" : "user"}: ${content}`);
    expect([shown.lines, (await load()).lines, await stored()]).toEqual([lines, lines, contents]);
    expect(agent.inputs.at(-1).messages.map(({ content }) => content)).toEqual(contents.slice(0, -1));
  }
  return { client, load, page, stored, expectThread };
}

const failure = async (page) => (await until(() => !page.state.isRunning && page.errors.at(-1))).code;

describe("assistant-ui's edit", () => {
  it("rewinds to the last message, to an earlier one after a reload, and to the first", async () => {
    const { page, load, expectThread } = await chat("A", "B", "C");
    page.edit("C", "D");
    await expectThread(page, "A", "A #1", "B", "B #2", "D", "D #4");
    const reloaded = await load();
    reloaded.edit("B", "E");
    await expectThread(reloaded, "A", "A #1", "E", "E #5");
    reloaded.say("F");
    await expectThread(reloaded, "A", "A #1", "E", "E #5", "F", "F #6");
    reloaded.edit("A", "G");
    await expectThread(reloaded, "G", "G #7");
    expect([page.errors, reloaded.errors]).toEqual([[], []]);
  });

  it("stops the run that it replaces", async () => {
    const { page, expectThread } = await chat("A");
    page.say("Slow");
    await until(() => page.lines.at(-1).startsWith("assistant: Thinking"));
    page.edit("Slow", "B");
    await expectThread(page, "A", "A #1", "B", "B #3");
  });

  it("is not assumed of a page that is behind, which can edit what it then learns of", async () => {
    const { page, client, expectThread } = await chat("A");
    await client.run({ messages: [user("phone", "B")] });
    page.say("C");
    await expectThread(page, "A", "A #1", "B", "B #2", "C", "C #3");
    page.edit("B", "D");
    await expectThread(page, "A", "A #1", "D", "D #4");
  });

  it("loses nothing if it is refused, and can be made again", async () => {
    const { load, stored, expectThread } = await chat("A", "B");
    let isAllowed = false;
    const refusal = () => Response.json({ error: { code: "forbidden", message: "No." } }, { status: 403 });
    const page = await load({
      fetch: async (url, init) => (init.body && !isAllowed ? refusal() : fetch(url, init)),
    });
    page.edit("B", "C");
    expect([await failure(page), await stored()]).toEqual(["forbidden", ["A", "A #1", "B", "B #2"]]);
    isAllowed = true;
    page.edit("C", "D");
    await expectThread(page, "A", "A #1", "D", "D #3");
  });
});

it("assistant-ui's reload redoes the last turn, or an earlier one", async () => {
  const { page, expectThread } = await chat("A", "B");
  page.message("assistant: B #2").reload();
  await expectThread(page, "A", "A #1", "B", "B #3");
  page.message("assistant: A #1").reload();
  await expectThread(page, "A", "A #4");
  page.say("C");
  await expectThread(page, "A", "A #4", "C", "C #5");
  expect(page.errors).toEqual([]);
});

it("assistant-ui keeps no branch that the relay has dropped", async () => {
  const { page, expectThread } = await chat("A", "B");
  page.edit("B", "C");
  await expectThread(page, "A", "A #1", "C", "C #3");
  page.message("assistant: C #3").reload();
  await expectThread(page, "A", "A #1", "C", "C #4");
  const branches = page.lines.map((line) => page.message(line).getState().branchCount);
  expect(branches).toEqual([1, 1, 1, 1]);
});

it("assistant-ui rewinds nothing for lack of what came after it had stopped listening", async () => {
  const { load, client, stored } = await chat("A");
  let stopsOnAnswer = true;
  const page = await load({
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (init.body && stopsOnAnswer) {
        stopsOnAnswer = false;
        page.thread.cancelRun();
      }
      return response;
    },
  });
  await client.run({ messages: [user("phone", "B")] });
  // The relay answers this stale reload with a snapshot, which the stopped page does not draw.
  page.message("assistant: A #1").reload();
  await until(async () => !stopsOnAnswer && !page.state.isRunning && !page.agent.isRunning);
  expect(page.lines).not.toContain("user: B");
  page.say("C");
  await page.settlesOn("assistant: C #3");
  expect(await stored()).toEqual(["A", "A #1", "B", "B #2", "C", "C #3"]);
});
