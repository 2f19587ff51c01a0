// Where a log is cut depends on how its events fell into batches, which is a race. So the test finds the
// place, holds it against bounds, and from then on expects exactly that.
import { must, TRIMMING } from "../promises.ts";
import { LIMITS } from "../vocabulary.ts";

export async function hasExpired({ client, threadId }, cursor) {
  const path = `${client.threadPath(threadId)}/events?cursor=${cursor}`;
  const response = await client.request("GET", path);
  if (!response.ok) return (await response.json()).error.code === "cursor_expired";
  await response.body.cancel();
  return false;
}

/** The index of the first frame that can still be read. */
export async function findFloor(thread) {
  const isTrimmed = (index) => hasExpired(thread, thread.history.cursorBefore(index));
  let { floor } = thread.history;
  if (!(await isTrimmed(floor))) return floor;
  for (let readable = thread.history.frames.length; floor + 1 < readable; ) {
    const middle = (floor + readable) >> 1;
    if (await isTrimmed(middle)) floor = middle;
    else readable = middle;
  }
  return Math.min(floor + 1, thread.history.frames.length);
}

function shownBytes({ frames }, from, to) {
  return frames.slice(from, to).reduce((sum, { event }) => sum + JSON.stringify(event).length, 0);
}

/** The least that the log needs for some frames. */
function leastBytes({ delivery }, { frames }, from, to) {
  function bytesOf({ event }, index, all) {
    // Its messages may be in pages, which the thread holds anyway.
    if (event.type === "MESSAGES_SNAPSHOT") return 0;
    // Deltas that were sent ahead one by one are stored merged.
    const isPiece = event.type.endsWith("_CONTENT") && event.type === all[index - 1]?.event.type;
    return delivery === "eager" && isPiece ? event.delta.length : JSON.stringify(event).length;
  }
  return frames.slice(from, to).reduce((sum, ...frame) => sum + bytesOf(...frame), 0);
}

/** A page counts towards the limit once one of its messages has left the thread, and any page may have held that one. */
function retiredBytes({ ends }, runIndex) {
  const [before, after] = [runIndex - 1, runIndex].map((index) => ends[index]?.holds.messages ?? []);
  const kept = new Set(after.map(({ id }) => id));
  return runIndex < ends.length && before.some(({ id }) => !kept.has(id)) ? JSON.stringify(before).length : 0;
}

/** The most that it needs from the run that holds `index` on: what was shown, and the originals beside it. */
function mostBytes({ life, history }, index) {
  const first = history.ends.filter((end) => end.index <= index).length;
  const sent = life.runs.slice(first).reduce((sum, { request }) => sum + (request?.reply.bytesSent ?? 0), 0);
  const retired = life.runs
    .slice(first)
    .reduce((sum, _, later) => sum + retiredBytes(history, first + later), 0);
  return 2 * (shownBytes(history, history.startOf(first)) + retired) + sent;
}

/** Call it once the history is up to date. `found` is the floor, if it has just been looked for. */
export async function checkTrimming(world, thread, found) {
  const { history } = thread;
  const { floor: before, ends } = history;
  const mayMove = ends.length > history.endsAtFloor && mostBytes(thread, before) > LIMITS.logBytes;
  history.endsAtFloor = ends.length;
  if (!mayMove) return must(TRIMMING, (found ?? before) === before, "The log was trimmed for no reason");

  const floor = found ?? (await findFloor(thread));
  const lastRun = history.startOf(ends.length - 1);
  must(TRIMMING, floor <= lastRun, "The latest run was trimmed");
  // A batch that straddles the limit stays whole, and one batch can be most of a run.
  const kept = leastBytes(world, history, ends.find(({ index }) => index > floor).index, ends.at(-1).index);
  must(TRIMMING, kept <= LIMITS.logBytes, `The log still holds ${kept} bytes`);
  if (floor === before) return;
  must(TRIMMING, mostBytes(thread, floor - 1) > LIMITS.logBytes / 2, "Far too much was trimmed");
  history.floor = floor;
  world.note("a log was trimmed");
}
