import { randomBytes } from "node:crypto";
import { until } from "./client.ts";
import { current } from "./worker.ts";

const HOST = "https://receiver.invalid/";
const receivers = new Map();

// It is never put back, since an outbox may send after its test has ended, and that must not leave the machine.
const realFetch = globalThis.fetch;
globalThis.fetch = (url, init) =>
  String(url).startsWith(HOST)
    ? receivers.get(String(url).replace("/v1/traces", "")).take(init)
    : realFetch(url, init);

export const webhookSecret = (bytes = 32) => `whsec_${randomBytes(bytes).toString("base64")}`;
export const status = (code, headers) => () => new Response(null, { status: code, headers });

/** A webhook's other end. Set `respond` to change how it answers. */
export class Receiver {
  url = HOST + crypto.randomUUID();
  secret = webhookSecret();
  attempts = [];
  delivered = [];

  constructor(respond = status(204)) {
    this.respond = respond;
    receivers.set(this.url, this);
  }

  /** Its entry in `webhooks`. */
  for(...events) {
    return { url: this.url, secret: this.secret, ...(events.length > 0 && { events }) };
  }

  get types() {
    return this.delivered.map(({ type }) => type);
  }

  async take({ body, headers, signal }) {
    const attempt = { body, headers, event: JSON.parse(body), at: Date.now() };
    this.attempts.push(attempt);
    await until(() => this.respond || signal.aborted);
    signal.throwIfAborted();
    const response = await this.respond(attempt);
    if (response.ok) this.delivered.push(attempt.event);
    return response;
  }
}

/** A receiver that answers nothing until it is given a `respond`. */
export const silentReceiver = () => new Receiver(null);

/** An object's undelivered entries, oldest first. */
export async function outboxOf(thread) {
  const [exists] = await thread.sql("SELECT 1 FROM sqlite_master WHERE name = 'outbox'");
  return exists ? thread.sql("SELECT * FROM outbox ORDER BY id").catch(() => []) : [];
}

/** Waits until every entry has failed this often, and returns them. */
export const failed = (thread, failures = 1) =>
  until(async () => {
    const entries = await outboxOf(thread);
    return entries.length > 0 && entries.every((entry) => entry.failures >= failures) && entries;
  });

export const drained = (thread) => until(async () => (await outboxOf(thread)).length === 0);

/** Deploys other settings, which restarts the objects. */
export async function redeploy(changes, ...objects) {
  const { configure } = current.env;
  current.env = { ...current.env, configure: () => ({ ...configure(), ...changes }) };
  for (const object of objects) await object.crash();
}
