import type { Interrupt } from "@ag-ui/core";
import { jsonEqual, member, parseJson } from "../base/json.ts";
import { decodeEmbedded } from "../base/json-bounds.ts";
import type { Agent } from "../config/agent.ts";
import type { LegacyInterrupt } from "../protocol/ledger.ts";
import type { InventedIds } from "./invented-ids.ts";

export const INTERRUPT_ID_CHARS = 1024;

/** LangGraph takes an answer for a map of answers only if every key looks like this. */
const LANGGRAPH_ID = /^[0-9a-f]{32}$/;

/** An interrupt as a lock is made from it. */
export interface Question {
  interrupt: Interrupt;
  /** The id by which the agent knows it. */
  upstreamId: string;
  /** Where it may speak of a call. */
  values: readonly unknown[];
  /** Whether its one answer could be meant for any of several questions. */
  isShared?: boolean;
}

/** A question for each of LangGraph's interrupts if their ids are known. Otherwise one, for a single answer. */
export function legacyQuestions(
  events: readonly LegacyInterrupt[],
  agent: Agent,
  ids: InventedIds,
): Question[] {
  const byId = new Map(events.flatMap(({ id, value }) => (id && LANGGRAPH_ID.test(id) ? [[id, value]] : [])));
  // An app that is shown the ids may build the map itself, as one answer. Under `strictApprovals` that is unclear.
  const appHasIds = agent.keepRaw && !agent.strictApprovals;
  if (byId.size > 1 && !appHasIds && events.every(({ id }) => id && byId.has(id)))
    return [...byId].map(([id, value]) => ({
      interrupt: asking([value], ids),
      upstreamId: id,
      values: [value],
    }));

  if (events.length === 0) return [];
  const values = events.map(({ value }) => value);
  const interrupt = asking(values, ids);
  const upstreamId = crewInterruptId(interrupt.metadata?.value) ?? interrupt.id;
  return [{ interrupt, upstreamId, values, isShared: values.some((value) => !jsonEqual(value, values[0])) }];
}

/**
 * Whether the answers must go as LangGraph's map. Its adapters wrap several `resume` entries in a form that
 * LangGraph refuses. Without `strictApprovals`, declared interrupts still get `resume` entries, since a patched
 * adapter may need them.
 */
export function areParallel(questions: readonly Question[], agent: Agent): boolean {
  const takesMap = ({ interrupt, upstreamId }: Question): boolean =>
    LANGGRAPH_ID.test(upstreamId) &&
    (interrupt.id !== upstreamId || (agent.strictApprovals && interrupt.metadata?.langgraph !== undefined));
  return questions.length > 1 && questions.every(takesMap);
}

function asking(values: readonly unknown[], ids: InventedIds): Interrupt {
  const [first] = values;
  const isProse = values.length === 1 && typeof first === "string" && parseJson(first) === undefined;
  return {
    id: ids.next("legacy"),
    reason: "on_interrupt",
    ...(isProse ? { message: first } : {}),
    metadata: { value: values.length === 1 ? first : values },
  };
}

function crewInterruptId(value: unknown): string | undefined {
  const question = decodeEmbedded(value);
  const [id, reason] = [member(question, "id"), member(question, "reason")];
  const isCrew = typeof reason === "string" && reason.startsWith("crewai:");
  return isCrew && typeof id === "string" && id.length <= INTERRUPT_ID_CHARS ? id : undefined;
}
