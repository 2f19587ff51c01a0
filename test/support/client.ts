import { HttpAgent } from "@ag-ui/client";
import { encode } from "./events.ts";

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function until(condition, patienceMs = 20_000) {
  for (const deadline = performance.now() + patienceMs; performance.now() < deadline; ) {
    const value = await condition();
    if (value) return value;
    await sleep(5);
  }
  throw new Error(`Still false: ${condition}`);
}

/** An SSE response, read as far as a test wants. */
export class Stream {
  frames = [];
  comments = 0;
  #reader;
  #buffer = "";

  constructor(response) {
    this.response = response;
    this.#reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  }

  static async of(responding) {
    const response = await responding;
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
    return new Stream(response);
  }

  get events() {
    return this.frames.map((frame) => frame.event);
  }
  get types() {
    return this.events.map((event) => event.type);
  }
  get last() {
    return this.events.at(-1);
  }
  get cursor() {
    return this.frames.findLast((frame) => frame.id)?.id;
  }
  get text() {
    return this.ofType("TEXT_MESSAGE_CONTENT")
      .map((event) => event.delta)
      .join("");
  }
  get dropped() {
    return this.events[0].metadata.relay.dropped;
  }
  ofType(type) {
    return this.events.filter((event) => event.type === type);
  }

  async until(condition) {
    while (!condition(this))
      if (!(await this.#read())) throw new Error(`Ended early: ${JSON.stringify(this.events)}`);
    return this;
  }

  async end() {
    while (await this.#read());
    return this;
  }

  hangUp() {
    return this.#reader.cancel();
  }

  async #read() {
    const { done, value } = await this.#reader.read();
    if (done) return false;
    this.#buffer += value;
    if (!value.includes("\n")) return true;
    const blocks = this.#buffer.split("\n\n");
    this.#buffer = blocks.pop();
    for (const block of blocks) {
      const data = block.indexOf("data: ");
      if (data === -1) this.comments++;
      else this.frames.push({ id: /^id: (.*)/.exec(block)?.[1], event: JSON.parse(block.slice(data + 6)) });
    }
    return true;
  }
}

/** One user's view of a relay, over any `fetch`. */
export class Client {
  constructor(fetcher, token, agent = "default") {
    this.fetcher = fetcher;
    this.token = token;
    this.agentPath = `/v1/agents/${agent}`;
  }

  request(method, path, { body, headers } = {}) {
    const authorization = this.token ? { Authorization: `Bearer ${this.token}` } : {};
    const payload = body?.constructor === Object ? JSON.stringify(body) : body;
    return this.fetcher(path, { method, body: payload, headers: { ...authorization, ...headers } });
  }

  threadPath(threadId = "t") {
    return `${this.agentPath}/threads/${encodeURIComponent(threadId)}`;
  }

  post(input = {}, headers = {}) {
    const body = { threadId: "t", runId: crypto.randomUUID(), messages: [], ...input };
    return this.request("POST", this.agentPath, { body, headers });
  }

  start(input, headers) {
    return Stream.of(this.post(input, headers));
  }

  async run(input, headers) {
    return (await this.start(input, headers)).end();
  }

  listen({ threadId, cursor, follow } = {}) {
    const path = `${this.threadPath(threadId)}/events${follow ? "?follow=true" : ""}`;
    return Stream.of(this.request("GET", path, { headers: cursor ? { "Last-Event-ID": cursor } : {} }));
  }

  async replay(options) {
    return (await this.listen(options)).end();
  }

  cancel(runId, threadId) {
    return this.request("POST", `${this.threadPath(threadId)}/runs/${runId}/cancel`);
  }

  async json(method, path, body) {
    const response = await this.request(method, path, { body });
    if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
    return response.json();
  }

  thread(threadId) {
    return this.json("GET", this.threadPath(threadId));
  }

  /** The official client, unmodified. */
  httpAgent(options = {}) {
    const headers = { Authorization: `Bearer ${this.token}` };
    return new HttpAgent({ url: this.agentPath, threadId: "t", headers, fetch: this.fetcher, ...options });
  }
}

export async function refusal(responding) {
  const response = await responding;
  const text = await response.text();
  return { status: response.status, ...(response.ok ? { text } : JSON.parse(text).error) };
}

/** What the official client, verifier included, makes of some events. Rejects if it does. */
export async function officialFold(events, { messages = [], state = {} } = {}) {
  // In one chunk, since that client reads its whole buffer again for each.
  const body = ReadableStream.from([new TextEncoder().encode(encode(events))]);
  const fetch = async () => new Response(body, { headers: { "Content-Type": "text/event-stream" } });
  const agent = new HttpAgent({ url: "unused", fetch, initialMessages: messages, initialState: state });
  await agent.runAgent();
  return { messages: agent.messages, state: agent.state };
}
