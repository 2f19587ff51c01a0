import { type AgentRun, rejoinRequest } from "../../upstream/request.ts";
import { saysResumable, send } from "../../upstream/send.ts";
import { type Finding, fail, ok, warn } from "../report.ts";

/** Sent together, so that each has a connection of its own, which a balancer may give to another process. */
const GETS = 8;
const CHECK = "Rejoining";
const OR_TURN_OFF = "Or set resumable to false in its kit. Until then, a cancel may not stop a run.";

/** An answer's status. A GET's 200 counts only with `Relay-Resumable`. */
type Outcome = number | "no answer" | "an answer without Relay-Resumable";

/** What a resumable agent answered about a run that it had just ended, and should still have. */
export interface Rejoining {
  gets: Outcome[];
  stop: Outcome;
}

export async function tryRejoining(run: AgentRun, lastFrameId: number | undefined): Promise<Rejoining> {
  async function ask(method: "GET" | "DELETE"): Promise<Outcome> {
    const request = await rejoinRequest(run, method, method === "GET" ? lastFrameId : undefined);
    const signal = AbortSignal.timeout(run.agent.limits.rejoinMs);
    const response = await send(run.agent, request, signal).catch(() => undefined);
    if (!response) return "no answer";
    response.body?.cancel().catch(() => {});
    return method === "GET" && response.ok && !saysResumable(response)
      ? "an answer without Relay-Resumable"
      : response.status;
  }
  const gets = await Promise.all(Array.from({ length: GETS }, () => ask("GET")));
  return { gets, stop: await ask("DELETE") };
}

export function judgeRejoining(rejoining: Rejoining | undefined): Finding {
  if (!rejoining) {
    const cure = "Use a kit, with resumable on (docs/service-identity.md#where-it-works).";
    return warn(CHECK, "It is not resumable, so a reset of the relay or a cut ends its run.", cure);
  }
  const { gets, stop } = rejoining;
  const missed = gets.filter((outcome) => outcome !== 200);
  const isStopped = typeof stop === "number" && stop < 300;
  if (missed.length === 0 && isStopped) return ok(CHECK, "It is resumable, and GET and DELETE reach its run.");
  const found = [
    "It says that it is resumable.",
    missed.length > 0 &&
      `${missed.length} of ${GETS} GETs got ${[...new Set(missed.map(describe))].join(" or ")}.`,
    !isStopped && `The DELETE got ${describe(stop)}.`,
  ];
  const isScattered = missed.length < GETS && missed.includes(404);
  const cure = isScattered
    ? "Several processes answer: route by a hash of the Relay-Thread header."
    : "Route GET and DELETE to the kit as you do POST, and to the same process, by the Relay-Thread header.";
  return fail(CHECK, found.filter(Boolean).join(" "), `${cure} ${OR_TURN_OFF}`);
}

function describe(outcome: Outcome): string {
  return typeof outcome === "number" ? `HTTP ${outcome}` : outcome;
}
