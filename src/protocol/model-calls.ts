import { type Event, EventType } from "@ag-ui/core";

/** Counts the latest run's calls of a model. No event marks one, but output that follows a tool's result needs another. */
export class ModelCalls {
  count = 1;
  #tools: "none" | "called" | "answered" = "none";

  observe({ type }: Event): void {
    switch (type) {
      case EventType.RUN_STARTED:
        this.count = 1;
        this.#tools = "none";
        break;
      // Some agents give their results only in a snapshot.
      case EventType.TOOL_CALL_RESULT:
      case EventType.MESSAGES_SNAPSHOT:
        if (this.#tools === "called") this.#tools = "answered";
        break;
      case EventType.TEXT_MESSAGE_START:
      case EventType.REASONING_MESSAGE_START:
      case EventType.TOOL_CALL_START:
        if (this.#tools === "answered") {
          this.count++;
          this.#tools = "none";
        }
        if (type === EventType.TOOL_CALL_START) this.#tools = "called";
    }
  }
}
