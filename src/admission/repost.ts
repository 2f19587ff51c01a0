import type { Message, RunAgentInput } from "@ag-ui/core";
import { digestJson } from "../base/digest.ts";
import { quote, RelayError } from "../base/errors.ts";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { legacyAnswer } from "./answers/resume.ts";
import { admitContent } from "./attachments.ts";
import { Dropped } from "./dropped.ts";
import { sentUiProps } from "./generative-ui.ts";
import { admitMessages, type ThreadView } from "./messages.ts";
import { requestedRewind } from "./rewind.ts";

/** What a request asks for besides its messages, to be hashed; undefined if nothing. */
export function nonMessageInput(input: RunAgentInput): unknown {
  const answers = input.resume?.map(({ interruptId, status, payload }) => [interruptId, status, payload]);
  const parts = [
    answers?.length ? answers : undefined,
    legacyAnswer(input),
    requestedRewind(input),
    ...sentUiProps(input.forwardedProps),
  ];
  return parts.some((part) => part !== undefined) ? parts : undefined;
}

export interface FirstPost {
  messageIds: string[];
  /** Messages of the request that `guard.input` or `beforeRun` withheld, if any. */
  withheldIds?: string[] | undefined;
  nonMessageDigest: string | null;
  /** Of the content that its rewind kept, edited or not. Absent from runs that earlier versions stored. */
  keptDigest?: string | undefined;
  /** The log position just before the run. */
  startsAfter: number;
}

export interface RunHistory extends ThreadView {
  /** The messages that a run accepted, as they were then. None once its start has left the log. */
  acceptedIn(run: FirstPost): readonly Message[];
}

/** A known run id may be posted again, with whatever the client has learned since, but with nothing new. */
export function requireSameRun(
  input: RunAgentInput,
  nonMessageDigest: string | null,
  first: FirstPost,
  thread: RunHistory,
  agent: Agent,
): void {
  const dropped = new Dropped("drop");
  const messages = input.messages.filter(({ id }) => !first.withheldIds?.includes(id));
  const { users, results } = admitMessages(messages, thread, agent, dropped);
  const rewindTo = first.keptDigest && requestedRewind(input);
  let original: readonly Message[] | undefined;
  const edited = messages.some((message) => {
    if (message.role !== "user" && message.role !== "tool") return false;
    if (message.id !== rewindTo && !first.messageIds.includes(message.id)) return false;
    // `RelayAgent` names a stored message by its id, with no parts.
    if (message.role === "user" && jsonEqual(message.content, [])) return false;
    const stored = thread.conversation.shown.message(message.id);
    const content = admitContent(message, agent, dropped);
    if (!stored || jsonEqual(content, stored.content)) return false;
    // A later rewind may have edited it, which does not make this another request.
    if (message.id === rewindTo) return !jsonEqual(content, []) && digestJson(content) !== first.keptDigest;
    original ??= thread.acceptedIn(first);
    return !jsonEqual(content, original.find(({ id }) => id === message.id)?.content);
  });
  const asksForMore = nonMessageDigest !== null && nonMessageDigest !== first.nonMessageDigest;
  if (edited || asksForMore || users.length + results.length > 0) throw runIdReused(input.runId);
}

export function runIdReused(runId: string): RelayError {
  const message = `Run ${quote(runId)} was posted before with other input. Use a new runId.`;
  return new RelayError("run_id_reused", message, { details: { runId } });
}
