import {
  assistant,
  call,
  close,
  delta,
  interrupted,
  open,
  patch,
  result,
  snapshot,
  started,
  state,
} from "./events.ts";

/** The same text in every place that an agent can put one. */
export function everywhere(text) {
  const json = JSON.stringify({ note: text });
  const extra = { metadata: { note: text }, rawEvent: [text] };
  return [
    started(),
    snapshot(
      {
        ...assistant("s1", text),
        name: text,
        toolCalls: [
          { id: "sc", type: "function", function: { name: "f", arguments: json }, metadata: { text } },
        ],
      },
      { id: "s2", role: "tool", toolCallId: "sc", content: json, error: text },
      { id: "s3", role: "user", content: [{ type: "text", text }] },
    ),
    { ...open("m"), name: text, ...extra },
    ...[...text].map((char) => ({ ...delta("m", char), rawEvent: text.slice(0, 30) })),
    close("m"),
    ...[...text].map((char) => ({ type: "REASONING_MESSAGE_CHUNK", messageId: "r", delta: char })),
    ...call("c", "f", ...json),
    result("c", JSON.stringify({ inner: json })),
    result("c2", [{ type: "text", text, metadata: text }]),
    state({ list: [text], [text]: 1 }),
    patch({ op: "add", path: "/added", value: { text } }),
    patch(
      { op: "add", path: "/brief", value: text },
      { op: "test", path: "/brief", value: text },
      { op: "remove", path: "/brief", note: text },
    ),
    { type: "ACTIVITY_SNAPSHOT", messageId: "act", activityType: "t", content: { text } },
    {
      type: "ACTIVITY_DELTA",
      messageId: "act",
      activityType: "t",
      patch: [{ op: "add", path: "/more", value: text }],
    },
    { type: "STEP_STARTED", stepName: text },
    { type: "SUBAGENT_STARTED", subagentRunId: "a", name: text, description: text },
    { type: "SUBAGENT_ERROR", subagentRunId: "a", message: text, code: text },
    { type: "SUBAGENT_STARTED", subagentRunId: "b", name: "b" },
    { type: "SUBAGENT_FINISHED", subagentRunId: "b", result: text },
    { type: "CUSTOM", name: text, value: { text } },
    { type: "RAW", event: text, source: text },
    {
      ...interrupted({
        id: "i",
        reason: text,
        toolCallId: "c",
        message: text,
        metadata: { text },
        responseSchema: { description: text },
      }),
      result: text,
      usage: [{ model: text }],
    },
  ];
}
