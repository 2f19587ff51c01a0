import { type Event, EventType, type Message } from "@ag-ui/core";
import type { Transcript } from "./transcript.ts";

/**
 * Removes a subagent tag that contradicts the transcript. A client that saw a snapshot takes each
 * message's owner from it and rejects any other tag, while no tag is always accepted. An agent causes
 * this honestly when a resumed subagent, under a new id, continues a message from an earlier run.
 */
export function conformAttribution(event: Event, transcript: Transcript): Event {
  const owner = ownerOf(event, transcript);
  if (!owner) return event;
  let conformed = event;
  if ("subagentRunId" in conformed && conformed.subagentRunId !== owner.subagentRunId) {
    conformed = { ...conformed };
    delete conformed.subagentRunId;
  }
  if (conformed.type === EventType.TOOL_CALL_START && conformed.parentMessageId !== undefined) {
    const parent = transcript.message(conformed.parentMessageId);
    if (parent && parent.subagentRunId !== owner.subagentRunId)
      return { ...conformed, parentMessageId: owner.id };
  }
  return conformed;
}

function ownerOf(event: Event, transcript: Transcript): Message | undefined {
  switch (event.type) {
    case EventType.TOOL_CALL_RESULT:
    case EventType.ACTIVITY_SNAPSHOT:
      return undefined;
    case EventType.TOOL_CALL_START:
      return transcript.call(event.toolCallId)?.holder ?? transcript.message(event.parentMessageId ?? "");
    case EventType.TOOL_CALL_ARGS:
    case EventType.TOOL_CALL_END:
      return transcript.call(event.toolCallId)?.holder;
    case EventType.REASONING_ENCRYPTED_VALUE:
      return event.subtype === "tool-call"
        ? transcript.call(event.entityId)?.holder
        : transcript.message(event.entityId);
    default:
      return "messageId" in event ? transcript.message(event.messageId ?? "") : undefined;
  }
}
