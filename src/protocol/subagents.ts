import {
  type Event,
  EventType,
  type SubagentErrorEvent,
  type SubagentFinishedEvent,
  type SubagentStartedEvent,
} from "@ag-ui/core";
import type { Transcript } from "./transcript.ts";

/** Of a name, a description or an error. */
const TEXT_CHARS = 1024;
/** Of the JSON that a thread keeps once a run has ended. The oldest subagents go first. */
const KEPT_CHARS = 256 * 1024;

/** One subagent as clients were shown it, without its result, which can be megabytes. */
export interface SubagentRecord {
  start: SubagentStartedEvent;
  end?: SubagentFinishedEvent | SubagentErrorEvent;
  /** Whether another run has started since. */
  earlierRun?: true;
}

export interface SubagentSummary {
  subagentRunId: string;
  name: string;
  status: "completed" | "interrupted" | "cancelled" | "failed";
}

/** A thread's subagents, which no transcript holds. If an agent uses an id again, the later subagent counts. */
export class Subagents {
  readonly #shown: Transcript;
  #records: Map<string, SubagentRecord>;

  constructor(shown: Transcript, records: readonly SubagentRecord[] = []) {
    this.#shown = shown;
    this.#records = byId(records);
  }

  /** What a checkpoint stores. */
  toJSON(): SubagentRecord[] {
    return [...this.#records.values()];
  }

  apply(event: Event): void {
    switch (event.type) {
      case EventType.RUN_STARTED:
        this.#records = byId(this.toJSON().map((record) => ({ ...record, earlierRun: true })));
        break;
      case EventType.SUBAGENT_STARTED:
        this.#records.delete(event.subagentRunId);
        this.#records.set(event.subagentRunId, { start: briefStart(event) });
        break;
      case EventType.SUBAGENT_FINISHED:
      case EventType.SUBAGENT_ERROR: {
        const record = this.#records.get(event.subagentRunId);
        if (record) record.end = briefEnd(event);
        break;
      }
      case EventType.RUN_FINISHED:
      case EventType.RUN_ERROR:
        this.#records = byId(newestThatFit(this.#inThread().map(ended)));
    }
  }

  /** The latest run's, as they stand if it ends now. */
  summaries(): SubagentSummary[] {
    const latest = this.toJSON().filter(({ earlierRun }) => !earlierRun);
    return newestThatFit(latest.map(ended)).map(({ start: { subagentRunId, name }, end }) => ({
      subagentRunId,
      name,
      status: statusOf(end),
    }));
  }

  /** The events that restate the subagents of the earlier runs, of the latest one, or of both. */
  events(runs: "earlier" | "latest" | "all"): Event[] {
    const records = this.#inThread().filter(
      ({ earlierRun = false }) => runs === "all" || earlierRun === (runs === "earlier"),
    );
    return trees(records).flatMap(treeEvents);
  }

  /** An earlier run's subagents stay while the thread has a message of theirs, or the call that started them. */
  #inThread(): SubagentRecord[] {
    const records = this.toJSON();
    if (!records.some(({ earlierRun }) => earlierRun)) return records;
    const speakers = new Set(this.#shown.messages.map(({ subagentRunId }) => subagentRunId));
    const stays = ({ start, earlierRun }: SubagentRecord): boolean =>
      !earlierRun ||
      speakers.has(start.subagentRunId) ||
      (start.parentToolCallId !== undefined && this.#shown.call(start.parentToolCallId) !== undefined);
    const kept = new Set(
      trees(records)
        .map(members)
        .filter((tree) => tree.some(stays))
        .flat(),
    );
    return records.filter((record) => kept.has(record));
  }
}

function byId(records: readonly SubagentRecord[]): Map<string, SubagentRecord> {
  return new Map(records.map((record) => [record.start.subagentRunId, record]));
}

interface Tree {
  record: SubagentRecord;
  children: Tree[];
}

/** A subagent whose parent is not among `records` becomes a root. */
function trees(records: readonly SubagentRecord[]): Tree[] {
  const nodes = new Map<string | undefined, Tree>(
    records.map((record) => [record.start.subagentRunId, { record, children: [] }]),
  );
  const roots: Tree[] = [];
  for (const node of nodes.values())
    (nodes.get(node.record.start.parentSubagentRunId)?.children ?? roots).push(node);
  return roots;
}

function members({ record, children }: Tree): SubagentRecord[] {
  return [record, ...children.flatMap(members)];
}

/** The official client refuses a subagent whose parent it has not seen start, so a root names none. */
function treeEvents({ record, children }: Tree): Event[] {
  const events = ({ record: { start, end, earlierRun }, children }: Tree): Event[] => [
    earlierRun ? { ...start, metadata: { relay: { earlierRun } } } : start,
    ...children.flatMap(events),
    ...(end ? [end] : []),
  ];
  const { parentSubagentRunId: _absent, ...start } = record.start;
  return events({ record: { ...record, start }, children });
}

/** A run that fails leaves its subagents open. */
function ended(record: SubagentRecord): SubagentRecord {
  const { subagentRunId } = record.start;
  const message = "The run ended before this subagent did.";
  return { end: { type: EventType.SUBAGENT_ERROR, subagentRunId, code: "run_ended", message }, ...record };
}

function statusOf(end: SubagentRecord["end"]): SubagentSummary["status"] {
  if (end?.type !== EventType.SUBAGENT_FINISHED) return end?.code === "cancelled" ? "cancelled" : "failed";
  return end.outcome?.type === "suspended" ? "interrupted" : "completed";
}

function newestThatFit(records: SubagentRecord[]): SubagentRecord[] {
  let chars = 0;
  const newestLeftOut = records.findLastIndex((record) => {
    chars += JSON.stringify(record).length;
    return chars > KEPT_CHARS;
  });
  return records.slice(newestLeftOut + 1);
}

function briefStart(event: SubagentStartedEvent): SubagentStartedEvent {
  const { metadata: _metadata, rawEvent: _rawEvent, ...brief } = event;
  brief.name = brief.name.slice(0, TEXT_CHARS);
  brief.description &&= brief.description.slice(0, TEXT_CHARS);
  return brief;
}

function briefEnd(
  event: SubagentFinishedEvent | SubagentErrorEvent,
): SubagentFinishedEvent | SubagentErrorEvent {
  const { metadata: _metadata, rawEvent: _rawEvent, ...brief } = event;
  if (brief.type === EventType.SUBAGENT_FINISHED) delete brief.result;
  else {
    brief.message = brief.message.slice(0, TEXT_CHARS);
    brief.code &&= brief.code.slice(0, TEXT_CHARS);
  }
  return brief;
}
