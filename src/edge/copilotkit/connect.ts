import { EventType } from "@ag-ui/core";
import { isObject, member, parseJson } from "../../base/json.ts";
import { readJson } from "../body.ts";
import type { Exchange } from "../exchange.ts";
import { requireId } from "./fields.ts";

/** The one code for which CopilotKit ends a run in error without calling the app's `onError`. */
const QUIET_CODE = "abort";

/** The whole thread, then the rest of its live run. CopilotKit clears what it holds, so no cursor applies. */
export async function connect(exchange: Exchange): Promise<Response> {
  exchange.agent();
  const body = await readJson(exchange.request, exchange.runtime.config.limits);
  const address = await exchange.address(requireId("threadId", member(body, "threadId")));
  const response = await exchange.askThread(address, { action: "events", cursor: null, follow: false });
  if (!response.ok || !response.body) return response;
  const frames = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(quietPastFailure());
  return new Response(frames.pipeThrough(new TextEncoderStream()), response);
}

/**
 * A catch-up ends at the first frame that has an id. If that frame is a RUN_ERROR, the run failed before
 * this connection. A failure that comes later is news, and passes as it is. At most one frame is held.
 */
function quietPastFailure(): TransformStream<string, string> {
  let caughtUp = false;
  let held = "";
  return new TransformStream({
    transform(text, controller): void {
      held += text;
      if (!text.includes("\n")) return;
      const frames = held.split("\n\n");
      held = frames.pop() ?? "";
      for (const frame of frames) {
        const endsCatchUp: boolean = !caughtUp && frame.startsWith("id: ");
        caughtUp ||= endsCatchUp;
        controller.enqueue(`${endsCatchUp ? quieten(frame) : frame}\n\n`);
      }
    },
  });
}

/** It stays a RUN_ERROR, since any other ending, or none, would read as success. */
function quieten(frame: string): string {
  const [idLine, json = ""] = frame.split("\ndata: ");
  const event = parseJson(json);
  if (!isObject(event) || event.type !== EventType.RUN_ERROR) return frame;
  const relay = { replayed: true, code: event.code };
  const metadata = { ...(isObject(event.metadata) ? event.metadata : {}), relay };
  return `${idLine}\ndata: ${JSON.stringify({ ...event, code: QUIET_CODE, metadata })}`;
}
