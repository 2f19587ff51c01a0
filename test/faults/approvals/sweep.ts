// Plays a story once for each write that it makes, and crashes it there.
import { Dice } from "../dice.ts";
import * as acts from "./acts.ts";
import { checkChain, checkDecisions, checkDeliveries, checkUsage, closeStory } from "./checks.ts";
import { Company } from "./company.ts";
import { CLASSES, KILL, MOMENTS, UNHEARD, withTripwire } from "./crashes.ts";
import { SMALL } from "./story.ts";

const ask = (company, story) => acts.ask(company, story, [SMALL + 1]);
const answer = (amount) => (company, story) =>
  acts.answer(company, story, story.payments[0], (payment) => payment.approve(story.owner, amount));
const resume = (company, story) =>
  acts.resume(company, story, story.payments, (payment) => payment.approve(story.owner));
const vote = (name, decision) => (company, story) =>
  acts.vote(company, story, story.tenant.staff[name], story.payments[0], decision);

/** The steps that lead up to each, and those that are crashed. */
const SCRIPTS = {
  approved: [[ask], [answer(), vote("bob", "approve"), vote("cy", "approve")]],
  asked: [[], [ask, resume, vote("bob", "deny")]],
  edited: [
    [ask, answer(), vote("bob", "approve")],
    [answer(SMALL + 2), acts.cancelWaitingRun],
  ],
  expired: [[ask, resume], [acts.expire]],
  erased: [[ask, answer(), vote("bob", "approve")], [acts.erase]],
};

const wiresFor = (blow) => [
  ...CLASSES.flatMap((className) => MOMENTS.map((moment) => ({ className, moment, blow }))),
  { className: "Tenant", moment: UNHEARD, blow },
  ...(blow === KILL ? [] : [{ className: "Tenant", moment: UNHEARD, blow: "abort the Thread" }]),
];

/** Each step's deliveries are waited for, so that the writes come in much the same order every time. */
async function play(company, story, steps) {
  for (const step of steps) {
    await step(company, story);
    await checkDeliveries(company, story);
    await checkDecisions(company, story);
  }
}

/** Moves the wire on by one write at a time, until the story ends before it. */
async function sweepWire(company, script, wire) {
  const [opening, steps] = SCRIPTS[script];
  const kind = `${script}: ${wire.blow} in ${wire.className}, ${wire.moment}`;
  company.dice.require([kind]);
  for (let spared = 0; ; spared++) {
    // A tenant for each wire, so that no other story's writes trip it.
    const story = await company.newStory(kind);
    try {
      await play(company, story, opening);
      const wasTripped = await withTripwire(company, story, { ...wire, spared }, () =>
        play(company, story, steps),
      );
      await closeStory(company, story);
      if (!wasTripped) return await Promise.all([checkChain(company, story), checkUsage(company, story)]);
      company.dice.count(kind);
    } catch (error) {
      error.message = `${kind}, number ${spared + 1}. ${error.message}\n${company.relay.faults.join("\n")}`;
      throw error;
    }
  }
}

/** Resolves to a tally like a campaign's. Aborts hit their stories side by side, and kills one at a time. */
export async function runSweep({ scripts = Object.keys(SCRIPTS), kills = false } = {}) {
  const company = new Company(new Dice(1));
  try {
    await company.start();
    for (const script of scripts) {
      await Promise.all(wiresFor("abort").map((wire) => sweepWire(company, script, wire)));
      for (const wire of kills ? wiresFor(KILL) : []) await sweepWire(company, script, wire);
    }
  } finally {
    await company.close();
  }
  const { dice, stories, threads, runCount, notes } = company;
  return {
    operations: stories.size - threads.length,
    runs: runCount,
    counts: [...dice.counts],
    notes: [...notes],
  };
}
