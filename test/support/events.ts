export const started = () => ({ type: "RUN_STARTED", threadId: "$thread", runId: "$run" });
export const finished = (extra = {}) => ({
  type: "RUN_FINISHED",
  threadId: "$thread",
  runId: "$run",
  ...extra,
});
export const interrupted = (...interrupts) => finished({ outcome: { type: "interrupt", interrupts } });

export const open = (messageId, extra = {}) => ({
  type: "TEXT_MESSAGE_START",
  messageId,
  role: "assistant",
  ...extra,
});
export const delta = (messageId, text) => ({ type: "TEXT_MESSAGE_CONTENT", messageId, delta: text });
export const close = (messageId) => ({ type: "TEXT_MESSAGE_END", messageId });
export const say = (id, ...deltas) => [open(id), ...deltas.map((text) => delta(id, text)), close(id)];

export const call = (toolCallId, toolCallName, ...deltas) => [
  { type: "TOOL_CALL_START", toolCallId, toolCallName },
  ...deltas.map((text) => ({ type: "TOOL_CALL_ARGS", toolCallId, delta: text })),
  { type: "TOOL_CALL_END", toolCallId },
];
export const result = (toolCallId, content, messageId = `${toolCallId}-result`) => ({
  type: "TOOL_CALL_RESULT",
  messageId,
  toolCallId,
  content,
});
export const state = (snapshot) => ({ type: "STATE_SNAPSHOT", snapshot });
export const patch = (...operations) => ({ type: "STATE_DELTA", delta: operations });
export const snapshot = (...messages) => ({ type: "MESSAGES_SNAPSHOT", messages });

export const user = (id, content = `text of ${id}`) => ({ id, role: "user", content });
export const assistant = (id, content) => ({ id, role: "assistant", content });

/** A whole, well-behaved run around these events. */
export const run = (...events) => [started(), ...events.flat(), finished()];

/** SSE for events, with `$thread` and `$run` standing for the ids that the agent was given. Strings go as they are. */
export function encode(items, input = { threadId: "t", runId: "r" }) {
  const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;
  return items
    .map((item) => (typeof item === "string" ? item : frame(item)))
    .join("")
    .replaceAll("$thread", input.threadId)
    .replaceAll("$run", input.runId);
}
