import { randomUUID } from "node:crypto";
import { contentToText, EventType, type Interrupt, type RunAgentInput } from "@ag-ui/core";
import { z } from "zod";
import { takeApproval } from "../../src/agent/index.ts";
import { LARGEST_OWN_PAYMENT } from "./approval-rules.ts";
import { call, result, type Scene, say } from "./script.ts";

export const BILL = { payee: "Example Utilities", amount: 120.5, currency: "EUR" };
const OPENING_BALANCE = 1840.25;
const MAX_PAYMENTS = 3;
const TIME_TO_ANSWER_MS = 30 * 60_000;

const paymentSchema = z.object({ payee: z.string(), amount: z.number(), currency: z.string() });
type Payment = z.infer<typeof paymentSchema>;

const responseSchema = {
  type: "object",
  properties: {
    approved: { type: "boolean" },
    note: { type: "string", title: "Note for your records", maxLength: 80 },
    receipt: { type: "string", title: "Receipt", enum: ["none", "email", "post"], default: "none" },
  },
  required: ["approved"],
};

export function balanceOf({ state }: RunAgentInput): number {
  return typeof state?.balance === "number" ? state.balance : OPENING_BALANCE;
}

/** One payment for each amount in the message, or else the bill. */
function paymentsAskedFor({ messages }: RunAgentInput): Payment[] {
  const text = contentToText(messages.findLast((message) => message.role === "user")?.content);
  const amounts = text.match(/\d[\d,]{0,14}(\.\d\d?)?/g)?.slice(0, MAX_PAYMENTS);
  const toBuilder = (amount: string): Payment => ({
    payee: "Example Builders",
    amount: Number(amount.replaceAll(",", "")),
    currency: "EUR",
  });
  return amounts?.map(toBuilder) ?? [BILL];
}

export async function* requestPayments(input: RunAgentInput): Scene {
  const interrupts: Interrupt[] = [];
  const payments = paymentsAskedFor(input);
  const expiresAt = new Date(Date.now() + TIME_TO_ANSWER_MS).toISOString();
  yield* say(`${payments.length > 1 ? "These payments need" : "This payment needs"} your approval.`);
  for (const payment of payments) {
    const toolCallId = randomUUID();
    yield* call(toolCallId, "send_payment", payment);
    const message = `Send EUR ${payment.amount.toFixed(2)} to ${payment.payee}?`;
    interrupts.push({
      id: `ask-${toolCallId}`,
      reason: "tool_call",
      message,
      toolCallId,
      responseSchema,
      expiresAt,
    });
  }
  return { type: "interrupt", interrupts };
}

/** The relay's signature decides, not the resume payload: it covers this tool and exactly these arguments. */
async function isApproved(payment: Payment, toolCallId: string): Promise<boolean> {
  const { amount, currency } = payment;
  // Asked for here too, so that a mistake in the relay's rules cannot let one person pay any amount.
  const approvers = currency === "EUR" && amount >= 0 && amount <= LARGEST_OWN_PAYMENT ? 0 : 1;
  return Boolean(await takeApproval({ tool: "send_payment", arguments: payment, toolCallId, approvers }));
}

export async function* settlePayments(input: RunAgentInput): Scene {
  const calls = input.messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  let balance = balanceOf(input);
  for (const { id: toolCallId, function: called } of calls) {
    const answer = input.resume?.find(({ interruptId }) => interruptId === `ask-${toolCallId}`);
    if (!answer) continue;
    // The transcript keeps the call as it was made. After an edit, the relay's signature covers only the edit.
    const payment = paymentSchema.safeParse(answer.payload?.editedArgs ?? JSON.parse(called.arguments)).data;
    if (!payment || !(await isApproved(payment, toolCallId))) {
      yield result(toolCallId, { status: "declined" });
      yield* say(input.resume?.length === 1 ? "I have not sent anything." : "One payment was not sent.");
      continue;
    }
    const { note, receipt } = answer.payload ?? {};
    balance -= payment.amount;
    yield result(toolCallId, { status: "sent", note, receipt });
    yield { type: EventType.STATE_DELTA, delta: [{ op: "add", path: "/balance", value: balance }] };
    yield* say("The payment has been sent.");
  }
  return undefined;
}
