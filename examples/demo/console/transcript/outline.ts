import type { Message } from "@ag-ui/core";
import type { Subagent } from "../../../../src/client/react/index.ts";

interface KnownSubagent extends Pick<Subagent, "name" | "status"> {
  parentId: string | undefined;
}

export interface Group {
  id: string;
  subagent: KnownSubagent | undefined;
  items: Item[];
}

export type Item = Message | Group;

export function flatten(subagents: Subagent[], parentId?: string): [string, KnownSubagent][] {
  return subagents.flatMap(({ id, name, status, children }) => [
    [id, { name, status, parentId }],
    ...flatten(children, id),
  ]);
}

/** Nests messages under their subagents, each of which stands where it first spoke. */
export function outline(messages: Message[], known: Map<string, KnownSubagent>): Item[] {
  const top: Item[] = [];
  const groups = new Map<string, Item[]>();

  function itemsOf(id: string | undefined): Item[] {
    if (id === undefined) return top;
    let items = groups.get(id);
    if (!items) {
      items = [];
      groups.set(id, items);
      const subagent = known.get(id);
      itemsOf(subagent?.parentId).push({ id, subagent, items });
    }
    return items;
  }

  for (const message of messages) if (message.role !== "tool") itemsOf(message.subagentRunId).push(message);
  for (const [id, { status }] of known) if (status === "running") itemsOf(id);
  return top;
}
