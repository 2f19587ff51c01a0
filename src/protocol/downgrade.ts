import { type ContentPart, type Event, EventType, type Message } from "@ag-ui/core";
import { member } from "../base/json.ts";
import { callsOf } from "./tool-results.ts";

/**
 * Rewrites events for clients of AG-UI 0.x, such as the community's Kotlin SDK, which drop a whole event if they cannot
 * read one part of it. It takes a catch-up whole, and any other event alone.
 */
export function downgrade(events: readonly Event[]): object[] {
  return restreamOpenItems(events).flatMap(downgradeEvent);
}

function downgradeEvent(event: Event): object[] {
  switch (event.type) {
    case EventType.RUN_STARTED: {
      const { protocolVersion: _, input, ...started } = event;
      return [{ ...started, input: input && { ...input, messages: input.messages.flatMap(downgradeMessage) } }];
    }
    case EventType.RUN_FINISHED:
      // Without its outcome, half an answer would read as success.
      return event.outcome?.type === "cancelled"
        ? [{ type: EventType.RUN_ERROR, code: "cancelled", message: "The run was cancelled." }]
        : [event];
    case EventType.MESSAGES_SNAPSHOT:
      return [
        { ...event, messages: event.messages.flatMap(downgradeMessage) },
        ...event.messages.flatMap(activitySnapshot),
      ];
    case EventType.TOOL_CALL_START:
      // The Kotlin SDK would put a call with no parent in the last answer, even that of an earlier turn.
      return [{ ...event, parentMessageId: event.parentMessageId ?? event.toolCallId }];
    case EventType.TOOL_CALL_RESULT:
      return [{ ...event, content: asText(event.content) }];
    case EventType.SUBAGENT_STARTED:
    case EventType.SUBAGENT_FINISHED:
    case EventType.SUBAGENT_ERROR:
      return [{ type: EventType.CUSTOM, name: "relay.subagent", value: event }];
    default:
      return [event];
  }
}

function downgradeMessage(message: Message): object[] {
  if (message.role === "reasoning" || message.role === "activity") return [];
  if (message.role === "tool") return [{ ...message, content: asText(message.content) }];
  if (message.role !== "user" || typeof message.content === "string") return [message];
  return [{ ...message, content: message.content.map(asBinary) }];
}

/** The Kotlin SDK reads an activity as an event, but not as a message. */
function activitySnapshot(message: Message): Event[] {
  if (message.role !== "activity") return [];
  const { id: messageId, activityType, content } = message;
  return [{ type: EventType.ACTIVITY_SNAPSHOT, messageId, activityType, content }];
}

function asBinary(part: ContentPart): object {
  if (part.type === "text") return part;
  const { type, value, mimeType = "application/octet-stream" } = part.source;
  const filename = member(part.metadata, "filename");
  return {
    type: "binary",
    mimeType,
    [type === "file" ? "id" : type]: value,
    ...(typeof filename === "string" && { filename }),
  };
}

/** A result of 0.x is a string, so one with files is the JSON of its parts. */
function asText(content: string | ContentPart[]): string {
  if (typeof content === "string") return content;
  return content.every((part) => part.type === "text")
    ? content.map(({ text }) => text).join("\n")
    : JSON.stringify(content);
}

/**
 * A catch-up reopens a text or a call that its snapshot holds, and these clients would add it a second time. So it is
 * left out of the snapshot, and a text is streamed again. A call's arguments are streamed again already.
 */
function restreamOpenItems(events: readonly Event[]): Event[] {
  const restated: Event[] = [];
  for (const event of events) {
    const snapshots = restated.filter((earlier) => earlier.type === EventType.MESSAGES_SNAPSHOT);
    restated.push(event.type === EventType.MESSAGES_SNAPSHOT ? { ...event } : event);
    if (event.type === EventType.TOOL_CALL_START) {
      for (const snapshot of snapshots)
        snapshot.messages = snapshot.messages.map((message) => withoutCall(message, event.toolCallId));
    } else if (event.type === EventType.TEXT_MESSAGE_START) {
      const { messageId } = event;
      const open = snapshots.at(-1)?.messages.find(({ id }) => id === messageId);
      // Streaming the text again would not bring its calls back.
      if (open?.role !== "assistant" || callsOf(open).length > 0) continue;
      for (const snapshot of snapshots)
        snapshot.messages = snapshot.messages.filter(({ id }) => id !== messageId);
      if (open.content) restated.push({ type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta: open.content });
    }
  }
  return restated;
}

function withoutCall(message: Message, toolCallId: string): Message {
  if (message.role !== "assistant" || !message.toolCalls) return message;
  return { ...message, toolCalls: message.toolCalls.filter(({ id }) => id !== toolCallId) };
}
