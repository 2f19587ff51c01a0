import { EventType } from "@ag-ui/core";
import { isAddress } from "../../upstream/diagnosis.ts";
import { REPAIRS } from "../../upstream/repairs.ts";
import { describeAnswer, isLoopback, withoutQuery } from "../http.ts";
import { type Finding, fail, ok, type Report, warn } from "../report.ts";
import { explainFailure, isRelay, isTurnedAway } from "./agent-failures.ts";
import type { AgentOptions } from "./options.ts";
import { judgePace, UNBUFFER } from "./pace.ts";
import { judgeRejoining } from "./rejoining.ts";
import { type Attempt, configure, type Trial, tryAgent } from "./trial.ts";

const USE_A_KIT =
  "Wrap it in relayAgent() or RelayMiddleware (docs/service-identity.md). Until then, whoever can reach it can skip the relay and its approvals.";

export async function examineAgent(options: AgentOptions, report: Report): Promise<void> {
  await configure(options, { dialect: "ag-ui", signer: options.key ? "relay" : "nobody" }).catch((error) => {
    throw new Error(`Check --key, --audience, --issuer and --header. ${error.message}`);
  });
  report.say(
    `This calls the agent at ${withoutQuery(options.url)} up to 4 times, each on a new thread, with the message\n` +
      `${JSON.stringify(options.prompt)}\nThe runs are real: they use its model, and it may use its tools. No approval is sent.\n`,
  );
  const trials = await findWayIn(options);
  // If the flat request fared no better, the first failure is the one to explain.
  const trial =
    trials.findLast((each) => each.dialect === "ag-ui" || hasSpoken(each) || isTurnedAway(each)) ?? trials[0];
  const failure = explainFailure(trial, options);
  if (failure && !hasSpoken(trial)) {
    if (trial.signer === "nobody" && isTurnedAway(trial)) report.add(refusesUnsigned(trial));
    return report.add(failure);
  }
  report.add(
    ok(
      "Dialect",
      trial.dialect === "flat"
        ? 'Flat, in snake_case. The relay translates it with dialect: "flat".'
        : "AG-UI.",
    ),
    failure ?? describeRun(trial),
    ...describeRepairs(trial),
    ...(failure ? [] : [judgePace(trial.arrivals, UNBUFFER), judgeRejoining(trial.rejoining)]),
    await judgeAssertion(trial, options),
  );
  report.say(settings(trial, options));
}

/** Starts with a plain, unsigned request, and changes one thing for each kind of refusal. */
async function findWayIn(options: AgentOptions): Promise<[Trial, ...Trial[]]> {
  let trial = await tryAgent(options, { dialect: "ag-ui", signer: "nobody" });
  const trials: [Trial, ...Trial[]] = [trial];
  for (let next = nextAttempt(trial, options); next; next = nextAttempt(trial, options)) {
    trial = await tryAgent(options, next);
    trials.push(trial);
  }
  return trials;
}

function nextAttempt(trial: Trial, { key }: AgentOptions): Attempt | undefined {
  const { dialect, signer, terminal, refusal, counts } = trial;
  if (isRelay(trial)) return undefined;
  const namesDialect =
    terminal.type === EventType.RUN_ERROR && !counts.agentFailed && /\bdialect\b/.test(terminal.message);
  const hasCrashed = refusal?.status === 500 && refusal.code === undefined;
  // A verifier that throws, with nothing to catch it, gives a 500 or a RUN_ERROR in place of a 401.
  if (signer === "nobody" && key && (isTurnedAway(trial) || hasCrashed || counts.agentFailed))
    return { dialect, signer: "relay" };
  // A flat agent with no validation crashes on a request that has no prompt.
  return dialect === "ag-ui" && (namesDialect || hasCrashed) ? { dialect: "flat", signer } : undefined;
}

function hasSpoken({ terminal, counts }: Trial): boolean {
  return (
    terminal.type === EventType.RUN_FINISHED ||
    counts.agentFailed ||
    Object.keys(counts.events ?? {}).length > 0
  );
}

function describeRun({ terminal, counts, stayedOpen }: Trial): Finding {
  const calls = counts.tools.length > 0 ? ` It called ${counts.tools.join(", ")}.` : "";
  const outcome = terminal.type === EventType.RUN_FINISHED ? terminal.outcome?.type : undefined;
  if (stayedOpen) {
    const cure =
      "End the response after the last event, or lower limits.finishGraceMs. Each run waits that long.";
    return warn("Run", `It finished, but left its response open.${calls}`, cure);
  }
  if (outcome === "interrupt")
    return ok("Run", `It stopped to ask the user.${calls} Rules in approvals say who may answer.`);
  if (outcome === "cancelled") return warn("Run", "The agent cancelled it.", "See the agent's log for why.");
  return ok("Run", `It finished.${calls}`);
}

function describeRepairs({ counts: { repairs = {}, drops = {} } }: Trial): Finding[] {
  const needed = Object.entries(REPAIRS).flatMap(([name, fault]) =>
    repairs[name] ? ok("Repairs", `The relay mends ${name} (${repairs[name]}×): ${fault}.`) : [],
  );
  const dropped = Object.entries(drops).map(([name, count]) => `${name} (${count}×)`);
  return [
    ...(needed.length > 0 ? needed : [ok("Repairs", "None needed in this run.")]),
    ...(dropped.length > 0 ? [ok("Drops", `The relay leaves out ${dropped.join(", ")}.`)] : []),
  ];
}

function refusesUnsigned({ refusal }: Trial): Finding {
  return refusal?.code === "invalid_assertion"
    ? ok("Assertion", "It refuses a request without one.")
    : warn(
        "Assertion",
        "It refuses a request without one, but may want something else.",
        "Get a run through first.",
      );
}

async function judgeAssertion({ dialect, signer, counts }: Trial, options: AgentOptions): Promise<Finding> {
  const unclear = (cure: string): Finding =>
    warn("Assertion", "The agent's error could be a refusal, or have another cause.", cure);
  if (signer === "nobody") {
    return counts.agentFailed
      ? unclear("If it checks assertions, give --key. Otherwise get a run through first.")
      : warn("Assertion", "It answers a request that has none.", USE_A_KIT);
  }
  const forged = await tryAgent(options, { dialect, signer: "stranger" });
  if (isTurnedAway(forged))
    return ok("Assertion", "It accepts the relay's, and refuses a request without one or with another key's.");
  if (forged.isAccepted && !forged.counts.agentFailed)
    return fail("Assertion", "It accepts one that another key signed.", USE_A_KIT);
  if (counts.agentFailed) return unclear("Get a run through first.");
  const answer = forged.refusal
    ? describeAnswer(forged.refusal)
    : forged.isAccepted
      ? "RUN_ERROR"
      : "no answer";
  return warn(
    "Assertion",
    `One that another key signed got ${answer}`,
    "Answer a bad assertion with 401, as the kits do.",
  );
}

function settings({ dialect, counts }: Trial, { url, audience, issuer, headers }: AgentOptions): string {
  const placeholders = Object.keys(headers).map((name) => [name, "…"]);
  const options = JSON.stringify({
    dialect: dialect === "flat" ? dialect : undefined,
    audience,
    headers: placeholders.length > 0 ? Object.fromEntries(placeholders) : undefined,
  });
  const notes = [
    placeholders.length > 0 && "Fill in the headers' values, and keep them in a secret.",
    issuer !== undefined && `Set the relay's issuer to ${JSON.stringify(issuer)}.`,
    Object.keys(counts.repairs ?? {}).length > 0 && "Leave strict off: it turns each repair into an error.",
    counts.drops?.raw && "If your app reads RAW events or rawEvent, set keepRaw: true.",
    (isLoopback(url) || isAddress(url.href)) &&
      "This URL works for npm start and wrangler dev. A deployed relay needs a hostname that Cloudflare can reach.",
  ];
  return [
    "\nSet these variables, or the same url and options in the agent's entry for createRelay:\n",
    `  AGENT_URL=${withoutQuery(url)}${url.search && "?…"}`,
    ...(options === "{}" ? [] : [`  AGENT_OPTIONS=${options}`]),
    ...notes.flatMap((note) => (note ? `\n${note}` : [])),
  ].join("\n");
}
