import { type Event, EventType, type Message } from "@ag-ui/core";
import { runInProgress } from "../../src/admission/admit.ts";
import { NOTICE_ID_PREFIX } from "../../src/admission/messages.ts";
import { encodePieces, jsonChars, writeJson } from "../../src/base/json-text.ts";
import type { Agent } from "../../src/config/agent.ts";
import { MAX_FRAME_CHARS } from "../../src/config/limits.ts";
import { asPlainText } from "../../src/guard/plain-text.ts";
import { catchUp, runCancelled, runStarted } from "../../src/protocol/catch-up.ts";
import { type Cursor, formatCursor } from "../../src/protocol/cursor.ts";
import { errorOf, type TerminalEvent } from "../../src/protocol/events.ts";
import { socketMessage, wholeFrames } from "../../src/protocol/framing.ts";
import { type Ledger, unansweredInterrupts } from "../../src/protocol/ledger.ts";
import { restate } from "../../src/protocol/snapshots.ts";
import { isPending } from "../../src/protocol/stored-answers.ts";
import { allDecisions, storedDecisions } from "../../src/run/approval-views.ts";
import type { ThreadInterrupts } from "../../src/wire/approvals.ts";
import type { RunSummary } from "../../src/wire/runs.ts";
import type { StoredRuns } from "../contracts.ts";
import { revive } from "./parts.ts";
import { queuedMessages, sentTranscript } from "./queued-runs.ts";
import type { RunRecord, StartedRun, UnstartedRun } from "./records.ts";
import type { ThreadStore } from "./store.ts";

// Flush the store before asking for a view, or it would show events that have no position yet.

/** Events that a stream begins with. They stand or fall together. */
export interface Preamble {
  overSse(): Uint8Array;
  overSocket(): string;
}

type Shared = WeakMap<ThreadStore, { key: string; ledger: Ledger; bytes: WeakRef<Uint8Array> }>;

/** Devices often ask together, and can then share one copy. */
const catchUps: Shared = new WeakMap();
const threadViews: Shared = new WeakMap();

/** The body of `GET T`, or of an export. */
export function threadView(store: ThreadStore, agent?: Agent, exported?: { originals: boolean }): object {
  const { header, conversation, latestRun } = store;
  return {
    threadId: header.threadId,
    messages: presented(conversation.shown.messages, store, agent),
    state: conversation.shown.state,
    run: latestRun && { runId: latestRun.runId, status: latestRun.status },
    ...interruptsView(store),
    queued: queuedMessages(store),
    cursor: formatCursor(headOf(store)),
    ...(exported && {
      files: store.files.list().flatMap(({ id, mimeType, bytes }) => (id ? { id, mimeType, bytes } : [])),
    }),
    ...(exported?.originals && {
      originals: { messages: conversation.original.messages, state: conversation.original.state },
    }),
  };
}

/** The body of `GET T/interrupts`. */
export function interruptsView({ header, ledger }: ThreadStore): ThreadInterrupts {
  return { interrupts: unansweredInterrupts(ledger), decisions: allDecisions(header, ledger) };
}

export function threadViewBytes(store: ThreadStore, agent: Agent | undefined): Uint8Array {
  return share(threadViews, store, store.latestRun, () =>
    encodePieces((write) => writeJson(threadView(store, agent), 2, write)),
  );
}

/** The answer to `GET T/runs`. */
export function runsView(store: ThreadStore, before: number | null, limit: number): StoredRuns {
  const runs = store.runsBefore(before, limit + 1);
  const last = runs.length > limit ? runs[limit - 1] : undefined;
  return { runs: runs.slice(0, limit).map((run) => summaryOf(run, store)), next: last?.number ?? null };
}

/** The thread as it is now, framed as `run`. `isStock` if the client knows nothing of the relay's metadata. */
export function catchUpOf(
  store: ThreadStore,
  run: StartedRun,
  agent: Agent | undefined,
  isStock: boolean,
): Preamble {
  const { latestRun } = store;
  // An ended run cannot frame a transcript that another is still writing.
  if (latestRun?.status === "running" && latestRun.runId !== run.runId)
    throw runInProgress(latestRun.runId, true);
  const events = (): Event[] => {
    const terminal = terminalOf(run, store);
    return catchUpEvents(
      store,
      run,
      run.runId === latestRun?.runId ? afterAnswers(terminal, store) : terminal,
      agent,
    );
  };
  if (isStock && store.ledger.answers.some(isPending))
    return preambleOf(() => withNotice(events(), store), headOf(store));
  return {
    ...preambleOf(events, headOf(store)),
    overSse: () => share(catchUps, store, run, () => wholeFrames(events(), headOf(store))),
  };
}

/**
 * The stream of a queued run that cannot start until the user or approvers have answered. It is the thread as it is now, and
 * ends with the question, so that a stock client asks it. The run stays queued.
 */
export function questionAhead(store: ThreadStore, run: UnstartedRun, agent: Agent | undefined): Preamble {
  const { locks, pendingCalls } = store.ledger;
  const terminal: TerminalEvent = {
    type: EventType.RUN_FINISHED,
    threadId: store.header.threadId,
    runId: run.runId,
    outcome:
      locks.length > 0
        ? { type: "interrupt", interrupts: locks.map((lock) => lock.interrupt) }
        : { type: "success", pendingToolCallIds: pendingCalls },
    metadata: { relay: { status: "queued" } },
  };
  return preambleOf(() => {
    const { job } = store.queuedJob(run.runId);
    const caughtUp = catchUpEvents(store, run, afterAnswers(terminal, store), agent);
    const events = sentTranscript(job) ? withNotice(caughtUp, store) : caughtUp;
    const last = events.findLast((event) => event.type === EventType.MESSAGES_SNAPSHOT);
    if (!last || !sentTranscript(job)) return events;
    // Such a client shows the queued messages as sent. They must stay, and move below what the run ahead added.
    const messages = [...last.messages, ...queuedMessages(store).flatMap((queued) => queued.messages)];
    // The run ahead may have filled the thread since, and the question matters more than they do.
    if (jsonChars(messages) > MAX_FRAME_CHARS) return events;
    return events.flatMap((event) => (event === last ? restate(job.input.messages, messages) : event));
  }, headOf(store));
}

/** The end of the run that raised the open interrupts, less those that have an answer, so that none is asked again. */
function afterAnswers(
  terminal: TerminalEvent | undefined,
  { header, ledger }: ThreadStore,
): TerminalEvent | undefined {
  if (terminal?.type !== EventType.RUN_FINISHED || ledger.answers.length === 0) return terminal;
  const interrupts = unansweredInterrupts(ledger);
  const relay = { ...terminal.metadata?.relay, decisions: storedDecisions(header, ledger) };
  return {
    ...terminal,
    outcome:
      interrupts.length > 0 ? { type: "interrupt", interrupts } : { type: "success", pendingToolCallIds: [] },
    metadata: { ...terminal.metadata, relay },
  };
}

/** A stock client would otherwise show nothing at all after the user's yes. The next snapshot takes this away. */
function withNotice(events: Event[], { ledger, log }: ThreadStore): Event[] {
  const delta = ledger.answers.find(isPending)?.request?.notice;
  if (!delta) return events;
  const messageId = `${NOTICE_ID_PREFIX}${log.head}`;
  return events.toSpliced(
    -1,
    0,
    { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant" },
    { type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta },
    { type: EventType.TEXT_MESSAGE_END, messageId },
  );
}

/** The stream of a run that was cancelled or refused in the queue. It is not in the log, so it has no position. */
export function endOfUnstarted(
  { header: { threadId } }: ThreadStore,
  run: UnstartedRun,
  id?: Cursor,
): Preamble {
  const label = { threadId, runId: run.runId, traceId: run.traceId };
  const terminal: TerminalEvent = run.error ? { type: EventType.RUN_ERROR, ...run.error } : runCancelled(label);
  return preambleOf(() => [runStarted(label), terminal], id);
}

function preambleOf(events: () => Event[], cursor: Cursor | undefined): Preamble {
  return {
    overSse: () => wholeFrames(events(), cursor),
    overSocket: () =>
      socketMessage(
        events().map((event) => JSON.stringify(event)),
        cursor,
      ),
  };
}

function share(
  shared: Shared,
  store: ThreadStore,
  run: RunRecord | undefined,
  write: () => Uint8Array,
): Uint8Array {
  const key = JSON.stringify([store.log.head, run?.runId, ...store.state.queue.map(({ runId }) => runId)]);
  const known = shared.get(store);
  const bytes = (known?.key === key && known.ledger === store.ledger && known.bytes.deref()) || write();
  shared.set(store, { key, ledger: store.ledger, bytes: new WeakRef(bytes) });
  return bytes;
}

function catchUpEvents(
  store: ThreadStore,
  { runId, traceId, actor }: RunRecord,
  terminal: TerminalEvent | undefined,
  agent: Agent | undefined,
): Event[] {
  const queued = queuedMessages(store);
  return catchUp(store.conversation, { threadId: store.header.threadId, runId, traceId, actor }, terminal).map(
    (event) => {
      if (event.type === EventType.RUN_STARTED && queued.length > 0)
        return { ...event, metadata: { ...event.metadata, relay: { ...event.metadata?.relay, queued } } };
      return event.type === EventType.MESSAGES_SNAPSHOT
        ? { ...event, messages: presented(event.messages, store, agent) }
        : event;
    },
  );
}

/** Once the log has lost a run's last event, its record still says how it ended. */
function terminalOf(run: StartedRun, { header, log, ledger }: ThreadStore): TerminalEvent | undefined {
  const { runId, status, endsAt, error } = run;
  if (endsAt === null) return undefined;
  if (endsAt > log.floor) return revive(log.lineAt(endsAt));
  if (status === "failed")
    return {
      type: EventType.RUN_ERROR,
      message: "This run failed. The thread's log no longer holds why.",
      ...error,
    };
  if (status === "cancelled") return runCancelled({ threadId: header.threadId, runId });
  const finished = { type: EventType.RUN_FINISHED, threadId: header.threadId, runId } as const;
  // A later run has settled its own interrupts, so only those that wait now can be shown.
  const interrupts = status === "interrupted" ? ledger.locks.map((lock) => lock.interrupt) : [];
  return interrupts.length > 0 ? { ...finished, outcome: { type: "interrupt", interrupts } } : finished;
}

function summaryOf(run: RunRecord, store: ThreadStore): RunSummary {
  const { runId, status, startedAt, endedAt, traceId, messageIds, actor } = run;
  const started = run.startedAt === null ? undefined : run;
  // Format 1 kept a run's error and usage only in the log.
  const terminal = started && endedAt === undefined ? terminalOf(started, store) : undefined;
  return {
    runId,
    status,
    startedAt: startedAt === null ? null : new Date(startedAt).toISOString(),
    endedAt: endedAt === undefined ? null : new Date(endedAt).toISOString(),
    error: terminal ? errorOf(terminal) : (run.error ?? null),
    usage: started?.usage ?? terminal?.usage ?? [],
    estimatedTokens: started?.estimatedTokens,
    traceId,
    actor,
    messageIds: started?.addedIds ?? messageIds,
    rewindTo: started?.rewindTo,
    decisions: started?.decisions ?? [],
    subagents: started?.subagents ?? [],
  };
}

function headOf({ header, log }: ThreadStore): Cursor {
  return { incarnation: header.incarnation, position: log.head };
}

function presented(messages: readonly Message[], { ledger }: ThreadStore, agent: Agent | undefined): Message[] {
  return agent?.plainText ? asPlainText(messages, ledger.accepted, agent) : [...messages];
}
