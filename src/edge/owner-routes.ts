import { RelayError } from "../base/errors.ts";
import { THREAD_STATUSES, type ThreadStatus } from "../wire/run-status.ts";
import type { Exchange } from "./exchange.ts";
import { listAgents } from "./services/agents.ts";
import { describeCaller, eraseAllThreads } from "./services/owner.ts";
import { listThreads } from "./services/threads.ts";

export async function getThreads(exchange: Exchange): Promise<Response> {
  const { key } = exchange.agent();
  const filter = { ...exchange.paging(), archived: exchange.flag("archived"), status: statusOf(exchange) };
  return Response.json(await listThreads(exchange, key, filter));
}

export async function getMe(exchange: Exchange): Promise<Response> {
  return Response.json(await describeCaller(exchange));
}

export async function deleteMe(exchange: Exchange): Promise<Response> {
  const result = await eraseAllThreads(exchange);
  return Response.json(result, { status: result.pending > 0 ? 202 : 200 });
}

export function getAgents(exchange: Exchange): Response {
  return Response.json({ agents: listAgents(exchange) });
}

function statusOf({ query }: Exchange): ThreadStatus | undefined {
  const given = query.get("status");
  if (given === "queued")
    throw new RelayError(
      "invalid_input",
      "?status=queued matches no thread: a thread's status is that of its latest run to have started. Read a thread to see its queue.",
    );
  const status = THREAD_STATUSES.find((known) => known === given);
  if (given !== null && !status)
    throw new RelayError("invalid_input", `?status must be one of ${THREAD_STATUSES.join(", ")}.`);
  return status;
}
