import { refuse } from "../../protocol/a2ui/refusal.ts";
import type { Budget } from "./budget.ts";
import type { DataNode } from "./data-mirror.ts";

const MAX_NESTING = 100;

/** A component, and the part of the data model that its relative paths start from. */
export interface Instance {
  id: string;
  scope: DataNode;
}

/** Refuses a tree that would freeze the client: one that is too large once drawn, too deep, or a cycle. */
export function checkExpansion(
  root: Instance,
  childrenOf: (parent: Instance) => Iterable<Instance>,
  limit: number,
  budget: Budget,
): void {
  let drawn = 0;

  function draw(instance: Instance, depth: number): void {
    budget.spend();
    if (depth > MAX_NESTING) refuse("too_complex");
    if (++drawn > limit) refuse("too_large", "renderedComponents");
    for (const child of childrenOf(instance)) draw(child, depth + 1);
  }

  draw(root, 0);
}
