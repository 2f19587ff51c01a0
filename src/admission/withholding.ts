// A stock client sends a refused message again with every later request. The relay stores nothing of a refusal, so
// it goes by position: what could be such a message is withheld from the run, and does not refuse it a second time.
import type { Message, ToolMessage } from "@ag-ui/core";
import type { Drop, Dropped } from "./dropped.ts";
import type { NewMessages } from "./messages.ts";

/** The app did run the call. An agent that heard of no result might ask for it again. */
const WITHHELD_RESULT = "The app ran this call, but the relay withheld its result.";

/** What `guard.input` and `beforeRun` did to a request that they let through. */
export interface Screening {
  withheld: Drop[];
  /** Whether the client holds something that the thread has in another form, and so needs snapshots. */
  restates: boolean;
}

/**
 * The new messages that an earlier request may have brought first: all but the last user message. If this request
 * answers an interrupt or presses a button, that is its news, and so may the last one be.
 */
export function possiblyResent({ results, users }: NewMessages, isAnswer: boolean): Message[] {
  if (isAnswer) return [...results, ...users];
  return users.length > 0 ? [...results, ...users.slice(0, -1)] : [];
}

export function withhold({ results, users }: NewMessages, withheld: Drop[], dropped: Dropped): NewMessages {
  for (const { kind, name, reason } of withheld) dropped.ignore(kind, name, reason);
  const ids = new Set(withheldIds(withheld));
  const emptied = ({ id, toolCallId }: ToolMessage): ToolMessage => ({
    id,
    role: "tool",
    toolCallId,
    content: WITHHELD_RESULT,
  });
  return {
    results: results.map((result) => (ids.has(result.id) ? emptied(result) : result)),
    users: users.filter(({ id }) => !ids.has(id)),
  };
}

export function withheldIds(withheld: Drop[]): string[] {
  return withheld.flatMap(({ kind, name }) => (kind === "message" ? name : []));
}
