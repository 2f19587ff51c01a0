import { mustEqual, SUBAGENTS } from "../promises.ts";

const STATUS_AFTER = { SUBAGENT_FINISHED: "finished", SUBAGENT_ERROR: "failed" };

/** What a client that got these events knows of subagents, in the model's terms. */
export function subagentsIn(frames) {
  const subagents = new Map();
  for (const { event } of frames) {
    const { type, subagentRunId: id, parentSubagentRunId: parent, name } = event;
    if (type === "SUBAGENT_STARTED") subagents.set(id, { id, parent, name, status: "running" });
    else if (type in STATUS_AFTER) subagents.set(id, { ...subagents.get(id), status: STATUS_AFTER[type] });
  }
  return [...subagents.values()];
}

/** A catch-up that stands for the frames before `index` tells of their last run's subagents as those frames did. */
export function checkCaughtUpSubagents(history, catchUp, index) {
  const runIndex = history.ends.filter((end) => end.index < index).length;
  if (history.ends[runIndex]?.index === index) return; // ENDED
  const expected = subagentsIn(history.frames.slice(history.startOf(runIndex), index));
  mustEqual(SUBAGENTS, subagentsIn(catchUp), expected, "The subagents in a catch-up");
}
