import { type Event, EventType, type Message } from "@ag-ui/core";
import { STEP_CHARS, type Steps } from "../base/steps.ts";
import { operationKeys } from "../protocol/a2ui/carriers.ts";
import type { Filters } from "./filters.ts";
import { prepareResult } from "./results.ts";
import { changesHiddenKey, withoutHiddenKeys } from "./state.ts";

/**
 * Reads a large event's payloads in steps. The filters remember what they made of them, so the event itself is then
 * guarded quickly, and with the same outcome. `known` are messages that a snapshot may restate at no cost.
 */
export function* prepareEvent(event: Event, known: readonly Message[], filters: Filters): Steps {
  const { agent } = filters;
  const { values } = filters.at("data");
  switch (event.type) {
    case EventType.TOOL_CALL_RESULT:
      yield* prepareResult(event.content, event.metadata, filters);
      break;
    case EventType.STATE_SNAPSHOT:
      yield* values.valueInSteps(withoutHiddenKeys(event.snapshot, agent));
      break;
    case EventType.STATE_DELTA:
      for (const operation of event.delta) {
        // A string is judged along with its key, so only objects and lists can be read ahead.
        if (
          operation.op !== "test" &&
          "value" in operation &&
          typeof operation.value === "object" &&
          !changesHiddenKey(operation, agent)
        )
          yield* values.valueInSteps(operation.value);
      }
      break;
    case EventType.ACTIVITY_SNAPSHOT:
      if (operationKeys(event.activityType, event.content).length === 0)
        yield* values.valueInSteps(event.content);
      break;
    case EventType.CUSTOM:
      if (event.name !== "on_interrupt") yield* values.valueInSteps(event.value);
      break;
    case EventType.RAW:
      yield* values.valueInSteps(event.event);
      break;
    case EventType.MESSAGES_SNAPSHOT:
      yield* prepareMessages(event.messages, known, filters);
      break;
  }
}

function* prepareMessages(messages: readonly Message[], known: readonly Message[], filters: Filters): Steps {
  // By content, since an agent may restate messages under ids of its own.
  const contents = new Set<unknown>(known.map(({ content }) => content));
  let chars = 0;
  for (const message of messages) {
    const { role, content } = message;
    if (typeof content !== "string" || contents.has(content)) continue;
    if (role === "tool") yield* prepareResult(content, message.metadata, filters);
    else if (role === "assistant" || role === "reasoning") yield* filters.at("text").prepare(content, "prose");
    chars += content.length;
    if (chars < STEP_CHARS) continue;
    chars = 0;
    yield;
  }
}
