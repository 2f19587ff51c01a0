// All that the test knows of how the agent is served. Steps answer a run through its request's `reply`.
import { text } from "node:stream/consumers";
import { decodeJwt } from "jose";
import { listen } from "../../examples/demo/listen.ts";
import { encode } from "../support/events.ts";

class Reply {
  bytesSent = 0;
  #response;
  #input;

  constructor(response, input) {
    this.#response = response;
    this.#input = input;
  }

  /** Whether the relay has told the agent to stop, which it does by hanging up. */
  get isStopped() {
    return this.#response.destroyed;
  }

  send(...events) {
    if (!this.#response.headersSent) this.#response.writeHead(200, { "Content-Type": "text/event-stream" });
    const frames = encode(events, this.#input);
    this.bytesSent += Buffer.byteLength(frames);
    this.#response.write(frames);
  }

  end() {
    this.#response.end();
  }

  /** Resets the connection to the relay. */
  cut() {
    this.#response.socket.resetAndDestroy();
  }

  refuse(status, body) {
    this.#response.writeHead(status).end(body);
  }
}

/** Serves an agent that only hands over its requests, and says nothing until a step has it reply. */
export function serveAgent(onRequest) {
  return listen(async (request, response) => {
    const body = await text(request);
    const { headers } = request;
    const input = JSON.parse(body);
    const traceId = headers.traceparent.split("-")[1];
    const assertion = decodeJwt(headers["relay-assertion"]);
    onRequest({ traceId, assertion, headers, body, input, reply: new Reply(response, input) });
  });
}
