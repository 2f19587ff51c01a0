import { type Event, EventType, type Message } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import type { Answer } from "../admission/answers/judge.ts";
import type { Rewind } from "../admission/rewind.ts";
import { isObject, jsonEqual, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import type { Filters } from "../guard/filters.ts";
import { guardState } from "../guard/state.ts";
import { type RunLabel, runStarted } from "../protocol/catch-up.ts";
import { NOT_APPROVED } from "../protocol/history/sound.ts";
import type { Ledger, Lock } from "../protocol/ledger.ts";
import { restate } from "../protocol/snapshots.ts";
import {
  alignResults,
  type ConversationWriter,
  failCalls,
  removeStandIns,
  rewrite,
} from "./conversation-writer.ts";
import { allowedResultsFor } from "./decisions.ts";
import { InventedIds } from "./invented-ids.ts";
import { runOpened } from "./ledger-transitions.ts";

export interface Opening {
  label: RunLabel;
  /** Random and unique to the run. Every id that the relay invents is derived from it. */
  seed: string;
  admission: Admission;
  agent: Agent;
  filters: Filters;
  clientState: unknown;
  /** The client's transcript, if it must be sent a snapshot for the sake of its files' URLs alone. */
  messagesWithoutUrls?: readonly Message[] | undefined;
  /** The fresh upstream thread id that this run moves to, if it does. */
  branch: string | undefined;
}

/** Writes everything that comes before the agent's first event, and returns the ledger with its locks spent. */
export function openRun(writer: ConversationWriter, ledger: Ledger, opening: Opening): Ledger {
  const { label, admission, agent, branch } = opening;
  const { answers, results, users, rewind } = admission;
  const ids = new InventedIds(opening.seed, "opening");
  const allowedResults = answers.flatMap((answer) => allowedResultsFor(answer, writer.conversation, ledger));

  recordStart(writer, opening);
  for (const event of admission.imported?.original ?? []) writer.remember(event);
  for (const event of admission.imported?.shown ?? []) writer.show(event);
  removeStandIns(writer, results);
  const rewound = rewind ? recordRewind(writer, rewind, users) : [];
  // A call that the rewind removed is owed no result, and must not be restored in order to get one.
  const remains = (callId: string | undefined): boolean =>
    !rewind || writer.conversation.unansweredCalls.some(({ id }) => id === callId);
  const unanswered = ledger.pendingCalls.filter(
    (id) => remains(id) && !results.some((result) => result.toolCallId === id),
  );
  const refused = answers.filter(
    ({ lock, decision }) => lock.withheld && decision !== "approved" && remains(lock.toolCallId),
  );
  for (const { lock } of refused) restoreOriginalCall(writer, lock);
  const written = [
    ...failCalls(
      writer,
      ids,
      admission.needsAgent ? unanswered.map((id) => ({ id })) : [],
      "The app sent no result.",
    ),
    ...failCalls(
      writer,
      ids,
      refused.map(({ lock }) => ({ id: lock.toolCallId ?? "" })),
      NOT_APPROVED,
    ),
  ];
  alignResults(writer);
  const { staleTranscript } = admission;
  if (opening.messagesWithoutUrls) updateDevice(writer, opening.messagesWithoutUrls);
  else if (admission.restates) updateDevice(writer, staleTranscript ?? writer.conversation.shown.messages);
  else if (staleTranscript && !jsonEqual(staleTranscript, writer.conversation.shown.messages))
    updateDevice(writer, staleTranscript);
  recordState(writer, opening);
  const approvedFrontendCalls = answers.flatMap((answer) => showApprovedCall(writer, answer));

  const importedUsers = admission.imported
    ? writer.conversation.original.messages.filter(({ role }) => role === "user")
    : [];

  return runOpened(ledger, {
    runId: label.runId,
    agent,
    admission,
    branch,
    original: writer.conversation.original,
    added: [...written, ...[...results, ...users, ...importedUsers].map(({ id }) => id)],
    rewound,
    allowedResults,
    pendingCalls: [...(admission.needsAgent ? [] : unanswered), ...approvedFrontendCalls],
  });
}

function recordStart(writer: ConversationWriter, { label, admission }: Opening): void {
  const { threadId, runId } = label;
  const started = runStarted(label);
  started.input = {
    threadId,
    runId,
    messages: [...admission.results, ...admission.users],
    tools: [],
    context: [],
  };
  started.metadata = {
    ...started.metadata,
    relay: { ...started.metadata?.relay, dropped: admission.dropped.named },
  };
  writer.remember(started);
  writer.show(started);
}

/** Returns the messages it removed. */
function recordRewind(writer: ConversationWriter, { messageId, kept }: Rewind, users: Message[]): Message[] {
  const { original, shown } = writer.conversation;
  const before = [...original.messages, ...shown.messages.filter(({ id }) => !original.message(id))];
  rewrite(writer, (messages) => {
    const cut = messages.findIndex(({ id }) => id === messageId);
    return [...messages.slice(0, cut), ...(kept ? [kept] : []), ...users];
  });
  return before.filter(({ id }) => !original.message(id));
}

/** The same snapshots reach every device, so they must suit the stale one and the current ones alike. */
function updateDevice(writer: ConversationWriter, stale: readonly Message[]): void {
  const { messages } = writer.conversation.shown;
  const staleIds = new Set(stale.map(({ id }) => id));
  const onDevice = [...stale, ...messages.filter(({ id }) => !staleIds.has(id))];
  for (const snapshot of restate(onDevice, messages)) writer.show(snapshot);
}

function recordState(writer: ConversationWriter, { admission, filters, clientState, branch }: Opening): void {
  const { original, shown } = writer.conversation;
  if (admission.state) writer.remember({ type: EventType.STATE_SNAPSHOT, snapshot: admission.state });
  // Graph agents keep a copy of the conversation in their state, which would undo the rewind.
  if (branch && isObject(original.state) && original.state.messages && !member(shown.state, "messages")) {
    const { messages: _rewound, ...snapshot } = original.state;
    writer.remember({ type: EventType.STATE_SNAPSHOT, snapshot });
  }
  const snapshot = guardState(original.state, filters);
  const isEmpty = (state: unknown): boolean =>
    state === undefined || (isObject(state) && Object.keys(state).length === 0);
  if (admission.restates || ![snapshot, shown.state, clientState].every(isEmpty))
    writer.show({ type: EventType.STATE_SNAPSHOT, snapshot });
}

/** Shows an approved frontend call, exactly as it was approved. Returns its id. */
function showApprovedCall(writer: ConversationWriter, { lock, decision, edits }: Answer): string[] {
  const editedArgs = edits?.[0];
  if (!lock.withheld || decision !== "approved" || lock.toolCallId === undefined) return [];
  restoreOriginalCall(writer, lock);
  const parentMessageId = writer.conversation.original.call(lock.toolCallId)?.holder.id;
  for (const event of callEvents(lock, parentMessageId, editedArgs)) {
    if (editedArgs) writer.remember(event);
    writer.show(event);
  }
  return [lock.toolCallId];
}

/** With no originals kept, the lock holds the only copy of a withheld call. */
function restoreOriginalCall(writer: ConversationWriter, lock: Lock): void {
  if (writer.conversation.original.call(lock.toolCallId ?? "")) return;
  for (const event of callEvents(lock, undefined, undefined)) writer.remember(event);
}

function callEvents(
  { tool, toolCallId }: Lock,
  parentMessageId: string | undefined,
  editedArgs: unknown,
): Event[] {
  if (!tool || toolCallId === undefined) return [];
  return [
    { type: EventType.TOOL_CALL_START, toolCallId, toolCallName: tool.name, parentMessageId },
    {
      type: EventType.TOOL_CALL_ARGS,
      toolCallId,
      delta: editedArgs ? JSON.stringify(editedArgs) : tool.arguments || "{}",
    },
    { type: EventType.TOOL_CALL_END, toolCallId },
  ];
}
