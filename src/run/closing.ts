import { EventType, type RunFinishedEvent, type ToolCall } from "@ag-ui/core";
import { quote, RunFailure } from "../base/errors.ts";
import { schemaViolation } from "../base/json-schema.ts";
import { type Agent, declaredTools, isGated } from "../config/agent.ts";
import type { Filters } from "../guard/filters.ts";
import { parseArguments } from "../protocol/assertion.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { TerminalEvent } from "../protocol/events.ts";
import type { Ledger, LegacyInterrupt } from "../protocol/ledger.ts";
import type { SubagentSummary } from "../protocol/subagents.ts";
import { type ConversationWriter, failCalls } from "./conversation-writer.ts";
import type { InventedIds } from "./invented-ids.ts";
import { type RunAbandoned, type RunCompleted, runAbandoned, runCompleted } from "./ledger-transitions.ts";
import { type Contradiction, raiseLocks } from "./locks.ts";
import { askAboutPaused } from "./paused-calls.ts";

/** A run's end, worked out but not yet logged. */
export interface Closing {
  terminal: TerminalEvent;
  ledger: Ledger;
  /** The run's subagents, as clients were shown them. */
  subagents: SubagentSummary[];
  /** Tools that ran inside the agent, or may have, and whose result never came. */
  toolsInFlight: string[];
  /** Frontend tools that the agent called though it may not, or with arguments that break their schema. */
  toolsMiscalled: string[];
  contradictions?: Contradiction[];
}

function isFrontend(call: ToolCall, ledger: Ledger): boolean {
  return ledger.offeredTools.includes(call.function.name) || ledger.pendingCalls.includes(call.id);
}

/** Calls that may yet get a result. */
function waitingCalls(conversation: Conversation, { cutOff }: Pick<Ledger, "cutOff">): ToolCall[] {
  return conversation.unansweredCalls.filter(({ id }) => !cutOff.includes(id));
}

/** Calls made or approved in this run that neither the client nor an interrupt is expected to answer. */
export function serverCallsInFlight(
  conversation: Conversation,
  ledger: Ledger,
  finish?: RunFinishedEvent,
): ToolCall[] {
  if (finish?.outcome?.type === "interrupt") return [];
  const named = finish?.outcome?.type === "success" ? finish.outcome.pendingToolCallIds : undefined;
  const approved = conversation.unansweredCalls.filter(({ id }) => ledger.approvedCalls.includes(id));
  const calls = new Set([...conversation.callsInFlight, ...approved]);
  return [...calls].filter((call) => !isFrontend(call, ledger) && !named?.includes(call.id));
}

export interface Abandonment extends Pick<RunAbandoned, "observed" | "agentResponded"> {
  terminal: TerminalEvent;
  ids: InventedIds;
}

/** Closes a run that was cancelled or failed. */
export function abandonRun(
  writer: ConversationWriter,
  ledger: Ledger,
  { terminal, observed, agentResponded, ids }: Abandonment,
): Closing {
  const { conversation } = writer;
  const failed = terminal.type === EventType.RUN_ERROR;
  const toolsInFlight = serverCallsInFlight(conversation, ledger).map((call) => call.function.name);
  const frontend = waitingCalls(conversation, ledger).filter((call) => isFrontend(call, ledger));
  const written = failCalls(
    writer,
    ids,
    frontend,
    `The run ${failed ? "failed" : "was cancelled"} before this call could run.`,
  );
  // After an error nothing need be closed, and an end would claim that the item is complete.
  if (!failed) for (const closer of conversation.open.closers("cancelled")) writer.show(closer);
  return {
    terminal,
    ledger: runAbandoned(ledger, { observed, agentResponded, written }),
    subagents: conversation.subagents.summaries(),
    toolsInFlight,
    toolsMiscalled: [],
  };
}

export interface Completion
  extends Pick<RunCompleted, "observed" | "upstreamRunId" | "agentResponded" | "delivered"> {
  /** Guarded, and with the client's ids. Its outcome is still the agent's. */
  finish: RunFinishedEvent;
  legacyInterrupts: readonly LegacyInterrupt[];
  forbiddenTools: readonly string[];
  agent: Agent;
  filters: Filters;
  ids: InventedIds;
}

/** Closes a run that the agent finished, raising its locks and noting which calls wait for the client. */
export function completeRun(writer: ConversationWriter, ledger: Ledger, completion: Completion): Closing {
  const { legacyInterrupts, agent, filters, ids } = completion;
  const { conversation } = writer;
  const ownCalls = conversation.callsInFlight.filter(
    (call) =>
      !isFrontend(call, ledger) &&
      !ledger.approvedCalls.includes(call.id) &&
      ![...ledger.withheldTools, ...completion.forbiddenTools].includes(call.function.name),
  );
  const finish = askAboutPaused(completion.finish, ownCalls, agent, ids);
  const named = (finish.outcome?.type === "success" && finish.outcome.pendingToolCallIds) || [];
  const unanswered = waitingCalls(conversation, ledger);
  const isForbidden = (call: ToolCall): boolean =>
    completion.forbiddenTools.includes(call.function.name) && !ledger.pendingCalls.includes(call.id);
  const frontend = unanswered.filter(
    (call) => isFrontend(call, ledger) || named.includes(call.id) || isForbidden(call),
  );
  refuseUngatedCalls(writer, ledger, { ...completion, finish }, named);
  const miscalled = frontend.filter((call) => isForbidden(call) || breaksSchema(call, agent));
  const sound = frontend.filter((call) => !miscalled.includes(call));
  // An approved frontend call that the agent makes again under the same id needs an approval of its own.
  const withheld = sound.filter(
    (call) => ledger.withheldTools.includes(call.function.name) && !ledger.pendingCalls.includes(call.id),
  );

  const contradictions: Contradiction[] = [];
  const locks = raiseLocks({
    finish,
    legacyInterrupts,
    withheld,
    waiting: unanswered.filter((call) => !frontend.includes(call)),
    conversation,
    ledger,
    filters,
    ids,
    limits: agent.limits,
    onContradiction: (found) => contradictions.push(found),
  });
  const written = failCalls(
    writer,
    ids,
    miscalled,
    "This user may not use the tool, or the arguments do not pass its parameters schema.",
  );
  const pendingCalls = sound.map(({ id }) => id).filter((id) => !locks.some((lock) => lock.toolCallId === id));
  const agentInterrupted = locks.some(({ origin }) => origin !== "relay");

  const terminal = { ...finish };
  if (locks.length > 0)
    terminal.outcome = { type: "interrupt", interrupts: locks.map((lock) => lock.interrupt) };
  // Named outright, because a client that joined by a catch-up could not derive them.
  else if (pendingCalls.length > 0) terminal.outcome = { type: "success", pendingToolCallIds: pendingCalls };
  else if (named.length > 0) terminal.outcome = { type: "success" };
  return {
    terminal,
    ledger: runCompleted(ledger, { ...completion, locks, unanswered, pendingCalls, written }),
    subagents: conversation.subagents.summaries(),
    toolsInFlight: agentInterrupted
      ? []
      : serverCallsInFlight(conversation, ledger, finish).map((call) => call.function.name),
    toolsMiscalled: miscalled.map((call) => call.function.name),
    contradictions,
  };
}

/**
 * A gated call that looked like a server call has been shown already. Fails the run if the agent leaves it for
 * the app to run.
 */
function refuseUngatedCalls(
  writer: ConversationWriter,
  ledger: Ledger,
  { agent, finish, legacyInterrupts, ids }: Completion,
  named: string[],
): void {
  if (finish.outcome?.type === "interrupt" || legacyInterrupts.length > 0) return;
  const exposed = writer.conversation.unansweredCalls.filter(
    ({ id, function: { name } }) =>
      isGated(agent, name) &&
      !ledger.withheldTools.includes(name) &&
      !ledger.offeredTools.includes(name) &&
      !ledger.approvedCalls.includes(id) &&
      (named.includes(id) ||
        (agent.tools === "client" && writer.conversation.callsInFlight.some((call) => call.id === id))),
  );
  const [first] = exposed;
  if (!first) return;
  failCalls(writer, ids, exposed, "This call needs an approval, and none was asked for.");
  const message = `The agent left ${quote(first.function.name)} for the app to run, without asking for approval. Declare it in the agent's tools.`;
  throw new RunFailure("policy_violation", message, "ungated_tool");
}

function breaksSchema({ function: call }: ToolCall, agent: Agent): boolean {
  const parameters = declaredTools(agent).find((tool) => tool.name === call.name)?.parameters;
  return parameters !== undefined && schemaViolation(parameters, parseArguments(call.arguments)) !== undefined;
}
