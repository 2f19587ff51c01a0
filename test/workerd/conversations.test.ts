import * as fc from "fast-check";
import { afterAll, beforeAll, expect, inject, it, vi } from "vitest";
import { PICK, play, SNAPSHOTS, stall } from "../support/awkward-agent.ts";
import { until } from "../support/client.ts";
import { user } from "../support/events.ts";
import { outline, providerObjections } from "../support/provider.ts";
import { startRelay } from "../support/relay.ts";
import { sse } from "../support/scripted-agent.ts";

const habits = fc.record({
  ids: fc.constantFrom("unique", "reused"),
  snapshot: fc.constantFrom(...Object.keys(SNAPSHOTS)),
  history: fc.constantFrom("full", "new"),
});
const step = fc.record({
  move: fc.constantFrom("ask", "ask", "repeat", "regenerate", "edit", "stale", "staleAsk", "photo", "tooBig"),
  act: fc.constantFrom("text", "tool", "frontend", "stand-in", "interrupt"),
  ending: fc.constantFrom("finish", "finish", "finish", "error", "cut", "cancel"),
  at: fc.nat(20),
});
const conversations = fc.tuple(habits, fc.array(step, { minLength: 3, maxLength: 7 }));

/** One thread, used through the official client, beside a plain account of what its user should see. */
class Chat {
  /** Each turn as `{ id, question, said }`, where `said` outlines what finished runs added. */
  turns = [];
  runs = 0;
  messageCount = 0;
  /** Transcripts that the user's other devices still hold. */
  earlier = [];

  constructor(relay, habits) {
    Object.assign(this, relay, { habits, stock: relay.client.httpAgent() });
  }

  newMessage(content) {
    const id = `u${++this.messageCount}`;
    return user(id, content ?? `Q${this.messageCount}`);
  }

  async take(step) {
    const { stock, turns } = this;
    const { move, at } = step;
    if (stock.messages.length > 0) this.earlier.push(structuredClone(stock.messages));
    const past = turns[at % turns.length];
    const upTo = ({ id }) => stock.messages.slice(0, stock.messages.findIndex((held) => held.id === id) + 1);

    if (move === "regenerate" && past && !turns.at(-1).approved) {
      stock.setMessages(upTo(turns.at(-1)));
      turns.at(-1).said = [];
      return this.rewind(step);
    }
    if (move === "edit" && past) {
      const edited = user(past.id, this.newMessage().content);
      stock.setMessages([...upTo(past).slice(0, -1), edited]);
      turns.splice(turns.indexOf(past), Infinity, { id: past.id, question: edited.content, said: [] });
      return this.rewind(step, { forwardedProps: { relay: { rewindTo: past.id } } });
    }
    if (move === "stale" && past && past !== turns.at(-1)) {
      stock.setMessages(upTo(past));
      return this.expectNoCall();
    }
    if (move === "photo" && past) {
      const source = { type: "url", value: "https://files.example/a.png" };
      stock.addMessage(this.newMessage([{ type: "image", source }]));
      return this.expectNoCall();
    }
    if (move === "tooBig") {
      stock.addMessage(this.newMessage("word ".repeat(12_000)));
      await expect(stock.runAgent()).rejects.toThrow(/413/);
    }
    if (move === "staleAsk" && past) stock.setMessages(this.earlier[at % this.earlier.length]);
    const question = this.newMessage(move === "repeat" ? "yes" : undefined);
    stock.addMessage(question);
    turns.push({ id: question.id, question: question.content, said: [] });
    await this.turn(step);
  }

  /** Once. */
  async expectNoCall() {
    const calls = this.agent.requests.length;
    await this.stock.runAgent();
    expect(this.agent.requests).toHaveLength(calls);
  }

  /** True. */
  async rewind(step, parameters) {
    const before = this.agent.input;
    const seen = (await this.client.thread()).messages;
    const sent = await this.turn(step, parameters);
    const { question } = this.turns.at(-1);
    if (outline(seen).at(-1) === `user:${question}` && seen.at(-1).id === this.turns.at(-1).id) return;
    expect(sent.threadId).not.toBe(before.threadId);
    expect(questionsIn(sent.messages)).toEqual(this.turns.map((turn) => turn.question));
  }

  /** Runs the agent on the latest question, and answers whatever it asks of the app or the user. */
  async turn(step, parameters) {
    const turn = this.turns.at(-1);
    const { sent, isFinished } = await this.run(step, parameters);
    expect(sent.messages.at(-1)).toMatchObject({ role: "user", content: turn.question });
    if (!isFinished) return sent;

    const callId = this.stock.messages.flatMap(({ toolCalls = [] }) => toolCalls).at(-1)?.id;
    if (step.act === "frontend" || step.act === "stand-in") {
      const content = `picked ${this.runs}`;
      const others = this.stock.messages.filter(({ toolCallId }) => toolCallId !== callId);
      this.stock.setMessages([
        ...others,
        { id: `app-${this.runs}`, role: "tool", toolCallId: callId, content },
      ]);
      turn.said.push(`tool:${content}`);
      // Heard.
      const next = await this.run({ act: "text", ending: "finish" });
      expect(next.sent.messages.at(-1)).toMatchObject({ role: "tool", content });
    } else if (step.act === "interrupt") {
      turn.approved = true;
      const resume = [{ interruptId: this.stock.pendingInterrupts[0].id, status: "resolved", payload: true }];
      await this.run({ act: "resume", ending: "finish" }, { resume });
    }
    return sent;
  }

  async run({ act, ending, at }, parameters) {
    const { agent, stock, habits } = this;
    const n = ++this.runs;
    const calls = agent.requests.length;
    agent.respond((input) => {
      const events = play(input, habits, act, n);
      const begun = events.slice(0, 1 + (at % (events.length - 1)));
      if (ending === "cancel") return stall(begun, input);
      if (ending === "finish") return sse(events, input);
      return sse(ending === "cut" ? begun : [...begun, { type: "RUN_ERROR", message: "Down." }], input);
    });
    const errors = [];
    const running = stock.runAgent(
      { runId: `r${n}`, tools: [PICK], ...parameters },
      { onRunErrorEvent: ({ event }) => void errors.push(event) },
    );
    if (ending === "cancel") {
      await until(() => agent.requests.length > calls);
      await this.client.cancel(`r${n}`);
    }
    await running;

    // Nothing earlier blocks this turn, and the agent is called once for it.
    expect(agent.requests).toHaveLength(calls + 1);
    const sent = agent.input;
    // A provider accepts the history. An agent with its own memory holds the calls that a lone result answers.
    const open = (sent.resume ?? []).map(({ interruptId }) => interruptId.slice("ask:".length));
    if (habits.history === "full") expect(providerObjections(sent.messages, open)).toEqual([]);
    if (ending !== "finish") {
      this.turns.at(-1).isBroken = true;
      return { sent, isFinished: false };
    }
    expect(errors).toEqual([]);
    this.turns.at(-1).said.push(...SAID[act](n));
    return { sent, isFinished: true };
  }

  /** No turn is doubled or lost, on this device and after a reload. */
  async expectWhole() {
    const { messages } = await this.client.thread();
    expect(this.stock.messages).toEqual(messages);
    expect(questionsIn(messages)).toEqual(this.turns.map(({ question }) => question));
    const starts = messages.flatMap(({ role }, index) => (role === "user" ? index : []));
    for (const [index, { said, isBroken }] of this.turns.entries()) {
      const shown = outline(messages.slice(starts[index] + 1, starts[index + 1]));
      if (isBroken && said.length === 0) expect(shown).toEqual([...new Set(shown)]);
      else expect(shown).toEqual(said);
    }
  }
}

const SAID = {
  text: (n) => [`assistant:A${n}`],
  tool: (n) => [`assistant:look({"run":${n}})`, `tool:R${n}`, `assistant:A${n}`],
  frontend: (n) => [`assistant:pick({"run":${n}})`],
  "stand-in": (n) => [`assistant:pick({"run":${n}})`],
  interrupt: (n) => [`assistant:pay({"run":${n}})`],
  resume: (n) => [`tool:resolved ${n}`, `assistant:A${n}`],
};

const questionsIn = (messages) => messages.flatMap(({ role, content }) => (role === "user" ? content : []));

async function converse([habits, steps]) {
  const agent = { history: habits.history, tools: [PICK], limits: { transcriptChars: 50_000 } };
  const chat = new Chat(await startRelay({ agent }), habits);
  for (const step of steps) {
    await chat.take(step);
    await chat.expectWhole();
  }
}

// The official client prints each refusal that it throws.
beforeAll(() => void vi.spyOn(console, "error").mockImplementation(() => {}));
afterAll(() => void vi.restoreAllMocks());

const check = (seed, numRuns) =>
  fc.assert(fc.asyncProperty(conversations, converse), { seed, numRuns, endOnFailure: true });

it("keeps the history usable through conversations with awkward agents and stock clients", async () => {
  await check(1, 8);
});

it("keeps them when an agent that numbers by position gives a rewound id to another message", async () => {
  await converse([
    { ids: "reused", snapshot: "positional", history: "full" },
    [
      { move: "ask", act: "stand-in", ending: "finish", at: 0 },
      { move: "edit", act: "frontend", ending: "error", at: 2 },
      { move: "ask", act: "frontend", ending: "cancel", at: 2 },
      { move: "repeat", act: "stand-in", ending: "finish", at: 1 },
    ],
  ]);
});

it.for(inject("fuzzSeeds"))("keeps them through many more, from seed %i", { tags: "long" }, async (seed) => {
  await check(seed + 1, 200);
});
