// An operator's routes about the whole of the tenant that its token names.
import { RelayError } from "../base/errors.ts";
import type { TenantId } from "../config/caller.ts";
import type { Exchange } from "./exchange.ts";
import { describeTenant, eraseTenant, listReceipts, listUsers } from "./services/tenant.ts";
import { readUsage } from "./services/usage.ts";

export async function getTenant(exchange: Exchange): Promise<Response> {
  return Response.json(await describeTenant(exchange.runtime, tenantOf(exchange)));
}

export async function deleteTenant(exchange: Exchange): Promise<Response> {
  // Whoever sends ?user=… or ?dryRun=… expects something less than this route does.
  if (exchange.query.size > 0)
    throw new RelayError(
      "invalid_input",
      "This route erases the token's whole tenant, and takes no parameters.",
    );
  return Response.json(await eraseTenant(exchange.runtime, tenantOf(exchange)), { status: 202 });
}

export async function getUsers(exchange: Exchange): Promise<Response> {
  return Response.json(await listUsers(exchange.runtime, tenantOf(exchange), exchange.paging()));
}

/** A parameter that it does not know is refused, or a misspelt filter would put a wrong sum on a bill. */
export async function getUsage(exchange: Exchange): Promise<Response> {
  const { runtime, query } = exchange;
  const { limit: _limit, page: _page, by: _by, ...filter } = Object.fromEntries(query);
  const groups = query.getAll("by").flatMap((list) => list.split(",").map((group) => group.trim()));
  const by = groups.length > 0 ? groups : undefined;
  return Response.json(await readUsage(runtime, tenantOf(exchange), { ...filter, by }, exchange.paging()));
}

export async function getReceipts(exchange: Exchange): Promise<Response> {
  const { runtime, query } = exchange;
  const after = query.get("after") ?? "0";
  if (!/^\d{1,15}$/.test(after)) throw new RelayError("invalid_input", "?after must be the seq of a receipt.");
  return Response.json(await listReceipts(runtime, tenantOf(exchange), exchange.paging(), Number(after)));
}

function tenantOf({ caller }: Exchange): TenantId {
  return { issuer: caller.actsFor ?? caller.issuer, tenant: caller.tenant };
}
