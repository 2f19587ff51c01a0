import { eventsOf } from "../history.ts";
import { mustEqual, SUBAGENTS } from "../promises.ts";

const STATUS_AFTER = { SUBAGENT_FINISHED: "finished", SUBAGENT_ERROR: "failed" };

/** What a client that got these events knows of subagents, in the model's terms. */
export function subagentsIn(events) {
  const subagents = new Map();
  for (const event of events) {
    const { type, subagentRunId: id, parentSubagentRunId: parent, name } = event;
    if (type === "SUBAGENT_STARTED") subagents.set(id, { id, parent, name, status: "running" });
    else if (type in STATUS_AFTER) subagents.set(id, { ...subagents.get(id), status: STATUS_AFTER[type] });
  }
  return [...subagents.values()];
}

const asEnded = (subagent) => (subagent.status === "running" ? { ...subagent, status: "failed" } : subagent);

/** Those of the runs before one. A subagent stays with its parent and child while the thread has words of theirs. */
function earlierSubagents({ runs, items }, runIndex) {
  const all = runs.slice(0, runIndex).flatMap(({ subagents }) => subagents);
  const rootOf = ({ id, parent }) => parent ?? id;
  const roots = all.filter(({ id }) => items.some(({ subagent }) => subagent === id)).map(rootOf);
  return all.filter((subagent) => roots.includes(rootOf(subagent))).map(asEnded);
}

/** A catch-up that stands for the frames before `index` restores the subagents of every run so far. */
export function checkCaughtUpSubagents({ life, history }, catchUp, index) {
  const runIndex = history.ends.filter((end) => end.index < index).length;
  const latest = subagentsIn(eventsOf(history.frames.slice(history.startOf(runIndex), index)));
  const hasEnded = history.ends[runIndex]?.index === index;
  const events = eventsOf(catchUp);
  mustEqual(
    SUBAGENTS,
    subagentsIn([...(events[0].metadata?.relay?.earlierSubagents ?? []), ...events]),
    [...earlierSubagents(life, runIndex), ...(hasEnded ? latest.map(asEnded) : latest)],
    "The subagents in a catch-up",
  );
}
