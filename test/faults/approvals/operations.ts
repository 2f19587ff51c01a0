// The steps of the campaign on approvals. `on` says which stories one suits.
import { INBOX, mustBecome } from "../promises.ts";
import * as acts from "./acts.ts";
import { checkChain, checkDecisions, checkDeliveries, checkUsage, closeStory } from "./checks.ts";
import { Company } from "./company.ts";
import { CLASSES, KILL, MOMENTS, UNHEARD, untilWritable, withTripwire } from "./crashes.ts";
import { MOODS } from "./receiver.ts";
import { SMALL } from "./story.ts";

/** No two of a story's amounts are the same, so neither are their hashes. */
function amountFor({ dice }, story, size) {
  story.amounts++;
  return (size === "large" ? SMALL : 0) + 100 * dice.below(50) + story.amounts;
}

function ask(company, story) {
  const sizes = company.dice.deal("the agent asks about", [
    "large",
    "large",
    "large and large",
    "large and small",
  ]);
  return acts.ask(
    company,
    story,
    sizes.split(" and ").map((size) => amountFor(company, story, size)),
  );
}

const firstAnswer =
  ({ dice }, { owner }) =>
  (payment) => {
    const form = dice.deal("first answer", ["yes", "yes", "yes", "yes", "yes", "yes", "denied", "cancelled"]);
    return form === "yes" ? payment.approve(owner) : payment.refuse(owner, form);
  };

/** The owner has second thoughts about a request, and says so by either route. */
const secondAnswer =
  (decide, suits = () => true) =>
  (company, story) => {
    const payment = company.dice.pick(story.pending.filter(suits));
    const byResume = company.dice.deal("second answer", ["by itself", "in resume"]) === "in resume";
    const change = () => decide(company, story, payment, byResume);
    if (!byResume) return acts.answer(company, story, payment, change);
    const others = firstAnswer(company, story);
    return acts.resume(company, story, [payment, ...story.unanswered], (each) =>
      each === payment ? change() : others(each),
    );
  };

function edit(company, story, payment) {
  const size = company.dice.deal("edit to", ["large", "large", "small"]);
  return payment.approve(story.owner, amountFor(company, story, size));
}

function withdraw({ dice }, { owner }, payment, byResume) {
  const form = dice.deal("withdrawal", ["denied", "cancelled"]);
  return byResume && form === "cancelled" ? payment.lapse("withdrawn", owner) : payment.refuse(owner, form);
}

const yetToVote = ({ dice }, { tenant }, payment) =>
  dice.pick(tenant.approvers.filter((person) => !payment.hasVoteOf(person)));

function approve(company, story) {
  const payment = company.dice.pick(story.pending);
  return acts.vote(company, story, yetToVote(company, story, payment), payment, "approve");
}

/** Someone who has said yes may still say no. */
const deny = (company, story) =>
  acts.vote(
    company,
    story,
    company.dice.pick(story.tenant.approvers),
    company.dice.pick(story.pending),
    "deny",
  );

function voteAfterExpiry(company, story) {
  const payment = company.dice.pick(story.pending);
  return acts.voteAfterExpiry(company, story, yetToVote(company, story, payment), payment);
}

const hasVotes = ({ votes }) => votes.length > 0;
const isAsked = ({ unanswered }) => unanswered.length > 0;
const isPending = ({ pending }) => pending.length > 0;

/** The steps that write, any of which a crash may hit. */
const WRITING = {
  "have the agent ask": { weight: 8, on: ({ isBlank }) => isBlank, act: ask },
  "answer one interrupt": {
    weight: 6,
    on: isAsked,
    act: (company, story) =>
      acts.answer(company, story, company.dice.pick(story.unanswered), firstAnswer(company, story)),
  },
  "answer by resume": {
    weight: 3,
    on: isAsked,
    act: (company, story) => acts.resume(company, story, story.unanswered, firstAnswer(company, story)),
  },
  "vote yes": { weight: 9, on: isPending, act: approve },
  "vote no": { weight: 1, on: isPending, act: deny },
  "race votes": {
    weight: 1,
    on: isPending,
    act: (company, story) => acts.raceVotes(company, story, company.dice.pick(story.pending)),
  },
  "edit a request": { weight: 3, on: isPending, act: secondAnswer(edit) },
  "edit a request that has a vote": {
    weight: 1,
    on: ({ pending }) => pending.some(hasVotes),
    act: secondAnswer(edit, hasVotes),
  },
  "withdraw a request": { weight: 1, on: isPending, act: secondAnswer(withdraw) },
  "cancel the run that waits": { weight: 1, on: isPending, act: acts.cancelWaitingRun },
  "write while approvers decide": {
    weight: 1,
    on: (story) => isPending(story) && !isAsked(story) && story.queuedMessages < 2,
    act: acts.writeMeanwhile,
  },
  "let requests expire": { weight: 1, on: isPending, act: acts.expire },
  "vote after expiry": { weight: 1, on: isPending, act: voteAfterExpiry },
  "erase with an open request": { weight: 1, on: isPending, act: acts.erase },
};

/** A step on one payment of those that `suits`. It must change nothing. */
const harmless = (weight, suits, act) => ({
  weight,
  on: (story) => story.payments.some((payment) => suits(payment, story)),
  act: (company, story) =>
    act(company, story, company.dice.pick(story.payments.filter((payment) => suits(payment, story)))),
});

const HARMLESS = {
  "answer again": harmless(1, ({ answer }, { isErased }) => answer && !isErased, acts.answerAgain),
  "answer otherwise": harmless(1, ({ answer }, { isErased }) => answer && !isErased, acts.answerOtherwise),
  "vote again": harmless(
    2,
    ({ votes }, { isErased }) => votes.length > 0 && !isErased,
    (company, story, payment) => {
      const { subject, decision } = company.dice.pick(payment.votes);
      return acts.voteAgain(company, story, story.tenant.staff[subject], payment, decision);
    },
  ),
  "vote without the right": harmless(
    2,
    ({ isPending }) => isPending,
    async (company, story, payment) => {
      for (const stranger of Object.values(story.tenant.strangers))
        await acts.voteInVain(company, story, stranger, payment, stranger.code);
    },
  ),
  "vote on arguments that were edited": harmless(
    1,
    ({ isPending, staleHashes }) => isPending && staleHashes.length > 0,
    (company, story, payment) =>
      acts.voteInVain(
        company,
        story,
        yetToVote(company, story, payment),
        payment,
        "approval_changed",
        payment.staleHashes.at(-1),
      ),
  ),
  "vote on a request that has ended": harmless(
    2,
    ({ isPending, approvalId }) => approvalId && !isPending,
    (company, story, payment) => {
      const ended = payment.outcome === "expired" ? "interrupt_expired" : "interrupt_spent";
      return acts.voteInVain(
        company,
        story,
        yetToVote(company, story, payment),
        payment,
        story.isErased ? "not_found" : ended,
      );
    },
  ),
};

/** Deals a step that writes, and brings a story to where it suits. So a fault hits late steps as often as early ones. */
async function prepareWrite(company, chosen) {
  const name = company.dice.deal("a fault hits", Object.keys(WRITING));
  const { on, act } = WRITING[name];
  let story = chosen;
  while (!on(story)) {
    if (story.isOver) story = await replace(company, story);
    else if (story.isBlank) await ask(company, story);
    else if (isAsked(story)) await WRITING["answer one interrupt"].act(company, story);
    else await approve(company, story);
    await checkDecisions(company, story);
  }
  return { story, write: () => act(company, story) };
}

/** About as many as a step makes in each. */
const WRITES = { Thread: 4, Owner: 2, Tenant: 1 };
const PLACES = [
  ...CLASSES.flatMap((className) => MOMENTS.map((moment) => `${className}, ${moment}`)),
  ...MOMENTS.map((moment) => `Thread, ${moment}`),
  `Tenant, ${UNHEARD}`,
];

const crashBy = (blow, places) => ({
  on: () => true,
  async act(company, chosen) {
    const { story, write } = await prepareWrite(company, chosen);
    const place = company.dice.deal(`${blow} in`, places);
    const [className, moment] = place.split(", ");
    const wire = { className, moment, blow, spared: company.dice.below(WRITES[className]) };
    const wasTripped = await withTripwire(company, story, wire, write);
    company.note(`${blow} ${wasTripped ? `hit in ${place}` : "found no such write"}`);
    if (blow !== KILL) return [story];
    if (!wasTripped) await company.kill();
    for (const other of company.threads) await checkDeliveries(company, other);
    return company.threads;
  },
});

async function withTenantAway(company, chosen) {
  const { story, write } = await prepareWrite(company, chosen);
  await company.hook(story, "Tenant", "refuse", { threadId: story.threadId, calls: 1 + company.dice.below(3) });
  await write();
  return [story];
}

/** A call from before the thread's reset reaches the Tenant after newer ones, and must not bring back what it knew. */
async function overtakeCall(company, story) {
  const payment = story.pending.find(({ votes }) => votes.length === 0);
  await checkDeliveries(company, story);
  await company.hook(story, "Tenant", "holdNextCall", story.threadId);
  await acts.vote(company, story, yetToVote(company, story, payment), payment, "approve");
  await mustBecome(
    INBOX,
    "The call to the Tenant",
    async () => (await company.hook(story, "Tenant", "isHolding")).result,
  );
  await company.hook(story, "Thread", "abort");
  await untilWritable(company, story, "Thread");
  await acts.vote(company, story, yetToVote(company, story, payment), payment, "approve");
  await checkDeliveries(company, story);
  await company.hook(story, "Tenant", "letHeldCallIn");
  await checkDeliveries(company, story);
}

async function nextStory(company, story) {
  if (!story.isErased && company.dice.deal("a finished thread is", ["kept", "kept", "erased"]) === "erased")
    await acts.erase(company, story);
  return [await replace(company, story)];
}

async function replace(company, story) {
  await closeStory(company, story);
  const next = await company.newStory(story.tenant.name);
  company.threads[company.threads.indexOf(story)] = next;
  return next;
}

export const APPROVALS_MODEL = {
  createWorld: (dice) => new Company(dice),
  operations: {
    ...WRITING,
    ...HARMLESS,
    "begin another story": { weight: 12, on: ({ isOver }) => isOver, act: nextStory },
    "change the receiver's mood": {
      weight: 3,
      on: () => true,
      act({ receiver, dice }) {
        receiver.mood = dice.deal("the receiver", MOODS);
      },
    },
    "write while the Tenant is away": { weight: 2, on: () => true, act: withTenantAway },
    "overtake a call to the Tenant": {
      weight: 1,
      on: ({ pending }) => pending.some(({ votes }) => votes.length === 0),
      act: overtakeCall,
    },
    abort: { weight: 9, ...crashBy("abort", PLACES) },
    "abort the Thread": { weight: 1, ...crashBy("abort the Thread", [`Tenant, ${UNHEARD}`]) },
  },
  killing: { [KILL]: crashBy(KILL, [...new Set(PLACES)]) },
  async check(company, _story, touched) {
    for (const story of touched) {
      // Otherwise the next step finds deliveries still owed.
      if (company.dice.chance(0.4)) await checkDeliveries(company, story);
      await checkDecisions(company, story);
    }
  },
  async finish(company) {
    for (const story of company.threads) await checkDeliveries(company, story);
    for (const story of new Map(company.threads.map((each) => [each.tenant, each])).values()) {
      await checkChain(company, story);
      await checkUsage(company, story);
    }
  },
};
