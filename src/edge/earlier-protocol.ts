import type { Event } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import { downgrade } from "../protocol/downgrade.ts";
import type { Exchange } from "./exchange.ts";
import { type Rewrite, rewriteFrames } from "./rewrite-frames.ts";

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

/** Events are held until one has an id, so that a catch-up is rewritten whole. A run that ended in the queue has no id. */
function downgraded(response: Response): Response {
  const held: Event[] = [];
  const release = (): string[] => downgrade(held.splice(0)).map((event) => JSON.stringify(event));
  const rewrite: Rewrite = (data, hasId) => {
    held.push(JSON.parse(data));
    return hasId ? release() : [];
  };
  return rewriteFrames(response, rewrite, release);
}
