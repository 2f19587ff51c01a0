import { ExportedMessageRepository } from "@assistant-ui/core";
import { fromAgUiMessages } from "@assistant-ui/react-ag-ui";

/** assistant-ui never calls `connectAgent()`, so its history adapter does. */
export function relayHistory(agent) {
  return {
    async load() {
      await agent.connectAgent();
      const messages = withInterrupts(agent.messages, agent.pendingInterrupts);
      return { ...ExportedMessageRepository.fromArray(fromAgUiMessages(messages)), state: agent.state };
    },
    // The relay has stored the message already.
    async append() {},
  };
}

/** assistant-ui looks for open interrupts on the last assistant message, and Mastra may ask without one. */
function withInterrupts(messages, interrupts) {
  if (interrupts.length === 0) return messages;
  const last = messages.at(-1);
  const asker = last?.role === "assistant" ? last : { id: interrupts[0].id, role: "assistant", content: "" };
  const metadata = { ...asker.metadata, custom: { agui: { interrupts } } };
  return [...messages.filter((message) => message !== asker), { ...asker, metadata }];
}
