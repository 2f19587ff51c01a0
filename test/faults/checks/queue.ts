import { eventsOf, fold } from "../history.ts";
import { must, mustBecome, mustEqual, QUEUE, RUN_HISTORY } from "../promises.ts";
import { checkOutput } from "./output.ts";

const LISTED_RUNS = 8;

export const statusOf = (run) => run.ending?.status ?? (run.life.queue.includes(run) ? "queued" : "running");

export function checkQueued({ life }, view) {
  const expected = life.queue.map(({ id, intent }) => ({ runId: id, messages: [intent.user] }));
  mustEqual(QUEUE, view.queued, expected, "What is queued");
}

/** The stream of a run that has not started. Resolves to whether it is over. */
export async function checkUnstartedStream(world, thread, device) {
  const { life, history } = thread;
  const { frames, lastRun: run, crashed } = device;
  if (crashed) return true;
  if (life.live && !run.ending) {
    must(QUEUE, frames.length === 0 && !device.ended, `The stream of ${run.id} did not wait for its turn`);
    return false;
  }
  await mustBecome(QUEUE, `The end of ${run.id}'s stream`, () => device.ended);
  checkOutput(world, thread, frames);
  const events = eventsOf(frames);
  const holds = await fold(events);
  const { runId, outcome, metadata } = events.at(-1) ?? {};
  const got = { runId, cursor: frames.at(-1)?.id, status: metadata?.relay?.status, outcome: outcome?.type };
  if (run.ending) {
    const cancelled = { runId: run.id, cursor: undefined, status: undefined, outcome: "cancelled" };
    mustEqual(QUEUE, [got, frames.length], [cancelled, 2], "The stream of a run that was taken back");
    return true;
  }
  const isLocked = life.locks.length > 0;
  const held = {
    runId: run.id,
    cursor: history.head,
    status: "queued",
    outcome: isLocked ? "interrupt" : "success",
  };
  mustEqual(QUEUE, got, held, "The stream of a run that waits for the user");
  const asked = outcome.interrupts?.map(({ id }) => id) ?? outcome.pendingToolCallIds;
  const open = (isLocked ? life.locks : life.pendingCalls).map(({ id }) => id);
  mustEqual(QUEUE, [asked, holds.state], [open, (await history.heldAt()).state], "What that stream asks");
  return true;
}

export const runsPath = ({ client, threadId }) => `${client.threadPath(threadId)}/runs?limit=${LISTED_RUNS}`;

/** A run that was queued can be far down the list, behind those that were posted after it. */
export async function findRun({ id, thread: { client, threadId } }) {
  for (let query = ""; query !== null; ) {
    const { runs, nextPage } = await client.json("GET", `${runsPath({ client, threadId })}${query}`);
    const run = runs.find(({ runId }) => runId === id);
    if (run) return run;
    query = nextPage && `&page=${encodeURIComponent(nextPage)}`;
  }
  return undefined;
}

export function checkRunList({ life }, { runs }) {
  const expected = life.posted.slice(-LISTED_RUNS).toReversed();
  mustEqual(
    RUN_HISTORY,
    runs.map((run) => [run.runId, run.status, run.error?.code, run.startedAt !== null, run.endedAt !== null]),
    expected.map((run) => [
      run.id,
      statusOf(run),
      run.ending?.code,
      life.runs.includes(run),
      Boolean(run.ending),
    ]),
    "Each run's id, status and error, and whether it has started and ended",
  );
}
