// Why an agent did not answer, and what to change. Users read these messages too, so none names the agent's address.

import { RunFailure } from "../base/errors.ts";

const IP_ADDRESS =
  "A Worker on Cloudflare cannot fetch an IP address or localhost: give the agent a hostname, or a Cloudflare Tunnel.";
const OWN_WORKER =
  "Its URL is a Worker of the same account or zone: bind it as a service, or set the compatibility flag global_fetch_strictly_public.";
const CREDENTIALS =
  "It or its gateway refused the relay: check the credential in headers, and the keys, issuer and audience by which it checks Relay-Assertion.";
const DIALECT = "It may expect another request: check its dialect setting.";
const PATH = "Check the path in its URL, which must take a POST.";
const REDIRECT =
  "Redirects are not followed, since they would pass its credentials on: set its URL to the final address. Look for a missing or extra / at the end, http for https, or a login page.";
const DOWN =
  "Cloudflare could not connect to it: check that it is up, and that its firewall lets Cloudflare in.";
const TLS = "Its TLS handshake failed: check its certificate.";
const NO_RECORD = "Its hostname does not resolve: check its DNS record.";

/** By the code in the body of an answer that Cloudflare made in the agent's place. */
const BY_CLOUDFLARE_CODE: Record<string, string> = {
  1001: NO_RECORD,
  1003: IP_ADDRESS,
  1016: NO_RECORD,
  1019: "Its URL leads back to the relay: set it to the agent's own.",
  1033: "Its Cloudflare Tunnel is down: start cloudflared.",
  1042: OWN_WORKER,
};

const BY_STATUS: Record<number, string> = {
  400: DIALECT,
  401: CREDENTIALS,
  403: CREDENTIALS,
  404: PATH,
  405: PATH,
  413: "The thread is larger than it or its proxy accepts: raise the limit on request bodies there.",
  422: DIALECT,
  431: "Its headers are larger than it or its proxy accepts: raise that limit, since Relay-Assertion grows with each approval.",
  521: DOWN,
  522: DOWN,
  523: DOWN,
  524: "It sent no headers before Cloudflare stopped waiting: have it start its answer at once.",
  525: TLS,
  526: TLS,
};

/** `url` is the one that was fetched from the network, so none for a service binding. */
export function whyUnreachable(url: string | undefined): string {
  const cure = isAddress(url) ? ` Check that it is running. ${IP_ADDRESS}` : "";
  return `The agent could not be reached.${cure}`;
}

/** Of `body`, which may quote anything, only Cloudflare's error code is passed on. */
export function whyRefused(status: number, body: string, url: string | undefined): string {
  const code = cloudflareCode(body);
  const answer = `The agent answered with HTTP ${status}${code ? ` (Cloudflare's error ${code})` : ""}.`;
  if (code) return [answer, BY_CLOUDFLARE_CODE[code]].filter(Boolean).join(" ");
  const cure = status >= 300 && status < 400 ? REDIRECT : BY_STATUS[status];
  // An IP address works under `wrangler dev`, so it is named only as a possible cause.
  const suspect = (status === 403 || status === 404) && isAddress(url) && IP_ADDRESS;
  return [answer, cure, suspect].filter(Boolean).join(" ");
}

/** Why a resumable agent's answer to a GET is not its run. */
export function whyNotRejoined(status: number): string {
  if (status === 404)
    return "The agent no longer has the run: it restarted or gave it up, or another instance answered. Route by the Relay-Thread header.";
  if (status === 410) return "The agent no longer has the run's earlier events.";
  if (status === 200) return "The agent's answer to a GET lacks Relay-Resumable.";
  return `The agent answered with HTTP ${status}. Check that a GET to its URL reaches its kit.`;
}

/** What the relay would advise for this answer, if anything. */
export function cureFor(status: number, body: string): string | undefined {
  const code = cloudflareCode(body);
  return code ? BY_CLOUDFLARE_CODE[code] : BY_STATUS[status];
}

function cloudflareCode(body: string): string | undefined {
  return /^error code: (1\d{3})\b/.exec(body)?.[1];
}

export function isAddress(url: string | undefined): boolean {
  return url !== undefined && /^(?:[\d.]+|\[.*\]|localhost)$/.test(new URL(url).hostname);
}

/** The same codes that end a run of an agent that is not resumable. */
export function notRejoined(by: "cut" | "reset", why: string): RunFailure {
  return by === "cut"
    ? new RunFailure("upstream_truncated", `The connection to the agent was lost, and rejoining failed. ${why}`)
    : new RunFailure(
        "relay_restarted",
        `The relay restarted during this run, and rejoining the agent failed. ${why}`,
      );
}
