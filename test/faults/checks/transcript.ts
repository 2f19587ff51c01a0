import { RELAY_ERROR } from "../model.ts";
import { mustEqual } from "../promises.ts";

function lineOf({ id, role, content, toolCalls, toolCallId, metadata, subagentRunId }) {
  if (role === "tool")
    return [{ id: toolCallId, kind: "result", text: metadata?.relay?.error ? RELAY_ERROR : content }];
  const calls = (toolCalls ?? []).map((call) => ({
    id: call.id,
    kind: call.function.name,
    text: call.function.arguments,
  }));
  const line = { id, kind: role, text: content, ...(subagentRunId && { subagent: subagentRunId }) };
  return calls.length > 0 && !content ? calls : [line, ...calls];
}

/** Compares real messages and state with the model's. */
export function mustMatchModel(promise, { messages, state }, model, subject) {
  const lines = messages.flatMap(lineOf);
  const expected = model.messages.map(({ atLeast, ...line }, index) => {
    const text = lines[index]?.text;
    const stopsInTime = atLeast !== undefined && text?.startsWith(atLeast) && line.text.startsWith(text);
    return stopsInTime ? { ...line, text } : line;
  });
  mustEqual(promise, { messages: lines, state }, { messages: expected, state: model.state }, subject);
}
