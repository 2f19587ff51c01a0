import { sleep } from "../../support/client.ts";
import { must, mustBecome, RUN_QUOTA, TOKEN_QUOTA } from "../promises.ts";
import { LIMITS } from "../vocabulary.ts";
import { findRun } from "./queue.ts";

const DAY_MS = 86_400_000;
/** Longer than a step takes. */
const MIDNIGHT_MARGIN_MS = 20_000;

/** Tokens start again at midnight UTC. Sitting it out between steps leaves no doubt about a run's day. */
export async function keepClearOfMidnight(world) {
  while (DAY_MS - (Date.now() % DAY_MS) < MIDNIGHT_MARGIN_MS) await sleep(1000);
  const day = Math.floor(Date.now() / DAY_MS);
  if (day !== world.day) for (const user of world.users) user.tokensToday = 0;
  world.day = day;
}

/**
 * A run's last event has the tokens that the agent reported, unless a cancel or a crash got in first. The list of
 * runs has the estimate for one that was cut short.
 */
export async function countTokens(user, run, events) {
  const { usage = [] } = events.at(-1);
  const { status, code } = run.ending;
  const tokens = usage.reduce((sum, used) => sum + used.inputTokens + used.outputTokens, 0);
  const mayBeUnread = status === "cancelled" || code === "relay_restarted";
  must(
    TOKEN_QUOTA,
    tokens === run.tokens || (mayBeUnread && tokens === 0),
    `${run.id} ended with ${tokens} tokens, of ${run.tokens} reported`,
  );
  user.tokensToday += tokens;
  if (run.isErased || (status !== "cancelled" && status !== "failed")) return;

  const { estimatedTokens = 0 } = await findRun(run);
  const hasSpoken = events.some(({ name }) => name === "mark");
  const isDue = tokens === 0 && (status === "cancelled" || hasSpoken);
  const isFree = status === "failed" && (tokens > 0 || !run.plan);
  must(
    TOKEN_QUOTA,
    estimatedTokens === 0 ? !isDue : !isFree && areEstimates(estimatedTokens, 1),
    `${run.id} was ${status} with ${tokens} tokens, and has an estimate of ${estimatedTokens}`,
  );
  user.tokensToday += estimatedTokens;
}

/** A live run is erased with its estimate, so only the user's total can tell what that was. */
export function countErased(run) {
  run.isErased = true;
  run.thread.user.unreadEstimates++;
}

/** `unreportedTokens` dwarfs the rest of an estimate, so a sum shows how many it holds. */
const mostFor = (estimates) => 1.1 * estimates * LIMITS.unreportedTokens;
const areEstimates = (tokens, count) => tokens >= count * LIMITS.unreportedTokens && tokens <= mostFor(count);

/** An Owner hears of a run's end a moment later or, after a crash, at an alarm. It is never ahead. */
export async function checkQuotas(world, user) {
  const threads = world.threadsOf(user);
  const live = threads.filter(({ life }) => life?.live).length;
  const due = `${user.tokensToday} tokens and ${user.unreadEstimates} erased runs' estimates`;
  let usage = null;
  async function readUsage() {
    if (usage) await sleep(10);
    usage = (await threads[0].client.json("GET", "/v1/me")).usage;
    const { runsInProgress, tokensToday } = usage;
    must(RUN_QUOTA, runsInProgress >= live, `${user.tag} has ${live} runs, but holds ${runsInProgress} slots`);
    must(
      TOKEN_QUOTA,
      tokensToday <= user.tokensToday + mostFor(user.unreadEstimates),
      `${user.tag} used ${due}, not ${tokensToday}`,
    );
    return usage;
  }
  const hasSlots = async () => (await readUsage()).runsInProgress === live;
  await mustBecome(RUN_QUOTA, `${user.tag} coming down to ${live} runs in progress`, hasSlots);
  // A crash that loses a run's reservation too leaves no slot to wait for.
  const isAll = ({ tokensToday }) => areEstimates(tokensToday - user.tokensToday, user.unreadEstimates);
  if (!isAll(usage))
    await mustBecome(TOKEN_QUOTA, `${user.tag} coming up to ${due}`, async () => isAll(await readUsage()));
  Object.assign(user, { tokensToday: usage.tokensToday, unreadEstimates: 0 });
}
