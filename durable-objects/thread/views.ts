import { EventType, type Message } from "@ag-ui/core";
import { runInProgress } from "../../src/admission/admit.ts";
import type { Agent } from "../../src/config/agent.ts";
import { asPlainText } from "../../src/guard/plain-text.ts";
import { catchUp } from "../../src/protocol/catch-up.ts";
import { type Cursor, cursorExpired, formatCursor, invalidCursor } from "../../src/protocol/cursor.ts";
import type { TerminalEvent } from "../../src/protocol/events.ts";
import { catchUpFrames } from "../../src/protocol/sse.ts";
import type { Journal } from "./journal.ts";
import { revive } from "./parts.ts";
import type { RunRecord } from "./records.ts";

// Flush the journal before asking for a view, or it would show events that have no position yet.

export interface StreamStart {
  after: number;
  preamble?: Uint8Array;
}

/** Devices often reconnect together, and can then share one catch-up. */
const catchUps = new WeakMap<Journal, { key: string; bytes: WeakRef<Uint8Array> }>();

/** The body of `GET T`. */
export function threadView(journal: Journal, agent?: Agent): string {
  const { header, conversation, latestRun, ledger, log } = journal;
  return JSON.stringify({
    threadId: header.threadId,
    messages: presented(conversation.shown.messages, journal, agent),
    state: conversation.shown.state,
    run: latestRun && { runId: latestRun.runId, status: latestRun.status },
    interrupts: ledger.locks.map((lock) => lock.interrupt),
    cursor: formatCursor({ incarnation: header.incarnation, position: log.head }),
  });
}

export function startAtCursor({ header, log }: Journal, cursor: Cursor): StreamStart {
  if (cursor.incarnation !== header.incarnation || cursor.position < log.floor) throw cursorExpired();
  if (cursor.position > log.head) throw invalidCursor();
  return { after: cursor.position };
}

/** The thread as it is now, framed as `run`. */
export function startWithCatchUp(journal: Journal, run: RunRecord, agent: Agent | undefined): StreamStart {
  const { header, log, latestRun } = journal;
  // An ended run cannot frame a transcript that another is still writing.
  if (latestRun?.status === "running" && latestRun.runId !== run.runId) throw runInProgress(latestRun.runId);
  const key = `${log.head} ${run.runId}`;
  const known = catchUps.get(journal);
  let preamble = known?.key === key ? known.bytes.deref() : undefined;
  if (!preamble) {
    const terminal = run.endsAt === null ? undefined : revive<TerminalEvent>(log.lineAt(run.endsAt));
    const events = catchUp(journal.conversation, { ...run, threadId: header.threadId }, terminal).map(
      (event) =>
        event.type === EventType.MESSAGES_SNAPSHOT
          ? { ...event, messages: presented(event.messages, journal, agent) }
          : event,
    );
    preamble = new TextEncoder().encode(
      catchUpFrames(events, { incarnation: header.incarnation, position: log.head }),
    );
    catchUps.set(journal, { key, bytes: new WeakRef(preamble) });
  }
  return { after: log.head, preamble };
}

function presented(messages: readonly Message[], { ledger }: Journal, agent: Agent | undefined): Message[] {
  return agent?.plainText ? asPlainText(messages, ledger.accepted, agent) : [...messages];
}
