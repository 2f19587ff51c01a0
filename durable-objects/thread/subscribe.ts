import type { Agent } from "../../src/config/agent.ts";
import type { Limits } from "../../src/config/limits.ts";
import { type Cursor, cursorExpired, invalidCursor } from "../../src/protocol/cursor.ts";
import type { Journal } from "./journal.ts";
import type { Lifecycle } from "./lifecycle.ts";
import type { RunRecord } from "./records.ts";
import { catchUpOverSocket, catchUpOverSse } from "./views.ts";

export interface Listening {
  /** Without one, the stream begins with a catch-up. */
  cursor: Cursor | undefined;
  /** Confines the stream to one run. */
  run: RunRecord | undefined;
  followUntil: number;
  overSocket: boolean;
}

/** Opens a stream of the thread's events, over either transport. */
export function subscribe(
  thread: Lifecycle,
  listening: Listening,
  agent: Agent | undefined,
  limits: Limits,
): Response {
  const { cursor, run, overSocket } = listening;
  const { journal } = thread;
  thread.live?.flush();
  const position = journal && cursor ? positionOf(cursor, journal) : (journal?.log.head ?? 0);
  const subscription = {
    after: Math.max(position, run?.startsAfter ?? 0),
    until: run?.endsAt ?? undefined,
    followUntil: run ? 0 : listening.followUntil,
  };
  const framing = cursor ? undefined : (run ?? journal?.latestRun);
  const response = overSocket
    ? thread.sockets.add(subscription, journal && framing && catchUpOverSocket(journal, framing, agent))
    : thread.subscribers.add(
        { ...subscription, preamble: journal && framing && catchUpOverSse(journal, framing, agent) },
        limits,
      );
  if (overSocket && !thread.live) thread.sockets.endBy(Date.now());
  return response;
}

function positionOf(cursor: Cursor, { header, log }: Journal): number {
  if (cursor.incarnation !== header.incarnation || cursor.position < log.floor) throw cursorExpired();
  if (cursor.position > log.head) throw invalidCursor();
  return cursor.position;
}
