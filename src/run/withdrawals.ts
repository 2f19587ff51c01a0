import type { Answer } from "../admission/answers/judge.ts";
import { inLangChainForm } from "../admission/answers/langchain.ts";
import type { Lock, Withdrawal } from "../protocol/ledger.ts";

/** What LangGraph's adapter makes of a single cancelled interrupt. */
export function langGraphCancel({ upstreamId }: Lock): unknown {
  return { __agui_cancelled__: true, interrupt_id: upstreamId };
}

/** LangGraph keeps an answer that made its task throw, and throws on it again at every later resume. */
export function withdrawalOf(lock: Lock): Withdrawal[] {
  const { payload } = inLangChainForm<Answer>({ lock, decision: "cancelled" });
  const parallel = lock.parallel === true;
  return payload || parallel
    ? [{ id: lock.upstreamId, payload: payload ?? langGraphCancel(lock), parallel }]
    : [];
}
