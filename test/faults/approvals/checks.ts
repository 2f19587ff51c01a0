import { isDeepStrictEqual } from "node:util";
import { jwtVerify } from "jose";
import { sleep } from "../../support/client.ts";
import {
  APPROVERS,
  DECISIONS,
  EVENTS,
  INBOX,
  must,
  mustBecome,
  mustEqual,
  mustFinish,
  RECEIPTS,
  RUN_QUOTA,
  USAGE,
} from "../promises.ts";
import { TOKENS_PER_RUN } from "./company.ts";
import { APPROVERS_NEEDED, argumentsFor, CONTENT, sha256 } from "./story.ts";

/** Longer than the relay waits to try a delivery again here, and far shorter than a request lasts. */
const RETRY_HORIZON_MS = 600_000;
const POLL_MS = 4;

/** If the thread has set an alarm within the horizon, its time comes now. Nothing else wakes the thread. */
async function skipToAlarm(company, story, horizonMs = RETRY_HORIZON_MS) {
  const { result } = await company.hook(story, "Thread", "skipToAlarm", horizonMs);
  story.msAhead = Math.max(story.msAhead, result ?? 0);
}

/** Waits until `read` gives what the model expects, and shows the difference if it never does. */
async function mustSettle(company, story, promise, subject, read, expected, horizonMs) {
  let actual = null;
  const isRight = async () => {
    actual = await read();
    if (isDeepStrictEqual(actual, expected)) return true;
    await sleep(POLL_MS);
    await skipToAlarm(company, story, horizonMs);
  };
  await mustBecome(promise, subject, isRight).catch((error) => {
    if (error.message === `${subject}: it never happened`)
      mustEqual(promise, actual, expected, `${subject} never came right`);
    throw error;
  });
}

/** Exports and verifies what comes after `chain`, and adds it. */
async function extendChain(company, story, chain) {
  const { operator, name } = story.tenant;
  const open = async (jws, typ) =>
    (await mustFinish(RECEIPTS, "A signature", jwtVerify(jws, company.relayKey, { typ }))).payload;
  for (;;) {
    const [page] = await company.readAll(story, [[operator, `/v1/tenant/receipts?after=${chain.length}`]]);
    for (const jws of page.receipts) {
      const receipt = await open(jws, "relay-receipt+jwt");
      const { seq, prev, tenant, jti } = receipt;
      mustEqual(
        RECEIPTS,
        [seq, prev, tenant],
        [chain.length + 1, chain.at(-1)?.hash ?? null, name],
        "A receipt's place",
      );
      must(RECEIPTS, !chain.some((earlier) => earlier.jti === jti), `The receipt ${jti} is in the chain twice`);
      must(RECEIPTS, !JSON.stringify(receipt).includes(CONTENT), "A receipt holds what no rule records");
      chain.push({ ...receipt, hash: sha256(jws) });
    }
    if (page.nextPage) continue;
    const { first, seq, hash } = await open(page.head, "relay-receipt-head+jwt");
    mustEqual(RECEIPTS, [first, seq, hash], [1, chain.length, chain.at(-1)?.hash ?? null], "The chain's head");
    return chain;
  }
}

export function checkReceipts(company, story, horizonMs) {
  const expected = story.payments.map(({ receipts }) => receipts);
  const read = async () => {
    const chain = await extendChain(company, story, story.tenant.chain);
    const own = chain.filter(({ thread }) => thread === story.threadId);
    const actual = story.payments.map(({ id }) =>
      own
        .filter(({ interrupt }) => interrupt === id)
        .map(({ role, sub, decision, outcome, arguments_sha256: hash, record }) => ({
          role,
          sub,
          decision,
          outcome,
          hash,
          amount: record?.amount,
        })),
    );
    if (own.length >= expected.flat().length)
      mustEqual(RECEIPTS, [own.length, actual], [expected.flat().length, expected], "The receipts");
    return actual;
  };
  return mustSettle(company, story, RECEIPTS, "The receipts", read, expected, horizonMs);
}

const votesIn = (votes = []) => votes.map(({ subject, decision }) => ({ subject, decision }));
const byHash = (left, right) => left.hash.localeCompare(right.hash);

const requestOf = ({ amount, hash, votes }) => ({
  hash,
  call: ["pay", argumentsFor(amount)],
  votes,
  needs: [{ count: APPROVERS_NEEDED - votes.length, scopes: ["approve"] }],
});

const requestIn = ({ argumentsSha256: hash, tool, votes, needs }) => ({
  hash,
  call: [tool.name, JSON.parse(tool.arguments)],
  votes: votesIn(votes),
  needs,
});

/** A Tenant commits a receipt and its inbox together, so call this once the receipts are there. */
async function checkInboxes(company, story) {
  const { approvers, strangers } = story.tenant;
  const people = [...approvers, ...Object.values(strangers)];
  const pages = await company.readAll(
    story,
    people.map((person) => [person, "/v1/approvals"]),
  );
  for (const [index, person] of people.entries()) {
    const listed = pages[index].approvals.filter(({ id }) => id.startsWith(story.objects.Thread.name));
    const open = approvers.includes(person)
      ? story.pending.filter((payment) => !payment.hasVoteOf(person))
      : [];
    mustEqual(
      INBOX,
      listed.map(requestIn).sort(byHash),
      open.map(requestOf).sort(byHash),
      `The inbox of ${person.subject}`,
    );
  }
}

/** Hands what the receiver has been sent to the stories. */
function takeAttempts(company) {
  for (const { id, body, isSigned, isTaken } of company.attempts.splice(0)) {
    must(EVENTS, isSigned, `${id} is not signed`);
    must(EVENTS, !body.includes(CONTENT) && !body.includes("amount"), `An event holds content: ${body}`);
    const event = JSON.parse(body);
    const story = company.stories.get(event.data.threadId);
    // A refusal's alert may be about no thread.
    if (event.type === "alert") continue;
    const known = story.events.get(id);
    must(EVENTS, known || !story.isClosed, `An event came that nothing caused: ${body}`);
    mustEqual(
      EVENTS,
      [event.id, event.data.tenant, body],
      [id, story.tenant.name, known?.body ?? body],
      "An event",
    );
    company.note(`an event was ${isTaken ? (known?.isTaken ? "delivered again" : "delivered") : "refused"}`);
    story.events.set(id, { ...event, body, isTaken: isTaken || known?.isTaken });
  }
}

/** Whether a run that started has ended as it should, or by a crash, is for `checkRuns`. */
function summaryOf({ type, data }) {
  if (type === "run.ended") return data.status === "cancelled" ? [] : "a run ended";
  if (type === "thread.erased") return "erased";
  return `${data.interruptId} ${type === "approval.requested" ? `awaits ${data.awaiting}` : data.decision}`;
}

function checkEvents(company, story) {
  const expected = [
    ...story.payments.flatMap(({ id, events }) => events.map((event) => `${id} ${event}`)),
    ...new Array(story.startedRuns).fill("a run ended"),
    ...(story.isErased ? ["erased"] : []),
  ].sort();
  const read = () => {
    takeAttempts(company);
    checkAgent(story);
    const events = [...story.events.values()];
    const sent = events.flatMap(summaryOf).sort();
    if (sent.length >= expected.length) mustEqual(EVENTS, sent, expected, "The events, one for each id");
    return events
      .filter(({ isTaken }) => isTaken)
      .flatMap(summaryOf)
      .sort();
  };
  return mustSettle(company, story, EVENTS, "The events", read, expected);
}

/** Nothing reaches the agent before the last decision, and then each answer at most once. */
function checkAgent({ agentRequests, payments, isOver, wasCutShort }) {
  const [told, ...later] = agentRequests.filter(
    ({ resume, approvals }) => resume.length + approvals.length > 0,
  );
  if (!told) return;
  must(APPROVERS, isOver && !wasCutShort, "The agent was told while an answer or a vote was missing");
  // An answer that the agent may have missed is followed up, but only as a cancel.
  const isFollowUp = ({ resume, approvals }) =>
    approvals.length === 0 && resume.every(({ status }) => status === "cancelled");
  must(APPROVERS, later.every(isFollowUp), "The agent got an answer twice");
  if (isFollowUp(told)) return;
  const approved = payments.filter(({ outcome }) => outcome === "approved");
  mustEqual(
    APPROVERS,
    told.approvals.map(({ interrupt, arguments_sha256, approvers = [] }) => [
      interrupt,
      arguments_sha256,
      approvers.map(({ sub }) => sub),
    ]),
    approved.map(({ id, hash, votes }) => [id, hash, votes.map(({ subject }) => subject)]),
    "The calls and the approvers that the assertion vouches for",
  );
  mustEqual(APPROVERS, told.resume, answersFor(payments), "The answers that the agent got");
}

const answersFor = (payments) => payments.map(({ id, reaches }) => ({ interruptId: id, ...reaches }));

/** The owner sees every decision that was acknowledged. */
export async function checkDecisions(company, story) {
  checkAgent(story);
  if (story.isBlank) return;
  if (story.isErased) {
    const { status } = await company.send(story, story.owner, "GET", story.path);
    return mustEqual(DECISIONS, status, 404, "Reading an erased thread");
  }
  const [{ interrupts, decisions }] = await company.readAll(story, [[story.owner, `${story.path}/interrupts`]]);
  mustEqual(
    DECISIONS,
    interrupts.map(({ id }) => id),
    story.unanswered.map(({ id }) => id),
    "The open interrupts",
  );
  for (const payment of story.payments) {
    const { decision, votes, approval } = decisions.find(({ interruptId }) => interruptId === payment.id) ?? {};
    mustEqual(
      DECISIONS,
      [decision, votesIn(votes), approval && requestIn(approval)],
      [payment.outcome, payment.votes, payment.isPending ? requestOf(payment) : undefined],
      `How ${payment.id} stands`,
    );
    payment.approvalId ??= approval?.id;
  }
}

/** Resolves to the thread's runs, once those that should have started have ended. Only a crash may fail one. */
export async function checkRuns(company, story) {
  let runs = [];
  const read = async () => {
    [{ runs }] = await company.readAll(story, [[story.owner, `${story.path}/runs`]]);
    for (const { runId, status, error } of runs)
      must(
        DECISIONS,
        status !== "failed" || (error.code === "relay_restarted" && story.hasCrashed),
        `${runId} failed: ${error?.message}`,
      );
    return runs.filter(({ startedAt, endedAt }) => startedAt && endedAt).length;
  };
  await mustSettle(company, story, DECISIONS, "The number of runs that have ended", read, story.startedRuns);
  return runs;
}

/** All that others are owed arrives with no request to the thread, which would wake it. */
export async function checkDeliveries(company, story) {
  await checkReceipts(company, story);
  await checkInboxes(company, story);
  await checkEvents(company, story);
}

/** The last check of a story that is over. */
export async function closeStory(company, story) {
  await checkDeliveries(company, story);
  await checkDecisions(company, story);
  const runs = story.lastRuns ?? (await checkRuns(company, story));
  const ended = () => {
    takeAttempts(company);
    const events = [...story.events.values()].filter(({ type, isTaken }) => type === "run.ended" && isTaken);
    return events.map(({ data }) => `${data.runId} ${data.status}`).sort();
  };
  const expected = runs.map(({ runId, status }) => `${runId} ${status === "queued" ? "cancelled" : status}`);
  await mustSettle(company, story, EVENTS, "The events for runs", ended, expected.sort());

  const telling = runs.find(({ decisions }) => decisions?.length > 0);
  const told = story.agentRequests.find(({ resume }) => resume.length > 0);
  if (!story.wasCutShort && telling?.status !== "failed")
    mustEqual(DECISIONS, told?.resume, answersFor(story.payments), "What the agent was told in the end");
  company.note(`a story ended with ${story.wasCutShort ? "an erasure" : `a run that ${telling.status}`}`);

  const holdsNoSlot = async () =>
    (await company.readAll(story, [[story.owner, "/v1/me"]]))[0].usage.runsInProgress === 0;
  await mustBecome(RUN_QUOTA, "The owner's slots coming free", holdsNoSlot);
  story.isClosed = true;
}

/** A whole export is still what was read a piece at a time, and holds no receipt beyond the model's. */
export async function checkChain(company, story) {
  const { tenant } = story;
  const whole = await extendChain(company, story, []);
  mustEqual(RECEIPTS, whole, tenant.chain, `The chain of ${tenant.name}`);
  const stories = [...company.stories.values()].filter((other) => other.tenant === tenant);
  const expected = stories.flatMap(({ payments }) => payments.flatMap(({ receipts }) => receipts));
  mustEqual(RECEIPTS, whole.length, expected.length, `How many receipts ${tenant.name} has`);
  company.dice.count("receipts verified", whole.length);
}

/** Call it once the tenant's events have all been delivered. A run that a crash has failed reported no tokens. */
export async function checkUsage(company, story) {
  const { tenant } = story;
  const stories = [...company.stories.values()].filter((other) => other.tenant === tenant);
  const statuses = stories
    .flatMap(({ events }) => [...events.values()])
    .filter(({ type, data }) => type === "run.ended" && data.status !== "cancelled")
    .map(({ data }) => data.status);
  const expected = [statuses.length, TOKENS_PER_RUN * statuses.filter((status) => status !== "failed").length];
  for (const by of ["agent", "user"]) {
    const read = async () => {
      const [{ usage }] = await company.readAll(story, [[tenant.operator, `/v1/tenant/usage?by=${by}`]]);
      const [{ runs = 0, inputTokens = 0 } = {}] = usage;
      if (runs >= statuses.length) mustEqual(USAGE, [runs, inputTokens], expected, `Runs and tokens by ${by}`);
      // An earlier thread may owe its Owner a report, by an alarm that it set on a clock which is ahead.
      else for (const other of stories) await skipToAlarm(company, other);
      return [runs, inputTokens];
    };
    await mustSettle(company, story, USAGE, `Runs and tokens by ${by}`, read, expected);
  }
}
