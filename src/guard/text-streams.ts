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
import { restate } from "../protocol/snapshots.ts";
import { addsMetadata } from "../protocol/transcript.ts";
import type { Filters } from "./filters.ts";
import type { ProseStream } from "./prose-stream.ts";

type Start = TextMessageStartEvent | ReasoningMessageStartEvent;
type Content = TextMessageContentEvent | ReasoningMessageContentEvent;
type End = TextMessageEndEvent | ReasoningMessageEndEvent;

/** No more than a key's vendor prefix or a card's issuer number, and enough for a message's last word. */
const HARMLESS_TAIL_CHARS = 8;

interface StreamedMessage {
  stream: ProseStream;
  wasReopened: boolean;
  /** An end that waits, because the text stops in what a reopening could turn into a match. */
  waitingEnd: End | undefined;
}

/** Guards streamed text and reasoning. The guard's state belongs to the message id, not to one opening of it. */
export class TextStreams {
  readonly #conversation: Conversation;
  readonly #filters: Filters;
  readonly #messages = new Map<string, StreamedMessage>();

  constructor(conversation: Conversation, filters: Filters) {
    this.#conversation = conversation;
    this.#filters = filters;
  }

  start(event: Start): Event[] {
    const original = this.#conversation.original.textTarget(event.messageId);
    if (!original || isInstruction(original)) return [];
    const message = this.#messages.get(event.messageId);
    if (!message)
      return [
        ...this.#track(event.messageId, typeof original.content === "string" ? original.content : ""),
        event,
      ];
    const end = message.waitingEnd;
    message.waitingEnd = undefined;
    message.wasReopened = true;
    return end ? [end, event] : [event];
  }

  content(event: Content): Event[] {
    const original = this.#conversation.original.textTarget(event.messageId);
    const message = this.#messages.get(event.messageId);
    if (!message || !original || isInstruction(original)) return [];
    const delta = message.stream.push(event.delta);
    const { shown } = this.#conversation;
    return delta || addsMetadata(shown.textTarget(event.messageId), event) ? [{ ...event, delta }] : [];
  }

  end(event: End): Event[] {
    const { messageId } = event;
    const message = this.#messages.get(messageId);
    const otherKind = event.type === EventType.TEXT_MESSAGE_END ? "reasoning" : "text";
    if (!message?.stream.isHolding || this.#conversation.open.has(`${otherKind}:${messageId}`)) return [event];
    message.waitingEnd = event;
    // Once only, or an agent that ends a message after every chunk would give a secret away in pieces.
    return !message.wasReopened && message.stream.suspectChars <= HARMLESS_TAIL_CHARS
      ? this.#settle(messageId)
      : [];
  }

  /** Guards a message's text as a snapshot restates it, and streams on from there. */
  restate(messageId: string, text: string): string {
    const message = this.#messages.get(messageId);
    const { open } = this.#conversation;
    if (!message || !(open.has(`text:${messageId}`) || open.has(`reasoning:${messageId}`))) {
      this.#messages.delete(messageId);
      return this.#filters.at("text").prose(text);
    }
    message.stream = this.#filters.at("text").proseStream();
    return message.stream.push(text);
  }

  /** Completes the messages that the agent ended. Those it left open lose their undecided tail. */
  finish(): Event[] {
    return [...this.#messages.keys()].flatMap((messageId) => this.#settle(messageId));
  }

  #settle(messageId: string): Event[] {
    const message = this.#messages.get(messageId);
    this.#messages.delete(messageId);
    if (!message?.waitingEnd) return [];
    const end = message.waitingEnd;
    const delta = message.stream.finish();
    if (!delta || !this.#conversation.shown.textTarget(messageId)) return [end];
    return end.type === EventType.TEXT_MESSAGE_END
      ? [{ type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta }, end]
      : [{ type: EventType.REASONING_MESSAGE_CONTENT, messageId, delta }, end];
  }

  /** A message that is reopened is read again from its start. If its tail is in doubt again, it is taken back. */
  #track(messageId: string, earlier: string): Event[] {
    const { shown } = this.#conversation;
    const stream = this.#filters.at("text").proseStream();
    const content = stream.push(earlier);
    this.#messages.set(messageId, { stream, wasReopened: earlier !== "", waitingEnd: undefined });
    const current = shown.textTarget(messageId);
    if (typeof current?.content !== "string" || current.content === content) return [];
    return restate(
      shown.messages,
      shown.messages.map((message) => (message === current ? { ...current, content } : message)),
    );
  }
}
