import { rmSync } from "node:fs";
import { calculateJwkThumbprint } from "jose";
import { Client } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { AUDIENCE, hmac, ISSUER, now, relayKeyPair, sign } from "../support/tokens.ts";
import { buildWorker } from "./build.ts";
import { connectTo } from "./http.ts";
import { serveAgent } from "./scripted-agent.ts";
import { APP_TOOLS, APPROVER_SCOPE, HIDDEN_KEY, LIMITS, WRITABLE_KEY } from "./vocabulary.ts";
import { workerdFor } from "./workerd.ts";

const DAY_SECONDS = 86_400;
const DAY_MS = 1000 * DAY_SECONDS;

/** Each shares a name or a tenant with the first, and all use the same thread ids. */
const OWNERS = [
  { subject: "ada", tenant: "acme" },
  { subject: "ada", tenant: "globex" },
  { subject: "bob", tenant: "acme" },
];
const PLACES = [
  { agent: "default", threadId: "one" },
  { agent: "resumable", threadId: "two", isResumable: true },
  { agent: "impatient", threadId: "one" },
];

/** No limit may end a run by the clock, but for the agent whose silence is the point. */
function configFor(url, secret, privateJwk, delivery) {
  const agent = {
    url,
    delivery,
    tools: APP_TOOLS,
    state: { writable: [WRITABLE_KEY], hidden: [HIDDEN_KEY] },
    strictApprovals: true,
    approvals: ["pay", "transfer"].map((tool) => ({
      tool,
      scopes: [APPROVER_SCOPE],
      maxAuthAgeSeconds: 7 * DAY_SECONDS,
    })),
  };
  return {
    auth: [{ issuer: ISSUER, audience: AUDIENCE, secret, tenantClaim: "org" }],
    signingKey: JSON.stringify(privateJwk),
    agents: { default: agent, resumable: agent, impatient: { ...agent, limits: { silenceMs: 30 } } },
    limits: {
      ...LIMITS,
      // Without a limit, a user who has no threads is soon forgotten, tokens and all.
      tokensPerDay: 1_000_000_000_000,
      flushMs: 5,
      alarmMs: 500,
      reservationMs: 1000,
      // Only a heartbeat finds the readers that hung up, and an eviction waits for them.
      heartbeatMs: 400,
      subscribers: 10_000,
      runsPerMinute: 10_000,
      ticketSeconds: 3600,
      silenceMs: DAY_MS,
      finishGraceMs: DAY_MS,
      runMs: DAY_MS,
      followMs: DAY_MS,
      resultWaitMs: DAY_MS,
      resets: 10_000,
    },
  };
}

async function logIn(key, { subject, tenant }) {
  const claims = {
    sub: subject,
    org: tenant,
    exp: now() + DAY_SECONDS,
    auth_time: now(),
    scope: APPROVER_SCOPE,
  };
  return {
    subject,
    tenant,
    tag: `${subject} of ${tenant}`,
    tokensToday: 0,
    unreadEstimates: 0,
    tokens: {
      approver: await sign(key, claims),
      "no scope": await sign(key, { ...claims, scope: "" }),
      "old login": await sign(key, { ...claims, auth_time: now() - 30 * DAY_SECONDS }),
      "wrong key": await sign(hmac(), claims),
      expired: await sign(key, { ...claims, exp: now() - 600 }),
    },
  };
}

/** The relay, an agent that only records its requests until a step answers them, and the users. */
export class World {
  users = [];
  /** Each has its model as `life` and what clients saw of it as `history`, unless it stores nothing. */
  threads = [];
  /** The runs of threads that exist, by trace id, which is how the agent's requests are told apart. */
  runs = new Map();
  runCount = 0;
  /** The agent's requests since the last check. */
  requests = [];
  upstreamThreads = new Map();
  /** The UTC day to which the users' `tokensToday` belong. */
  day;
  /** Counts of outcomes that a race can shift. No seed decides these, so none is required. */
  notes = new Map();
  #closers = [];

  constructor(dice, delivery = "stored") {
    this.dice = dice;
    this.delivery = delivery;
  }

  async start(mutation) {
    const folder = scratchFolder("faults");
    this.#closers.push(() => rmSync(folder, { recursive: true, force: true }));
    const { privateJwk, publicJwk } = await relayKeyPair();
    const agent = await serveAgent(
      { keys: [{ ...publicJwk, kid: await calculateJwkThumbprint(publicJwk) }] },
      (request) => this.requests.push(request),
      (traceId) => this.runs.get(traceId)?.request?.reply,
    );
    this.#closers.push(agent.close);
    const key = hmac();
    this.relay = await workerdFor(
      await buildWorker(folder, mutation),
      configFor(agent.url, key.secret, privateJwk, this.delivery),
    );
    const { fetch, close } = connectTo(this.relay.url);
    this.fetch = fetch;
    this.#closers.push(this.relay.kill, close);
    await this.relay.start();

    this.users = await Promise.all(OWNERS.map((owner) => logIn(key, owner)));
    for (const user of this.users) {
      for (const place of PLACES) {
        const { agent, threadId } = place;
        const body = JSON.stringify([
          { issuer: ISSUER, subject: user.subject, tenant: user.tenant },
          agent,
          threadId,
        ]);
        const { name, ownerName } = await (await this.fetch("/names", { method: "POST", body })).json();
        user.object = { className: "Owner", name: ownerName };
        const label = `${user.subject}@${user.tenant}/${agent}/${threadId}`;
        const as = (token) => new Client(this.fetch, user.tokens[token], agent);
        const object = { className: "Thread", name };
        this.threads.push({ ...place, user, label, object, as, client: as("approver"), devices: [] });
      }
    }
  }

  /** Calls one of worker.ts's hooks. Resolves to `{result}` or `{error}`. */
  async hook(object, hook, argument) {
    const body = JSON.stringify({ ...object, hook, argument });
    return (await this.fetch("/hook", { method: "POST", body })).json();
  }

  /** Resolves to the JSON that each `[client, path]` gets. */
  async readAll(reads) {
    const body = JSON.stringify(reads.map(([{ token }, path]) => ({ token, path })));
    const answers = await (await this.fetch("/reads", { method: "POST", body })).json();
    return answers.map(({ status, text }) => {
      if (status !== 200) throw new Error(`HTTP ${status}: ${text}`);
      return JSON.parse(text);
    });
  }

  note(outcome) {
    this.notes.set(outcome, (this.notes.get(outcome) ?? 0) + 1);
  }

  threadsOf(user) {
    return this.threads.filter((thread) => thread.user === user);
  }

  /** The other threads with the same id. */
  namesakes(thread) {
    return this.threads.filter((other) => other !== thread && other.threadId === thread.threadId);
  }

  async close() {
    for (const close of this.#closers.toReversed()) await close();
  }
}
