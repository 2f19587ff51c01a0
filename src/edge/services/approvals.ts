import type { ResumeEntry } from "@ag-ui/core";
import { isDelegated } from "../../admission/answers/delegation.ts";
import { approvalNotFound } from "../../base/errors.ts";
import { threadOfApproval } from "../../run/approval-views.ts";
import type { TraceHeaders } from "../../upstream/trace.ts";
import type {
  AnswerAccepted,
  Approval,
  ApprovalPage,
  Ballot,
  ThreadInterrupts,
  VoteAccepted,
} from "../../wire/approvals.ts";
import { type Paging, pageSize, pageToken, parsePageToken } from "./paging.ts";
import { refuseOperatorsAnswers } from "./runs.ts";
import { askThread, type JsonResponse, type Session, type ThreadRef, ThreadRefusal } from "./session.ts";

/** The owner answers one of a thread's interrupts. */
export async function answerInterrupt(
  session: Session,
  thread: ThreadRef,
  entry: ResumeEntry,
  trace: TraceHeaders,
): Promise<AnswerAccepted> {
  refuseOperatorsAnswers(session, { resume: [entry] });
  return (await askThread(session, thread, { action: "answer", ...trace }, JSON.stringify(entry))).json();
}

export function readInterrupts(session: Session, thread: ThreadRef): Promise<JsonResponse<ThreadInterrupts>> {
  return askThread(session, thread, { action: "interrupts" });
}

/** The requests that the caller could decide. */
export async function listApprovals({ runtime, caller }: Session, paging: Paging): Promise<ApprovalPage> {
  const [limit, after] = [pageSize(paging), parsePageToken("a", paging) ?? 0];
  const tenant = runtime.tenant(caller);
  if (isDelegated(caller)) return { approvals: [], nextPage: null };
  const { approvals, next } = await tenant.inbox(
    { subject: caller.subject, scopes: caller.scopes },
    after,
    limit,
  );
  return { approvals, nextPage: pageToken("a", next) };
}

export async function readApproval(session: Session, id: string): Promise<Approval> {
  return (await askOwningThread(session, id, null)).json();
}

export async function decideApproval(session: Session, id: string, ballot: Ballot): Promise<VoteAccepted> {
  return (await askOwningThread(session, id, ballot)).json();
}

/** The request's own thread answers, so a late or lost copy in the inbox can change no decision. */
async function askOwningThread(
  { runtime, caller }: Session,
  id: string,
  ballot: Ballot | null,
): Promise<Response> {
  const name = threadOfApproval(id);
  if (!name) throw approvalNotFound();
  const response = await runtime.thread(name).approval(id, caller, ballot);
  if (!response.ok) throw new ThreadRefusal(response);
  return response;
}
