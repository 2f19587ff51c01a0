import type { Message, ResumeEntry, RunAgentInput } from "@ag-ui/core";
import type { Imported } from "../../src/admission/imports.ts";
import { withMessageIds } from "../../src/admission/message-ids.ts";
import { purposeOf } from "../../src/admission/queue.ts";
import { nonMessageInput, requireSameRun } from "../../src/admission/repost.ts";
import { digestJson } from "../../src/base/digest.ts";
import { quote, RelayError, threadNotFound, unavailable } from "../../src/base/errors.ts";
import type { Agent } from "../../src/config/agent.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { InputGuard } from "../../src/guard/input-guard.ts";
import { judgedResults } from "../../src/protocol/a2ui/judged.ts";
import { type Cursor, cursorExpired, formatCursor, parseCursor } from "../../src/protocol/cursor.ts";
import { guardAnswer } from "../../src/run/input/answers.ts";
import { readRequestAhead } from "../../src/run/input/read-ahead.ts";
import { continueTrace } from "../../src/upstream/trace.ts";
import type { RunAccepted } from "../../src/wire/runs.ts";
import type { ThreadCommand } from "../contracts.ts";
import { IMPORT_RUN_ID } from "./importing.ts";
import { guardPosted } from "./input.ts";
import { queuedMessages, requireSameQueuedRun, withoutQueued } from "./queued-runs.ts";
import type { RunRecord } from "./records.ts";
import type { Runs } from "./runs.ts";
import type { ThreadStore } from "./store.ts";
import { interruptsView, runsView } from "./views.ts";

type Command<Action> = Extract<ThreadCommand, { action: Action }>;

/** What came in the body of a `run`, an `answer`, an `import` or an `upload`. */
export interface CommandBody {
  input?: RunAgentInput;
  entry?: ResumeEntry;
  imported?: Imported;
  file: Request["body"];
}

const UPDATING = "The relay is being updated. Try again.";

/** Answers one request from the edge. Only one that starts a run, answers or erases the thread waits for another's hooks. */
export async function execute(
  runs: Runs,
  command: ThreadCommand,
  { input, entry, imported, file }: CommandBody,
): Promise<Response> {
  while (runs.eraser.inProgress) await runs.eraser.inProgress;
  const store = storeOf(runs, command);
  switch (command.action) {
    case "run": {
      if (!input) throw unavailable(UPDATING);
      const guard = InputGuard.of(runs.config.agents.get(command.address.agent));
      const post = (): Promise<Response> => postRun(runs, command, input, guard);
      const isRepost = (): boolean => !runs.eraser.inProgress && !!storeOf(runs, command)?.run(input.runId);
      if (!guard) return isRepost() ? post() : runs.mutex.hold(post);
      const read = (): Promise<void> =>
        readRequestAhead(guard, input, storeOf(runs, command)?.conversation.shown);
      // A new run is read in its turn, so that a smaller request cannot overtake it.
      if (!isRepost()) return runs.mutex.hold(() => read().then(post));
      await read();
      // The thread may have been erased meanwhile.
      return isRepost() ? post() : runs.mutex.hold(post);
    }
    case "events": {
      const open = (): Response => events(runs, command);
      // A run that is not known may be waiting for its own hooks.
      return command.runId === undefined || store?.run(command.runId) ? open() : runs.mutex.hold(open);
    }
    case "read":
      return !store && command.optional
        ? Response.json(null)
        : runs.streams.read(existing(store), command.origin);
    case "judged":
      return Response.json(
        store ? judgedResults(store.conversation.shown.messages, store.ledger.accepted) : [],
      );
    case "runs":
      return Response.json(runsView(existing(store), command.before, command.limit));
    case "interrupts":
      return Response.json(interruptsView(existing(store)));
    case "answer":
      return runs.mutex.hold(() => answer(runs, command, entry));
    case "import":
      return runs.mutex.hold(() => importThread(runs, command, imported));
    case "upload":
      return upload(runs, command, file);
    case "file":
      return Response.json(
        runs.files.describe(existing(storeOrDraftOf(runs, command)), command.id, command.origin),
      );
    case "cancel":
      return cancel(runs, command);
    case "erase":
      return erase(runs, command);
    default:
      throw unavailable(UPDATING);
  }
}

async function postRun(
  runs: Runs,
  command: Command<"run">,
  posted: RunAgentInput,
  guard: InputGuard | undefined,
): Promise<Response> {
  const { address, caller, origin } = command;
  const agent = agentOf(runs, command);
  const cursor = command.cursor === null ? undefined : parseCursor(command.cursor);
  const store = storeOf(runs, command);
  const queued = (): Message[] => (store ? queuedMessages(store).flatMap(({ messages }) => messages) : []);
  const named = withMessageIds(
    posted,
    store?.conversation,
    queued,
    guard && ((sent) => guard.message(sent).value),
  );
  const { input: unguarded, carried } = withoutQueued(named, store, agent);
  const { input, screening, rules } = guardPosted(guard, unguarded, store, agent, runs.refusedStateKeys);
  const redacted = input.messages.filter((message, index) => message !== unguarded.messages[index]);
  const nonMessage = nonMessageInput(input);
  const nonMessageDigest = nonMessage === undefined ? null : digestJson(nonMessage);
  const submission = {
    address,
    agent,
    caller,
    input,
    nonMessageDigest,
    origin,
    screening,
    trace: continueTrace(command, runs.config.telemetry),
  };

  const known = store?.run(input.runId);
  if (store && known) {
    const again = runs.files.referringToStored(submission);
    if (known.startedAt === null) requireSameQueuedRun(again, known, store);
    else requireSameRun(again.input, nonMessageDigest, known, store, agent);
    return attach(runs, command, known, cursor, carried, redacted);
  }
  // When the user types, CopilotKit stops reading the live run and answers the calls that it has seen so far.
  // That result is too early to take, but its request has displaced the one that waited for the user's message.
  const isLive = store?.latestRun?.status === "running";
  if (store && isLive && carried !== undefined && purposeOf(input, store, agent, true) === "result") {
    const run = knownRun(store, carried);
    return attach(runs, command, run, startOf(run, store), undefined);
  }
  // A reconnect to a thread that has been erased since must not start its run anew.
  if (cursor && cursor.incarnation !== store?.header.incarnation) throw cursorExpired();
  const { runId } = await runs.files.storingInline(submission, (stored) => runs.submit(stored));
  const run = knownRun(existing(runs.store), runId);
  runs.auditSensitiveInput(rules, run);
  return attach(runs, command, run, startOf(run, existing(runs.store)), carried, redacted);
}

/** Answers a posted run with its stream or, for a client that cannot read one, with where to find it. */
function attach(
  runs: Runs,
  { respondAsync, caller, origin }: Command<"run">,
  run: RunRecord,
  cursor: Cursor | undefined,
  carried: string | undefined,
  redacted: Message[] = [],
): Response {
  if (!respondAsync)
    return runs.streams.open({
      owner: ownerKey(caller),
      cursor,
      run,
      carried,
      followUntil: 0,
      overSocket: false,
      origin,
    });
  const store = existing(runs.store);
  const body: RunAccepted = {
    threadId: store.header.threadId,
    runId: run.runId,
    status: run.status,
    cursor: formatCursor(startOf(run, store)),
    ...(redacted.length > 0 && { redacted }),
  };
  return Response.json(body, { status: 202, headers: { "Preference-Applied": "respond-async" } });
}

/** A run that has not started will do so after the log's head. */
function startOf(run: RunRecord, { header, log }: ThreadStore): Cursor {
  return { incarnation: header.incarnation, position: run.startedAt === null ? log.head : run.startsAfter };
}

function events(runs: Runs, command: Command<"events">): Response {
  const { runId, follow, caller, origin, overSocket = false } = command;
  const store = storeOf(runs, command);
  const cursor = command.cursor === null ? undefined : parseCursor(command.cursor);
  if (cursor) existing(store);
  const run = runId === undefined ? undefined : knownRun(existing(store), runId);
  const followUntil = follow ? Math.min(caller.expiresAt * 1000, Date.now() + runs.config.limits.followMs) : 0;
  const carried = command.throughQueue ? store?.state.queue.at(-1)?.runId : undefined;
  return runs.streams.open({ owner: ownerKey(caller), cursor, run, carried, followUntil, overSocket, origin });
}

function answer(runs: Runs, command: Command<"answer">, entry: ResumeEntry | undefined): Response {
  const agent = agentOf(runs, command);
  if (!entry) throw unavailable(UPDATING);
  const answering = { agent, caller: command.caller, trace: continueTrace(command, runs.config.telemetry) };
  const store = existing(storeOf(runs, command));
  const guard = InputGuard.of(agent);
  const { value, rules } = guard ? guardAnswer(guard, entry, store.ledger, agent) : { value: entry, rules: [] };
  const accepted = runs.approvals.answer(store, value, answering);
  runs.auditSensitiveInput(rules);
  return Response.json(accepted);
}

async function importThread(
  runs: Runs,
  command: Command<"import">,
  imported: Imported | undefined,
): Promise<Response> {
  const { address, caller, origin } = command;
  const agent = agentOf(runs, command);
  if (!imported) throw unavailable(UPDATING);
  const store = storeOf(runs, command);
  const nonMessageDigest = digestJson(imported);
  if (!store) {
    const input = { threadId: address.threadId, runId: IMPORT_RUN_ID, messages: [], tools: [], context: [] };
    const submission = {
      address,
      agent,
      caller,
      input,
      nonMessageDigest,
      origin,
      trace: continueTrace({ traceparent: null }),
    };
    await runs.files.storingImported(submission, imported.messages, (messages) =>
      runs.import(submission, { ...imported, messages }),
    );
  } else if (store.run(IMPORT_RUN_ID)?.nonMessageDigest !== nonMessageDigest)
    throw new RelayError(
      "thread_exists",
      "The user has a thread with this id. Use another, or erase it first.",
    );
  return new Response(null, { status: 204 });
}

async function upload(runs: Runs, command: Command<"upload">, body: Request["body"]): Promise<Response> {
  const id = await runs.files.upload(command, agentOf(runs, command), body);
  return Response.json(runs.files.describe(existing(storeOrDraftOf(runs, command)), id, command.origin));
}

async function cancel(runs: Runs, command: Command<"cancel">): Promise<Response> {
  const isRunning = runs.store?.latestRun?.status === "running";
  // A stop that names no run is for the live one, and spares those that wait, as it spares the queue.
  const waiting = isRunning && command.runId === null ? [] : runs.line.withdraw(command.runId);
  const withdrawn = waiting.findLast((id) => id !== undefined);
  const current = (): string => {
    const run = storeOf(runs, command)?.latestRun;
    return (run?.status === "running" ? run.runId : (withdrawn ?? run?.runId)) ?? "";
  };
  // A stop that names no run, with none in progress, may be meant for one that is waiting for its hooks.
  const runId = command.runId ?? (isRunning ? current() : await runs.mutex.hold(current));
  await runs.cancel(runId, command.caller);
  const store = storeOf(runs, command);
  if (!store?.run(runId) && runs.line.hasWithdrawn(runId)) return Response.json({ runId, status: "cancelled" });
  return Response.json({ runId, status: knownRun(existing(store), runId).status });
}

function erase(runs: Runs, command: ThreadCommand): Promise<Response> {
  const withdrawn = runs.line.withdraw(null);
  return runs.mutex.hold(async () => {
    const store = storeOrDraftOf(runs, command);
    // A thread's first run may have been all that there was of it.
    if (withdrawn.length === 0) existing(store);
    await runs.eraser.erase(command.caller.actor ? "operator" : "owner");
    return Response.json({ threadId: command.address.threadId, erased: true });
  });
}

/** The object's name already binds it to its owner. This holds even if two names should ever collide. */
function storeOrDraftOf({ store }: Runs, { caller }: ThreadCommand): ThreadStore | undefined {
  if (store && ownerKey(store.header.owner) !== ownerKey(caller)) throw threadNotFound();
  return store;
}

function storeOf(runs: Runs, command: ThreadCommand): ThreadStore | undefined {
  const store = storeOrDraftOf(runs, command);
  return store?.isDraft ? undefined : store;
}

function agentOf({ config }: Runs, { address }: ThreadCommand): Agent {
  const agent = config.agents.get(address.agent);
  if (!agent) throw unavailable(UPDATING);
  return agent;
}

function existing(store: ThreadStore | undefined): ThreadStore {
  if (!store) throw threadNotFound();
  return store;
}

function knownRun(store: ThreadStore, runId: string): RunRecord {
  const run = store.run(runId);
  if (!run)
    throw new RelayError("not_found", `This thread has no run ${quote(runId)}.`, {
      details: { missing: "run" },
    });
  return run;
}
