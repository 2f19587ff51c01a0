import { randomBytes, randomUUID } from "node:crypto";
import { contentToText, type Event, EventType, type RunAgentInput, type RunFinishedOutcome } from "@ag-ui/core";
import type { Assertion } from "../../src/agent/index.ts";

type Scene = AsyncGenerator<Event, RunFinishedOutcome | undefined>;

const PAYMENT = { payee: "Example Utilities", amount: 120.5, currency: "EUR" };
const OPENING_BALANCE = 1840.25;

/** Picks what to play. There is no model: a message with "pay" in it asks for a payment. */
export function sceneFor(input: RunAgentInput, assertion: Assertion): Scene {
  if (input.resume?.length && input.messages.at(-1)?.role !== "user") return settlePayment(input, assertion);
  const asked = input.messages.findLast((message) => message.role === "user");
  return /\bpay/i.test(contentToText(asked?.content)) ? requestPayment() : reviewAccount(input);
}

async function* reviewAccount(input: RunAgentInput): Scene {
  const thought = randomUUID();
  yield { type: EventType.REASONING_MESSAGE_START, messageId: thought, role: "reasoning" };
  yield { type: EventType.REASONING_MESSAGE_CONTENT, messageId: thought, delta: "The account has the answer." };
  yield { type: EventType.REASONING_MESSAGE_END, messageId: thought };

  const subagentRunId = randomUUID();
  const toolCallId = randomUUID();
  const balance = balanceOf(input);
  // Made at run time, and shaped like a real key so that the relay redacts it.
  const note = `Synced with key ${["sk", "test", randomBytes(12).toString("hex")].join("_")}`;
  yield { type: EventType.SUBAGENT_STARTED, subagentRunId, name: "accounts", description: "Reads the ledger" };
  yield* call(toolCallId, "get_account", { account: "main" }, subagentRunId);
  yield { ...result(toolCallId, { balance, currency: "EUR", note }), subagentRunId };
  yield { type: EventType.SUBAGENT_FINISHED, subagentRunId };

  yield { type: EventType.STATE_SNAPSHOT, snapshot: { balance, currency: "EUR" } };
  yield* say(
    `Your balance is EUR ${balance.toFixed(2)}. One bill is due, from ${PAYMENT.payee}. Say "pay it" and I will ask for your approval.`,
  );
  return undefined;
}

async function* requestPayment(): Scene {
  const toolCallId = randomUUID();
  yield* say("This payment needs your approval.");
  yield* call(toolCallId, "send_payment", PAYMENT);
  const responseSchema = {
    type: "object",
    properties: { approved: { type: "boolean" } },
    required: ["approved"],
  };
  const message = `Send EUR ${PAYMENT.amount.toFixed(2)} to ${PAYMENT.payee}?`;
  return {
    type: "interrupt",
    interrupts: [{ id: randomUUID(), reason: "tool_call", message, toolCallId, responseSchema }],
  };
}

async function* settlePayment(input: RunAgentInput, assertion: Assertion): Scene {
  const calls = input.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const toolCallId = calls.at(-1)?.id ?? "";
  // The relay's signature decides, not the resume payload: it covers this tool and exactly these arguments.
  if (!(await assertion.takeApproval({ tool: "send_payment", arguments: PAYMENT, toolCallId }))) {
    yield result(toolCallId, { status: "declined" });
    yield* say("I have not sent anything.");
    return undefined;
  }
  yield result(toolCallId, { status: "sent" });
  yield {
    type: EventType.STATE_DELTA,
    delta: [{ op: "add", path: "/balance", value: balanceOf(input) - PAYMENT.amount }],
  };
  yield* say("The payment has been sent.");
  return undefined;
}

function balanceOf({ state }: RunAgentInput): number {
  return typeof state?.balance === "number" ? state.balance : OPENING_BALANCE;
}

function* say(text: string): Generator<Event> {
  const messageId = randomUUID();
  yield { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant" };
  for (const delta of text.split(/(?= )/)) yield { type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta };
  yield { type: EventType.TEXT_MESSAGE_END, messageId };
}

function* call(
  toolCallId: string,
  toolCallName: string,
  args: object,
  subagentRunId?: string,
): Generator<Event> {
  yield { type: EventType.TOOL_CALL_START, toolCallId, toolCallName, subagentRunId };
  yield { type: EventType.TOOL_CALL_ARGS, toolCallId, delta: JSON.stringify(args) };
  yield { type: EventType.TOOL_CALL_END, toolCallId };
}

function result(toolCallId: string, content: object): Event & { type: EventType.TOOL_CALL_RESULT } {
  return {
    type: EventType.TOOL_CALL_RESULT,
    messageId: randomUUID(),
    toolCallId,
    content: JSON.stringify(content),
  };
}
