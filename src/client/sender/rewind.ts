import type { Message } from "@ag-ui/core";
import type { RelayAgent } from "../agent.ts";
import type { RunSettings } from "../approvals/decisions.ts";
import { RelayClientError } from "../error.ts";
import { type Content, partsOf, steered } from "./message.ts";

/**
 * Runs the thread again from a user message, with new content if there is any. The relay removes what follows it, so
 * until the relay has agreed, nothing is lost.
 */
export async function rewind(
  agent: RelayAgent,
  message: Message | undefined,
  content: Content | undefined,
  settings: RunSettings,
): Promise<void> {
  if (message?.role !== "user")
    throw new RelayClientError({ code: "not_found", message: "The thread has no such user message." });
  const show = (shown: Message): void =>
    agent.setMessages(agent.messages.map((other) => (other.id === message.id ? shown : other)));
  const files = partsOf(message.content).filter(({ type }) => type !== "text");
  const keepsFiles = typeof content === "string" && files.length > 0;
  if (content !== undefined)
    show({ ...message, content: keepsFiles ? [...partsOf(content), ...files] : content });
  const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" as const }));
  let isAccepted = false;
  const onAccepted = (): boolean => {
    isAccepted = true;
    return true;
  };
  try {
    const parameters = { ...steered(settings, { rewindTo: message.id }), ...(resume.length > 0 && { resume }) };
    await agent.runAgent(parameters, undefined, { onAccepted });
  } finally {
    if (!isAccepted && content !== undefined) show(message);
  }
}
