import { contentToText, type RunAgentInput } from "@ag-ui/core";

export interface FlatRequest {
  body: object;
  isAnswer: boolean;
}

/**
 * A flat request holds a prompt or one answer, never both. A cancel therefore goes ahead of a new prompt
 * in a request of its own, and a prompt typed beside a real answer waits for the next run.
 */
export function flatRequests({
  threadId: session_id,
  parentRunId,
  messages,
  resume = [],
}: RunAgentInput): FlatRequest[] {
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
  const texts = messages.flatMap((message) => (message.role === "user" ? contentToText(message.content) : []));
  if (answers.length > 0 && (texts.length === 0 || defersPrompt({ resume }))) return answers;
  return [...answers, { body: { session_id, prompt: texts.join("\n\n") }, isAnswer: false }];
}

export function defersPrompt({ resume }: Pick<RunAgentInput, "resume">): boolean {
  return resume?.some(({ status }) => status === "resolved") === true;
}
