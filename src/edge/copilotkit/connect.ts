import { EventType } from "@ag-ui/core";
import { createParser } from "eventsource-parser";
import { isObject, member, parseJson } from "../../base/json.ts";
import { HEARTBEAT } from "../../protocol/framing.ts";
import { readJson } from "../body.ts";
import type { Exchange } from "../exchange.ts";
import { streamEvents } from "../services/runs.ts";
import { requireId } from "./fields.ts";

/** The one code for which CopilotKit ends a run in error without calling the app's `onError`. */
const QUIET_CODE = "abort";

/** The whole thread, then its live and queued runs. CopilotKit clears what it holds, so no cursor applies. */
export async function connect(exchange: Exchange): Promise<Response> {
  const { key } = exchange.agent();
  const body = await readJson(exchange.request, exchange.runtime.config.limits);
  const thread = { agent: key, threadId: requireId("threadId", member(body, "threadId")) };
  const response = await streamEvents(exchange, thread, { cursor: null, follow: false, throughQueue: true });
  if (!response.body) return response;
  const frames = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(quietPastFailure());
  return new Response(frames.pipeThrough(new TextEncoderStream()), response);
}

/**
 * A catch-up ends at the first frame that has an id. If that frame is a RUN_ERROR, the run failed before
 * this connection. A failure that comes later is news, and passes as it is. At most one frame is held.
 */
function quietPastFailure(): TransformStream<string, string> {
  let caughtUp = false;
  let frames = "";
  // No buffer limit: the frames are the relay's own, and `limits` bounds them.
  const parser = createParser({
    onComment() {
      frames += HEARTBEAT;
    },
    onEvent({ id, data }) {
      if (id === undefined) {
        frames += `data: ${data}\n\n`;
      } else {
        frames += `id: ${id}\ndata: ${caughtUp ? data : quieten(data)}\n\n`;
        caughtUp = true;
      }
    },
  });
  return new TransformStream({
    transform(text, controller): void {
      parser.feed(text);
      if (frames) controller.enqueue(frames);
      frames = "";
    },
  });
}

/** It stays a RUN_ERROR, since any other ending, or none, would read as success. */
function quieten(json: string): string {
  const event = parseJson(json);
  if (!isObject(event) || event.type !== EventType.RUN_ERROR) return json;
  const relay = { replayed: true, code: event.code };
  const metadata = { ...(isObject(event.metadata) ? event.metadata : {}), relay };
  return JSON.stringify({ ...event, code: QUIET_CODE, metadata });
}
