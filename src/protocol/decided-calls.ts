import { parseArguments } from "./assertion.ts";
import type { Conversation } from "./conversation.ts";
import { type Lock, lockedCalls } from "./ledger.ts";
import type { Verdict } from "./stored-answers.ts";

/** A call as it would be made after an answer. Rules judge these arguments, and signatures hold their hash. */
export interface DecidedCall {
  name: string;
  arguments: unknown;
  /** The arguments as JSON text, and that text as people may see it. */
  text: string;
  shown: string;
}

/** One entry for each of the lock's calls, which is undefined where the call is not known. */
export function decidedCalls(
  lock: Lock,
  { edits, isUnclear }: Pick<Verdict, "edits" | "isUnclear">,
  conversation: Conversation,
): (DecidedCall | undefined)[] {
  return lockedCalls(lock).map(({ tool, toolCallId = "", described }, index) => {
    // The interrupt may have asked "From which account?", and the answer "savings" must not approve a payment.
    if (!tool || (lock.inferred && isUnclear)) return undefined;
    // With no originals kept, the lock holds the only copy of a withheld call.
    const call =
      described === undefined
        ? (conversation.currentCall(toolCallId)?.function ?? (lock.withheld ? tool : undefined))
        : { name: tool.name, arguments: described };
    if (!call) return undefined;
    const edited = edits?.[index] && JSON.stringify(edits[index]);
    const text = edited ?? call.arguments;
    return { name: call.name, arguments: parseArguments(text), text, shown: edited ?? tool.arguments };
  });
}

/** Whether the agent could make a call as it was, though it was edited. The relay itself releases a withheld one. */
export function mayIgnoreEdits(lock: Lock, { edits = [] }: Pick<Verdict, "edits">): boolean {
  return !lock.withheld && edits.some(Boolean);
}
