import { randomUUID } from "node:crypto";
import { contentToText, EventType, type RunAgentInput } from "@ag-ui/core";
import { crash, misbehave } from "./hostile-scene.ts";
import { BILL, balanceOf, requestPayments, settlePayments } from "./payment-scenes.ts";
import { call, fakeKey, result, type Scene, say, think } from "./script.ts";
import {
  describeFiles,
  explainCashFlow,
  listInput,
  offerGoal,
  saveGoal,
  showStatement,
  writeGuide,
} from "./showcase-scenes.ts";

const CUES: [RegExp, (input: RunAgentInput) => Scene][] = [
  [/\bpay/i, requestPayments],
  [/cash flow|chart/i, explainCashFlow],
  [/statement/i, showStatement],
  [/goal/i, offerGoal],
  [/guide/i, writeGuide],
  [/crash/i, crash],
  [/hostile/i, misbehave],
  [/instructions/i, listInput],
];

/** Picks what to play. There is no model, only cue words. */
export function sceneFor(input: RunAgentInput): Scene {
  if (input.resume?.length && input.messages.at(-1)?.role !== "user") return settlePayments(input);
  if (input.forwardedProps?.a2uiAction) return saveGoal(input);
  const asked = input.messages.findLast((message) => message.role === "user");
  const files = Array.isArray(asked?.content) ? asked.content.filter((part) => part.type !== "text") : [];
  if (files.length > 0) return describeFiles(files);
  const [, scene = reviewAccount] = CUES.find(([cue]) => cue.test(contentToText(asked?.content))) ?? [];
  return scene(input);
}

async function* reviewAccount(input: RunAgentInput): Scene {
  yield* think("The account has the answer.");

  const subagentRunId = randomUUID();
  const toolCallId = randomUUID();
  const balance = balanceOf(input);
  const note = `Synced with key ${fakeKey()}`;
  yield { type: EventType.SUBAGENT_STARTED, subagentRunId, name: "accounts", description: "Reads the ledger" };
  yield* call(toolCallId, "get_account", { account: "main" }, subagentRunId);
  yield { ...result(toolCallId, { balance, currency: "EUR", note }), subagentRunId };
  yield { type: EventType.SUBAGENT_FINISHED, subagentRunId };

  yield { type: EventType.STATE_SNAPSHOT, snapshot: { ...input.state, balance, currency: "EUR" } };
  yield* say(
    `Your balance is EUR ${balance.toFixed(2)}. One bill is due, from ${BILL.payee}. Say "pay it" and I will ask for your approval.`,
  );
  return undefined;
}
