// What the docs say becomes of one thread's payments, and who is told. It shares no code with the relay.
import { createHash } from "node:crypto";

/** Up to this amount, a payment needs its owner alone. */
export const SMALL = 10_000;
export const APPROVERS_NEEDED = 2;
/** In all that people and the agent write. No event or receipt may have it. */
export const CONTENT = "content-of-the-thread";

export const sha256 = (text) => createHash("sha256").update(text).digest("base64url");
export const argumentsFor = (amount) => ({ amount, memo: CONTENT });

const CANCEL = { status: "cancelled" };

/** One interrupt. Each method is one decision, and notes the receipt and the event that it must lead to. */
export class Payment {
  /** Undefined until the owner answers. */
  outcome;
  /** The votes that count, and the hashes of the arguments that edits have replaced. */
  votes = [];
  staleHashes = [];
  wentToApprovers = false;
  /** The owner's answer that may be sent again, and what the agent should get. */
  answer;
  reaches;
  receipts = [];
  events = ["awaits owner"];

  constructor(id, amount) {
    this.id = id;
    this.amount = amount;
  }

  get hash() {
    return sha256(JSON.stringify(argumentsFor(this.amount)));
  }

  get isPending() {
    return this.outcome === "pending";
  }

  get isYes() {
    return this.isPending || this.outcome === "approved";
  }

  hasVoteOf({ subject }) {
    return this.votes.some((vote) => vote.subject === subject);
  }

  /** With an amount, it is an edit. A small one still needs approvers, since the agent may ignore it. */
  approve(owner, amount) {
    const payload = { approved: true };
    if (amount) {
      this.staleHashes.push(this.hash);
      this.amount = amount;
      payload.editedArgs = argumentsFor(amount);
    }
    this.votes = [];
    this.answer = this.reaches = { status: "resolved", payload };
    this.wentToApprovers ||= this.amount > SMALL;
    this.#decide("owner", owner, "approved", this.wentToApprovers ? "pending" : "approved");
    return this.answer;
  }

  /** `form` is `denied` or `cancelled`. After a yes, either withdraws it. */
  refuse(owner, form) {
    this.answer = this.reaches =
      form === "denied" ? { status: "resolved", payload: { approved: false } } : CANCEL;
    this.#decide("owner", owner, this.isPending ? "withdrawn" : form);
    return this.answer;
  }

  vote(approver, decision) {
    this.votes.push({ subject: approver.subject, decision });
    if (decision === "deny") {
      this.reaches = CANCEL;
      this.#decide("approver", approver, "denied");
    } else
      this.#decide(
        "approver",
        approver,
        "approved",
        this.votes.length < APPROVERS_NEEDED ? "pending" : "approved",
      );
  }

  /** A yes comes to nothing. With no owner, the relay has decided so. */
  lapse(outcome, owner) {
    this.reaches = CANCEL;
    this.#decide(owner ? "owner" : "relay", owner, outcome);
    return CANCEL;
  }

  #decide(role, person, decision, outcome = decision) {
    this.outcome = outcome;
    this.receipts.push({ role, sub: person?.subject, decision, outcome, hash: this.hash, amount: this.amount });
    if (outcome !== "pending") this.events.push(outcome);
    else if (role === "owner") this.events.push("awaits approvers");
  }
}

/** One thread, from the agent's asking until it has been told, or the thread is erased. */
export class Story {
  payments = [];
  /** How many amounts have been made up for it. */
  amounts = 0;
  /** How many runs should have started by now. */
  startedRuns = 0;
  /** How many messages wait behind the approvers, and the runs of all that have. */
  queuedMessages = 0;
  messageRuns = [];
  isErased = false;
  /** Erased before the last decision, so the agent is never told. */
  wasCutShort = false;
  /** Its runs just before it was erased. */
  lastRuns;
  /** Whether it has had its last check. */
  isClosed = false;
  /** Whether a request may fail now, and whether a run may have. */
  mayCrash = false;
  hasCrashed = false;
  /** How far the clock of the thread's object is ahead. */
  msAhead = 0;
  /** What the agent and the receiver of webhooks have had. Events are by id. */
  agentRequests = [];
  events = new Map();

  constructor(place) {
    Object.assign(this, place);
  }

  get isBlank() {
    return this.payments.length === 0;
  }

  get unanswered() {
    return this.isErased ? [] : this.payments.filter(({ outcome }) => !outcome);
  }

  get pending() {
    return this.payments.filter(({ isPending }) => isPending);
  }

  /** Whether nothing more is waited for. */
  get isOver() {
    return !this.isBlank && this.unanswered.length + this.pending.length === 0;
  }

  /** Call it after a decision. The last one starts the run that tells the agent, and then those that waited. */
  moveOn({ isResumed = true } = {}) {
    if (!this.isOver) return;
    this.startedRuns += Number(isResumed) + this.queuedMessages;
    this.queuedMessages = 0;
  }

  erase() {
    this.wasCutShort = !this.isOver;
    if (this.wasCutShort) for (const payment of this.payments) if (payment.isYes) payment.lapse("withdrawn");
    this.isErased = true;
  }
}
