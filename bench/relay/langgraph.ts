import { message } from "./agent.ts";

/** LangChain's event for one token, with the fields of a recorded one. It is about 1.2 kB of JSON. */
function modelStreamEvent(messageId, content, ids) {
  const chunk = {
    content,
    additional_kwargs: {},
    response_metadata: { model_provider: "openai" },
    type: "AIMessageChunk",
    name: null,
    id: messageId,
    tool_calls: [],
    invalid_tool_calls: [],
    usage_metadata: null,
    tool_call_chunks: [],
    chunk_position: null,
  };
  const metadata = {
    created_by: "system",
    graph_id: "bank",
    assistant_id: ids.assistant,
    run_attempt: 1,
    langgraph_version: "1.0.0",
    langgraph_host: "self-hosted",
    langgraph_request_id: ids.request,
    run_id: ids.run,
    thread_id: ids.thread,
    langgraph_step: 2,
    langgraph_node: "model",
    langgraph_triggers: ["branch:to:model"],
    langgraph_path: ["__pregel_pull", "model"],
    langgraph_checkpoint_ns: `model:${ids.task}`,
    checkpoint_ns: `model:${ids.task}`,
    ls_provider: "openai",
    ls_model_name: "mock",
    ls_model_type: "chat",
    ls_temperature: null,
  };
  return {
    event: "on_chat_model_stream",
    data: { chunk },
    run_id: ids.model,
    name: "ChatOpenAI",
    tags: ["seq:step:1"],
    metadata,
    parent_ids: [ids.run, ids.task],
  };
}

/** A message as LangGraph sends it by default: LangChain's event comes as RAW, and again beside each delta. */
export function langGraphMessage(messageId, deltas) {
  const names = ["assistant", "request", "run", "thread", "task", "model"];
  const ids = Object.fromEntries(names.map((name) => [name, crypto.randomUUID()]));
  return message(messageId, deltas).flatMap((event) => {
    if (event.delta === undefined) return event;
    const rawEvent = modelStreamEvent(messageId, event.delta, ids);
    return [
      { type: "RAW", event: rawEvent },
      { ...event, rawEvent },
    ];
  });
}
