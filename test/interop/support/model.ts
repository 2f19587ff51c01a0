import { LLMock } from "@copilotkit/aimock";
import { onTestFinished } from "vitest";

export const PAYMENT = { to: "Ada", amount: 40 };

export const SET_THEME = {
  name: "set_theme",
  description: "Sets the theme",
  parameters: { type: "object", properties: { theme: { type: "string" } }, required: ["theme"] },
};

const CALLS = {
  "What is my balance?": ["get_balance", {}],
  "Make it dark": ["set_theme", { theme: "dark" }],
  "Pay Ada": ["send_payment", PAYMENT],
};

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join("") : content);

// Each reply repeats what the model read last, so a transcript shows what reached it.
function reply({ messages }) {
  const last = messages.at(-1);
  if (last.role === "tool") return { content: `The tool said ${textOf(last)}` };
  const call = CALLS[textOf(last)];
  if (!call) return { content: `You said ${textOf(last)}` };
  return { toolCalls: [{ name: call[0], arguments: JSON.stringify(call[1]) }] };
}

/** An OpenAI-compatible model on loopback. It ends with the test. */
export async function startModel() {
  const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 7 });
  mock.addFixture({ match: { predicate: () => true }, response: reply });
  await mock.start();
  onTestFinished(() => mock.stop());
  return {
    url: `${mock.url}/v1`,
    /** The conversation in the latest request, as pairs of role and text. */
    lastPrompt: () =>
      mock
        .getLastRequest()
        .body.messages.filter(({ role }) => role !== "system")
        .map((message) => [message.role, textOf(message) ?? ""]),
  };
}
