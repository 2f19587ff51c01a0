// The crashes of crashing.ts race with the agent's words. These wait until devices hold words that have no row.
import { result } from "../../support/events.ts";
import { Author } from "../answers.ts";
import { eventsOf, fold } from "../history.ts";
import { EAGER_DELIVERY, mustBecome } from "../promises.ts";
import { advance, emptyQueue, makeLive, write } from "../runs.ts";
import { ABORT, crashInRun, KILL, KILLING } from "./crashing.ts";
import { connect } from "./reading.ts";
import { isPatient } from "./states.ts";

/** The second for which text may go unstored. */
const AHEAD_MS = 1000;
/** Sent with the start, since a provider is not given a message that has nothing in it. */
const FIRST_CHARS = 4;

/** The model can say how half of a call's arguments end only if the agent is resumable. */
const CASES = {
  "text of a plain agent": { isResumable: false, steps: (author) => author.text() },
  "text of a resumable agent": { isResumable: true, steps: (author) => author.text() },
  reasoning: { isResumable: true, steps: (author) => author.text("reasoning") },
  "text, a second ago": { isResumable: false, steps: (author) => author.text(), pauses: true },
  "no arguments": { isResumable: true, steps: (author) => author.call("search") },
};

async function crashAhead(world, { user }, way) {
  const { dice } = world;
  const { isResumable, steps, pauses } = CASES[dice.deal("sent ahead", Object.keys(CASES))];
  const thread = world
    .threadsOf(user)
    .find((own) => isPatient(own) && Boolean(own.isResumable) === isResumable);
  const run = await makeLive(world, thread);
  await emptyQueue(thread);
  const { life, history } = thread;
  const earlier = history.frames.slice(history.startOf(history.ends.length));
  const devices = [];
  for (const transport of ["SSE", "WebSocket"])
    devices.push(await connect(world, thread, { transport, after: history.frames.length }));

  const author = new Author(dice, thread);
  const [start, { event: sample, whole }, ...rest] = steps(author);
  run.plan.steps.push(start, { event: { ...sample, delta: whole.slice(0, FIRST_CHARS) } });
  advance(world, run, run.plan.steps.length);
  const isAtMark = ({ frames }) => frames.at(-1)?.event.value === run.mark;
  await mustBecome(EAGER_DELIVERY, "Devices getting the first words", () => devices.every(isAtMark));

  const item = life.item(sample.messageId ?? sample.toolCallId);
  if (isResumable) run.plan.steps.push(rest.at(-1));
  else item.atLeast = item.text;
  if (item.tool) run.plan.steps.push({ event: result(item.id, author.sentence()) });
  // As in every plan, text follows reasoning. Else an app's result would come after the reasoning, not beside its call.
  if (item.role === "reasoning") run.plan.steps.push(...author.text());
  for (const delta of dice.split(whole.slice(FIRST_CHARS))) {
    life.hear({ ...sample, delta });
    write(run, { ...sample, delta });
  }
  await mustBecome(EAGER_DELIVERY, "Devices getting more words", () => !devices.some(isAtMark));
  if (pauses) {
    for (const device of devices) device.mustKeep = device.frames.length;
    await world.hook(thread.object, "outwait", AHEAD_MS);
  }
  await crashInRun(world, thread, way);

  // Each catches up from what it holds, as a client whose cursor has expired does.
  for (const { transport, frames } of devices) {
    const holds = await fold(eventsOf([...earlier, ...frames]), history.ends.at(-1)?.holds);
    await connect(world, thread, { transport, holds });
  }
  return way === KILL ? world.threads : [thread];
}

export const EAGER_CRASHING = {
  "abort with words sent ahead": {
    weight: 16,
    on: isPatient,
    act: (world, thread) => crashAhead(world, thread, ABORT),
  },
};

export const EAGER_KILLING = {
  [KILL]: {
    on: isPatient,
    act: (world, thread) =>
      world.dice.deal("kill -9 with words sent ahead", ["surely", "perhaps"]) === "surely"
        ? crashAhead(world, thread, KILL)
        : KILLING[KILL].act(world, thread),
  },
};
