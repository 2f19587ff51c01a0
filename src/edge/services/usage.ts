import { base64url } from "jose";
import { z } from "zod";
import type { StoredUsage, UsageQuery } from "../../../durable-objects/contracts.ts";
import type { Runtime } from "../../../durable-objects/runtime.ts";
import { decodeText } from "../../base/base64.ts";
import { RelayError } from "../../base/errors.ts";
import { describeIssues } from "../../base/issues.ts";
import { parseJson } from "../../base/json.ts";
import type { TenantId } from "../../config/caller.ts";
import { DAY, dayOf } from "../../config/limits.ts";
import { USAGE_GROUPS, type UsageGroup, type UsageRow } from "../../wire/tenant.ts";
import { invalidPage, type Paging, pageSize } from "./paging.ts";

/** Which usage to read, and how to add it up. */
export interface UsageFilter {
  /** The first UTC day, as `YYYY-MM-DD`. Default: the first that is kept. */
  from?: string | undefined;
  /** The last UTC day, which is included. Default: today. */
  to?: string | undefined;
  /** What to tell apart. Default: `["day", "agent", "model"]`. */
  by?: UsageGroup[] | undefined;
  /** Only this subject's. */
  user?: string | undefined;
}

const day = z.iso.date("expected a day as YYYY-MM-DD").transform((text) => dayOf(Date.parse(text)));

const filterSchema = z
  .strictObject({
    from: day.default(0),
    to: day.default(Number.MAX_SAFE_INTEGER),
    by: z.array(z.enum(USAGE_GROUPS)).min(1).default(["day", "agent", "model"]),
    user: z.string().min(1).optional(),
  })
  .refine(({ from, to }) => from <= to, { path: ["from"], error: "it is later than to" });

const pageSchema = z.array(z.union([z.string(), z.number()]));

/** `filter` is checked to be a `UsageFilter`. */
export async function readUsage(
  runtime: Runtime,
  id: TenantId,
  filter: object,
  paging: Paging,
): Promise<{ usage: UsageRow[]; nextPage: string | null }> {
  const parsed = filterSchema.safeParse(filter);
  if (!parsed.success)
    throw new RelayError(
      "invalid_input",
      `The request for usage is not valid. ${describeIssues(parsed.error)}`,
    );
  const { from, to, by, user } = parsed.data;
  const columns = USAGE_GROUPS.filter((group) => by.includes(group)).flatMap<UsageQuery["columns"][number]>(
    (group) => (group === "model" ? ["provider", "model"] : group),
  );
  const limit = pageSize(paging);
  const after = paging.page ? parsePage(paging.page, columns) : undefined;
  const found = await runtime.tenant(id).usage({ columns, from, to, user, after, limit: limit + 1 });
  const last = found.length > limit ? found[limit - 1] : undefined;
  const place = last && [String(columns), ...columns.map((column) => last[column])];
  return {
    usage: found.slice(0, limit).map(rowOf),
    nextPage: place ? base64url.encode(JSON.stringify(place)) : null,
  };
}

/** A token names its grouping, since its place means nothing in another. */
function parsePage(page: string, columns: string[]): (string | number)[] {
  const [grouping, ...after] = pageSchema.safeParse(parseJson(decodeText(page) ?? "")).data ?? [];
  if (grouping !== String(columns) || after.length !== columns.length) throw invalidPage();
  return after;
}

function rowOf({ user, day, agent, provider, model, ...counts }: StoredUsage): UsageRow {
  return {
    ...(user !== undefined && { user }),
    ...(day !== undefined && { day: new Date(day * DAY).toISOString().slice(0, 10) }),
    ...(agent !== undefined && { agent }),
    ...(model !== undefined && { provider: provider || null, model: model || null }),
    ...counts,
  };
}
