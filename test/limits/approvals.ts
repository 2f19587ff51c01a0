import { DEFAULT_LIMITS } from "../../src/config/limits.ts";
import { answer, ask, company, edit } from "../support/approvers.ts";
import { refusal } from "../support/client.ts";
import { interrupted } from "../support/events.ts";
import { citing, filler } from "./cases.ts";

const ANSWER_CHARS = 2000;
/** What is stored with the payload below: its id, digest, verdict and the token's scopes. */
const STORED_BESIDE = 207;

export const APPROVAL_CASES = [
  {
    limit: "answerChars",
    of: "a thread's stored answers",
    last: ANSWER_CHARS,
    within: { status: 202, unanswered: 0 },
    beyond: { status: 413, code: "too_large", message: citing("answerChars", ANSWER_CHARS), unanswered: 1 },
    async attempt(size) {
      const { client } = await company({
        limits: { answerChars: ANSWER_CHARS },
        agent: { approvals: [] },
        events: [interrupted({ id: "i", reason: "input" })],
      });
      const answered = await refusal(
        answer(client, { status: "resolved", payload: filler(size - STORED_BESIDE) }),
      );
      return { ...answered, unanswered: (await client.thread()).interrupts.length };
    },
  },
  {
    limit: "approvalEdits",
    of: "a request that waits for approvers",
    last: DEFAULT_LIMITS.approvalEdits,
    within: { status: 202 },
    beyond: {
      status: 400,
      code: "invalid_resume",
      message: citing("approvalEdits", DEFAULT_LIMITS.approvalEdits),
    },
    async attempt(size) {
      const { client } = await company();
      await ask(client);
      for (let count = 1; count < size; count++) await answer(client, edit({ amount: 20_000 + count }));
      return refusal(answer(client, edit({ amount: 30_000 })));
    },
  },
];
