import { isObject, type JsonObject } from "../../base/json.ts";
import type { ThreadSummary } from "../../wire/threads.ts";
import { parseThreadChange } from "../body.ts";
import type { Exchange } from "../exchange.ts";
import { requireAgent, type ThreadRef } from "../services/session.ts";
import { changeThread, eraseThread, listThreads } from "../services/threads.ts";
import { requireId } from "./fields.ts";

export async function getThreads(exchange: Exchange): Promise<Response> {
  const { key } = requireAgent(exchange, requireId("agentId", exchange.query.get("agentId")));
  const archived = exchange.flag("includeArchived") ? undefined : false;
  const { threads, nextPage } = await listThreads(exchange, key, { ...exchange.paging("cursor"), archived });
  return Response.json({ threads: threads.map(asCopilotThread), nextCursor: nextPage });
}

export async function patchThread(exchange: Exchange): Promise<Response> {
  const { thread, change } = await readMutation(exchange);
  return Response.json(asCopilotThread(await changeThread(exchange, thread, parseThreadChange(change))));
}

export async function archiveThread(exchange: Exchange): Promise<Response> {
  const { thread } = await readMutation(exchange);
  const { threadId, archived } = await changeThread(exchange, thread, { archived: true });
  return Response.json({ threadId, archived });
}

export async function deleteThread(exchange: Exchange): Promise<Response> {
  const { thread } = await readMutation(exchange);
  const { threadId } = await eraseThread(exchange, thread);
  return Response.json({ threadId, deleted: true });
}

/** CopilotKit names the thread in the path, and its agent in the body. */
async function readMutation(exchange: Exchange): Promise<{ thread: ThreadRef; change: JsonObject }> {
  const body = await exchange.json();
  const { agentId, ...change }: JsonObject = isObject(body) ? body : {};
  return { thread: exchange.thread(requireId("agentId", agentId)), change };
}

function asCopilotThread({ threadId, agent, name, archived, createdAt, updatedAt }: ThreadSummary): object {
  return { id: threadId, agentId: agent, name, archived, createdAt, updatedAt };
}
