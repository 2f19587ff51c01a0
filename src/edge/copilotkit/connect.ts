import { type Event, EventType } from "@ag-ui/core";
import { RelayError } from "../../base/errors.ts";
import { member } from "../../base/json.ts";
import type { Exchange } from "../exchange.ts";
import { type Rewrite, rewriteFrames } from "../rewrite-frames.ts";
import { streamEvents } from "../services/runs.ts";
import { withSurfaces } from "./drawing.ts";
import { requireId } from "./fields.ts";
import { outcomeFor } from "./interrupts.ts";

/** The one code for which CopilotKit ends a run in error without calling the app's `onError`. */
const QUIET_CODE = "abort";

/**
 * The whole thread, then its live and queued runs. CopilotKit clears what it holds, so `Last-Event-ID` does not
 * apply. `reconnectAgents` gives a `cursor` in the body, to go on with a stream that was cut.
 */
export async function connect(exchange: Exchange): Promise<Response> {
  const agent = exchange.agent();
  const body = await exchange.json();
  const thread = { agent: agent.key, threadId: requireId("threadId", member(body, "threadId")) };
  const cursor = member(body, "cursor") ?? null;
  if (cursor !== null && typeof cursor !== "string")
    throw new RelayError("invalid_cursor", "Give cursor as a string, or leave it out.");
  const events = await streamEvents(exchange, thread, { cursor, follow: false, throughQueue: true });
  return withSurfaces(exchange, thread, body, cursor ? events : rewriteFrames(events, catchUpEnding()));
}

/** If a catch-up ends with a run's last event, that run ended before this connection. Later events are news. */
function catchUpEnding(): Rewrite {
  let isCaughtUp = false;
  return (data, hasId) => {
    if (isCaughtUp || !hasId) return [data];
    isCaughtUp = true;
    return [JSON.stringify(asPast(JSON.parse(data)))];
  };
}

function asPast(event: Event): Event {
  if (event.type === EventType.RUN_FINISHED && event.outcome?.type === "interrupt")
    return { ...event, outcome: outcomeFor(event.outcome.interrupts) };
  if (event.type !== EventType.RUN_ERROR) return event;
  // It stays a RUN_ERROR, since any other ending, or none, would read as success.
  const relay = { replayed: true, code: event.code };
  return { ...event, code: QUIET_CODE, metadata: { ...event.metadata, relay } };
}
