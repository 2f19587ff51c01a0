import type { IncomingMessage, ServerResponse } from "node:http";
import { createRequestListener, sendResponse } from "@remix-run/node-fetch-server";
import { member } from "../../base/json.ts";
import { THREAD_HEADER } from "../../protocol/assertion.ts";
import { bodyAlreadyRead } from "../body.ts";
import type { RelayAgentOptions } from "../options.ts";
import { refuse, warn } from "../refusal.ts";
import { relayAgent } from "../relay-agent.ts";
import { ReaderDropped } from "../resumable-run.ts";

/**
 * `relayAgent` as a listener for `node:http`, or for Express's `app.all`, ahead of any body parser.
 *
 * @example
 * createServer(relayAgentListener(handler, { keys, audience })).listen(8000);
 */
export function relayAgentListener(
  handler: (request: Request) => Response | Promise<Response>,
  options: RelayAgentOptions,
): (request: IncomingMessage, response: ServerResponse) => void {
  const { log = warn, resumable } = options;
  const listener = createRequestListener(
    relayAgent((request) => handler(request), options),
    {
      onError(error) {
        if (!(error instanceof ReaderDropped)) console.error(error);
      },
    },
  );
  let hasWarned = false;
  return (request, response) => {
    if (request.readableDidRead) return sendResponse(response, refuse(bodyAlreadyRead(), log));
    if (resumable === undefined && request.method === "POST" && isRoutedWithoutDelete(request)) {
      // Without this header a hang-up stops the run, which is the only way left to cancel it.
      delete request.headers[THREAD_HEADER.toLowerCase()];
      if (!hasWarned)
        log("Runs cannot be rejoined, since this route takes no DELETE. Use app.all, or set resumable.");
      hasWarned = true;
    }
    return listener(request, response);
  };
}

/** Express puts the matched route on the request. */
function isRoutedWithoutDelete(request: IncomingMessage): boolean {
  const methods = member(member(request, "route"), "methods");
  return methods !== undefined && !member(methods, "_all") && !member(methods, "delete");
}
