import type { Agent } from "../config/agent.ts";
import { saysResumable } from "./send.ts";

/** An isolate builds its configuration once, so all its threads share an `Agent`. */
const wasResumable = new WeakMap<Agent, boolean>();

/** A refusal is left out, since it may come from a proxy, and no kit marks one. */
export function noteAnswer(agent: Agent, answer: Response): void {
  if (answer.ok) wasResumable.set(agent, saysResumable(answer));
}

/** Whether the agent's last answer to a POST from this isolate said so. Undefined before the first. */
export function lastSaidResumable(agent: Agent): boolean | undefined {
  return wasResumable.get(agent);
}
