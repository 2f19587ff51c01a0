import type { AgentCapabilities } from "@ag-ui/core";
import type { ListPlace } from "../../durable-objects/contracts.ts";
import { toolsFor } from "../admission/tools.ts";
import { RelayError, threadNotFound } from "../base/errors.ts";
import { describeIssues } from "../base/issues.ts";
import type { Agent } from "../config/agent.ts";
import { type Caller, missingScopes } from "../config/caller.ts";
import { readJson } from "./body.ts";
import type { Exchange } from "./exchange.ts";
import { threadChangeSchema } from "./thread-change.ts";

const PAGE_SIZE = { usual: 50, largest: 200 };

export async function listThreads(exchange: Exchange): Promise<Response> {
  const agent = exchange.agent().key;
  const limit = Number(exchange.query.get("limit") ?? PAGE_SIZE.usual);
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE_SIZE.largest) {
    throw new RelayError("invalid_input", `?limit must be a whole number from 1 to ${PAGE_SIZE.largest}.`);
  }
  const query = {
    agent,
    archived: exchange.flag("archived"),
    limit,
    after: parsePage(exchange.query.get("page")),
  };
  const { threads, next } = await (await exchange.runtime.owner(exchange.caller)).list(query);
  return Response.json({ threads, nextPage: next && `${next.updatedAt}-${next.objectName}` });
}

function parsePage(page: string | null): ListPlace | undefined {
  if (!page) return undefined;
  const [, updatedAt, objectName] = /^(\d{1,15})-([0-9a-f]{64})$/.exec(page) ?? [];
  if (!objectName) throw new RelayError("invalid_input", "?page must be the nextPage of an earlier answer.");
  return { updatedAt: Number(updatedAt), objectName };
}

export async function updateThread(exchange: Exchange): Promise<Response> {
  const { runtime, caller, request } = exchange;
  const address = await exchange.address();
  const change = threadChangeSchema.safeParse(await readJson(request, runtime.config.limits));
  if (!change.success)
    throw new RelayError("invalid_input", `The change is not valid. ${describeIssues(change.error)}`);
  const summary = await (await runtime.owner(caller)).update(address.name, change.data);
  if (!summary) throw threadNotFound();
  return Response.json(summary);
}

export async function getMe({ runtime, caller }: Exchange): Promise<Response> {
  const { issuer, tenant = null, subject, scopes, authTime = null } = caller;
  const { runsPerMinute, concurrentRuns, threads, tokensPerDay } = runtime.config.limits;
  const usage = await (await runtime.owner(caller)).usage();
  return Response.json({
    issuer,
    tenant,
    subject,
    scopes,
    authTime,
    usage,
    limits: { runsPerMinute, concurrentRuns, threads, tokensPerDay },
  });
}

export async function eraseMe({ runtime, caller }: Exchange): Promise<Response> {
  const { erased, pending } = await (await runtime.owner(caller)).eraseAll("owner");
  return Response.json({ erased: erased.length, pending }, { status: pending > 0 ? 202 : 200 });
}

export function listAgents({ runtime, caller }: Exchange): Response {
  const agents = [...runtime.config.agents.values()]
    .filter((agent) => missingScopes(caller, agent.scopes).length === 0)
    .map((agent) => {
      const { key, name = key, description, icon } = agent;
      return { id: key, name, description, icon, capabilities: capabilitiesOf(agent, caller) };
    });
  return Response.json({ agents });
}

/** What the relay itself can vouch for. It does not ask the agent. */
function capabilitiesOf(agent: Agent, caller: Caller): AgentCapabilities {
  const accepts = (family: string): boolean => agent.attachments.types.some((type) => type.startsWith(family));
  return {
    transport: { streaming: true, resumable: true },
    tools: { items: toolsFor(agent, caller), clientProvided: agent.tools === "client" },
    state: { persistentState: true },
    humanInTheLoop: { interrupts: true, approvals: agent.approvals.length > 0 },
    multimodal: {
      input: {
        image: accepts("image/"),
        audio: accepts("audio/"),
        video: accepts("video/"),
        pdf: accepts("application/pdf"),
      },
    },
  };
}
