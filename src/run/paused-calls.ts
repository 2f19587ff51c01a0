// Agno raises no interrupt. It ends the run on the call, and takes the user's answer as that call's result.
// On the wire that is just a call left unanswered, so a rule must say so, with `answerAs: "result"`.

import type { RunFinishedEvent, ToolCall, ToolMessage } from "@ag-ui/core";
import type { Answer } from "../admission/answers/judge.ts";
import type { Agent } from "../config/agent.ts";
import { namesTool } from "../config/approvals.ts";
import { agentId } from "../protocol/history/ids.ts";
import type { InventedIds } from "./invented-ids.ts";
import { askAbout } from "./locks.ts";

/** No edits, since the agent would run the call as it stands. */
const YES_OR_NO = {
  type: "object",
  properties: { approved: { type: "boolean" } },
  required: ["approved"],
  additionalProperties: false,
};

function pausesOn(agent: Agent, tool: string): boolean {
  return agent.approvals.some((rule) => rule.answerAs === "result" && namesTool(rule, tool));
}

/** Adds an interrupt for each of the agent's own `waiting` calls that it has paused on. */
export function askAboutPaused(
  finish: RunFinishedEvent,
  waiting: ToolCall[],
  agent: Agent,
  ids: InventedIds,
): RunFinishedEvent {
  const paused = waiting.filter((call) => pausesOn(agent, call.function.name));
  if (paused.length === 0 || finish.outcome?.type === "interrupt") return finish;
  const interrupts = paused.map((call) => askAbout(call, ids, YES_OR_NO));
  return { ...finish, outcome: { type: "interrupt", interrupts } };
}

/** The answer as the agent takes it, if that is as a result. It is never stored: the tool's own result follows. */
export function answerAsResult({ lock, decision }: Answer, agent: Agent): ToolMessage | undefined {
  if (!lock.tool || lock.toolCallId === undefined || !pausesOn(agent, lock.tool.name)) return undefined;
  return {
    id: `relay-${lock.upstreamId}`,
    role: "tool",
    toolCallId: agentId(lock.toolCallId),
    content: JSON.stringify({ accepted: decision === "approved" }),
  };
}
