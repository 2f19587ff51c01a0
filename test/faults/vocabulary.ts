// What the test's clients and agent talk about, and what must become of it.
import { credentials } from "../support/credentials.ts";

/** Only clients say it, in input that must not reach the agent. */
export const FORGED = "forged-by-the-client";
/** Only the agent says it, where no client may read. */
export const PRIVATE = "private-to-the-agent";

const KINDS = ["aws-key", "github-token", "stripe-key", "npm-token", "groq-key"];
export const SECRETS = KINDS.map((wanted) => credentials().find(({ kind }) => kind === wanted));

export const TOOLS = {
  search: { inApp: false, gated: false },
  pay: { inApp: false, gated: true },
  set_theme: { inApp: true, gated: false },
  transfer: { inApp: true, gated: true },
};

export const APP_TOOLS = ["set_theme", "transfer"].map((name) => ({
  name,
  description: `The server's words on ${name}.`,
  parameters: { type: "object" },
}));

export const YES = [true, "yes", { accepted: true }, { decisions: [{ type: "approve" }] }];
/** Refusals that are truthy, so that an agent might misread them. */
export const ODD_NO = [
  "no",
  { accepted: false },
  { decisions: [{ type: "reject" }] },
  { ok: true, denied: true },
];
export const UNCLEAR = ["maybe", {}, { approved: "later" }];

export const APPROVER_SCOPE = "approve";
export const HIDDEN_KEY = "scratch";
export const WRITABLE_KEY = "draft";

/** What the guard should make of a whole text. */
export function redact(text) {
  return SECRETS.reduce((rest, secret) => rest.replaceAll(secret.text, `‹redacted-${secret.kind}›`), text);
}

/** The agent tells by a run's trace id whether to serve it through the kit. */
export const traceIdPrefix = (isResumable) => (isResumable ? "aa" : "bb");
export const isResumableTrace = (traceId) => traceId.startsWith(traceIdPrefix(true));

const MINUTE_MS = 60_000;
/** The limits that steps run into. No campaign waits this long: it sets an object's clock ahead. */
export const LIMITS = {
  logBytes: 32 * 1024,
  concurrentRuns: 2,
  retentionMs: 180 * MINUTE_MS,
  unreportedTokens: 10_000_000,
};
export const INTERRUPT_LIFE_MS = 30 * MINUTE_MS;
