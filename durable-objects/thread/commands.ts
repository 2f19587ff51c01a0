import type { RunAgentInput } from "@ag-ui/core";
import { refuseWhileLive } from "../../src/admission/admit.ts";
import { withMessageIds } from "../../src/admission/message-ids.ts";
import { nonMessageInput, requireSameRun } from "../../src/admission/repost.ts";
import { digestJson } from "../../src/base/digest.ts";
import { quote, RelayError, threadNotFound, unavailable } from "../../src/base/errors.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { type Cursor, cursorExpired, formatCursor, parseCursor } from "../../src/protocol/cursor.ts";
import { continueTrace } from "../../src/upstream/trace.ts";
import type { RunAccepted } from "../../src/wire/runs.ts";
import type { ThreadCommand } from "../contracts.ts";
import type { Runtime } from "../runtime.ts";
import type { Journal } from "./journal.ts";
import type { Lifecycle } from "./lifecycle.ts";
import { prepareRun } from "./prepare.ts";
import type { Header, RunRecord } from "./records.ts";
import { readThread, subscribe } from "./subscribe.ts";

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
  if (!journal && command.action === "read" && command.optional) return Response.json(null);
  if (!journal) throw threadNotFound();
  switch (command.action) {
    case "read": {
      const { agents, limits } = context.runtime.config;
      return readThread(thread, journal, agents.get(command.address.agent), limits);
    }
    case "cancel": {
      const runId = command.runId ?? journal.latestRun?.runId ?? "";
      if (thread.live?.record.runId === runId) thread.live.cancel();
      return Response.json({ runId, status: knownRun(journal, runId).status });
    }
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
  posted: RunAgentInput,
): Promise<Response> {
  const { thread, runtime } = context;
  const { address, caller } = command;
  const agent = runtime.config.agents.get(address.agent);
  if (!agent) throw unavailable("The relay is being updated. Try again.");
  const cursor = command.cursor === null ? undefined : parseCursor(command.cursor);
  const nonMessage = nonMessageInput(posted);
  const nonMessageDigest = nonMessage === undefined ? null : await digestJson(nonMessage);

  const { journal, live } = thread;
  const input = withMessageIds(posted, journal?.conversation);
  const known = journal?.run(input.runId);
  if (journal && known) {
    requireSameRun(input, nonMessageDigest, known, journal, agent);
    return attach(context, command, journal.header, known, cursor);
  }
  // A reconnect to a thread that has been erased since must not start its run anew.
  if (cursor && cursor.incarnation !== journal?.header.incarnation) throw cursorExpired();
  if (journal && live) refuseWhileLive(input, journal, live.record.runId);

  const trace = continueTrace(command.traceparent);
  const prepared = await prepareRun(runtime, journal, {
    address,
    agent,
    caller,
    input,
    nonMessageDigest,
    trace,
  });
  const run = thread.begin(prepared);
  const response = attach(context, command, prepared.header, run.record, startOf(run.record, prepared.header));
  context.waitUntil(run.start());
  return response;
}

/** Answers a posted run with its stream or, for a client that cannot read one, with where to find it. */
function attach(
  { thread, runtime }: ThreadContext,
  { respondAsync }: Command<"run">,
  header: Header,
  run: RunRecord,
  cursor: Cursor | undefined,
): Response {
  const { agents, limits } = runtime.config;
  if (!respondAsync)
    return subscribe(
      thread,
      { owner: ownerKey(header.owner), cursor, run, followUntil: 0, overSocket: false },
      agents.get(header.agent),
      limits,
    );
  const body: RunAccepted = {
    threadId: header.threadId,
    runId: run.runId,
    status: run.status,
    cursor: formatCursor(startOf(run, header)),
  };
  return Response.json(body, { status: 202, headers: { "Preference-Applied": "respond-async" } });
}

function startOf(run: RunRecord, { incarnation }: Header): Cursor {
  return { incarnation, position: run.startsAfter };
}

function events({ thread, runtime }: ThreadContext, command: Command<"events">): Response {
  const { journal } = thread;
  const { agents, limits } = runtime.config;
  const { runId, follow, caller, overSocket = false } = command;
  const cursor = command.cursor === null ? undefined : parseCursor(command.cursor);
  if (!journal && (cursor || runId !== undefined)) throw threadNotFound();
  const run = journal && runId !== undefined ? knownRun(journal, runId) : undefined;
  const followUntil = follow ? Math.min(caller.expiresAt * 1000, Date.now() + limits.followMs) : 0;
  const listening = { owner: ownerKey(caller), cursor, run, followUntil, overSocket };
  return subscribe(thread, listening, agents.get(command.address.agent), limits);
}

function knownRun(journal: Journal, runId: string): RunRecord {
  const run = journal.run(runId);
  if (!run)
    throw new RelayError("not_found", `This thread has no run ${quote(runId)}.`, {
      details: { missing: "run" },
    });
  return run;
}
