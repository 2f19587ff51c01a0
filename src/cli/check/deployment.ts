// Where a valid configuration and the platform disagree. Local workerd forgives most of these.
import { isIP } from "node:net";
import type { Config } from "../../config/config.ts";
import type { ProbeReport } from "../../config/probe-report.ts";
import { type Finding, fail, warn } from "../report.ts";
import { bindingOf, howToBind } from "./bindings.ts";
import { keyIn, type Target } from "./target.ts";

const OLDEST_DATE = "2026-12-01";
/** Wrangler's own, for a file with no `code_update_strategy`. */
const DEFAULT_DELAY_SECONDS = 300;
/** A name with no dot, as in Docker Compose, or under a domain that no public DNS serves. */
const PRIVATE_HOST = /^[^.]+$|\.(localhost|local|internal|home\.arpa)$/;
const PUBLIC_FETCH_FLAG = "global_fetch_strictly_public";
/** Workers Logs redact the headers whose names match, and keep all others. */
const REDACTED_HEADER = /auth|jwt|key|secret|token|^cookie$/i;
const ISOLATE_BYTES = 128_000_000;
/** On the Free and Pro plans. */
const REQUEST_BYTES = 100_000_000;
const IDLE_STREAM_MS = 5 * 60_000;

export function checkDeployment(
  target: Target,
  config: Config,
  { exportsTenant }: Pick<ProbeReport, "exportsTenant">,
): Finding[] {
  const shared = [...checkTenant(target, exportsTenant), ...checkDate(target)];
  if (!target.isLocal)
    return [
      ...shared,
      ...checkName(target),
      ...checkUrls(target, config),
      ...checkLimits(config),
      ...checkDelay(target, config),
      ...checkAuditRecords(target, config),
      ...checkLoggedCredentials(target, config),
    ];
  if (config.jurisdiction)
    shared.push(fail("Config", "jurisdiction: local workerd has none.", "Leave it unset for wrangler dev."));
  return shared;
}

function* checkTenant(target: Target, exportsTenant: boolean): Iterable<Finding> {
  if (exportsTenant && !bindingOf(target, "TENANTS"))
    yield warn(
      "Bindings",
      "TENANTS is not bound, so there are no receipts and no usage figures.",
      howToBind(target, "TENANTS"),
    );
}

function* checkDate({ settings: { compatibility_date: date = "" } }: Target): Iterable<Finding> {
  if (date < OLDEST_DATE)
    yield warn(
      "Platform",
      `compatibility_date is ${date}. Under older dates, pending work does not keep an object in memory.`,
      `Set it to ${OLDEST_DATE} or later.`,
    );
}

function* checkName(target: Target): Iterable<Finding> {
  const { env, settings, topLevel } = target;
  if (env && settings.name === topLevel.name && settings.account_id === topLevel.account_id)
    yield warn(
      "Platform",
      `${env} has the top level's name, ${settings.name}, so it replaces that Worker and has its threads and secrets.`,
      `Remove ${keyIn(target, "name")}, unless the top level is never deployed.`,
    );
}

function* checkUrls({ settings }: Target, { auth, agents, webhooks, telemetry }: Config): Iterable<Finding> {
  const fetched = [...agents.values()].filter(({ service }) => !service);
  const urls = [
    ...auth.map(({ jwksUrl }, index) => [`auth.${index}.jwksUrl`, jwksUrl]),
    ...fetched.flatMap(({ key, url, resumeUrl }) => [
      [`agents.${key}.url`, url],
      [`agents.${key}.resumeUrl`, resumeUrl],
    ]),
    ...webhooks.map(({ url }, index) => [`webhooks.${index}.url`, url]),
    ["telemetry.url", telemetry?.url],
  ];
  for (const [key, url] of urls) {
    if (!url) continue;
    const { hostname, protocol } = new URL(url);
    if (PRIVATE_HOST.test(hostname) || isIP(hostname.replace(/^\[|\]$/g, "")))
      yield fail(
        "Platform",
        `${key}: a deployed Worker cannot fetch localhost, a private name or an IP address.`,
        "Use a public hostname or a service binding. A value for wrangler dev belongs in .dev.vars.",
      );
    else if (protocol === "http:")
      yield warn("Risk", `${key} is plain http, which others can read and change.`, "Use https.");
    if (hostname.endsWith(".workers.dev") && !settings.compatibility_flags.includes(PUBLIC_FETCH_FLAG))
      yield warn(
        "Platform",
        `${key} is a Worker. If it is on your account, fetching it fails with Cloudflare's error 1042.`,
        `Add "${PUBLIC_FETCH_FLAG}" to compatibility_flags, or bind an agent as a service.`,
      );
  }
}

function* checkLimits({ limits, agents }: Config): Iterable<Finding> {
  const bodies = "Cloudflare's Free and Pro plans refuse a body above";
  const ceilings: [key: string, value: number, ceiling: number, why: string][] = [
    ["limits.memoryBytes", limits.memoryBytes, ISOLATE_BYTES, "an isolate is ended, with all its runs, at"],
    ["limits.heartbeatMs", limits.heartbeatMs, IDLE_STREAM_MS, "Cloudflare cuts a silent stream at about"],
    ["limits.requestBytes", limits.requestBytes, REQUEST_BYTES, bodies],
  ];
  for (const { key, attachments } of agents.values())
    ceilings.push([`agents.${key}.attachments.maxBytes`, attachments.maxBytes, REQUEST_BYTES, bodies]);
  for (const [key, value, ceiling, why] of ceilings)
    if (value > ceiling) yield warn("Platform", `${key} is ${value}, and ${why} ${ceiling}.`, "Lower it.");
}

function* checkDelay(target: Target, { agents }: Config): Iterable<Finding> {
  const strategy = target.settings.durable_objects.code_update_strategy;
  const delay = strategy?.mode === "immediate" ? 0 : (strategy?.max_delay ?? DEFAULT_DELAY_SECONDS);
  const run = Math.ceil(Math.max(...[...agents.values()].map(({ limits }) => limits.runMs)) / 1000);
  if (delay < run)
    yield warn(
      "Platform",
      `A deploy cuts runs after ${delay} s, and limits.runMs allows ${run} s.`,
      `Give ${keyIn(target, "durable_objects.code_update_strategy")} the mode "deferred" and a max_delay of ${run} or more.`,
    );
}

function keepsLogs({ settings: { observability } }: Target): boolean {
  return Boolean(observability?.logs?.enabled ?? observability?.enabled);
}

function* checkAuditRecords(target: Target, { onAudit }: Config): Iterable<Finding> {
  const { observability, logpush, tail_consumers: tails = [] } = target.settings;
  if (logpush || tails.length > 0 || onAudit) return;
  const rate = observability?.logs?.head_sampling_rate ?? observability?.head_sampling_rate ?? 1;
  if (!keepsLogs(target))
    yield warn(
      "Platform",
      "Nothing keeps the audit records.",
      "Set observability.enabled and observability.redact_query_string to true, or give onAudit.",
    );
  else if (rate < 1)
    yield warn(
      "Platform",
      `Logs are sampled at ${rate}, so the other requests' audit records are lost.`,
      "Set the logs' head_sampling_rate to 1, or give onAudit.",
    );
}

function* checkLoggedCredentials(target: Target, { auth }: Config): Iterable<Finding> {
  const { observability } = target.settings;
  if ((keepsLogs(target) || observability?.traces?.enabled) && !observability?.redact_query_string)
    yield warn(
      "Platform",
      "Logs would hold the tickets in streams' URLs.",
      "Set observability.redact_query_string to true.",
    );
  if (!keepsLogs(target) || observability?.logs?.invocation_logs === false) return;
  for (const [index, { header }] of auth.entries())
    if (header && !REDACTED_HEADER.test(header))
      yield warn(
        "Platform",
        `auth.${index}.header: logs would hold users' tokens, since Cloudflare does not redact ${header}.`,
        "Use a name with auth, jwt or token in it, or set observability.logs.invocation_logs to false.",
      );
}
