import type { ThreadSummary } from "../../../durable-objects/contracts.ts";
import { isObject, type JsonObject } from "../../base/json.ts";
import { readJson } from "../body.ts";
import { Exchange } from "../exchange.ts";
import { listThreads, updateThread } from "../owner-routes.ts";
import { requireId } from "./fields.ts";

interface CopilotThread extends Omit<ThreadSummary, "agent" | "threadId"> {
  id: string;
  agentId: string;
}

export async function getThreads(exchange: Exchange): Promise<Response> {
  const { key } = exchange.agent(requireId("agentId", exchange.query.get("agentId")));
  const url = new URL("https://relay/");
  const query = {
    limit: exchange.query.get("limit"),
    page: exchange.query.get("cursor"),
    archived: exchange.flag("includeArchived") ? null : "false",
  };
  for (const [name, value] of Object.entries(query)) if (value !== null) url.searchParams.set(name, value);
  const listed = await listThreads(translated(exchange, new Request(url), key));
  const { threads, nextPage } = await listed.json<{ threads: ThreadSummary[]; nextPage: string | null }>();
  return Response.json({ threads: threads.map(asCopilotThread), nextCursor: nextPage });
}

export async function changeThread(exchange: Exchange): Promise<Response> {
  const { agentId, change } = await readMutation(exchange);
  return Response.json(asCopilotThread(await applyChange(exchange, agentId, change)));
}

export async function archiveThread(exchange: Exchange): Promise<Response> {
  const { agentId } = await readMutation(exchange);
  const { threadId, archived } = await applyChange(exchange, agentId, { archived: true });
  return Response.json({ threadId, archived });
}

export async function deleteThread(exchange: Exchange): Promise<Response> {
  const { agentId } = await readMutation(exchange);
  const address = await exchange.address(exchange.id("thread"), agentId);
  const response = await exchange.askThread(address, { action: "erase" });
  if (!response.ok) return response;
  await response.body?.cancel();
  return Response.json({ threadId: address.threadId, deleted: true });
}

async function readMutation({ request, runtime }: Exchange): Promise<{ agentId: string; change: JsonObject }> {
  const body = await readJson(request, runtime.config.limits);
  const { agentId, ...change }: JsonObject = isObject(body) ? body : {};
  return { agentId: requireId("agentId", agentId), change };
}

async function applyChange(exchange: Exchange, agentId: string, change: JsonObject): Promise<ThreadSummary> {
  const { threadId } = await exchange.address(exchange.id("thread"), agentId);
  const request = new Request("https://relay/", { method: "PATCH", body: JSON.stringify(change) });
  return (await updateThread(translated(exchange, request, agentId, threadId))).json<ThreadSummary>();
}

/** The same caller's request as the relay's own route takes it, so that both keep one set of rules. */
function translated({ runtime, caller }: Exchange, request: Request, agent: string, thread = ""): Exchange {
  const params = { agent: encodeURIComponent(agent), thread: encodeURIComponent(thread) };
  return new Exchange(request, params, runtime, caller, {});
}

function asCopilotThread({ threadId, agent, ...rest }: ThreadSummary): CopilotThread {
  return { id: threadId, agentId: agent, ...rest };
}
