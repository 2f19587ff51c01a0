// All that the test knows of how the agent is served. Steps answer a run through its request's `reply`.
import { text } from "node:stream/consumers";
import { decodeJwt } from "jose";
import { listen } from "../../examples/demo/listen.ts";
import { relayAgentListener } from "../../src/agent/node/index.ts";
import { encode } from "../support/events.ts";
import { isResumableTrace } from "./vocabulary.ts";

const EVENT_STREAM = { "Content-Type": "text/event-stream" };

class Reply {
  bytesSent = 0;
  /** The response that the relay is reading. */
  connection;
  #input;

  constructor(connection, input) {
    this.connection = connection;
    this.#input = input;
  }

  send(...events) {
    const frames = encode(events, this.#input);
    this.bytesSent += Buffer.byteLength(frames);
    this.write(frames);
  }

  /** Resets the connection to the relay. */
  cut() {
    this.connection.socket.resetAndDestroy();
  }
}

/** From an agent with no kit, which the relay stops by hanging up. */
class PlainReply extends Reply {
  get isStopped() {
    return this.connection.destroyed;
  }

  write(frames) {
    if (!this.connection.headersSent) this.connection.writeHead(200, EVENT_STREAM);
    this.connection.write(frames);
  }

  end() {
    this.connection.end();
  }

  refuse(status, body) {
    this.connection.writeHead(status).end(body);
  }
}

/** From a handler in the TypeScript kit. Steps set its fields to disturb the relay's GETs and DELETEs. */
class ResumableReply extends Reply {
  /** How many of them have come, and how many more get 503. */
  asked = 0;
  refusals = 0;
  /** They reach a process that has restarted. */
  hasForgotten = false;
  replaysOtherBytes = false;
  answer = Promise.withResolvers();
  #signal;
  #body = new TransformStream();
  #writer = this.#body.writable.getWriter();
  #hasAnswered = false;

  constructor(connection, input, signal) {
    super(connection, input);
    this.#signal = signal;
  }

  get isStopped() {
    return this.#signal.aborted;
  }

  write(frames) {
    if (!this.#hasAnswered) this.answer.resolve(new Response(this.#body.readable, { headers: EVENT_STREAM }));
    this.#hasAnswered = true;
    // The kit cancels the body of a run that it stops.
    this.#writer.write(Buffer.from(frames)).catch(() => {});
  }

  end() {
    this.#writer.close().catch(() => {});
  }

  refuse(status, body) {
    this.answer.resolve(new Response(body, { status }));
  }

  cutInsideFrame() {
    this.connection.write('data: {"type":"TEXT_MESS');
    this.connection.socket.end();
  }
}

const traceIdOf = ({ traceparent }) => traceparent.split("-")[1];

function changeMarks(response) {
  const write = response.write.bind(response);
  response.write = (chunk, ...rest) =>
    write(Buffer.from(chunk).toString().replaceAll("mark-", "MARK-"), ...rest);
}

/**
 * Serves an agent that only hands over its requests, and says nothing until a step has it reply.
 * `replyTo` finds the reply that a run has been given, by its trace id.
 */
export function serveAgent(keys, onRequest, replyTo) {
  const connections = new Map();

  function take(headers, body, replyWith) {
    const input = JSON.parse(body);
    const traceId = traceIdOf(headers);
    const reply = replyWith(input);
    // No step would answer a second POST, and the relay would wait for it.
    if (replyTo(traceId)) reply.refuse(500, "Called twice.");
    const assertion = decodeJwt(headers["relay-assertion"]);
    onRequest({ method: "POST", traceId, assertion, headers, body, input, reply });
    return reply;
  }

  async function handler(request) {
    const headers = Object.fromEntries(request.headers);
    const connection = connections.get(traceIdOf(headers));
    const replyWith = (input) => new ResumableReply(connection, input, request.signal);
    return take(headers, await request.text(), replyWith).answer.promise;
  }

  const options = {
    keys,
    audience: "agui-relay:agent:resumable",
    resumable: true,
    rejoinSeconds: 3600,
    log() {},
  };
  const kit = relayAgentListener(handler, options);
  const restartedKit = relayAgentListener(handler, options);

  function rejoinOrStop(request, response, reply) {
    if (!reply) return kit(request, response);
    reply.asked++;
    if (reply.refusals-- > 0) return response.writeHead(503).end();
    if (request.method === "GET") reply.connection = response;
    if (reply.replaysOtherBytes) changeMarks(response);
    return (reply.hasForgotten ? restartedKit : kit)(request, response);
  }

  return listen(async (request, response) => {
    const { method, headers } = request;
    const traceId = traceIdOf(headers);
    if (method !== "POST") {
      onRequest({ method, traceId });
      if (isResumableTrace(traceId)) rejoinOrStop(request, response, replyTo(traceId));
      else response.writeHead(405).end();
    } else if (isResumableTrace(traceId)) {
      connections.set(traceId, response);
      response.on("close", () => connections.delete(traceId));
      kit(request, response);
    } else take(headers, await text(request), (input) => new PlainReply(response, input));
  });
}
