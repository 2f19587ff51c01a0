import { randomBytes, randomUUID } from "node:crypto";
import { type Event, EventType, type RunFinishedOutcome } from "@ag-ui/core";

export type Scene = AsyncGenerator<Event, RunFinishedOutcome | undefined>;

/** Made at run time, and shaped like a real key so that the relay redacts it. */
export function fakeKey(): string {
  return ["sk", "test", randomBytes(12).toString("hex")].join("_");
}

export function* think(delta: string): Generator<Event> {
  const messageId = randomUUID();
  yield { type: EventType.REASONING_MESSAGE_START, messageId, role: "reasoning" };
  yield { type: EventType.REASONING_MESSAGE_CONTENT, messageId, delta };
  yield { type: EventType.REASONING_MESSAGE_END, messageId };
}

export function* say(text: string): Generator<Event> {
  const messageId = randomUUID();
  yield { type: EventType.TEXT_MESSAGE_START, messageId, role: "assistant" };
  for (const delta of text.split(/(?= )/)) yield { type: EventType.TEXT_MESSAGE_CONTENT, messageId, delta };
  yield { type: EventType.TEXT_MESSAGE_END, messageId };
}

export function* call(
  toolCallId: string,
  toolCallName: string,
  args: object,
  subagentRunId?: string,
): Generator<Event> {
  yield { type: EventType.TOOL_CALL_START, toolCallId, toolCallName, subagentRunId };
  yield { type: EventType.TOOL_CALL_ARGS, toolCallId, delta: JSON.stringify(args) };
  yield { type: EventType.TOOL_CALL_END, toolCallId };
}

export function result(toolCallId: string, content: object): Event & { type: EventType.TOOL_CALL_RESULT } {
  return {
    type: EventType.TOOL_CALL_RESULT,
    messageId: randomUUID(),
    toolCallId,
    content: JSON.stringify(content),
  };
}

interface TypedCall {
  name: string;
  args?: object;
  contentType: string;
  content: string | object;
  subagentRunId?: string;
}

/** A call, and a result that names its media type. */
export function* callFor({
  name,
  args = {},
  contentType,
  content,
  subagentRunId,
}: TypedCall): Generator<Event> {
  const toolCallId = randomUUID();
  yield* call(toolCallId, name, args, subagentRunId);
  yield {
    type: EventType.TOOL_CALL_RESULT,
    messageId: randomUUID(),
    toolCallId,
    content: typeof content === "string" ? content : JSON.stringify(content),
    metadata: { contentType },
    subagentRunId,
  };
}

export function surface(surfaceId: string, components: object[], data: object = {}): Event {
  const catalogId = "https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json";
  return {
    type: EventType.ACTIVITY_SNAPSHOT,
    messageId: `a2ui-surface-${surfaceId}`,
    activityType: "a2ui-surface",
    content: {
      a2ui_operations: [
        { version: "v0.9", createSurface: { surfaceId, catalogId } },
        { version: "v0.9", updateComponents: { surfaceId, components } },
        { version: "v0.9", updateDataModel: { surfaceId, path: "/", value: data } },
      ],
    },
  };
}
