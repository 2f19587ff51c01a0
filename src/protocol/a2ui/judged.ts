import type { Message, ToolMessage } from "@ag-ui/core";
import { digestJson } from "../../base/digest.ts";
import { carriersOf, FAILURE_CODE } from "./carriers.ts";

export function textsOf({ content }: Pick<ToolMessage, "content">): string[] {
  return typeof content === "string"
    ? [content]
    : content.flatMap((part) => (part.type === "text" ? part.text : []));
}

/** Whether this is a result that may hold a surface, or the notice in place of one. */
export function mayDraw(message: Message): message is ToolMessage {
  if (message.role !== "tool") return false;
  return carriersOf(message, []).length > 0 || textsOf(message).some((text) => text.includes(FAILURE_CODE));
}

/** Covers the text, since an id may pass to another result between a snapshot and the question about it. */
export function resultDigest(result: ToolMessage): string {
  return digestJson([result.id, textsOf(result)]);
}

/** The digests of the results that may be drawn. The guard has judged all but those in the ledger's `accepted`. */
export function judgedResults(shown: readonly Message[], accepted: readonly string[]): string[] {
  const unjudged = new Set(accepted);
  return shown
    .filter(({ id }) => !unjudged.has(id))
    .filter(mayDraw)
    .map(resultDigest);
}
