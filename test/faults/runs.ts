// Moves a run along on both sides at once: in the relay, and in the model.
import { Stream } from "../support/client.ts";
import { finished, interrupted, started } from "../support/events.ts";
import { Author } from "./answers.ts";
import { checkAgentRequests } from "./checks/agent.ts";
import { readLog } from "./checks/log.ts";
import { sseDevice } from "./device.ts";
import { Life } from "./model.ts";
import { Broken, must, mustBecome, mustEqual, ONE_ENDING, QUEUE, REJOINING } from "./promises.ts";
import { answerAll, requestFor, turnIntent } from "./requests.ts";

export function post(run, client = run.thread.client, headers = {}) {
  return client.post(run.body, { ...run.headers, ...headers });
}

/** Posts a request that the model says is in order. */
export async function postAccepted(run, client, headers) {
  const response = await post(run, client, headers);
  if (!response.ok) throw new Broken(ONE_ENDING, `${run.id} was refused: ${await response.text()}`);
  return response;
}

function register(world, run) {
  const { thread } = run;
  thread.life ??= new Life();
  run.life = thread.life;
  world.runs.set(run.traceId, run);
  world.runCount++;
}

/** The relay has started this request's run. */
export function accept(world, run) {
  register(world, run);
  run.life.begin(run, run.intent);
}

/** The relay has queued it. */
export function enqueue(world, run) {
  register(world, run);
  run.life.enqueue(run);
}

export async function takeBack(run) {
  const { client, threadId } = run.thread;
  run.life.takeBack(run);
  const answer = await (await client.cancel(run.id, threadId)).json();
  mustEqual(QUEUE, answer, { runId: run.id, status: "cancelled" }, "The answer to a cancel in the queue");
}

export async function emptyQueue({ life }) {
  while (life?.queue.length > 0) await takeBack(life.queue.at(-1));
}

/** Keeps the answer to a post as a device. */
export function watchPost(run, response, holds) {
  run.thread.devices.push(sseDevice(new Stream(response), { isPoster: true, lastRun: run, holds }));
}

/** The relay has given the run up, and must tell its agent. */
export function mustStop({ id, thread, request }) {
  const promise = thread.isResumable ? REJOINING : ONE_ENDING;
  return mustBecome(promise, `Stopping the agent's ${id}`, () => request.reply.isStopped);
}

export function agentRequestFor(world, run) {
  return mustBecome(ONE_ENDING, `The agent's request for ${run.id}`, () => {
    checkAgentRequests(world);
    return run.request;
  });
}

export function write({ request }, ...events) {
  request.reply.send(...events);
}

/** Sends the next steps of the agent's plan, and a mark by which to know that they have arrived. */
export function advance(world, run, count) {
  const steps = run.plan.steps.splice(0, count);
  for (const { event, whole } of steps) run.life.hear(event, whole);
  run.mark = world.dice.id("mark");
  write(run, ...steps.map(({ event }) => event), { type: "CUSTOM", name: "mark", value: run.mark });
}

/** The agent takes an accepted run up, unless it needs none. */
export async function takeUp(world, run) {
  if (!run.callsAgent) return;
  await agentRequestFor(world, run);
  run.plan = new Author(world.dice, run.thread).plan(run.life, run);
  write(run, started());
  advance(world, run, world.dice.below(run.plan.steps.length));
}

/** If a queued run's turn has come, the relay starts it unasked, and the agent takes it up. */
export async function takeUpQueued(world, { life, client, threadId, hasCrashed }) {
  if (life.next) life.startNext();
  const run = life.live;
  if (!run || run.plan) return;
  if (hasCrashed) {
    // Also wakes the thread.
    const view = await client.thread(threadId);
    const isKept = [view.run, ...view.queued].some(({ runId }) => runId === run.id);
    must(QUEUE, isKept, `${run.id} was lost in a crash`);
  }
  world.note(`a queued run started${hasCrashed ? " after a crash" : ""}`);
  await takeUp(world, run);
}

/** The `usage` for the event with which the agent ends a run. */
export function reportUsage(run) {
  run.tokens = run.plan.tokens;
  return { usage: [{ inputTokens: run.tokens - 1, outputTokens: 1 }] };
}

export function sendFinish(run) {
  const { interrupts } = run.plan;
  write(run, { ...(interrupts.length > 0 ? interrupted(...interrupts) : finished()), ...reportUsage(run) });
  run.request.reply.end();
}

export function finish(world, run) {
  advance(world, run, run.plan.steps.length);
  sendFinish(run);
  run.life.complete(run.plan.interrupts);
}

/** Posts a run and has the agent take it up. The poster stays to listen, or hangs up, or never listens. */
export async function begin(world, run, { client, holds } = {}) {
  const poster = world.dice.deal("poster", ["stays", "stays", "hangs up", "asks for 202"]);
  const response = await postAccepted(
    run,
    client,
    poster === "asks for 202" ? { Prefer: "respond-async" } : {},
  );
  accept(world, run);
  if (poster === "stays") watchPost(run, response, holds);
  else await response.body.cancel();
  await takeUp(world, run);
}

/** What a client would ask of an idle thread next. */
export async function nextRequest(world, thread) {
  const intent = thread.life?.locks.length ? answerAll(world, thread, "approved") : turnIntent(world, thread);
  return requestFor(world, thread, intent, await thread.history?.heldAt());
}

export async function makeIdle(world, thread) {
  if (!thread.life?.live) return;
  await emptyQueue(thread);
  finish(world, thread.life.live);
  await readLog(world, thread);
}

export async function makeLive(world, thread) {
  while (!thread.life?.live) {
    await begin(world, await nextRequest(world, thread));
    await readLog(world, thread);
  }
  return thread.life.live;
}
