import { type Event, EventType, type Interrupt, type Message } from "@ag-ui/core";
import type { InterruptDecision } from "../../wire/approvals.ts";
import { NOTICE_ID_PREFIX } from "../session.ts";

/** Whether this event ends a run while approvers are still deciding. */
export function awaitsApprovers({ type, metadata }: Event): boolean {
  const decisions: InterruptDecision[] = metadata?.relay?.decisions ?? [];
  return type === EventType.RUN_FINISHED && decisions.some(({ decision }) => decision === "pending");
}

/** assistant-ui has nothing but a message in which to show that wait. The relay ignores one with such an id. */
export function noticeMessage(key: string, content: string): Message {
  return { id: NOTICE_ID_PREFIX + key, role: "assistant", content };
}

export function noticeEvents(key: string, delta: string): Event[] {
  const messageId = NOTICE_ID_PREFIX + key;
  return [
    { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant" },
    { type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta },
    { type: EventType.TEXT_MESSAGE_END, messageId },
  ];
}

/** assistant-ui looks for open interrupts on the last assistant message, and an agent may ask without one. */
export function withInterrupts(messages: Message[], interrupts: Interrupt[]): Message[] {
  const [first] = interrupts;
  if (!first) return messages;
  const last = messages.at(-1);
  const asker: Message = last?.role === "assistant" ? last : { id: first.id, role: "assistant", content: "" };
  const metadata = { ...asker.metadata, custom: { ...asker.metadata?.custom, agui: { interrupts } } };
  return [...messages.filter((message) => message !== asker), { ...asker, metadata }];
}
