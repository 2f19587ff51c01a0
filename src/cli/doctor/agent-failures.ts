import { EventType } from "@ag-ui/core";
import { cureFor } from "../../upstream/diagnosis.ts";
import { type Answer, describeAnswer, excerpt, explainNetworkError, redirectTarget } from "../http.ts";
import { duration, type Finding, fail } from "../report.ts";
import type { AgentOptions } from "./options.ts";
import type { Trial } from "./trial.ts";

const CURE_BY_CODE: Record<string, string> = {
  upstream_invalid:
    "Check that the URL is the AG-UI endpoint. docs/agents.md lists what the relay can repair; mend the rest in the agent.",
  upstream_truncated:
    "See the agent's log for a crash, and the timeouts of any proxy. It must end each run with RUN_FINISHED or RUN_ERROR.",
  limit_exceeded: "Raise that limit in the agent's limits, or have it send less.",
};

const CURE_BY_KIT_CODE: Record<string, string> = {
  keys_unavailable: "Start the relay, and check that the kit's keys is its /.well-known/jwks.json.",
  replay_store_unavailable: "Mend the kit's replay store. The agent's log has the error.",
  body_already_read: "Put the kit ahead of any body parser.",
};

export function isTurnedAway({ refusal }: Trial): boolean {
  return (refusal?.status === 401 || refusal?.status === 403) && !isRelaysAnswer(refusal);
}

export function isRelay({ refusal }: Trial): boolean {
  return refusal !== undefined && isRelaysAnswer(refusal);
}

function isRelaysAnswer({ code, text }: Answer): boolean {
  return (
    (code === "unauthenticated" && text.includes("Send a JWT")) ||
    (code === "not_found" && text.includes("/v1/agents/"))
  );
}

/** Why the run failed, if it did. */
export function explainFailure(trial: Trial, options: AgentOptions): Finding | undefined {
  const { terminal, refusal, networkError, counts } = trial;
  if (terminal.type !== EventType.RUN_ERROR) return undefined;
  if (isRelay(trial)) return fail("Run", "This is a relay, not an agent.", "Add --token, with a user's JWT.");
  if (refusal) return fail("Run", describeAnswer(refusal), cureForRefusal(refusal, trial, options));
  if (networkError) {
    const { found, cure } = explainNetworkError(networkError);
    return fail("Run", found, cure);
  }
  const message = excerpt(terminal.message);
  if (counts.agentFailed)
    return fail(
      "Run",
      `The agent reported an error: ${message}`,
      "See the agent's log, and check its model's key and name.",
    );
  if (terminal.code === "upstream_timeout") {
    const cure =
      "See where the agent is stuck, or raise --timeout. It must send RUN_FINISHED and end its response.";
    return fail("Run", `It did not finish within ${duration(options.timeoutMs)}.`, cure);
  }
  return fail("Run", message, CURE_BY_CODE[terminal.code ?? ""] ?? "See the agent's log.");
}

function cureForRefusal(refusal: Answer, trial: Trial, { url }: AgentOptions): string {
  const { status, code = "" } = refusal;
  const target = redirectTarget(refusal, url);
  if (target) return `The relay follows no redirects. If ${target} is the agent, use that URL.`;
  if (isTurnedAway(trial)) {
    const own =
      code === "invalid_assertion" ? "" : ' If it wants a credential of its own, give --header "Name: value".';
    return trial.signer === "nobody"
      ? `To go further, give the relay's signing key: --key relay.key, or --key .dev.vars. Behind npm start, use the line that it printed.${own}`
      : `Check that --key is the key of the relay that the agent trusts, and give its --audience and --issuer.${own}`;
  }
  if (status === 404 || status === 405)
    return "Give the whole URL of the AG-UI endpoint, with its path. It must take a POST.";
  if (status === 400 || status === 422)
    return "It refused a flat request too. Serve it through its framework's AG-UI adapter (docs/frameworks.md).";
  if (status === 429) return "Wait, or raise the agent's rate limit. All of the relay's users share it.";
  return (
    (Object.hasOwn(CURE_BY_KIT_CODE, code) && CURE_BY_KIT_CODE[code]) ||
    cureFor(status, refusal.text) ||
    "See the agent's log, and that of any proxy before it."
  );
}
