import { contentToText, type Message, type RunAgentInput } from "@ag-ui/core";
import { recapOf } from "../../../protocol/history/recap.ts";
import type { DialectRequest } from "../dialect.ts";

/**
 * A flat request holds a prompt or one answer, never both. A cancel therefore goes ahead of a new prompt
 * in a request of its own, and a prompt typed beside a real answer waits for the next run.
 */
export function flatRequests({
  threadId: session_id,
  parentRunId,
  messages,
  resume = [],
}: RunAgentInput): DialectRequest[] {
  const answers = resume.map(({ interruptId, status, payload }) => ({
    body: {
      event: "RESUME_INTERRUPT",
      session_id,
      run_id: parentRunId,
      interrupt_id: interruptId,
      status,
      response: payload ?? null,
    },
    isAnswer: true,
  }));
  const texts = promptTexts(messages);
  if (answers.length > 0 && (texts.length === 0 || defersPrompt({ resume }))) return answers;
  return [...answers, { body: { session_id, prompt: texts.join("\n\n") }, isAnswer: false }];
}

/** After a rewind the agent's session is empty, and the prompt is the only way to tell it what came before. */
function promptTexts(messages: readonly Message[]): string[] {
  const turnStart = messages.findLastIndex(({ role }) => role === "assistant") + 1;
  const recap = recapOf(messages.slice(0, turnStart));
  const texts = messages
    .slice(turnStart)
    .flatMap((message) => (message.role === "user" ? contentToText(message.content) : []));
  return recap ? [recap, ...texts] : texts;
}

export function defersPrompt({ resume }: Pick<RunAgentInput, "resume">): boolean {
  return resume?.some(({ status }) => status === "resolved") === true;
}
