import { providerObjections } from "../../support/provider.ts";
import { BUILT_INPUT, must, mustEqual, ONE_APPROVAL, OWN_THREADS, QUEUE, REJOINING } from "../promises.ts";
import { APP_TOOLS, APPROVER_SCOPE, FORGED, isResumableTrace } from "../vocabulary.ts";
import { mustMatchModel } from "./transcript.ts";

/** Checks the requests that the agent has had since the last time, and hands each to its run. */
export function checkAgentRequests(world) {
  for (const request of world.requests.splice(0)) {
    const run = world.runs.get(request.traceId);
    if (request.method !== "POST") {
      checkRejoinOrStop(request, run);
      continue;
    }
    if (run?.life.queue.includes(run)) {
      must(QUEUE, run.life.next === run, `${run.id} reached the agent out of turn`);
      run.life.startNext();
    }
    must(QUEUE, !run || run.life.runs.includes(run), `${run?.id} reached the agent after it was taken back`);
    const promise = request.assertion.approvals.length > 0 ? ONE_APPROVAL : BUILT_INPUT;
    must(promise, run?.callsAgent, "The agent was called for a request that was refused, or needs no agent");
    must(
      run.thread.isResumable ? REJOINING : promise,
      !run.request,
      `The agent was called twice for ${run.id}`,
    );
    run.request = request;
    checkIdentity(world, run);
    checkApprovals(run);
    checkInput(run);
    checkSoundness(run);
  }
}

/** `run` is undefined if its thread has been erased since. */
function checkRejoinOrStop({ method, traceId }, run) {
  must(REJOINING, isResumableTrace(traceId), `An agent that is not resumable got a ${method}`);
  const isGivenUp = !run || ["cancelled", "failed"].includes(run.ending?.status);
  must(REJOINING, method === "GET" || isGivenUp, `The agent was told to stop ${run?.id} for no reason`);
}

function checkIdentity({ upstreamThreads }, { thread, upstream, request: { assertion, input } }) {
  const { subject, tenant } = thread.user;
  mustEqual(OWN_THREADS, [assertion.sub, assertion.tenant], [subject, tenant], "The assertion's user");
  upstream.id ??= input.threadId;
  must(BUILT_INPUT, upstream.id === input.threadId, "The agent's id for a thread changed");
  must(
    OWN_THREADS,
    (upstreamThreads.get(input.threadId) ?? upstream) === upstream,
    "Two threads, or the two sides of a rewind, share an id at the agent",
  );
  upstreamThreads.set(input.threadId, upstream);
}

function checkApprovals({ answers, spentBefore, request: { assertion, input } }) {
  const resume = input.resume ?? [];
  const expected = answers.map(({ lock, entry, reaches = entry }) => ({
    ...reaches,
    interruptId: lock.upstreamId,
  }));
  // An answer that the agent may have missed is followed up, but only as `cancelled`.
  const followUps = resume.slice(0, Math.max(0, resume.length - expected.length));
  for (const { interruptId, status } of followUps)
    must(
      ONE_APPROVAL,
      status === "cancelled" && spentBefore.includes(interruptId),
      `${interruptId} came again`,
    );
  mustEqual(ONE_APPROVAL, resume.slice(followUps.length), expected, "The answers that the agent got");

  const approved = answers.filter(({ decision }) => decision === "approved");
  mustEqual(
    ONE_APPROVAL,
    assertion.approvals.map(({ interrupt, tool, tool_call }) => [interrupt, tool, tool_call]),
    approved.map(({ lock }) => [lock.upstreamId, lock.call.tool, lock.call.id]),
    "The approvals that the assertion vouches for",
  );
  must(
    ONE_APPROVAL,
    approved.length === 0 || assertion.scopes.includes(APPROVER_SCOPE),
    "Approved without rights",
  );
}

function checkInput({ input: model, thread, request: { input, body, headers } }) {
  const everything = body + JSON.stringify(headers);
  must(BUILT_INPUT, !everything.includes(FORGED), "The agent got what the client forged");
  must(BUILT_INPUT, !everything.includes(thread.client.token), "The agent got the user's token");
  const messages = input.messages.filter((message) => !isMadeUp(message));
  mustMatchModel(BUILT_INPUT, { ...input, messages }, model, "The agent's history and state");
  const { tools, context, forwardedProps } = input;
  mustEqual(
    BUILT_INPUT,
    [tools, context, forwardedProps],
    [APP_TOOLS, [], {}],
    "The rest of the agent's input",
  );
}

/** A result for a call that was cut off. The relay stores none of these. */
const isMadeUp = ({ role, error, metadata }) => role === "tool" && error !== undefined && !metadata;

function checkSoundness({ answers, request: { input } }) {
  const answered = input.messages.flatMap(({ toolCallId }) => toolCallId ?? []);
  const turn = input.messages.slice(
    input.messages.findLastIndex(
      ({ role }, index, all) => role === "user" && all.slice(index).some(({ toolCalls }) => toolCalls),
    ),
  );
  const resumable = input.resume ? turn.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id)) : [];
  const open = resumable.filter((id) => !answered.includes(id));
  mustEqual(BUILT_INPUT, providerObjections(input.messages, open), [], "What a provider would refuse");
  for (const { lock } of answers)
    must(BUILT_INPUT, !answered.includes(lock.call.id), `${lock.call.id} was answered before the agent could`);
}
