import { sleep, until } from "./client.ts";
import { encode, run, say, user } from "./events.ts";
import { startRelay, threadObject } from "./relay.ts";

export const RESUMABLE = { "Content-Type": "text/event-stream", "Relay-Resumable": "true" };
const encoder = new TextEncoder();

/** A run that outlives its connections. A test feeds it as it goes, and may rewrite its `events`. */
class KeptRun {
  events = [];
  hasEnded = false;
  isStopped = false;
  /** For each connection to come, `{after, how}`: it ends as `cut` would end it, after that many bytes. */
  cuts = [];
  connection = undefined;

  send(...events) {
    this.events.push(...events.flat());
    return this;
  }
  end(...events) {
    this.send(...events).hasEnded = true;
    return this;
  }
  /** Ends the open connection by "reset", by "close", or by "silence", of which the relay is not told. */
  cut(how = "reset") {
    Object.assign(this.connection, { after: 0, how });
  }

  frame(index) {
    return encoder.encode(`id: ${index + 1}\n${encode([this.events[index]], this.input)}`);
  }

  /** Resolves once the relay has taken in all that it may have, and asks for more. */
  read() {
    return until(() => this.connection?.isWaiting && !this.#hasMore(this.connection));
  }

  #hasMore({ next, after }) {
    return next < this.events.length && after > 0;
  }

  // It polls, because a stream made inside a Durable Object cannot be written from the test's context.
  respond(lastId) {
    const connection = { next: lastId, after: Number.POSITIVE_INFINITY, ...this.cuts.shift() };
    this.connection = connection;
    const pull = async (stream) => {
      for (connection.isWaiting = true; !this.#hasMore(connection); await sleep(1)) {
        const how = connection.after === 0 ? connection.how : this.hasEnded && "close";
        if (connection.hungUp) return;
        if (how === "reset" || this.connection !== connection) return stream.error(new Error("reset"));
        if (how === "close") return stream.close();
      }
      if (connection.hungUp) return;
      connection.isWaiting = false;
      const bytes = this.frame(connection.next++).slice(0, connection.after);
      connection.after -= bytes.length;
      stream.enqueue(bytes);
    };
    const start = (stream) => stream.enqueue(encoder.encode(":\n\n"));
    const cancel = () => {
      connection.hungUp = true;
    };
    const body = new ReadableStream({ start, pull, cancel }, { highWaterMark: 0 });
    return new Response(body, { headers: RESUMABLE });
  }
}

/** Stands in for a service binding to an agent that keeps its runs, as the kits do. */
export class ResumableAgent {
  requests = [];
  runs = new Map();
  /** By method, what answers in the agent's place. If it gives nothing, the agent does answer. */
  instead = {};
  #queue = [];

  get methods() {
    return this.requests.map(({ method }) => method);
  }
  get input() {
    return this.requests.findLast(({ input }) => input).input;
  }

  hold() {
    this.#queue.push(new KeptRun());
    return this.#queue.at(-1);
  }
  reply(...events) {
    return this.hold().end(...events);
  }

  async fetch(request) {
    const { method, url } = request;
    const headers = Object.fromEntries(request.headers);
    const input = method === "POST" ? await request.json() : undefined;
    this.requests.push({ method, url, headers, input });
    const other = await this.instead[method]?.(headers, input);
    if (other) return other;
    if (input) {
      const kept = this.#queue.shift() ?? new KeptRun().end(run(say(`a${this.requests.length}`, "Hello.")));
      this.runs.set(input.runId ?? headers["relay-thread"], Object.assign(kept, { input }));
      return kept.respond(0);
    }
    const kept = this.runs.get(headers["relay-run"]) ?? this.runs.get(headers["relay-thread"]);
    if (!kept || kept.isStopped) return new Response(null, { status: 404 });
    if (method === "GET") return kept.respond(Number(headers["last-event-id"] ?? 0));
    kept.isStopped = true;
    return new Response(null, { status: 204 });
  }
}

/** A relay in front of a resumable agent. */
export async function startResumable({ agent: options, limits, ...config } = {}) {
  const agent = new ResumableAgent();
  const relay = await startRelay({
    agent: { service: agent, ...options },
    limits: { flushMs: 1, ...limits },
    ...config,
  });
  const thread = await threadObject(relay.client);
  return {
    ...relay,
    agent,
    thread,
    /** Starts run "r", whose agent has sent these events and will send more. */
    async begin(events, input = {}, client = relay.client) {
      const kept = agent.hold().send(...events);
      const stream = await client.start({ runId: "r", messages: [user("u1")], ...input });
      await kept.read();
      return { kept, stream };
    },
    /** Resets the thread once all that it has read is in its log. The next request wakes it. */
    async reset() {
      const reader = await relay.client.listen();
      await reader.until(({ cursor }) => cursor);
      await reader.hangUp();
      await thread.crash();
      return reader.cursor;
    },
  };
}
