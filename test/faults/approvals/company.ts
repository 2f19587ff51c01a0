import { rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { decodeJwt, importJWK } from "jose";
import { listen } from "../../../examples/demo/listen.ts";
import { Client, sleep } from "../../support/client.ts";
import { scratchFolder } from "../../support/command.ts";
import { call, encode, interrupted, run, say, started } from "../../support/events.ts";
import { AUDIENCE, hmac, ISSUER, now, relayKeyPair, sign } from "../../support/tokens.ts";
import { buildWorker } from "../build.ts";
import { connectTo } from "../http.ts";
import { DECISIONS, must, mustBecome } from "../promises.ts";
import { HALTED } from "../tripwire.ts";
import { workerdFor } from "../workerd.ts";
import { serveReceiver } from "./receiver.ts";
import { APPROVERS_NEEDED, argumentsFor, CONTENT, SMALL, Story } from "./story.ts";

const DAY_SECONDS = 86_400;
const DAY_MS = 1000 * DAY_SECONDS;
export const REQUEST_LIFE_MS = DAY_MS;
export const TOKENS_PER_RUN = 7;
const OPERATORS = "https://operators.example";
/** Each tenant has people of these names. Ada asks, and has the approvers' scope too. */
const STAFF = { ada: "pay approve", bob: "approve", cy: "approve", di: "approve", eve: "pay" };
const OPEN_STORIES = ["acme", "acme", "acme", "globex"];

function configFor({ agent, receiver, secret, privateJwk }) {
  const entry = { audience: AUDIENCE, secret, tenantClaim: "org" };
  const unless = { required: ["amount"], properties: { amount: { type: "number", maximum: SMALL } } };
  const approvers = { count: APPROVERS_NEEDED, scopes: ["approve"], expiresAfterMs: REQUEST_LIFE_MS };
  const approvals = [
    { tool: "pay", scopes: ["pay"], record: ["amount"] },
    { tool: "pay", unless, approvers },
  ];
  return {
    auth: [
      { ...entry, issuer: ISSUER },
      { ...entry, issuer: OPERATORS, actsFor: ISSUER },
    ],
    signingKey: JSON.stringify(privateJwk),
    agents: { default: { url: agent.url, approvals } },
    webhooks: [{ url: receiver.url, secret: receiver.secret }],
    limits: { flushMs: 5, alarmMs: 100, reservationMs: 200, runsPerMinute: 10_000, queuedMs: 30 * DAY_MS },
  };
}

/** A relay with approvers, receipts and a webhook. Its agent answers by itself, and each story has a new thread. */
export class Company {
  /** The stories that steps choose from. */
  threads = [];
  /** Every story, by its thread's id. */
  stories = new Map();
  tenants = new Map();
  /** What the receiver has been sent since the last check. */
  attempts = [];
  notes = new Map();
  kills = 0;
  /** Pending while the relay is down. */
  #restarting;
  #key = hmac();
  #closers = [];

  constructor(dice) {
    this.dice = dice;
  }

  get runCount() {
    return this.stories.values().reduce((sum, { startedRuns }) => sum + startedRuns, 0);
  }

  async start(mutation) {
    const folder = scratchFolder("faults");
    this.#closers.push(() => rmSync(folder, { recursive: true, force: true }));
    const { privateJwk, publicJwk } = await relayKeyPair();
    this.relayKey = await importJWK(publicJwk, "ES256");
    const agent = await listen((request, response) => this.#answerAsAgent(request, response));
    this.receiver = await serveReceiver((attempt) => this.attempts.push(attempt));
    this.#closers.push(agent.close, this.receiver.close);
    const config = configFor({ agent, receiver: this.receiver, secret: this.#key.secret, privateJwk });
    this.relay = await workerdFor(await buildWorker(folder, mutation), config, {
      hasTenants: true,
      onOutput: (output) => output.includes(HALTED) && this.kill(),
    });
    const { fetch, close } = connectTo(this.relay.url);
    this.fetch = fetch;
    this.#closers.push(this.relay.kill, close, () => this.#restarting);
    await this.relay.start();
    for (const tenant of OPEN_STORIES) this.threads.push(await this.newStory(tenant));
  }

  async newStory(tenantName) {
    if (!this.tenants.has(tenantName)) this.tenants.set(tenantName, await this.#newTenant(tenantName));
    const tenant = this.tenants.get(tenantName);
    const threadId = this.dice.id("thread");
    const owner = tenant.staff.ada;
    const body = JSON.stringify([
      { issuer: ISSUER, subject: owner.subject, tenant: tenantName },
      "default",
      threadId,
    ]);
    const names = await (await this.fetch("/names", { method: "POST", body })).json();
    const objects = {
      Thread: { className: "Thread", name: names.name },
      Owner: { className: "Owner", name: names.ownerName },
      Tenant: { className: "Tenant", name: names.tenantName },
    };
    const path = owner.client.threadPath(threadId);
    const story = new Story({ tenant, owner, threadId, path, objects, label: `${tenantName}/${threadId}` });
    this.stories.set(threadId, story);
    return story;
  }

  /** Resolves to `{status, body}`. As a client would, it asks again if a crash has left it with no answer. */
  send(story, { client }, method, path, body, headers) {
    return this.#insist(story, `${method} ${path}`, async () => {
      const response = await client.request(method, path, { body, headers });
      const answer = await response.text();
      if (response.status >= 500) throw new Error(`HTTP ${response.status}: ${answer}`);
      return { status: response.status, body: JSON.parse(answer) };
    });
  }

  /** Resolves to the JSON that each `[person, path]` gets. */
  readAll(story, reads) {
    const body = JSON.stringify(reads.map(([{ client }, path]) => ({ token: client.token, path })));
    return this.#insist(story, `Reading ${reads[0][1]}`, async () => {
      const answers = await (await this.fetch("/reads", { method: "POST", body })).json();
      return answers.map(({ status, text }) => {
        if (status !== 200) throw new Error(`HTTP ${status}: ${text}`);
        return JSON.parse(text);
      });
    });
  }

  /** Calls one of worker.ts's hooks on one of a story's objects. Resolves to `{result}` or `{error}`. */
  hook(story, className, hook, argument) {
    return this.#insist(story, hook, () => this.#callHook(story.objects[className], hook, argument));
  }

  kill() {
    this.kills++;
    this.#restarting = (async () => {
      await this.relay.kill();
      await this.relay.start();
      for (const { objects, msAhead, isClosed } of this.stories.values())
        if (msAhead > 0 && !isClosed) await this.#callHook(objects.Thread, "setClockAhead", msAhead);
    })();
    return this.#restarting;
  }

  note(outcome) {
    this.notes.set(outcome, (this.notes.get(outcome) ?? 0) + 1);
  }

  async close() {
    for (const close of this.#closers.toReversed()) await close();
  }

  async #callHook(object, hook, argument) {
    const body = JSON.stringify({ ...object, hook, argument });
    return (await this.fetch("/hook", { method: "POST", body })).json();
  }

  #insist(story, subject, attempt) {
    return mustBecome(DECISIONS, `An answer to ${subject}`, async () => {
      await this.#restarting;
      return attempt().catch(async (error) => {
        must(DECISIONS, story.mayCrash, `${subject} failed with no crash: ${error.message}`);
        this.note("a request was sent again after a crash");
        await sleep(5);
      });
    });
  }

  async #newTenant(name) {
    const logIn = async (subject, claims) => {
      const token = await sign(this.#key, { sub: subject, org: name, exp: now() + DAY_SECONDS, ...claims });
      return { subject, client: new Client(this.fetch, token) };
    };
    const staff = {};
    for (const [subject, scope] of Object.entries(STAFF)) staff[subject] = await logIn(subject, { scope });
    return {
      name,
      staff,
      approvers: [staff.bob, staff.cy, staff.di],
      /** Those who may decide nothing here, and the code that they are refused with. */
      strangers: {
        "the requester": { ...staff.ada, code: "forbidden" },
        "no scope": { ...staff.eve, code: "forbidden" },
        "a delegate": { ...(await logIn("fay", { scope: "approve", act: { sub: "ada" } })), code: "forbidden" },
        "another tenant": {
          ...(await logIn("bob", { scope: "approve", org: name === "acme" ? "globex" : "acme" })),
          code: "not_found",
        },
      },
      operator: await logIn("auditor", { iss: OPERATORS, scope: "relay:audit" }),
      /** The chain as far as it has been exported and verified. */
      chain: [],
    };
  }

  /** A message that is JSON has it ask about those payments. Anything else, it only acknowledges. */
  async #answerAsAgent(request, response) {
    const input = JSON.parse(await text(request));
    const { approvals } = decodeJwt(request.headers["relay-assertion"]);
    const { threadId, payments = [] } = JSON.parse(
      input.messages.findLast(({ role }) => role === "user").content,
    );
    const { agentRequests } = this.stories.get(threadId);
    agentRequests.push({ resume: input.resume ?? [], approvals });
    const calls = payments.flatMap(({ id, amount }) =>
      call(`call-${id}`, "pay", JSON.stringify(argumentsFor(amount))),
    );
    const asks = payments.map(({ id }) => ({
      id,
      reason: "tool_call",
      toolCallId: `call-${id}`,
      message: CONTENT,
    }));
    const events =
      asks.length > 0 && !input.resume
        ? [started(), ...calls, interrupted(...asks)]
        : run(say(`answer-${agentRequests.length}`, CONTENT));
    events.at(-1).usage = [{ inputTokens: TOKENS_PER_RUN }];
    response.writeHead(200, { "Content-Type": "text/event-stream" }).end(encode(events, input));
  }
}
