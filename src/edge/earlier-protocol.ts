import type { Event } from "@ag-ui/core";
import { createParser } from "eventsource-parser";
import { RelayError } from "../base/errors.ts";
import { downgrade } from "../protocol/downgrade.ts";
import { HEARTBEAT } from "../protocol/framing.ts";
import type { Exchange } from "./exchange.ts";

type Handler = (exchange: Exchange) => Promise<Response>;

/** Gives a route's events in the form of AG-UI 0.x, if the request asks with `?protocol=0`. */
export function inAskedProtocol(handle: Handler): Handler {
  return (exchange) => {
    const asked = exchange.query.get("protocol") ?? "1";
    if (asked === "1") return handle(exchange);
    if (asked !== "0") throw new RelayError("invalid_input", "?protocol must be 0 or 1.");
    if (exchange.request.headers.has("Upgrade"))
      throw new RelayError("invalid_input", "?protocol=0 is served over SSE, not over a WebSocket.");
    return handle(exchange).then(downgraded);
  };
}

function downgraded(response: Response): Response {
  if (!response.body || !response.headers.get("Content-Type")?.includes("text/event-stream")) return response;
  const frames = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(downgradeFrames());
  return new Response(frames.pipeThrough(new TextEncoderStream()), response);
}

/** Events are held until one has an id, so that a catch-up is rewritten whole and its id stays on its last frame. */
function downgradeFrames(): TransformStream<string, string> {
  let output: TransformStreamDefaultController<string>;
  let held: Event[] = [];
  function release(id?: string): void {
    const events = downgrade(held);
    held = [];
    for (const [index, event] of events.entries()) {
      const cursor = id && index === events.length - 1 ? `id: ${id}\n` : "";
      output.enqueue(`${cursor}data: ${JSON.stringify(event)}\n\n`);
    }
  }
  // No buffer limit: the frames are the relay's own, and `limits` bounds them.
  const parser = createParser({
    onComment: () => output.enqueue(HEARTBEAT),
    onEvent({ id, data }) {
      held.push(JSON.parse(data));
      if (id) release(id);
    },
  });
  return new TransformStream({
    start(controller): void {
      output = controller;
    },
    transform: (text) => parser.feed(text),
    // A run that ended in the queue has no id at all.
    flush: () => release(),
  });
}
