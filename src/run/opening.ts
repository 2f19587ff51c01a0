import { type Event, EventType, type Message } from "@ag-ui/core";
import type { Admission } from "../admission/admit.ts";
import type { Answer } from "../admission/approvals.ts";
import type { Rewind } from "../admission/rewind.ts";
import { isObject, jsonEqual, member } from "../base/json.ts";
import { type Agent, declaredTools, isGated } from "../config/agent.ts";
import type { Filters } from "../guard/filters.ts";
import { guardState } from "../guard/state.ts";
import { type RunLabel, runStarted } from "../protocol/catch-up.ts";
import { fingerprintOf } from "../protocol/history/rewound.ts";
import { cutOffCalls, NOT_APPROVED } from "../protocol/history/sound.ts";
import { type Ledger, type Lock, lockedCallIds } from "../protocol/ledger.ts";
import { restate } from "../protocol/snapshots.ts";
import { quotesHistory } from "../upstream/dialects/index.ts";
import {
  alignResults,
  type ConversationWriter,
  failCalls,
  removeStandIns,
  rewrite,
} from "./conversation-writer.ts";
import { addAllowedResults, allowedResultsFor } from "./decisions.ts";
import { InventedIds } from "./invented-ids.ts";
import { withdrawalOf } from "./withdrawals.ts";

export interface Opening {
  label: RunLabel;
  /** Random and unique to the run. Every id that the relay invents is derived from it. */
  seed: string;
  admission: Admission;
  agent: Agent;
  filters: Filters;
  clientState: unknown;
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
  if (admission.staleTranscript) updateStaleDevice(writer, admission.staleTranscript);
  recordState(writer, opening);
  const approvedFrontendCalls = answers.flatMap((answer) => showApprovedCall(writer, answer));

  const added = [...written, ...[...results, ...users].map(({ id }) => id)];
  const offeredTools = admission.tools.map((tool) => tool.name);
  const frontendTools = [...offeredTools, ...declaredTools(agent).map((tool) => tool.name)];
  const approved = answers.some(({ decision }) => decision === "approved");
  const newTurn = users.length > 0 || rewind !== undefined;
  const { messages } = writer.conversation.original;
  const answered = answers.flatMap(({ lock }) => (lock.origin === "relay" ? [] : lock.upstreamId));
  // A fresh upstream thread has raised no interrupt, and knows no message.
  const unacknowledged = branch ? [] : [...(admission.needsAgent ? [] : ledger.unacknowledged), ...answered];
  const resent = branch ? messages.map(({ id }) => id) : rewind?.kept ? [rewind.messageId] : [];
  const resumes = !branch && answered.length + ledger.unacknowledged.length > 0;
  const carriesPast = quotesHistory(agent) && (branch !== undefined || ledger.resendsUntilFinished);
  const cutOff = admission.needsAgent ? cutOffCalls(messages, resumes, ledger.cutOff) : ledger.cutOff;
  return {
    locks: [],
    spent: [
      ...ledger.spent,
      ...answers.map(({ lock, decision }) => ({
        id: lock.interrupt.id,
        runId: label.runId,
        origin: lock.origin,
        toolCallId: lock.toolCallId,
        ...(lock.batch && { batch: lockedCallIds(lock) }),
        ...((lock.alsoAsked || lock.parallel) && { alsoLegacy: true as const }),
        ...(decision === "denied" || decision === "cancelled" ? { refused: true } : {}),
      })),
    ],
    interruptedRun: branch ? null : ledger.interruptedRun,
    allowedResults: branch ? [] : addAllowedResults(ledger.allowedResults, allowedResults),
    unacknowledged,
    withdrawals: [
      ...(ledger.withdrawals ?? []).filter(({ id }) => !answered.includes(id)),
      ...answers.flatMap(({ lock }) => withdrawalOf(lock)),
    ].filter(({ id }) => unacknowledged.includes(id)),
    undelivered: [...new Set([...ledger.undelivered, ...added, ...resent])],
    ...((agent.forgetsUnfinishedRuns || carriesPast) && { resendsUntilFinished: true }),
    approvedCalls: answers.flatMap(({ lock, decision }) =>
      decision === "approved" && !lock.withheld ? lockedCallIds(lock) : [],
    ),
    approvedInTurn: approved ? label.runId : newTurn ? null : ledger.approvedInTurn,
    accepted: [...ledger.accepted, ...added].filter((id) => writer.conversation.original.message(id)),
    rewound: [...new Set([...ledger.rewound, ...rewound.map(({ id }) => id)])],
    rewoundFingerprints: [...ledger.rewoundFingerprints, ...rewound.map(fingerprintOf)],
    callNames: ledger.callNames.filter(([id]) => writer.conversation.original.call(id)),
    pendingCalls: [...(admission.needsAgent ? [] : unanswered), ...approvedFrontendCalls],
    offeredTools: admission.needsAgent ? offeredTools : [...new Set([...ledger.offeredTools, ...offeredTools])],
    cutOff: cutOff.filter((id) => branch || !answers.some(({ lock }) => lock.toolCallId === id)),
    summary: branch ? null : ledger.summary,
    upstreamBranches: branch ? [...ledger.upstreamBranches, branch] : ledger.upstreamBranches,
    withheldTools: [...new Set([...ledger.withheldTools, ...frontendTools])].filter((tool) =>
      isGated(agent, tool),
    ),
  };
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
  started.metadata = { ...started.metadata, relay: { dropped: admission.dropped.named } };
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
function updateStaleDevice(writer: ConversationWriter, stale: readonly Message[]): void {
  const { messages } = writer.conversation.shown;
  if (jsonEqual(stale, messages)) return;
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
  if (![snapshot, shown.state, clientState].every(isEmpty))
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
