import { once } from "node:events";
import { Agent, request } from "node:http";
import { json, text } from "node:stream/consumers";
import { createParser } from "eventsource-parser";

const REQUEST_MS = 300_000;
const connections = new Agent({ keepAlive: true });

async function send(url, headers, body = undefined) {
  const options = {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...headers },
    agent: connections,
    signal: AbortSignal.timeout(REQUEST_MS),
  };
  const [response] = await once(request(url, options).end(body), "response");
  if (response.statusCode < 300) return response;
  const error = new Error(`HTTP ${response.statusCode}: ${await text(response)}`);
  throw Object.assign(error, { retryAfterMs: 1000 * response.headers["retry-after"] });
}

export async function getJson(url, headers = {}) {
  return json(await send(url, headers));
}

/** Reads a stream to its end, noting when the text grew. It must close with RUN_FINISHED. */
export async function read(response, onText = () => {}) {
  const stream = { text: "", arrived: [], bytes: 0, cursor: undefined, last: undefined };
  let now = 0;
  const parser = createParser({
    onEvent({ id, data }) {
      stream.cursor = id ?? stream.cursor;
      stream.last = JSON.parse(data);
      if (stream.last.type !== "TEXT_MESSAGE_CONTENT") return;
      stream.text += stream.last.delta;
      stream.arrived.push({ length: stream.text.length, at: now });
      onText();
    },
  });
  response.setEncoding("utf8").on("data", (chunk) => {
    now = performance.now();
    stream.bytes += chunk.length;
    parser.feed(chunk);
  });
  await once(response, "end");
  if (stream.last?.type !== "RUN_FINISHED") throw new Error(`A stream ended in ${JSON.stringify(stream.last)}`);
  return stream;
}

export function requireWhole(stream, answer) {
  if (stream.text !== answer.text)
    throw new Error(`An answer of ${answer.text.length} characters arrived altered, as ${stream.text.length}.`);
}

/** For each delta, the time from the agent's write until the client had its last character. */
export function lags({ arrived }, { sent }) {
  let next = 0;
  return sent.map(({ length, at }) => {
    while (arrived[next].length < length) next++;
    return arrived[next].at - at;
  });
}

/** One user's thread with one subject. Like a stock client, it posts its whole history with each run. */
export class Thread {
  id = crypto.randomUUID();
  messages = [];

  constructor(subject, headers) {
    this.subject = subject;
    this.headers = headers;
  }

  get url() {
    return `${this.subject.runUrl}/threads/${this.id}`;
  }

  addQuestion(content = "What is my balance?") {
    this.messages.push({ id: crypto.randomUUID(), role: "user", content });
  }

  /** Asks for `answer` to the last message, and resolves once the response begins. */
  async post(answer, headers = {}, input = {}) {
    this.subject.agent.expect(this.messages.at(-1).id, answer);
    const ids = { threadId: this.id, runId: crypto.randomUUID() };
    const body = JSON.stringify({
      ...ids,
      messages: this.messages,
      tools: [],
      context: [],
      forwardedProps: {},
      ...input,
    });
    const start = performance.now();
    return { start, response: await send(this.subject.runUrl, { ...this.headers, ...headers }, body) };
  }

  /** Has the last message answered. */
  async run(answer) {
    const { start, response } = await this.post(answer);
    const stream = await read(response);
    const ms = performance.now() - start;
    requireWhole(stream, answer);
    this.messages.push(...answer.messages);
    return { ...stream, ms, firstTokenMs: stream.arrived[0]?.at - start, lags: () => lags(stream, answer) };
  }

  ask(answer) {
    this.addQuestion();
    return this.run(answer);
  }

  get() {
    return send(this.url, this.headers);
  }

  events(query = "") {
    return send(`${this.url}/events${query}`, this.headers);
  }
}
