import type { RunAgentInput, UserMessage } from "@ag-ui/core";
import { RelayError } from "../base/errors.ts";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import type { Conversation } from "../protocol/conversation.ts";
import type { Dropped } from "./dropped.ts";
import { relayOption } from "./input.ts";
import { admitUserMessage, type NewMessages, type ThreadView } from "./messages.ts";

export interface Rewind {
  /** The user message at which the transcript is cut. */
  messageId: string;
  /** What stands in its place: itself, its edit, or nothing if new messages replace it. */
  kept: UserMessage | undefined;
  /** False when it only retries a message that got no answer. */
  changesHistory: boolean;
}

function rewindTo(stored: UserMessage, kept: UserMessage | undefined, { original }: Conversation): Rewind {
  const isRetry = original.messages.at(-1)?.id === stored.id && jsonEqual(kept?.content, stored.content);
  return { messageId: stored.id, kept, changesHistory: !isRetry };
}

export function requestedRewind(input: RunAgentInput): unknown {
  return relayOption(input, "rewindTo") ?? undefined;
}

export function admitRewind(
  input: RunAgentInput,
  fresh: NewMessages,
  thread: ThreadView,
  agent: Agent,
  dropped: Dropped,
): Rewind {
  const messageId = requestedRewind(input);
  const stored = typeof messageId === "string" ? thread.conversation.shown.message(messageId) : undefined;
  if (stored?.role !== "user") {
    throw new RelayError(
      "invalid_input",
      "forwardedProps.relay.rewindTo must be the id of a user message in this thread.",
    );
  }
  const sent = input.messages.find(
    (message): message is UserMessage => message.id === stored.id && message.role === "user",
  );
  if (sent) return rewindTo(stored, admitUserMessage(sent, agent, dropped) ?? stored, thread.conversation);
  return rewindTo(stored, fresh.users.length > 0 ? undefined : stored, thread.conversation);
}

/** Stock regenerate buttons resend the transcript up to the last user message, and say nothing else. */
export function admitRegenerate(
  input: RunAgentInput,
  { conversation, ledger }: ThreadView,
  dropped: Dropped,
): Rewind | undefined {
  const lastUser = conversation.shown.messages.findLast((message) => message.role === "user");
  if (!lastUser || input.messages.at(-1)?.id !== lastUser.id) return undefined;
  if (ledger.approvedInTurn !== null) {
    throw new RelayError(
      "interrupt_spent",
      "An approval was spent in this turn, so it is not redone unasked. Send a new message, or forwardedProps.relay.rewindTo.",
      { details: { runId: ledger.approvedInTurn } },
    );
  }
  const content = input.messages.at(-1)?.content;
  // `RelayAgent` names a stored message by its id, with no parts.
  if (!jsonEqual(content, lastUser.content) && !jsonEqual(content, [])) {
    dropped.ignore(
      "message",
      lastUser.id,
      "the stored text stands; edit it with forwardedProps.relay.rewindTo",
    );
  }
  return rewindTo(lastUser, lastUser, conversation);
}
