import {
  type ContentPart,
  type Event,
  EventType,
  type Interrupt,
  type Message,
  type Metadata,
  type ToolCall,
} from "@ag-ui/core";
import type { Redactor } from "./redactor.ts";

/** Guards the fields of an event that arrive whole. Ids, names that route, and `encryptedValue` stay. */
export function guardPayloads<Guarded extends Event>(event: Guarded, redactor: Redactor): Guarded {
  const copy = withGuardedMetadata(event, redactor);
  guardInPlace(copy, redactor);
  return copy;
}

function guardInPlace(guarded: Event, redactor: Redactor): void {
  if (guarded.rawEvent !== undefined) guarded.rawEvent = redactor.value(guarded.rawEvent);
  const prose = (text: string): string => redactor.text(text, "prose");
  switch (guarded.type) {
    case EventType.TEXT_MESSAGE_START:
      if (guarded.name) guarded.name = prose(guarded.name);
      break;
    case EventType.TOOL_CALL_RESULT:
      guarded.content = guardResult(guarded.content, redactor);
      break;
    case EventType.ACTIVITY_SNAPSHOT:
      guarded.content = redactor.object(guarded.content);
      break;
    case EventType.STEP_STARTED:
    case EventType.STEP_FINISHED:
      guarded.stepName = prose(guarded.stepName);
      break;
    case EventType.SUBAGENT_STARTED:
      guarded.name = prose(guarded.name);
      if (guarded.description) guarded.description = prose(guarded.description);
      break;
    case EventType.SUBAGENT_FINISHED:
    case EventType.RUN_FINISHED:
      if (guarded.result !== undefined) guarded.result = redactor.value(guarded.result);
      break;
    case EventType.SUBAGENT_ERROR:
    case EventType.RUN_ERROR:
      guarded.message = redactor.text(guarded.message, "data");
      break;
    case EventType.CUSTOM:
      guarded.value = redactor.value(guarded.value);
      break;
    case EventType.RAW:
      guarded.event = redactor.value(guarded.event);
      if (guarded.source) guarded.source = prose(guarded.source);
      break;
  }
}

export function guardInterrupt(interrupt: Interrupt, redactor: Redactor): Interrupt {
  const guarded = withGuardedMetadata(interrupt, redactor);
  if (guarded.message) guarded.message = redactor.text(guarded.message, "prose");
  if (guarded.responseSchema) guarded.responseSchema = redactor.schema(guarded.responseSchema);
  return guarded;
}

/** How to guard the two kinds of text that may still be streaming when a snapshot restates them. */
export interface StreamedTexts {
  content(text: string): string;
  call(call: ToolCall): ToolCall | undefined;
}

export function guardMessage(message: Message, redactor: Redactor, streamed: StreamedTexts): Message {
  const guarded = withGuardedMetadata(message, redactor);
  if ("name" in guarded && guarded.name) guarded.name = redactor.text(guarded.name, "prose");
  switch (guarded.role) {
    case "activity":
      guarded.content = redactor.object(guarded.content);
      break;
    case "tool":
      guarded.content = guardResult(guarded.content, redactor);
      if (guarded.error) guarded.error = redactor.text(guarded.error, "data");
      break;
    default:
      if (typeof guarded.content === "string") guarded.content = streamed.content(guarded.content);
      else if (guarded.content) guarded.content = guarded.content.map((part) => guardPart(part, redactor));
  }
  if (guarded.role === "assistant" && guarded.toolCalls) {
    guarded.toolCalls = guarded.toolCalls.flatMap((call) => streamed.call(call) ?? []);
  }
  return guarded;
}

export function withGuardedMetadata<Holder extends { metadata?: Metadata }>(
  holder: Holder,
  redactor: Redactor,
): Holder {
  return holder.metadata ? { ...holder, metadata: redactor.object(holder.metadata) } : { ...holder };
}

function guardResult(content: string | ContentPart[], redactor: Redactor): string | ContentPart[] {
  return typeof content === "string"
    ? redactor.text(content, "data")
    : content.map((part) => guardPart(part, redactor));
}

function guardPart(part: ContentPart, redactor: Redactor): ContentPart {
  const guarded = { ...part };
  if (guarded.metadata !== undefined) guarded.metadata = redactor.value(guarded.metadata);
  if (guarded.type === "text") guarded.text = redactor.text(guarded.text, "data");
  else if (
    guarded.source.type === "url" ||
    (guarded.source.type === "data" && !isBase64(guarded.source.value))
  ) {
    guarded.source = { ...guarded.source, value: redactor.text(guarded.source.value, "prose") };
  }
  return guarded;
}

function isBase64(text: string): boolean {
  return !/[^A-Za-z0-9+/=\r\n]/.test(text);
}
