import { Stream } from "../../support/client.ts";
import { mustRefuse } from "../checks/thread.ts";
import { sseDevice } from "../device.ts";
import { BUILT_INPUT, ONE_APPROVAL, ONE_ENDING, RUN_QUOTA, TRIMMING } from "../promises.ts";
import { answerAll, forge, requestFor, turnIntent, userMessage } from "../requests.ts";
import { begin, makeLive, post, postAccepted } from "../runs.ts";
import { exists, isIdle, isLive, isLocked, isOpen, isPatient } from "./states.ts";

async function turn(world, thread) {
  const { dice } = world;
  const { life, history } = thread;
  const style = dice.deal("client sends", [
    "its transcript",
    "an old transcript",
    "only what is new",
    "forgeries",
  ]);
  const intent = turnIntent(world, thread);
  const past = dice.pick(history?.ends ?? [])?.holds;
  const holds = { "an old transcript": past, "only what is new": undefined };
  const held = style in holds ? holds[style] : await history?.heldAt();
  const run = requestFor(world, thread, intent, held);
  if (style === "forgeries") forge(world, run, life);
  const catchesUp = held && style !== "forgeries";
  await begin(world, run, { holds: catchesUp && { messages: run.body.messages, state: run.body.state } });
}

async function rewind(world, thread) {
  const { dice } = world;
  const { life } = thread;
  const way = dice.deal("rewind", ["redo", "edit", "replace"]);
  const { id, text } = dice.pick(life.userMessages);
  const kept = { id, role: "user", content: text };
  const user = way === "redo" ? kept : userMessage(world, thread, way === "edit" ? id : undefined);
  dice.count("rewind: past an interrupt", Number(isLocked(thread)));
  const run = requestFor(world, thread, { ...answerAll(world, thread, "cancelled"), user, rewindTo: id });
  if (way === "redo") run.body.messages = [];
  run.body.forwardedProps = { relay: { rewindTo: id } };
  await begin(world, run);
}

async function regenerate(world, thread) {
  const { life, history } = thread;
  const { id, text } = life.userMessages.at(-1);
  const { messages, state } = await history.heldAt();
  const earlier = messages.slice(
    0,
    messages.findIndex((message) => message.id === id),
  );
  const intent = { user: { id, role: "user", content: text }, rewindTo: id };
  const run = requestFor(world, thread, intent, { messages: earlier, state });
  if (life.approvedInTurn)
    await mustRefuse(world, thread, ONE_APPROVAL, post(run), { code: "interrupt_spent" });
  else await begin(world, run);
}

/** The same request again, from a cursor inside its run or with none. */
async function repost(world, thread) {
  const { dice } = world;
  const { life, history } = thread;
  const way = dice.deal("re-post", ["from a cursor", "with no cursor", "with other input"]);
  const run = way === "with no cursor" ? life.latest : dice.pick(life.runs);
  if (way === "with other input") {
    const body = { ...run.body, messages: [userMessage(world, thread)] };
    return mustRefuse(world, thread, BUILT_INPUT, post({ ...run, body }), { code: "run_id_reused" });
  }
  const index = life.runs.indexOf(run);
  const start = history.startOf(index);
  const after = way === "from a cursor" ? start + dice.below(history.endOf(index) - start) : undefined;
  const headers = after === undefined ? {} : { "Last-Event-ID": history.cursorBefore(after) };
  if (after !== undefined && start < history.floor) {
    // With the run's start goes the proof that a message, since edited, was first posted as it is here.
    // A rewind that keeps the message's id did not add it, and is not compared with it.
    const { user, rewindTo } = run.intent;
    const wasEdited =
      user && user.id !== rewindTo && life.item(user.id) && life.item(user.id).text !== user.content;
    const code = wasEdited ? "run_id_reused" : after < history.floor && "cursor_expired";
    if (code) return mustRefuse(world, thread, TRIMMING, post(run, thread.client, headers), { code });
  }
  const response = await postAccepted(run, thread.client, headers);
  const holds = after === undefined ? { messages: [], state: {} } : undefined;
  thread.devices.push(sseDevice(new Stream(response), { after, lastRun: run, holds }));
}

function postOutOfTurn(world, thread) {
  const responding = post(requestFor(world, thread, { user: userMessage(world, thread) }));
  return isLive(thread)
    ? mustRefuse(world, thread, ONE_ENDING, responding, { code: "run_in_progress", runId: thread.life.live.id })
    : mustRefuse(world, thread, ONE_APPROVAL, responding, { code: "interrupt_pending" });
}

/** The user's other threads take every slot. */
async function postPastQuota(world, thread) {
  const others = world.threadsOf(thread.user).filter((other) => other !== thread);
  for (const other of others) await makeLive(world, other);
  const responding = post(requestFor(world, thread, { user: userMessage(world, thread) }));
  await mustRefuse(world, thread, RUN_QUOTA, responding, { code: "rate_limited", limit: "concurrentRuns" });
  return [thread, ...others];
}

export const POSTING = {
  "post a turn": { weight: 12, on: isOpen, act: turn },
  rewind: { weight: 3, on: (thread) => isIdle(thread) && exists(thread), act: rewind },
  "rewind a locked thread": { weight: 1, on: isLocked, act: rewind },
  regenerate: { weight: 2, on: (thread) => isOpen(thread) && exists(thread), act: regenerate },
  "re-post": { weight: 4, on: exists, act: repost },
  "post while a run is live": { weight: 1, on: isLive, act: postOutOfTurn },
  "post past the quota": { weight: 1, on: (thread) => !isPatient(thread), act: postPastQuota },
  "post past a lock": { weight: 1, on: isLocked, act: postOutOfTurn },
};
