// Three providers' wire formats. `read` gives a request as `{system, tools, messages}`, where a message is
// `{role, text, images, calls, callId}`. `write` yields a reply as SSE frames, with a `null` halfway through it.

export const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
const partsOf = (content) =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
const textOf = (content) =>
  partsOf(content)
    .flatMap(({ text }) => text ?? [])
    .join("\n");
const frame = (data) => `data: ${JSON.stringify(data)}\n\n`;

const openai = {
  path: /\/chat\/completions$/,
  read({ messages, tools = [], parallel_tool_calls }) {
    const isSystem = ({ role }) => role === "system" || role === "developer";
    return {
      system: messages
        .filter(isSystem)
        .map(({ content }) => textOf(content))
        .join("\n"),
      tools: tools.map((tool) => tool.function.name),
      oneCallAtATime: parallel_tool_calls === false,
      messages: messages
        .filter((message) => !isSystem(message))
        .map(({ role, content, tool_calls, tool_call_id }) => ({
          role,
          text: textOf(content),
          images: partsOf(content).flatMap(({ image_url }) => image_url?.url.split(",").at(-1) ?? []),
          calls: (tool_calls ?? []).map((call) => ({ id: call.id, ...call.function })),
          callId: tool_call_id,
        })),
    };
  },
  *write({ id, text, calls }) {
    const head = { id: `chatcmpl-${id}`, object: "chat.completion.chunk", created: 1, model: "gpt-4o" };
    const chunk = (delta, finish_reason = null) =>
      frame({ ...head, choices: [{ index: 0, delta, finish_reason }] });
    yield chunk({ role: "assistant", content: text ? "" : null });
    if (text) {
      const [first, rest] = halves(text);
      yield* [chunk({ content: first }), null, chunk({ content: rest })];
    }
    for (const [index, call] of calls.entries()) {
      const piece = (fields) => chunk({ tool_calls: [{ index, ...fields }] });
      const [first, rest] = halves(JSON.stringify(call.input));
      yield piece({ id: `call_${call.id}`, type: "function", function: { name: call.name, arguments: "" } });
      yield* [piece({ function: { arguments: first } }), null, piece({ function: { arguments: rest } })];
    }
    yield chunk({}, calls.length ? "tool_calls" : "stop");
    yield frame({ ...head, choices: [], usage: { prompt_tokens: 9, completion_tokens: 3, total_tokens: 12 } });
    yield "data: [DONE]\n\n";
  },
};

const anthropic = {
  path: /\/v1\/messages$/,
  read: ({ system, messages, tools = [] }) => ({
    system: [system, ...messages.filter(({ role }) => role === "system").map(({ content }) => content)]
      .map(textOf)
      .join("\n"),
    tools: tools.map(({ name }) => name),
    messages: messages.flatMap(({ role, content }) => {
      if (role === "system") return [];
      const blocks = (type) => partsOf(content).filter((block) => block.type === type);
      return resultsFirst(
        blocks("tool_result").map((block) => ({ callId: block.tool_use_id, text: textOf(block.content) })),
        {
          role,
          text: textOf(content),
          images: blocks("image").map(({ source }) => source.data),
          calls: blocks("tool_use").map(({ id, name, input }) => ({
            id,
            name,
            arguments: JSON.stringify(input),
          })),
        },
      );
    }),
  }),
  *write({ id, text, calls }) {
    const event = (type, fields) => `event: ${type}\n${frame({ type, ...fields })}`;
    function* block(index, content_block, whole, delta) {
      const [first, rest] = halves(whole).map((half) =>
        event("content_block_delta", { index, delta: delta(half) }),
      );
      yield event("content_block_start", { index, content_block });
      yield* [first, null, rest, event("content_block_stop", { index })];
    }
    const usage = { input_tokens: 9, output_tokens: 3 };
    const message = {
      id: `msg_${id}`,
      type: "message",
      role: "assistant",
      model: "claude",
      content: [],
      usage,
    };
    yield event("message_start", { message });
    if (text) yield* block(0, { type: "text", text: "" }, text, (half) => ({ type: "text_delta", text: half }));
    for (const [index, call] of calls.entries()) {
      const start = { type: "tool_use", id: `toolu_${call.id}`, name: call.name, input: {} };
      const delta = (partial_json) => ({ type: "input_json_delta", partial_json });
      yield* block(index, start, JSON.stringify(call.input), delta);
    }
    yield event("message_delta", { delta: { stop_reason: calls.length ? "tool_use" : "end_turn" }, usage });
    yield event("message_stop");
  },
};

// Gemini sends a call whole, and pairs calls with results by name and order.
const gemini = {
  path: /:streamGenerateContent$/,
  read: ({ systemInstruction, contents, tools = [] }) => ({
    system: textOf(systemInstruction?.parts),
    tools: tools.flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
    messages: contents.flatMap(({ role, parts = [] }) => {
      const all = (kind) => parts.flatMap((part) => part[kind] ?? []);
      return resultsFirst(
        all("functionResponse").map(({ name, response }) => ({ callId: name, text: JSON.stringify(response) })),
        {
          role: role === "model" ? "assistant" : role,
          text: textOf(parts),
          images: all("inlineData").map(({ data }) => Buffer.from(data, "base64").toString("base64")),
          calls: all("functionCall").map(({ name, args }) => ({ name, arguments: JSON.stringify(args ?? {}) })),
        },
      );
    }),
  }),
  *write({ text, calls }) {
    const usageMetadata = { promptTokenCount: 9, candidatesTokenCount: 3, totalTokenCount: 12 };
    const chunk = (parts, finishReason) =>
      frame({ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata });
    if (text) {
      const [first, rest] = halves(text);
      yield* [chunk([{ text: first }]), null, chunk([{ text: rest }], "STOP")];
    } else {
      const parts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
      yield* [null, chunk(parts, "STOP")];
    }
  },
};

/** These two providers put results inside a user message. */
function resultsFirst(results, rest) {
  const messages = results.map((result) => ({ role: "tool", images: [], calls: [], ...result }));
  return results.length && !rest.text && !rest.images.length ? messages : [...messages, rest];
}

export const PROVIDERS = [openai, anthropic, gemini];
