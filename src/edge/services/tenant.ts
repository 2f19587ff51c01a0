// These functions check no rights. The route's `operatorScope`, or the Worker code that calls them, must do that.
import type { Runtime } from "../../../durable-objects/runtime.ts";
import type { TenantId } from "../../config/caller.ts";
import type { ReceiptPage } from "../../wire/approvals.ts";
import type { TenantState, TenantUser } from "../../wire/tenant.ts";
import { type Paging, pageSize, pageToken, parsePageToken } from "./paging.ts";

/** `after` is the `seq` of a receipt that an earlier export ended with. */
export async function listReceipts(
  runtime: Runtime,
  id: TenantId,
  paging: Paging,
  after = 0,
): Promise<ReceiptPage> {
  const from = parsePageToken("s", paging) ?? after;
  const { receipts, head, next } = await runtime.tenant(id).receipts(id, from, pageSize(paging));
  return { receipts, head, nextPage: pageToken("s", next) };
}

export async function listUsers(
  runtime: Runtime,
  id: TenantId,
  paging: Paging,
): Promise<{ users: TenantUser[]; nextPage: string | null }> {
  const { users, next } = await runtime.tenant(id).users(parsePageToken("u", paging) ?? 0, pageSize(paging));
  return { users, nextPage: pageToken("u", next) };
}

export async function describeTenant(runtime: Runtime, id: TenantId): Promise<TenantState> {
  const { users, erasure } = await runtime.tenant(id).state();
  return { issuer: id.issuer, tenant: id.tenant ?? null, users, erasure };
}

/** Resolves once the request is stored. The Tenant's alarm carries it out. */
export async function eraseTenant(runtime: Runtime, id: TenantId): Promise<TenantState> {
  const { users, erasure } = await runtime.tenant(id).erase(id);
  return { issuer: id.issuer, tenant: id.tenant ?? null, users, erasure };
}
