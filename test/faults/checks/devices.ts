import { eventsOf, fold } from "../history.ts";
import { EXACT_RECONNECT, must, mustBecome, mustEqual, ONE_ENDING, STORED_FIRST } from "../promises.ts";
import { checkTakenBack } from "./eager.ts";
import { checkOutput } from "./output.ts";
import { checkUnstartedStream } from "./queue.ts";
import { checkCaughtUpSubagents } from "./subagents.ts";

/** Holds every open connection against the history, and forgets those that are done. */
export async function checkDevices(world, thread) {
  for (const device of [...thread.devices]) {
    if (await checkDevice(world, thread, device)) await dismiss(thread, device);
  }
}

export async function dismiss(thread, device) {
  thread.devices = thread.devices.filter((other) => other !== device);
  await device.hangUp();
}

async function checkDevice(world, thread, device) {
  const { life, history } = thread;
  while (device.lastRun?.leadsOnTo?.includes(device.awaited)) device.lastRun = device.lastRun.leadsOnTo[0];
  const { frames, lastRun, crashed, transport } = device;
  if (lastRun && !life.runs.includes(lastRun)) return checkUnstartedStream(world, thread, device);
  if (device.isPoster) device.after = history.startOf(life.runs.indexOf(lastRun));
  const promise = crashed ? STORED_FIRST : EXACT_RECONNECT;
  const subject = `What a device got by ${transport}`;
  const catchUpLength = () => (device.after === undefined ? frames.findIndex(({ id }) => id) + 1 : 0);
  const hasPlace = () => device.after !== undefined || catchUpLength() > 0;
  const isGone = () => crashed || device.ended || device.refusal;

  await mustBecome(promise, "A catch-up", () => hasPlace() || isGone());
  must(
    promise,
    !device.refusal && (hasPlace() || crashed),
    `${subject}: ${device.refusal?.code ?? "no cursor"}`,
  );
  if (!hasPlace()) return true;
  const catchUp = frames.slice(0, catchUpLength());
  const start = device.after ?? history.indexAfter(catchUp.at(-1).id);
  const end = Math.max(start, lastRun ? history.endOf(life.runs.indexOf(lastRun)) : history.frames.length);
  if (catchUp.length > 0 && !device.checked) checkCaughtUpSubagents(thread, catchUp, start);
  const isOver = crashed || lastRun?.ending !== undefined;
  if (crashed && world.delivery === "eager") {
    const logged = history.frames.slice(start, end);
    await checkTakenBack(world, thread, device, frames.slice(catchUp.length), logged);
    return true;
  }

  // Compared before the wait is over, so that a gap fails at once.
  const isComplete = () => {
    const got = frames.slice(catchUp.length);
    checkOutput(world, thread, frames.slice(device.checked ?? 0));
    device.checked = frames.length;
    const expected = history.frames.slice(start, Math.min(end, start + got.length));
    // A WebSocket names only the last cursor of each message.
    const named =
      transport === "SSE" ? got : got.map(({ id, event }, index) => ({ id: id ?? expected[index]?.id, event }));
    mustEqual(promise, named, expected, subject);
    return start + got.length === end;
  };
  await mustBecome(promise, subject, () => isComplete() || isGone());
  must(promise, crashed || isComplete(), `${subject} stops short`);
  // Locally a socket's close event can take ten seconds.
  if (isOver && !crashed && transport === "SSE") {
    await mustBecome(ONE_ENDING, "The end of a stream", () => device.ended);
    must(promise, device.ended === "cleanly" && isComplete(), "A stream was cut for no reason");
  }
  must(promise, isOver || !device.ended, `${subject}: it ended with more to come`);

  if (device.holds && frames.length > (device.folded ?? 0)) {
    device.folded = frames.length;
    const reached = start + frames.length - catchUp.length;
    const holds = await fold(eventsOf(frames), device.holds);
    // Cut off inside the snapshots that open a run, it is not yet up to date.
    if (!crashed) mustEqual(promise, holds, await history.heldAt(reached), "What a second device holds");
  }
  return isOver;
}
