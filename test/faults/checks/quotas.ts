import { sleep } from "../../support/client.ts";
import { must, mustBecome, RUN_QUOTA, TOKEN_QUOTA } from "../promises.ts";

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

/** A run's last event has the tokens that the agent reported, unless a cancel or a crash got in first. */
export function countTokens(user, run, { usage = [] }) {
  const tokens = usage.reduce((sum, used) => sum + used.inputTokens + used.outputTokens, 0);
  const mayBeUnread = run.ending.status === "cancelled" || run.ending.code === "relay_restarted";
  must(
    TOKEN_QUOTA,
    tokens === run.tokens || (mayBeUnread && tokens === 0),
    `${run.id} ended with ${tokens} tokens, of ${run.tokens} reported`,
  );
  user.tokensToday += tokens;
}

/** An Owner hears of a run's end a moment later or, after a crash, at an alarm. It is never ahead. */
export async function checkQuotas(world, user) {
  const threads = world.threadsOf(user);
  const live = threads.filter(({ life }) => life?.live).length;
  let usage = null;
  async function readUsage() {
    if (usage) await sleep(10);
    usage = (await threads[0].client.json("GET", "/v1/me")).usage;
    const { runsInProgress, tokensToday } = usage;
    must(RUN_QUOTA, runsInProgress >= live, `${user.tag} has ${live} runs, but holds ${runsInProgress} slots`);
    must(
      TOKEN_QUOTA,
      tokensToday <= user.tokensToday,
      `${user.tag} used ${user.tokensToday} tokens, not ${tokensToday}`,
    );
    return usage;
  }
  const hasSlots = async () => (await readUsage()).runsInProgress === live;
  await mustBecome(RUN_QUOTA, `${user.tag} coming down to ${live} runs in progress`, hasSlots);
  // A crash that loses a run's reservation too leaves no slot to wait for.
  const hasTokens = async () => (await readUsage()).tokensToday === user.tokensToday;
  if (usage.tokensToday < user.tokensToday)
    await mustBecome(TOKEN_QUOTA, `${user.tag} coming up to ${user.tokensToday} tokens`, hasTokens);
}
