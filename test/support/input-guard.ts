import { env } from "cloudflare:workers";
import { expect } from "vitest";
import { hexDigest } from "../../src/base/digest.ts";
import { AUTH } from "./approvers.ts";
import { until } from "./client.ts";
import { call, run, user } from "./events.ts";
import { drained, Receiver } from "./receiver.ts";
import { inspector, ownerObject, ownerOf, startRelay, tenantObject, threadObject } from "./relay.ts";

export const CARD = "4111 1111 1111 1111";
export const OTHER_CARD = "5555 5555 5555 4444";
export const HIDDEN = "‹redacted-card›";
export const REJECT = { input: { action: "reject" } };

/** The settings that make a relay write to everything that it can write to, and a look at all of that. */
export function everywhere() {
  const [webhook, collector] = [new Receiver(), new Receiver()];
  const written = async ({ agent, audit, client }) => {
    const { issuer, tenant, subject } = ownerOf(client);
    const alerts = inspector(() =>
      env.THREADS.getByName(hexDigest(JSON.stringify(["alerts", issuer, tenant, subject]))),
    );
    const objects = [await threadObject(client), await ownerObject(client), tenantObject(client), alerts];
    const tables = await Promise.all(objects.map((object) => object.dumpAll()));
    await drained(objects[0]);
    const ended = audit.filter(({ type, suggestion }) => type === "run" && !suggestion);
    await until(() => ended.length === 0 || collector.attempts.length > 0);
    return [...tables, JSON.stringify([agent.requests, audit, webhook.attempts, collector.attempts])].join(
      "\n",
    );
  };
  return {
    config: { webhooks: [webhook.for()], telemetry: { url: collector.url } },
    written,
    async expectNoCard(relay) {
      expect(await written(relay)).not.toMatch(/4111\D{0,3}1111|5555\D{0,3}5555/);
    },
  };
}

/** A relay with `guard.input`, which keeps originals as by default. */
export async function guarded({ agent, ...config } = {}) {
  const { config: outlets, written, expectNoCard } = everywhere();
  const relay = await startRelay({
    auth: AUTH,
    claims: { org: crypto.randomUUID() },
    agent: { guard: { input: {} }, keepOriginals: true, ...agent },
    ...outlets,
    ...config,
  });
  return { ...relay, written: () => written(relay), expectNoCard: () => expectNoCard(relay) };
}

export const contents = (messages) => messages.map(({ content }) => content);

const PICK = { name: "pick", description: "Picks." };
export const result = (content, extra) => ({ id: "r", role: "tool", toolCallId: "c", content, ...extra });
export const rewind = (rewindTo) => ({ forwardedProps: { relay: { rewindTo } } });

export async function send(stock, message, parameters) {
  stock.addMessage(message);
  await stock.runAgent(parameters);
}

/** A thread whose agent has called the app's tool. */
export async function called(agent) {
  const relay = await guarded({ agent: { tools: [PICK], ...agent } });
  relay.agent.reply(run(call("c", "pick", "{}")));
  const stock = relay.client.httpAgent();
  await send(stock, user("u"), { tools: [PICK] });
  return { ...relay, stock };
}
