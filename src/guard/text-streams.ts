import {
  type Event,
  EventType,
  type ReasoningMessageContentEvent,
  type ReasoningMessageEndEvent,
  type ReasoningMessageStartEvent,
  type TextMessageContentEvent,
  type TextMessageEndEvent,
  type TextMessageStartEvent,
} from "@ag-ui/core";
import type { Conversation } from "../protocol/conversation.ts";
import { isInstruction } from "../protocol/events.ts";
import type { RedactionStream } from "./redaction/stream.ts";
import type { Redactor } from "./redactor.ts";

type Start = TextMessageStartEvent | ReasoningMessageStartEvent;
type Content = TextMessageContentEvent | ReasoningMessageContentEvent;
type End = TextMessageEndEvent | ReasoningMessageEndEvent;

/** Enough of a message from an earlier run to hold the lead of any rule. */
const PRIMING_CHARS = 128;

interface StreamedMessage {
  stream: RedactionStream;
  /** An end that waits, because the text stops in what a reopening could turn into a match. */
  waitingEnd: End | undefined;
}

/** Guards streamed text and reasoning. The redaction state belongs to the message id, for the whole run. */
export class TextStreams {
  readonly #conversation: Conversation;
  readonly #redactor: Redactor;
  readonly #messages = new Map<string, StreamedMessage>();

  constructor(conversation: Conversation, redactor: Redactor) {
    this.#conversation = conversation;
    this.#redactor = redactor;
  }

  start(event: Start): Event[] {
    const original = this.#conversation.original.textTarget(event.messageId);
    if (!original || isInstruction(original)) return [];
    const message = this.#messages.get(event.messageId) ?? this.#track(event.messageId, original.content);
    const end = message.waitingEnd;
    message.waitingEnd = undefined;
    return end ? [end, event] : [event];
  }

  content(event: Content): Event[] {
    const original = this.#conversation.original.textTarget(event.messageId);
    const message = this.#messages.get(event.messageId);
    if (!message || !original || isInstruction(original)) return [];
    const delta = message.stream.push(event.delta);
    return delta || event.metadata ? [{ ...event, delta }] : [];
  }

  end(event: End): Event[] {
    const message = this.#messages.get(event.messageId);
    if (!message?.stream.isHolding || message.waitingEnd) return [event];
    message.waitingEnd = event;
    return [];
  }

  /** Guards a message's text as a snapshot restates it, and streams on from there. */
  restate(messageId: string, text: string): string {
    const message = this.#messages.get(messageId);
    const { open } = this.#conversation;
    if (!message || !(open.has(`text:${messageId}`) || open.has(`reasoning:${messageId}`))) {
      this.#messages.delete(messageId);
      return this.#redactor.text(text, "prose");
    }
    message.stream = this.#redactor.stream("prose");
    return message.stream.push(text);
  }

  /** Completes the messages that the agent ended. Those it left open lose their undecided tail. */
  finish(): Event[] {
    const messages = [...this.#messages];
    this.#messages.clear();
    return messages.flatMap(([messageId, { stream, waitingEnd }]): Event[] => {
      if (!waitingEnd) return [];
      const delta = stream.finish();
      if (!delta) return [waitingEnd];
      return waitingEnd.type === EventType.TEXT_MESSAGE_END
        ? [{ type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta }, waitingEnd]
        : [{ type: EventType.REASONING_MESSAGE_CONTENT, messageId, delta }, waitingEnd];
    });
  }

  #track(messageId: string, earlier: unknown): StreamedMessage {
    const stream = this.#redactor.stream("prose");
    if (typeof earlier === "string") stream.prime(earlier.slice(-PRIMING_CHARS));
    const message = { stream, waitingEnd: undefined };
    this.#messages.set(messageId, message);
    return message;
  }
}
