// What an Owner has to tell its Tenant, as pure changes to one record. tenant-link.ts stores and sends it.
import { USAGE_COUNTS } from "../../src/wire/tenant.ts";
import type { Statement, UsageLine } from "../contracts.ts";

/** Two statements must fit in a row. Past this many lines, further models are counted without their names. */
const NAMED_LINES = 200;

export interface Statements {
  /** The `number` of the latest one. */
  issued: number;
  /** Its `since`. */
  since: number | null;
  /** It may have been counted already, so it is sent as it is until the Tenant answers. */
  sending?: Statement | undefined;
  /** Gathers all that happens meanwhile, so an outage of any length leaves one call to catch up with. */
  next?: Statement | undefined;
}

export function withNews(held: Statements, since: number | null, lines: UsageLine[], now: number): Statements {
  const { number = held.issued + 1, begunAt = now, lines: earlier = [] } = held.next ?? {};
  const statement = { number, begunAt, since, lines: lines.reduce(addLine, earlier) };
  return { ...held, issued: number, since, [held.sending ? "next" : "sending"]: statement };
}

export function afterAnswer(held: Statements): Statements {
  return { ...held, sending: held.next, next: undefined };
}

export function unconfirmedTokens({ sending, next }: Statements, day: number): number {
  const lines = [...(sending?.lines ?? []), ...(next?.lines ?? [])];
  return lines.reduce((sum, line) => sum + (line.day === day ? (line.totalTokens ?? 0) : 0), 0);
}

function addLine(lines: UsageLine[], added: UsageLine): UsageLine[] {
  const { day, agent, provider, model } = added;
  const known = lines.find(
    (line) => line.day === day && line.agent === agent && line.provider === provider && line.model === model,
  );
  if (!known && lines.length >= NAMED_LINES && (provider || model))
    return addLine(lines, { ...added, provider: "", model: "" });
  const sum: UsageLine = { day, agent, provider, model };
  for (const key of USAGE_COUNTS) sum[key] = (known?.[key] ?? 0) + (added[key] ?? 0);
  return [...lines.filter((line) => line !== known), sum];
}
