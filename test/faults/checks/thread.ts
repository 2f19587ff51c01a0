import { refusal } from "../../support/client.ts";
import {
  EXACT_RECONNECT,
  GUARDED_OUTPUT,
  mustBecome,
  mustEqual,
  ONE_APPROVAL,
  ONE_ENDING,
  OWN_THREADS,
  RUN_HISTORY,
} from "../promises.ts";
import { takeUpQueued } from "../runs.ts";
import { checkAgentRequests } from "./agent.ts";
import { checkDevices } from "./devices.ts";
import { checkSurvival, readLog } from "./log.ts";
import { checkOutput } from "./output.ts";
import { checkQueued, checkRunList, runsPath, statusOf } from "./queue.ts";
import { mustMatchModel } from "./transcript.ts";
import { checkTrimming } from "./trimming.ts";

/** Checks the promises on one thread, once the relay has caught up with the model. */
export async function checkThread(world, thread) {
  if (thread.life) await takeUpQueued(world, thread);
  const floor = thread.hasCrashed && thread.history ? await checkSurvival(thread) : undefined;
  thread.hasCrashed = false;
  if (thread.life) {
    await readLog(world, thread);
    await checkTrimming(world, thread, floor);
    await checkDevices(world, thread);
  }
  checkAgentRequests(world);
  const view = await viewOf(world, thread);
  const { life, history } = thread;
  mustEqual(OWN_THREADS, view !== null, life !== undefined, `Whether ${thread.label} exists`);
  if (!life) return;
  const { messages, state, cursor, run, interrupts } = view;
  checkQueued(thread, view);
  mustEqual(ONE_ENDING, run, { runId: life.latest.id, status: statusOf(life.latest) }, "The latest run");
  mustEqual(ONE_APPROVAL, idsOf(interrupts), idsOf(life.locks), "The open interrupts");
  mustEqual(EXACT_RECONNECT, cursor, history.head, "The thread's cursor");
  mustMatchModel(GUARDED_OUTPUT, view, life.shown, "The thread's messages and state");
  mustEqual(EXACT_RECONNECT, await history.heldAt(), { messages, state }, "What the official client holds");
}

/**
 * Nothing that was done to a thread has touched those with the same id. Every user's list, and the thread's own
 * list of runs, agree with the model.
 */
export async function checkLists(world, thread) {
  const { agent, threadId } = thread;
  const namesakes = world.namesakes(thread);
  const listers = world.threads.filter((other) => other.agent === agent && other.threadId === threadId);
  const answers = await world.readAll([
    ...namesakes.map((other) => [other.client, viewPath(other)]),
    ...listers.map(({ client }) => [client, `${client.agentPath}/threads`]),
    ...(thread.life ? [[thread.client, runsPath(thread)]] : []),
  ]);
  for (const other of namesakes) {
    const view = answers.shift();
    checkOutput(world, other, view);
    mustEqual(OWN_THREADS, view?.cursor, other.history?.head, `The cursor of ${other.label}`);
  }
  for (const { user } of listers) {
    const own = world.threadsOf(user).filter((other) => other.agent === agent && other.life);
    const { threads } = answers.shift();
    mustEqual(OWN_THREADS, threadIdsOf(threads), threadIdsOf(own), `The list of ${user.tag}`);
    for (const other of own) await checkListedStatus(other, threads);
  }
  if (thread.life) checkRunList(thread, answers.shift());
}

/** After a crash it can be behind until the thread's alarm. */
async function checkListedStatus({ client, threadId, life, label }, threads) {
  const status = statusOf(life.latest);
  const isIn = (list) => list.some((listed) => listed.threadId === threadId && listed.status === status);
  if (isIn(threads)) return;
  const isListed = async () => isIn((await client.json("GET", `${client.agentPath}/threads`)).threads);
  await mustBecome(RUN_HISTORY, `${label} being listed as ${status}`, isListed);
}

const viewPath = ({ client, threadId }) => `${client.threadPath(threadId)}?optional=true`;

export async function viewOf(world, thread) {
  const view = await thread.client.json("GET", viewPath(thread));
  checkOutput(world, thread, view);
  return view;
}

/** The request is refused as `expected` says. The check after the step shows that it changed nothing. */
export async function mustRefuse(world, thread, promise, responding, expected) {
  const response = await responding;
  // An accepted run would stream until the agent answers.
  const answer = response.ok ? { code: `HTTP ${response.status}` } : await refusal(response);
  const named = Object.fromEntries(Object.keys(expected).map((key) => [key, answer[key]]));
  mustEqual(promise, named, expected, "The refusal");
  checkOutput(world, thread, answer);
}

const idsOf = (items) => items.map(({ id }) => id);
const threadIdsOf = (threads) => threads.map(({ threadId }) => threadId).sort();
