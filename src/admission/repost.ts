import type { RunAgentInput } from "@ag-ui/core";
import { quote, RelayError } from "../base/errors.ts";
import { jsonEqual } from "../base/json.ts";
import type { Agent } from "../config/agent.ts";
import { admitContent } from "./attachments.ts";
import { Dropped } from "./dropped.ts";
import { sentUiProps } from "./generative-ui.ts";
import { admitMessages, type ThreadView } from "./messages.ts";
import { legacyAnswer } from "./resume.ts";
import { requestedRewind } from "./rewind.ts";

/** What a request asks for besides its messages, to be hashed; undefined if nothing. */
export function directivesOf(input: RunAgentInput): unknown {
  const answers = input.resume?.map(({ interruptId, status, payload }) => [interruptId, status, payload]);
  const directives = [
    answers?.length ? answers : undefined,
    legacyAnswer(input),
    requestedRewind(input),
    ...sentUiProps(input.forwardedProps),
  ];
  return directives.some((directive) => directive !== undefined) ? directives : undefined;
}

export interface FirstPost {
  messageIds: string[];
  directivesDigest: string | null;
}

/** A known run id may be posted again, with whatever the client has learned since, but with nothing new. */
export function requireSameRun(
  input: RunAgentInput,
  directivesDigest: string | null,
  first: FirstPost,
  thread: ThreadView,
  agent: Agent,
): void {
  const dropped = new Dropped("drop");
  const { users, results } = admitMessages(input.messages, thread, agent, dropped);
  const edited = input.messages.some((message) => {
    if ((message.role !== "user" && message.role !== "tool") || !first.messageIds.includes(message.id))
      return false;
    const stored = thread.conversation.shown.message(message.id);
    return stored !== undefined && !jsonEqual(admitContent(message, agent, dropped), stored.content);
  });
  const redirected = directivesDigest !== null && directivesDigest !== first.directivesDigest;
  if (edited || redirected || users.length + results.length > 0) {
    throw new RelayError(
      "run_id_reused",
      `Run ${quote(input.runId)} was posted before with other input. Use a new runId.`,
      {
        details: { runId: input.runId },
      },
    );
  }
}
