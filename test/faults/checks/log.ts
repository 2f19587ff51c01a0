import { eventsOf, History, isTerminal, positionOf } from "../history.ts";
import {
  EXACT_RECONNECT,
  must,
  mustBecome,
  mustEqual,
  mustFinish,
  ONE_APPROVAL,
  ONE_ENDING,
  REJOINING,
  STORED_FIRST,
  SUBAGENTS,
} from "../promises.ts";
import { checkOutput } from "./output.ts";
import { countTokens } from "./quotas.ts";
import { subagentsIn } from "./subagents.ts";
import { findFloor } from "./trimming.ts";

/** Opens a stream of all that the history lacks. */
export function openRest({ client, threadId, history }) {
  const opening = client.listen({ threadId, cursor: history.head });
  return mustFinish(EXACT_RECONNECT, "Reconnecting from the latest cursor", opening);
}

/** Reads on until the relay has caught up with the model, and adds that to the history. */
export async function readLog(world, thread, opened) {
  const { life, client, threadId } = thread;
  if (!thread.history) {
    const view = await mustFinish(STORED_FIRST, "Reading a thread that has begun", client.thread(threadId));
    thread.history = new History(view.cursor);
  }
  const { history } = thread;
  const { live } = life;
  // The agent ends all that it sends with a mark. One terminal event too many also ends the wait.
  const isMark = ({ type, value }) => type === "CUSTOM" && value === live.mark;
  if (live && history.frames.slice(-1).some(({ event }) => isMark(event))) return;
  const ended = life.runs.filter(({ ending }) => ending).length;
  const isThere = ({ events }) =>
    events.some(isMark) || history.ends.length + events.filter(isTerminal).length > ended;
  const stream = opened ?? (await openRest(thread));
  const reading = live ? stream.until(isThere) : stream.end();
  const promise = live ? EXACT_RECONNECT : ONE_ENDING;
  await mustFinish(life.latest.isRejoined ? REJOINING : promise, `Reading ${life.latest.id}`, reading);
  await stream.hangUp();
  checkOutput(world, thread, stream.frames);
  for (const frame of stream.frames) await append(world, thread, frame);
  must(
    ONE_ENDING,
    history.ends.length === ended,
    `${ended} runs should have ended, but ${history.ends.length} did`,
  );
}

async function append(world, { life, history, threadId, user }, frame) {
  const { id, event } = frame;
  must(EXACT_RECONNECT, id && positionOf(id) > positionOf(history.head), `${id} came after ${history.head}`);
  const run = life.runs[history.ends.length];
  const isFirst = history.frames.length === history.startOf(history.ends.length);
  must(ONE_ENDING, run && isFirst === (event.type === "RUN_STARTED"), `${event.type} is out of place at ${id}`);
  if (isFirst || event.type === "RUN_FINISHED")
    mustEqual(ONE_ENDING, [event.threadId, event.runId], [threadId, run.id], `The ids on ${event.type}`);
  if (event.name === "mark") {
    const earlier = history.frames.slice(history.startOf(history.ends.length));
    const isNew = !earlier.some((other) => other.event.value === event.value);
    must(run.isRejoined ? REJOINING : EXACT_RECONNECT, isNew, `The log has ${event.value} twice`);
  }
  history.frames.push(frame);
  if (!isTerminal(event)) return;
  const { cause, ...ending } = run.ending ?? { status: "running" };
  mustEqual(run.isRejoined ? REJOINING : ONE_ENDING, endingOf(event), ending, `The end of ${run.id}`);
  const frames = history.frames.slice(history.startOf(history.ends.length));
  mustEqual(SUBAGENTS, subagentsIn(eventsOf(frames)), run.subagents, `The subagents of ${run.id}`);
  await countTokens(user, run, eventsOf(frames));
  world.note(
    `${run.isRejoined ? "rejoined " : ""}run ended: ${ending.code ?? ending.status}${cause ? `, by ${cause}` : ""}`,
  );
  history.ends.push({ index: history.frames.length, holds: await history.heldAt() });
  if (run === life.latest) learnInterruptIds(life, event);
}

function endingOf({ type, code, outcome }) {
  if (type === "RUN_ERROR") return { status: "failed", code };
  if (outcome?.type === "cancelled") return { status: "cancelled" };
  if (outcome?.type !== "interrupt") return { status: "completed", pending: outcome?.pendingToolCallIds ?? [] };
  const tools = outcome.interrupts.map(({ metadata }) => metadata?.relay?.tool);
  return { status: "interrupted", asks: tools.map((tool) => [tool?.name, tool?.arguments]) };
}

function learnInterruptIds({ locks, spent }, { outcome }) {
  for (const [index, lock] of locks.entries()) {
    lock.id = outcome.interrupts[index].id;
    must(ONE_APPROVAL, !spent.some(({ id }) => id === lock.id), `An old answer would fit the new ${lock.id}`);
  }
}

/** After a crash: all that was read before it is still there, under the same cursors. Returns the log's floor. */
export async function checkSurvival(thread) {
  const { client, threadId, life, history } = thread;
  // The end of a run can trim the log, so it must not come between finding the floor and reading from it.
  const { cursor } = await mustBecome(ONE_ENDING, `The end of ${life.latest.id}`, async () => {
    const view = await mustFinish(STORED_FIRST, "Reading the thread", client.thread(threadId));
    return (life.live || view.run.status !== "running") && view;
  });
  const floor = await findFloor(thread);
  const expected = history.frames.slice(floor);
  const opening = client.listen({ threadId, cursor: history.cursorBefore(floor) });
  const stream = await mustFinish(STORED_FIRST, "Replaying", opening);
  const replay = stream.until((read) => read.frames.length >= expected.length || read.cursor === cursor);
  await mustFinish(STORED_FIRST, "Replaying after a crash", replay);
  await stream.hangUp();
  mustEqual(STORED_FIRST, stream.frames.slice(0, expected.length), expected, "The log after a crash");
  return floor;
}
