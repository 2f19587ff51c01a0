import type { Runtime } from "../../../durable-objects/runtime.ts";
import type { TenantId } from "../../config/caller.ts";
import type { ReceiptPage } from "../../wire/approvals.ts";
import { type Paging, pageSize, pageToken, parsePageToken } from "./paging.ts";

/** It checks no rights. `after` is the `seq` of a receipt that an earlier export ended with. */
export async function listReceipts(
  runtime: Runtime,
  { issuer, tenant }: TenantId,
  paging: Paging,
  after = 0,
): Promise<ReceiptPage> {
  const id = { issuer, tenant: tenant ?? undefined };
  const from = parsePageToken("s", paging) ?? after;
  const { receipts, head, next } = await runtime.tenant(id).receipts(id, from, pageSize(paging));
  return { receipts, head, nextPage: pageToken("s", next) };
}
