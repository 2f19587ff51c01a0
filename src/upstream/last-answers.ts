import type { Agent } from "../config/agent.ts";
import { saysResumable } from "./send.ts";

/** An isolate builds its configuration once, so all its threads share an `Agent`. */
const wasResumable = new WeakMap<Agent, boolean | "mixed">();

/** A refusal is left out, since it may come from a proxy, and no kit marks one. */
export function noteAnswer(agent: Agent, answer: Response): void {
  if (!answer.ok) return;
  const isResumable = saysResumable(answer);
  // An agent that has been resumable may be so again: its kit was full, say, or an old instance answered.
  wasResumable.set(agent, !isResumable && wasResumable.get(agent) ? "mixed" : isResumable);
}

/** Whether the agent's last answer to a POST from this isolate said so. Undefined if that tells nothing. */
export function lastSaidResumable(agent: Agent): boolean | undefined {
  const said = wasResumable.get(agent);
  return said === "mixed" ? undefined : said;
}
