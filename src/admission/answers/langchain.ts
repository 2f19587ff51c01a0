import { type JsonObject, member } from "../../base/json.ts";
import { decodeEmbedded } from "../../base/json-bounds.ts";
import type { Lock } from "../../protocol/ledger.ts";
import type { Answer } from "./judge.ts";

/**
 * LangChain's human-in-the-loop middleware reads only `{decisions}`, and throws on anything else, a cancel
 * included. So an answer to it that the relay has understood is put in that form.
 */
export function inLangChainForm<Given extends Answer>(answer: Given): Given {
  const { lock, decision, payload, edits = [] } = answer;
  const request = reviewRequest(lock);
  if (!request || answer.isUnclear) return answer;
  if (!answer.asCancel && Array.isArray(member(decodeEmbedded(payload), "decisions"))) return answer;
  const { actions, editKey } = request;
  // Of calls that could not be tied, nobody knows which one an edit is for.
  if (decision === "approved" && edits.some(Boolean) && edits.length !== actions.length) return answer;
  const decisions = actions.map((action, index): JsonObject => {
    const args = edits[index];
    if (decision !== "approved") return { type: "reject" };
    return args ? { type: "edit", [editKey]: { name: member(action, "name"), args } } : { type: "approve" };
  });
  return { ...answer, payload: { decisions }, asCancel: false };
}

/** Python's spelling, then JavaScript's. */
const SPELLINGS = [
  ["action_requests", "review_configs", "edited_action"],
  ["actionRequests", "reviewConfigs", "editedAction"],
] as const;

function reviewRequest({ interrupt, origin }: Lock): { actions: unknown[]; editKey: string } | undefined {
  const { metadata } = interrupt;
  const value = decodeEmbedded(origin === "legacy" ? metadata?.value : member(metadata?.langgraph, "raw"));
  for (const [actionsKey, configsKey, editKey] of SPELLINGS) {
    const actions = member(value, actionsKey);
    if (Array.isArray(actions) && Array.isArray(member(value, configsKey))) return { actions, editKey };
  }
  return undefined;
}
