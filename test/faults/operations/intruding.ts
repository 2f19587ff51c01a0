import { Client } from "../../support/client.ts";
import { mustRefuse } from "../checks/thread.ts";
import { OWN_THREADS } from "../promises.ts";
import { answerAll, requestFor, userMessage } from "../requests.ts";
import { post } from "../runs.ts";
import { exists, isLive, isLocked } from "./states.ts";

/** Another user's thread of the same id, through which they try what they know of this one. */
function intruderOn(world, thread) {
  return world.dice.pick(world.namesakes(thread).filter(({ agent }) => agent === thread.agent));
}

function useCursor(world, thread) {
  const other = intruderOn(world, thread);
  const path = `${other.client.threadPath(thread.threadId)}/events?cursor=${thread.history.cursorBefore(0)}`;
  const code = exists(other) ? "cursor_expired" : "not_found";
  return mustRefuse(world, other, OWN_THREADS, other.client.request("GET", path), { code });
}

function cancelRun(world, thread) {
  const other = intruderOn(world, thread);
  const responding = other.client.cancel(thread.life.live.id, thread.threadId);
  return mustRefuse(world, other, OWN_THREADS, responding, { code: "not_found" });
}

async function approve(world, thread) {
  const other = intruderOn(world, thread);
  const intent = answerAll(world, thread, "approved");
  // The agent reuses an interrupt id, so the other user may have one of that name themselves.
  const own = [...(other.life?.locks ?? []), ...(other.life?.spent ?? [])].map(({ id }) => id);
  for (const { entry } of intent.answers) if (own.includes(entry.interruptId)) entry.interruptId += "-theirs";
  const code = isLive(other) ? "run_in_progress" : "invalid_resume";
  await mustRefuse(world, other, OWN_THREADS, post(requestFor(world, other, intent)), { code });
}

async function useBadToken(world, thread) {
  const { client, threadId } = thread;
  const path = client.threadPath(threadId);
  const token = world.dice.deal("bad token", ["none", "wrong key", "expired", "ticket"]);
  const intruder =
    token === "ticket"
      ? new Client(world.fetch, (await client.json("POST", `${path}/tickets`)).ticket, thread.agent)
      : thread.as(token);
  const responses = [
    await intruder.request("GET", `${path}/events`),
    await intruder.request("DELETE", path),
    await post(requestFor(world, thread, { user: userMessage(world, thread) }), intruder),
  ];
  for (const response of responses) await mustRefuse(world, thread, OWN_THREADS, response, { status: 401 });
}

export const INTRUDING = {
  "another user tries a cursor": { weight: 1, on: exists, act: useCursor },
  "another user cancels": { weight: 1, on: isLive, act: cancelRun },
  "another user approves": { weight: 1, on: isLocked, act: approve },
  "use a bad token": { weight: 2, on: exists, act: useBadToken },
};
