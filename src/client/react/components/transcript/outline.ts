// Puts a thread's flat lists in the order and nesting in which they are read.
import type { Message } from "@ag-ui/core";
import type { InterruptDecision } from "../../../../wire/approvals.ts";
import type { RelayView, RunView, Subagent, ToolCallView } from "../../hooks.ts";

export interface CallItem {
  call: ToolCallView;
  decisions: InterruptDecision[];
}

export type Item = { key: string } & (
  | { kind: "message"; message: Message }
  | ({ kind: "call" } & CallItem)
  | { kind: "subagent"; subagent: Subagent | undefined; items: Item[] }
  /** One that is about no call in the transcript. */
  | { kind: "decision"; decision: InterruptDecision }
  | { kind: "ending"; run: RunView }
);

/** The items of each subagent, by its id. The main agent's are under `undefined`. */
export function outline(view: RelayView): Map<string | undefined, Item[]> {
  const known = new Map(flatten([...view.earlierSubagents, ...view.subagents]));
  const groups = new Map<string | undefined, Item[]>();

  /** A subagent stands where it first spoke. */
  function itemsOf(id: string | undefined): Item[] {
    let items = groups.get(id);
    if (items) return items;
    items = [];
    groups.set(id, items);
    if (id === undefined) return items;
    const { subagent, parentId } = known.get(id) ?? {};
    itemsOf(parentId).push({ key: `subagent ${id}`, kind: "subagent", subagent, items });
    return items;
  }

  const calls = new Map(view.toolCalls.map((call): [string, CallItem] => [call.id, { call, decisions: [] }]));
  const loose: InterruptDecision[] = [];
  for (const decision of view.decisions)
    (calls.get(decision.toolCallId ?? "")?.decisions ?? loose).push(decision);
  const marks = marksOf(view, loose);

  const top = itemsOf(undefined);
  top.push(...(marks.get(undefined) ?? []));
  for (const message of view.messages) {
    const { id, role, subagentRunId } = message;
    if (role !== "tool") itemsOf(subagentRunId).push({ key: `message ${id}`, kind: "message", message });
    for (const { id: callId } of (message.role === "assistant" && message.toolCalls) || []) {
      const found = calls.get(callId);
      if (found) itemsOf(subagentRunId).push({ key: `call ${id} ${callId}`, kind: "call", ...found });
    }
    top.push(...(marks.get(id) ?? []));
  }
  for (const [id, { subagent }] of known) if (subagent.status !== "completed") itemsOf(id);
  top.push(...loose.filter(({ runId }) => !runId).map(decisionItem));
  return groups;
}

/** What stands between messages, by the id of the message before it. */
function marksOf({ runs }: RelayView, loose: InterruptDecision[]): Map<string | undefined, Item[]> {
  const marks = new Map<string | undefined, Item[]>();
  let after: string | undefined;
  const add = (item: Item): unknown => marks.set(after, [...(marks.get(after) ?? []), item]);
  for (const run of runs) {
    for (const decision of loose) if (decision.runId === run.runId) add(decisionItem(decision));
    after = run.lastMessageId ?? after;
    if (run.status === "cancelled" || run.status === "failed")
      add({ key: `run ${run.runId}`, kind: "ending", run });
  }
  return marks;
}

function decisionItem(decision: InterruptDecision): Item {
  return { key: `decision ${decision.interruptId}`, kind: "decision", decision };
}

function flatten(
  subagents: Subagent[],
  parentId?: string,
): [string, { subagent: Subagent; parentId?: string }][] {
  return subagents.flatMap((subagent) => [
    [subagent.id, { subagent, parentId }],
    ...flatten(subagent.children, subagent.id),
  ]);
}
