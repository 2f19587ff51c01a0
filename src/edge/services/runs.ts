import type { RunAgentInput } from "@ag-ui/core";
import type { StoredRuns, ThreadAction } from "../../../durable-objects/contracts.ts";
import { legacyAnswer } from "../../admission/answers/resume.ts";
import { sentUiProps } from "../../admission/generative-ui.ts";
import { RelayError } from "../../base/errors.ts";
import { encodePieces, writeJson } from "../../base/json-text.ts";
import type { RunPage, RunState } from "../../wire/runs.ts";
import { type Paging, pageSize, pageToken, parsePageToken } from "./paging.ts";
import { askThread, type Session, type ThreadRef } from "./session.ts";

type Options<Action> = Omit<Extract<ThreadAction, { action: Action }>, "action">;

/** Starts or queues a run, or attaches to a known one. Answers with its stream, or with `respondAsync` a 202. */
export function submitRun(
  session: Session,
  agent: string,
  input: RunAgentInput,
  options: Options<"run">,
): Promise<Response> {
  refuseOperatorsAnswers(session, input);
  const thread = { agent, threadId: input.threadId };
  const body = encodePieces((write) => writeJson(input, 2, write));
  return askThread(session, thread, { action: "run", ...options, runId: input.runId }, body);
}

/** The thread refuses an operator's yes too, but one that a deploy has left on older code knows of no operators. */
export function refuseOperatorsAnswers(
  { caller }: Session,
  input: Pick<RunAgentInput, "resume" | "forwardedProps">,
): void {
  if (!caller.actor) return;
  const resolves =
    input.resume?.some(({ status }) => status !== "cancelled") || legacyAnswer(input) !== undefined;
  if (resolves || sentUiProps(input.forwardedProps).length > 0)
    throw new RelayError(
      "forbidden",
      "An operator can only cancel an interrupt, and cannot press a user's buttons.",
    );
}

/** The thread's events after a cursor, or a catch-up without one, as SSE or over a WebSocket. */
export function streamEvents(
  session: Session,
  thread: ThreadRef,
  options: Options<"events">,
): Promise<Response> {
  return askThread(session, thread, { action: "events", ...options });
}

/** With no run id, cancels whichever run is in progress. A run that has ended keeps its status. */
export async function cancelRun(session: Session, thread: ThreadRef, runId: string | null): Promise<RunState> {
  return (await askThread(session, thread, { action: "cancel", runId })).json();
}

export async function listRuns(session: Session, thread: ThreadRef, paging: Paging): Promise<RunPage> {
  const action = { action: "runs", limit: pageSize(paging), before: parsePageToken("r", paging) } as const;
  const { runs, next } = await (await askThread(session, thread, action)).json<StoredRuns>();
  return { runs, nextPage: pageToken("r", next) };
}
