import { type Message, omitOptionalNulls } from "@ag-ui/core";
import { MessageSchema } from "@ag-ui/core/schemas";
import { quote, RelayError } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import { type JsonObject, member } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { citeLimit } from "../config/limits.ts";
import { distinctId } from "../protocol/history/ids.ts";
import { upgradeBinaryParts } from "../protocol/legacy-parts.ts";
import { pruneUnknown } from "../protocol/prune.ts";
import { admitContent } from "./attachments.ts";
import { Dropped } from "./dropped.ts";
import { checkId } from "./input.ts";

/** A conversation from elsewhere, which is to become a thread. */
export interface Imported {
  messages: Message[];
  state: JsonObject;
}

/** Takes messages as the official client holds them, or refuses them all and names the first that is wrong. */
export function parseImportedMessages(sent: unknown[], agent: Agent): Message[] {
  const { limits } = agent;
  const modern = member(omitOptionalNulls(upgradeBinaryParts({ messages: sent }), "RunAgentInput"), "messages");
  const renamed = withDistinctIds();
  let chars = 0;
  return (Array.isArray(modern) ? modern : []).map((given: unknown, index) => {
    try {
      const message = renamed(parseMessage(given, agent));
      const size = JSON.stringify(message).length;
      chars += size + 1;
      const broken =
        size > limits.eventChars ? "eventChars" : chars > limits.transcriptChars && "transcriptChars";
      if (broken)
        throw new RelayError("too_large", `With it, the import exceeds ${citeLimit(limits, broken)}.`);
      return message;
    } catch (error) {
      if (!(error instanceof RelayError)) throw error;
      const id = member(given, "id");
      const which = `messages.${index}${typeof id === "string" ? ` (${quote(id)})` : ""}`;
      throw new RelayError(error.code, `${which}: ${error.message}`);
    }
  });
}

function parseMessage(given: unknown, agent: Agent): Message {
  const parsed = MessageSchema.safeParse(pruneUnknown(given, MessageSchema, () => {}));
  if (!parsed.success)
    throw new RelayError("invalid_input", `It is not an AG-UI message. ${describeIssues(parsed.error)}`);
  const message = parsed.data;
  if (message.role === "user" || message.id === "") checkId("Its id", message.id);
  // The agent may fetch an attachment's URL, whoever put it in the thread.
  if (message.role !== "user" && message.role !== "tool") return message;
  return { ...message, content: admitContent(message, agent, new Dropped("reject")) };
}

/**
 * Agents reuse ids. As in a live run, each later use gets its own. Results go, in order, with the calls of the latest
 * message that used their id.
 */
function withDistinctIds(): (message: Message) => Message {
  const [messageIds, callIds] = [new Set<string>(), new Set<string>()];
  const unanswered = new Map<string, string[]>();
  const claim = (id: string, taken: Set<string>): string => {
    const fresh = distinctId(id, (candidate) => taken.has(candidate));
    taken.add(fresh);
    return fresh;
  };
  return (message) => {
    if (message.role === "user" && messageIds.has(message.id))
      throw new RelayError("invalid_input", "It has the id of an earlier message. Give each its own.");
    const id = claim(message.id, messageIds);
    if (message.role === "tool") {
      const calls = unanswered.get(message.toolCallId) ?? [];
      const toolCallId = (calls.length > 1 ? calls.shift() : calls[0]) ?? message.toolCallId;
      return { ...message, id, toolCallId };
    }
    if (message.role !== "assistant" || !message.toolCalls) return { ...message, id };
    for (const call of message.toolCalls) unanswered.set(call.id, []);
    const toolCalls = message.toolCalls.map((call) => {
      const callId = claim(call.id, callIds);
      unanswered.get(call.id)?.push(callId);
      return { ...call, id: callId };
    });
    return { ...message, id, toolCalls };
  };
}
