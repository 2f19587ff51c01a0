import { EventType } from "@ag-ui/core";
import type { JsonObject } from "../base/json.ts";

/** Translates the THINKING_* events of AG-UI 0.x, which carry no ids, into reasoning events. */
export class ThinkingTranslator {
  readonly #idPrefix: string;
  #spans = 0;
  #messages = 0;

  /** `idPrefix` must be unique to the run. */
  constructor(idPrefix: string) {
    this.#idPrefix = idPrefix;
  }

  translate(event: JsonObject): JsonObject {
    const span = `${this.#idPrefix}-span-`;
    const message = `${this.#idPrefix}-thinking-`;
    switch (event.type) {
      case "THINKING_START":
        return { ...event, type: EventType.REASONING_START, messageId: span + ++this.#spans };
      case "THINKING_END":
        return { ...event, type: EventType.REASONING_END, messageId: span + this.#spans };
      case "THINKING_TEXT_MESSAGE_START":
        return {
          ...event,
          type: EventType.REASONING_MESSAGE_START,
          messageId: message + ++this.#messages,
          role: "reasoning",
        };
      case "THINKING_TEXT_MESSAGE_CONTENT":
        return { ...event, type: EventType.REASONING_MESSAGE_CONTENT, messageId: message + this.#messages };
      case "THINKING_TEXT_MESSAGE_END":
        return { ...event, type: EventType.REASONING_MESSAGE_END, messageId: message + this.#messages };
      default:
        return event;
    }
  }
}
