// What people do in a story. Each act tells the model, then the relay, and checks the relay's answer.
import { user } from "../../support/events.ts";
import { APPROVERS, DECISIONS, must, mustEqual } from "../promises.ts";
import { checkReceipts, checkRuns } from "./checks.ts";
import { REQUEST_LIFE_MS } from "./company.ts";
import { APPROVERS_NEEDED, CONTENT, Payment } from "./story.ts";

const ASYNC = { Prefer: "respond-async" };

async function postRun(company, story, input) {
  const { owner, threadId } = story;
  const body = { threadId, runId: company.dice.id("run"), messages: [], ...input };
  const answer = await company.send(story, owner, "POST", owner.client.agentPath, body, ASYNC);
  must(DECISIONS, answer.status === 202, `${body.runId} was refused: ${JSON.stringify(answer.body)}`);
  return answer.body;
}

function postMessage(company, story, payments) {
  const content = JSON.stringify({ threadId: story.threadId, payments, note: CONTENT });
  return postRun(company, story, { messages: [user(company.dice.id("user"), content)] });
}

/** Has the agent ask about these amounts. If a crash fails its run, the owner asks again. */
export async function ask(company, story, amounts) {
  for (;;) {
    const payments = amounts.map((amount) => ({ id: company.dice.id("payment"), amount }));
    await postMessage(company, story, payments);
    story.startedRuns++;
    const [latest] = await checkRuns(company, story);
    if (latest.status === "failed") continue;
    story.payments = payments.map(({ id, amount }) => new Payment(id, amount));
    return;
  }
}

export async function writeMeanwhile(company, story) {
  story.queuedMessages++;
  const { runId, status } = await postMessage(company, story);
  story.messageRuns.push(runId);
  mustEqual(APPROVERS, status, "queued", "A message while approvers decide");
}

const postAnswer = (company, story, { id }, entry) =>
  company.send(story, story.owner, "POST", `${story.path}/interrupts/${id}`, entry);

export async function answerAgain(company, story, payment) {
  const { status, body } = await postAnswer(company, story, payment, payment.answer);
  mustEqual(DECISIONS, [status, body.decision ?? body], [202, payment.outcome], "The answer to an answer");
}

/** `decide` is given the payment, and calls one of its methods for the owner. */
export function answer(company, story, payment, decide) {
  decide(payment);
  story.moveOn();
  return answerAgain(company, story, payment);
}

export async function answerOtherwise(company, story, payment) {
  // It repeats any edit, since a yes to other arguments would be taken as another one.
  const payload = { ...payment.answer.payload, approved: true, note: "Another answer." };
  const entry = { status: "resolved", payload };
  const { body } = await postAnswer(company, story, payment, entry);
  mustEqual(
    APPROVERS,
    [body.error?.code, body.error?.decision],
    ["interrupt_spent", payment.outcome],
    "Another answer",
  );
}

/** `payments` must include all that are unanswered. `decide` returns the entry for one. */
export async function resume(company, story, payments, decide) {
  const entries = payments.map((payment) => ({ interruptId: payment.id, ...decide(payment) }));
  story.moveOn();
  const { status } = await postRun(company, story, { resume: entries });
  must(APPROVERS, story.isOver || status === "queued", `A run that needs approvers is ${status}`);
}

/** Cancelling the run that waits withdraws every yes. The agent hears of that with the next message. */
export async function cancelWaitingRun(company, story) {
  const runs = await checkRuns(company, story);
  const { runId } = runs.find(({ runId, status }) => status === "queued" && !story.messageRuns.includes(runId));
  for (const payment of story.payments) if (payment.isYes) payment.lapse("withdrawn", story.owner);
  const needsMessage = story.isOver && story.queuedMessages === 0;
  story.moveOn({ isResumed: needsMessage });
  const { body } = await company.send(story, story.owner, "POST", `${story.path}/runs/${runId}/cancel`);
  mustEqual(DECISIONS, body, { runId, status: "cancelled" }, "The answer to a cancel");
  if (needsMessage) await postMessage(company, story);
}

function postVote(company, story, person, payment, decision, argumentsSha256 = payment.hash) {
  const ballot = { decision, argumentsSha256, comment: CONTENT };
  return company.send(story, person, "POST", `/v1/approvals/${payment.approvalId}`, ballot);
}

export async function voteAgain(company, story, person, payment, decision) {
  const { body } = await postVote(company, story, person, payment, decision);
  const votes = body.votes?.map((vote) => ({ subject: vote.subject, decision: vote.decision }));
  mustEqual(
    APPROVERS,
    [body.decision ?? body, votes],
    [payment.outcome, payment.votes],
    "The answer to a vote",
  );
}

export function vote(company, story, person, payment, decision) {
  payment.vote(person, decision);
  story.moveOn();
  return voteAgain(company, story, person, payment, decision);
}

export async function voteInVain(company, story, person, payment, code, hash) {
  const { body } = await postVote(company, story, person, payment, "approve", hash);
  mustEqual(APPROVERS, body.error?.code ?? body, code, `The answer to ${person.subject}'s vote`);
}

/** Everyone who has yet to vote says yes at once. Only as many as are needed count. */
export async function raceVotes(company, story, payment) {
  const racers = story.tenant.approvers.filter((person) => !payment.hasVoteOf(person));
  const answers = await Promise.all(
    racers.map((person) => postVote(company, story, person, payment, "approve")),
  );
  const codes = answers.flatMap(({ body }) => body.error?.code ?? []);
  const spare = story.tenant.approvers.length - APPROVERS_NEEDED;
  mustEqual(APPROVERS, codes, new Array(spare).fill("interrupt_spent"), "The racing votes that were refused");
  const { votes = [] } = answers.find(({ body }) => body.decision === "approved")?.body ?? {};
  const winners = racers.filter((_person, index) => answers[index].status === 200);
  for (const { subject } of votes) {
    const winner = winners.find((person) => person.subject === subject);
    if (winner) payment.vote(winner, "approve");
  }
  mustEqual(APPROVERS, payment.outcome, "approved", "The outcome of racing votes");
  story.moveOn();
}

function lapse(story) {
  for (const payment of story.pending) payment.lapse("expired");
  story.moveOn();
}

/** Nobody asks. The thread's own alarm must end its requests. */
export function expire(company, story) {
  lapse(story);
  return checkReceipts(company, story, REQUEST_LIFE_MS);
}

/** The time is up, but the alarm is late. */
export async function voteAfterExpiry(company, story, person, payment) {
  lapse(story);
  story.msAhead += REQUEST_LIFE_MS;
  await company.hook(story, "Thread", "setClockAhead", story.msAhead);
  await voteInVain(company, story, person, payment, "interrupt_expired");
}

export async function erase(company, story) {
  story.lastRuns = await checkRuns(company, story);
  story.erase();
  const { status } = await company.send(story, story.owner, "DELETE", story.path);
  must(DECISIONS, status === 200 || (status === 404 && story.mayCrash), `Erasing gave ${status}`);
}
