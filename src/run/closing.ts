import { EventType, type RunFinishedEvent, type ToolCall } from "@ag-ui/core";
import { schemaViolation } from "../base/json-schema.ts";
import { type Agent, declaredTools } from "../config/agent.ts";
import type { Filters } from "../guard/filters.ts";
import { parseArguments } from "../protocol/assertion.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { TerminalEvent } from "../protocol/events.ts";
import type { Ledger } from "../protocol/ledger.ts";
import { raiseLocks } from "./locks.ts";
import { failCalls, type Recorder } from "./recorder.ts";

/** A run's end, worked out but not yet logged. */
export interface Closing {
  terminal: TerminalEvent;
  ledger: Ledger;
  /** Tools that ran inside the agent, or may have, and whose result never came. */
  toolsInFlight: string[];
  /** Frontend tools that the agent called with arguments that break their schema. */
  toolsMiscalled: string[];
}

function isFrontend(call: ToolCall, ledger: Ledger): boolean {
  return ledger.offeredTools.includes(call.function.name) || ledger.pendingCalls.includes(call.id);
}

/** Calls of this run that neither the client nor an interrupt is expected to answer. */
export function serverCallsInFlight(
  conversation: Conversation,
  ledger: Ledger,
  finish?: RunFinishedEvent,
): ToolCall[] {
  if (finish?.outcome?.type === "interrupt") return [];
  const named = finish?.outcome?.type === "success" ? finish.outcome.pendingToolCallIds : undefined;
  return conversation.callsInFlight.filter((call) => !isFrontend(call, ledger) && !named?.includes(call.id));
}

/** Closes a run that was cancelled or failed. `heard` says whether the agent did anything with it. */
export function abandonRun(
  recorder: Recorder,
  ledger: Ledger,
  terminal: TerminalEvent,
  heard: boolean,
): Closing {
  const { conversation } = recorder;
  const failed = terminal.type === EventType.RUN_ERROR;
  const toolsInFlight = serverCallsInFlight(conversation, ledger).map((call) => call.function.name);
  const frontend = conversation.unansweredCalls.filter((call) => isFrontend(call, ledger));
  const written = failCalls(
    recorder,
    frontend,
    `The run ${failed ? "failed" : "was cancelled"} before this call could run.`,
  );
  // After an error nothing need be closed, and an end would claim that the item is complete.
  if (!failed) for (const closer of conversation.open.closers("cancelled")) recorder.show(closer);
  return {
    terminal,
    ledger: {
      ...ledger,
      accepted: [...ledger.accepted, ...written],
      pendingCalls: [],
      unacknowledged: heard ? [] : ledger.unacknowledged,
    },
    toolsInFlight,
    toolsMiscalled: [],
  };
}

export interface Completion {
  /** Guarded, and with the client's ids. Its outcome is still the agent's. */
  finish: RunFinishedEvent;
  legacyInterrupts: readonly unknown[];
  upstreamRunId: string;
  agent: Agent;
  filters: Filters;
}

/** Closes a run that the agent finished, raising its locks and noting which calls wait for the client. */
export function completeRun(recorder: Recorder, ledger: Ledger, completion: Completion): Closing {
  const { finish, legacyInterrupts, agent, filters } = completion;
  const { conversation } = recorder;
  const named = (finish.outcome?.type === "success" && finish.outcome.pendingToolCallIds) || [];
  const unanswered = conversation.unansweredCalls;
  const frontend = unanswered.filter((call) => isFrontend(call, ledger) || named.includes(call.id));
  const miscalled = frontend.filter((call) => breaksSchema(call, agent));
  const sound = frontend.filter((call) => !miscalled.includes(call));
  // A released call that the agent makes again under the same id needs an approval of its own.
  const withheld = sound.filter(
    (call) => ledger.withheldTools.includes(call.function.name) && !ledger.pendingCalls.includes(call.id),
  );

  const locks = raiseLocks({
    finish,
    legacyInterrupts,
    withheld,
    conversation,
    ledger,
    filters,
    limits: agent.limits,
  });
  const written = failCalls(recorder, miscalled, "The arguments do not pass the tool's parameters schema.");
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
    ledger: {
      ...ledger,
      locks,
      interruptedRun: agentInterrupted ? completion.upstreamRunId : ledger.interruptedRun,
      clearances: agentInterrupted ? ledger.clearances : [],
      unacknowledged: [],
      accepted: [...ledger.accepted, ...written],
      pendingCalls,
    },
    toolsInFlight: agentInterrupted
      ? []
      : serverCallsInFlight(conversation, ledger, finish).map((call) => call.function.name),
    toolsMiscalled: miscalled.map((call) => call.function.name),
  };
}

function breaksSchema({ function: call }: ToolCall, agent: Agent): boolean {
  const parameters = declaredTools(agent).find((tool) => tool.name === call.name)?.parameters;
  return parameters !== undefined && schemaViolation(parameters, parseArguments(call.arguments)) !== undefined;
}
