import { RelayError } from "../base/errors.ts";
import { traceHeadersOf } from "../upstream/trace.ts";
import { ballotSchema, interruptAnswerSchema } from "../wire/approvals.ts";
import { parseBody } from "./body.ts";
import type { Exchange } from "./exchange.ts";
import {
  answerInterrupt,
  decideApproval,
  listApprovals,
  readApproval,
  readInterrupts,
} from "./services/approvals.ts";

export function getInterrupts(exchange: Exchange): Promise<Response> {
  return readInterrupts(exchange, exchange.thread());
}

export async function postAnswer(exchange: Exchange): Promise<Response> {
  const thread = exchange.thread();
  // Agents choose these ids, so they need not keep to the rules for a client's.
  const interruptId = exchange.text("interrupt");
  const answer = parseBody("answer", interruptAnswerSchema, await exchange.json());
  if ((answer.interruptId ?? interruptId) !== interruptId)
    throw new RelayError("invalid_input", "The body's interruptId is not the one in the path.");
  const entry = { ...answer, interruptId };
  return Response.json(await answerInterrupt(exchange, thread, entry, traceHeadersOf(exchange.request)), {
    status: 202,
  });
}

export async function getApprovals(exchange: Exchange): Promise<Response> {
  return Response.json(await listApprovals(exchange, exchange.paging()));
}

export async function getApproval(exchange: Exchange): Promise<Response> {
  return Response.json(await readApproval(exchange, exchange.id("approval")));
}

export async function postVote(exchange: Exchange): Promise<Response> {
  const id = exchange.id("approval");
  const ballot = parseBody("vote", ballotSchema, await exchange.json());
  return Response.json(await decideApproval(exchange, id, ballot));
}
