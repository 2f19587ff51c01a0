import type { RunAgentInput } from "@ag-ui/core";
import { refuseWhileLive } from "../../src/admission/admit.ts";
import { directivesOf, requireSameRun } from "../../src/admission/repost.ts";
import { digestJson } from "../../src/base/digest.ts";
import { quote, RelayError, threadNotFound, unavailable } from "../../src/base/errors.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { cursorExpired, parseCursor } from "../../src/protocol/cursor.ts";
import { continueTrace } from "../../src/upstream/trace.ts";
import type { ThreadCommand } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import type { Journal } from "./journal.ts";
import type { Lifecycle } from "./lifecycle.ts";
import { prepareRun } from "./prepare.ts";
import type { RunRecord } from "./records.ts";
import { startAtCursor, startWithCatchUp, threadView } from "./views.ts";

export interface ThreadContext {
  thread: Lifecycle;
  runtime: Runtime;
  waitUntil(work: Promise<unknown>): void;
}

type Command<Action> = Extract<ThreadCommand, { action: Action }>;

/** Answers one request from the edge. The object runs these one at a time. */
export async function execute(
  context: ThreadContext,
  command: ThreadCommand,
  input: RunAgentInput | undefined,
): Promise<Response> {
  const { thread } = context;
  const { journal } = thread;
  // The object's name already binds it to its owner. This holds even if two names should ever collide.
  if (journal && ownerKey(journal.header.owner) !== ownerKey(command.caller)) throw threadNotFound();
  if (command.action === "run" && input) return postRun(context, command, input);
  if (command.action === "events") return events(context, command);
  if (!journal) throw threadNotFound();
  switch (command.action) {
    case "read":
      thread.live?.flush();
      return new Response(threadView(journal, context.runtime.config.agents.get(command.address.agent)), {
        headers: { "Content-Type": "application/json" },
      });
    case "cancel":
      if (thread.live?.record.runId === command.runId) thread.live.cancel();
      return Response.json({ runId: command.runId, status: knownRun(journal, command.runId).status });
    case "erase":
      await thread.erase("owner");
      return Response.json({ threadId: command.address.threadId, erased: true });
    default:
      throw unavailable("The relay is being updated. Try again.");
  }
}

async function postRun(
  context: ThreadContext,
  command: Command<"run">,
  input: RunAgentInput,
): Promise<Response> {
  const { thread, runtime } = context;
  const { address, caller } = command;
  const agent = runtime.config.agents.get(address.agent);
  if (!agent) throw unavailable("The relay is being updated. Try again.");
  const cursor = command.cursor === null ? undefined : parseCursor(command.cursor);
  const directives = directivesOf(input);
  const directivesDigest = directives === undefined ? null : await digestJson(directives);

  const { journal, live } = thread;
  const known = journal?.run(input.runId);
  if (journal && known) {
    requireSameRun(input, directivesDigest, known, journal, agent);
    live?.flush();
    const start = cursor ? startAtCursor(journal, cursor) : startWithCatchUp(journal, known, agent);
    const after = Math.max(start.after, known.startsAfter);
    return thread.subscribers.add(
      { ...start, after, until: known.endsAt ?? undefined, followUntil: 0 },
      runtime.config.limits,
    );
  }
  // A reconnect to a thread that has been erased since must not start its run anew.
  if (cursor && cursor.incarnation !== journal?.header.incarnation) throw cursorExpired();
  if (journal && live) refuseWhileLive(input, journal, live.record.runId);

  const trace = continueTrace(command.traceparent);
  const run = thread.begin(
    await prepareRun(runtime, journal, { address, agent, caller, input, directivesDigest, trace }),
  );
  const response = thread.subscribers.add(
    { after: run.record.startsAfter, until: undefined, followUntil: 0 },
    runtime.config.limits,
  );
  context.waitUntil(run.start());
  return response;
}

function events({ thread, runtime }: ThreadContext, { cursor, follow, caller }: Command<"events">): Response {
  const { journal } = thread;
  const { limits } = runtime.config;
  const from = cursor === null ? undefined : parseCursor(cursor);
  if (from && !journal) throw threadNotFound();
  thread.live?.flush();
  const start = !journal?.latestRun
    ? { after: 0 }
    : from
      ? startAtCursor(journal, from)
      : startWithCatchUp(journal, journal.latestRun, runtime.config.agents.get(journal.header.agent));
  const followUntil = follow ? Math.min(caller.expiresAt * 1000, Date.now() + limits.followMs) : 0;
  return thread.subscribers.add({ ...start, until: undefined, followUntil }, limits);
}

function knownRun(journal: Journal, runId: string): RunRecord {
  const run = journal.run(runId);
  if (!run) throw new RelayError("not_found", `This thread has no run ${quote(runId)}.`);
  return run;
}
