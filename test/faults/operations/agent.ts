import { sleep } from "../../support/client.ts";
import { finished, started } from "../../support/events.ts";
import { Author } from "../answers.ts";
import { readLog } from "../checks/log.ts";
import { CANCELLED } from "../model.ts";
import { mustEqual, ONE_ENDING } from "../promises.ts";
import {
  accept,
  advance,
  agentRequestFor,
  finish,
  mustStop,
  nextRequest,
  postAccepted,
  reportUsage,
  sendFinish,
  watchPost,
  write,
} from "../runs.ts";
import { PRIVATE } from "../vocabulary.ts";
import { checkAndErase } from "./erasing.ts";
import { exists, hasQueue, isAtQuota, isIdle, isLive, isPatient } from "./states.ts";

export const failed = (code) => ({ status: "failed", code });

/** Each ends a run that is under way, and returns the code that clients should get. */
const FAILURES = {
  "reset connection"({ request }) {
    // Or else a resumable agent's run would go on.
    request.reply.hasForgotten = true;
    request.reply.cut();
    return "upstream_truncated";
  },
  "early end"({ request }) {
    request.reply.end();
    return "upstream_truncated";
  },
  "early end after a first RUN_FINISHED"(run) {
    write(run, finished(reportUsage(run)), started());
    run.request.reply.end();
    return "upstream_truncated";
  },
  "malformed event"(run) {
    write(run, { type: "TOOL_CALL_START", toolCallId: 7, note: PRIVATE });
    return "upstream_invalid";
  },
  "own RUN_ERROR"(run, author) {
    write(run, { type: "RUN_ERROR", code: "agent_broke", message: author.sentence(), ...reportUsage(run) });
    return "agent_broke";
  },
};

async function fail(world, thread) {
  const run = thread.life.live;
  const way = world.dice.deal("agent fails by", Object.keys(FAILURES));
  run.life.abandon(failed(FAILURES[way](run, new Author(world.dice, thread))));
  if (way === "malformed event") await mustStop(run);
}

/** The connection breaks while a resumable agent is speaking, and the run goes on. */
function cutResumable(world, { life }) {
  const { dice } = world;
  const run = life.live;
  const { reply } = run.request;
  const way = dice.deal("connection", ["is reset", "ends inside a frame", "is reset, and a GET gets 503"]);
  advance(world, run, dice.below(10));
  reply.refusals = way.endsWith("503") ? 1 : 0;
  if (way === "ends inside a frame") reply.cutInsideFrame();
  else reply.cut();
  run.isRejoined = true;
  advance(world, run, dice.below(10));
}

async function answerWithHttpError(world, run) {
  const { reply } = await agentRequestFor(world, run);
  reply.refuse(500, PRIVATE);
  run.life.abandon(failed("upstream_unavailable"));
}

async function postAndWatch(world, thread) {
  const run = await nextRequest(world, thread);
  const response = await postAccepted(run);
  accept(world, run);
  watchPost(run, response);
  return run;
}

async function failOverHttp(world, thread) {
  let run = await postAndWatch(world, thread);
  if (!run.callsAgent) {
    await readLog(world, thread);
    run = await postAndWatch(world, thread);
  }
  await answerWithHttpError(world, run);
}

async function fallSilent(world, thread) {
  const run = await postAndWatch(world, thread);
  await agentRequestFor(world, run);
  write(run, started());
  run.life.abandon(failed("upstream_timeout"));
}

/** Cancelling a run that has ended must leave the live one alone. */
async function cancel(thread, run) {
  const wasLive = !run.ending;
  if (wasLive) run.life.abandon(CANCELLED);
  const answer = await (await thread.client.cancel(run.id, thread.threadId)).json();
  mustEqual(ONE_ENDING, answer, { runId: run.id, status: run.ending.status }, "The answer to a cancel");
  if (wasLive) await mustStop(run);
}

/** Whichever wins, the answer to the cancel and every stream must name the same one. */
async function raceCancelAndFinish(world, thread) {
  const { life, client, threadId } = thread;
  const run = life.live;
  advance(world, run, run.plan.steps.length);
  await readLog(world, thread);
  const headStart = world.dice.below(8) - 3;
  const finishing = sleep(Math.max(0, -headStart)).then(() => sendFinish(run));
  await sleep(Math.max(0, headStart));
  const { status } = await (await client.cancel(run.id, threadId)).json();
  await finishing;
  world.note(`a cancel ${status === "cancelled" ? "beat" : "lost to"} the agent's finish`);
  if (status === "cancelled") life.abandon(CANCELLED);
  else life.complete(run.plan.interrupts);
  mustEqual(ONE_ENDING, status, run.ending.status, "The answer to a cancel");
  await checkAndErase(world, thread);
}

export const AGENT = {
  "agent streams": {
    weight: 6,
    on: isLive,
    act: (world, { life }) => advance(world, life.live, world.dice.below(20)),
  },
  "agent finishes": { weight: 20, on: isLive, act: (world, { life }) => finish(world, life.live) },
  "agent fails in mid-run": { weight: 3, on: isLive, act: fail },
  "cut a resumable agent off": {
    weight: 3,
    on: (thread) => thread.isResumable && isLive(thread),
    act: cutResumable,
  },
  "agent answers HTTP 500": { weight: 1, on: isIdle, act: failOverHttp },
  "agent falls silent": {
    weight: 1,
    on: (thread, world) => !isPatient(thread) && !isAtQuota(thread, world),
    act: fallSilent,
  },
  "cancel the live run": {
    weight: 2,
    on: isLive,
    act: (_world, thread) => cancel(thread, thread.life.live),
  },
  "cancel as the agent finishes": {
    weight: 1,
    on: (thread) => isLive(thread) && !hasQueue(thread),
    act: raceCancelAndFinish,
  },
  "cancel an ended run": {
    weight: 1,
    on: (thread) => exists(thread) && thread.life.runs[0].ending,
    act: (world, thread) => cancel(thread, world.dice.pick(thread.life.runs.filter(({ ending }) => ending))),
  },
};
