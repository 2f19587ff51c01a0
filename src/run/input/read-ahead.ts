// The guard judges a request in one go, which for megabytes would stall the isolate. These read it in turns first.
// Whatever they leave out is still guarded, only without a pause.
import type { Message, RunAgentInput, ToolMessage, UserMessage } from "@ag-ui/core";
import type { Imported } from "../../admission/imports.ts";
import { isObject, type JsonObject, jsonEqual, member } from "../../base/json.ts";
import { completeInTurns } from "../../base/steps.ts";
import type { InputGuard } from "../../guard/input-guard.ts";
import type { Transcript } from "../../protocol/transcript.ts";
import { copiesIn } from "./request.ts";

const isFromClient = (message: Message): message is UserMessage | ToolMessage =>
  message.role === "user" || message.role === "tool";

/** `shown` is the thread's transcript, if there is one. It is not looked at after the first pause. */
export function readRequestAhead(guard: InputGuard, sent: RunAgentInput, shown?: Transcript): Promise<void> {
  const isCopy = shown && copiesIn(shown);
  const steps = guard.readAhead({
    messages: sent.messages.filter(isFromClient).filter((message) => !isCopy?.(message)),
    texts: sent.context.map(({ value }) => value),
    values: [
      changesTo(shown?.state, sent.state),
      sent.forwardedProps,
      sent.resume?.map(({ payload }) => payload),
    ],
  });
  return completeInTurns(steps);
}

export function readImportAhead(guard: InputGuard, { messages, state }: Imported): Promise<void> {
  const others = messages.filter((message) => !isFromClient(message));
  const calls = others.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  const steps = guard.readAhead({
    messages: messages.filter(isFromClient),
    texts: [
      ...others.flatMap(({ content }) => (typeof content === "string" ? content : [])),
      ...calls.map((call) => call.function.arguments),
    ],
    values: [state, ...others.flatMap((message) => (message.role === "activity" ? [message.content] : []))],
  });
  return completeInTurns(steps);
}

function changesTo(shown: unknown, sent: unknown): JsonObject {
  const members = Object.entries(isObject(sent) ? sent : {});
  return Object.fromEntries(members.filter(([key, value]) => !jsonEqual(value, member(shown, key))));
}
