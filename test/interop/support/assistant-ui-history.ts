import { ExportedMessageRepository } from "@assistant-ui/core";
import { fromAgUiMessages } from "@assistant-ui/react-ag-ui";
import { concatMap } from "rxjs";

/** For as long as approvers decide. The relay ignores an assistant message whose id starts like this. */
const NOTICE = { id: "relay-notice-reload", role: "assistant", content: "Waiting for approval." };

const waits = ({ metadata }) => metadata?.relay?.decisions?.some(({ decision }) => decision === "pending");

/** For `agent.use()`. RelayAgent leaves the relay's notice out, and assistant-ui has nothing else to show. */
export function approvalNotice(input, next) {
  const messageId = `relay-notice-${input.runId}`;
  const notice = [
    { type: "TEXT_MESSAGE_START", messageId, role: "assistant" },
    { type: "TEXT_MESSAGE_CONTENT", messageId, delta: NOTICE.content },
    { type: "TEXT_MESSAGE_END", messageId },
  ];
  const isDue = (event) => event.type === "RUN_FINISHED" && waits(event);
  return next.run(input).pipe(concatMap((event) => (isDue(event) ? [...notice, event] : [event])));
}

/** assistant-ui never calls `connectAgent()`, so its history adapter does. */
export function relayHistory(agent) {
  return {
    async load() {
      let notice = [];
      await agent.connectAgent(undefined, {
        onRunFinishedEvent({ event }) {
          notice = waits(event) ? [NOTICE] : [];
        },
      });
      const messages = withInterrupts([...agent.messages, ...notice], agent.pendingInterrupts);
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
