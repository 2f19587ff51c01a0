import { mustBecome, ONE_ENDING } from "../promises.ts";
import { checkDeliveries } from "./checks.ts";

export const CLASSES = ["Thread", "Owner", "Tenant"];
export const MOMENTS = ["before a commit", "after a commit"];
/** A Tenant's own moment: it has committed a thread's receipts, and the thread has not heard. */
export const UNHEARD = "before the Thread hears";
export const KILL = "kill -9";

/**
 * Plays `act` with a tripwire in one of the story's objects, and waits for all that the story then owes.
 * The wire is `{className, moment, spared, blow}`. Resolves to whether it was tripped.
 */
export async function withTripwire(company, story, wire, act) {
  const { className, blow } = wire;
  const victims = blow === KILL ? [...new Set([story, ...company.threads])] : [story];
  for (const victim of victims) Object.assign(victim, { mayCrash: true, hasCrashed: true });
  const { kills } = company;
  await company.hook(story, className, "arm", { ...wire, thread: story.objects.Thread.name });
  await act();
  await checkDeliveries(company, story);
  const isIntact = (await company.hook(story, className, "disarm")).result === true;
  if (!isIntact && blow === KILL) await mustBecome(ONE_ENDING, "The kill", () => company.kills > kills);
  else if (!isIntact) await untilWritable(company, story, blow === "abort" ? className : "Thread");
  for (const victim of victims) victim.mayCrash = false;
  return !isIntact;
}

export function untilWritable(company, story, className) {
  const isWritable = async () => (await company.hook(story, className, "isWritable")).result;
  return mustBecome(ONE_ENDING, "The database being unlocked", isWritable);
}
