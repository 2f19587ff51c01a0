import { once } from "node:events";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../examples/demo/listen.ts";

const WORDS = `Your balance on 3 March was 1,204.50, which is 12% higher than it was when the month began. Three
payments went out: rent, the water bill and a transfer to savings. If you want, I can **schedule** the next one,
show how spending has changed since last year, or explain what the fee on the second statement was for.

`.match(/\s*\S{1,6}/g);

/** Prose, cut about as a model's tokens are. */
export function tokens(count) {
  return Array.from({ length: count }, (_, index) => WORDS[index % WORDS.length]);
}

export function message(messageId, deltas) {
  return [
    { type: "TEXT_MESSAGE_START", messageId, role: "assistant" },
    ...deltas.map((delta) => ({ type: "TEXT_MESSAGE_CONTENT", messageId, delta })),
    { type: "TEXT_MESSAGE_END", messageId },
  ];
}

function messagesIn(events) {
  const deltas = events.filter(({ type }) => type === "TEXT_MESSAGE_CONTENT");
  return Array.from(
    Map.groupBy(deltas, ({ messageId }) => messageId),
    ([id, parts]) => ({ id, role: "assistant", content: parts.map(({ delta }) => delta).join("") }),
  );
}

/** What the agent will answer, one write to an event, and when it wrote each delta. */
export class Answer {
  /** The length of the text so far, and the time, as each delta was written. */
  sent = [];
  /** The agent sends `ahead` events at once, and the rest when `after` settles. */
  after = undefined;
  ahead = 0;
  /** Further fields of its RUN_FINISHED. */
  finish = {};
  #asked = Promise.withResolvers();
  /** Resolves once the agent has the request. */
  asked = this.#asked.promise;

  constructor(events, perSecond = undefined) {
    this.frames = events.map((event) => ({
      frame: `data: ${JSON.stringify(event)}\n\n`,
      text: event.type === "TEXT_MESSAGE_CONTENT" ? event.delta : "",
    }));
    this.text = this.frames.map(({ text }) => text).join("");
    this.messages = messagesIn(events);
    this.perSecond = perSecond;
  }

  static of(count, perSecond = undefined) {
    return new Answer(message(crypto.randomUUID(), tokens(count)), perSecond);
  }

  async play({ threadId, runId }, response) {
    const lifecycle = (type, more) => `data: ${JSON.stringify({ type, threadId, runId, ...more })}\n\n`;
    response.writeHead(200, { "Content-Type": "text/event-stream" }).write(lifecycle("RUN_STARTED"));
    for (const { frame } of this.frames.slice(0, this.ahead)) response.write(frame);
    this.#asked.resolve();
    await this.after;
    const start = performance.now();
    let length = 0;
    for (const { frame, text } of this.frames.slice(this.ahead)) {
      if (text && this.perSecond) {
        const wait = start + (1000 * this.sent.length) / this.perSecond - performance.now();
        if (wait > 0) await sleep(wait);
      }
      length += text.length;
      if (text) this.sent.push({ length, at: performance.now() });
      if (!response.write(frame)) await once(response, "drain");
    }
    response.end(lifecycle("RUN_FINISHED", this.finish));
  }
}

/** It shares the client's process, and so its clock. A user's last message names the answer to give. */
export async function startAgent() {
  const answers = new Map();
  const server = await listen(async (request, response) => {
    const input = await json(request);
    const { id } = input.messages.findLast(({ role }) => role === "user");
    const answer = answers.get(id);
    answers.delete(id);
    await answer.play(input, response);
  });
  return { ...server, expect: (messageId, answer) => answers.set(messageId, answer) };
}
