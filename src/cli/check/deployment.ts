// Where a valid configuration and the platform disagree. Local workerd forgives most of these.
import { isIP } from "node:net";
import type { Config } from "../../config/config.ts";
import type { Report } from "../../config/report.ts";
import { type Finding, fail, warn } from "../report.ts";
import { bindingOf, howToBind } from "./bindings.ts";
import { keyIn, type Target } from "./target.ts";

const OLDEST_DATE = "2026-12-01";
/** Wrangler's own, for a file with no `code_update_strategy`. */
const DEFAULT_DELAY_SECONDS = 300;

export function checkDeployment(
  target: Target,
  config: Config,
  { exportsTenant }: Pick<Report, "exportsTenant">,
): Finding[] {
  const shared = [...checkTenant(target, exportsTenant), ...checkDate(target)];
  if (!target.isLocal)
    return [
      ...shared,
      ...checkName(target),
      ...checkUrls(config),
      ...checkDelay(target, config),
      ...checkLogs(target, config),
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

function* checkUrls({ auth, agents, webhooks, telemetry }: Config): Iterable<Finding> {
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
    if (/(^|\.)localhost$/.test(hostname) || isIP(hostname.replace(/^\[|\]$/g, "")))
      yield fail(
        "Platform",
        `${key}: a deployed Worker cannot fetch localhost or an IP address.`,
        "Use a public hostname or a service binding. A value for wrangler dev belongs in .dev.vars.",
      );
    else if (protocol === "http:")
      yield warn("Risk", `${key} is plain http, which others can read and change.`, "Use https.");
  }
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

function* checkLogs({ settings }: Target, { onAudit }: Config): Iterable<Finding> {
  const { observability, logpush, tail_consumers: tails = [] } = settings;
  const isLogged = observability?.logs?.enabled ?? observability?.enabled;
  if (isLogged && !observability?.redact_query_string)
    yield warn(
      "Platform",
      "Logs would hold the tickets in streams' URLs.",
      "Set observability.redact_query_string to true.",
    );
  if (!isLogged && !logpush && tails.length === 0 && !onAudit)
    yield warn(
      "Platform",
      "Nothing keeps the audit records.",
      "Set observability.enabled and observability.redact_query_string to true, or give onAudit.",
    );
}
