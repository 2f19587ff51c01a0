import { SignJWT } from "jose";
import { onTestFinished } from "vitest";
import { DEMO_AUDIENCE } from "../../examples/demo/identity-provider.ts";
import { RelayAgent } from "../../src/client/index.ts";
import { Sender } from "../../src/client/sender/index.ts";
import { Client, until } from "./client.ts";
import { agentHandler } from "./deployment.ts";
import { run, say, user } from "./events.ts";
import { rentRelay } from "./shared-relay.ts";

export const TRANSPORTS = ["sse", "websocket"];

/** The bundle before a scripted agent, with tokens of any lifetime and login time. */
export async function deployWithAgent(script, variables = {}) {
  const { handle, inputs } = agentHandler(script);
  const { relay, issuer, privateKey, tenant } = await rentRelay(handle, variables);
  const mint = ({ subject = "demo", seconds = 3600, loginAge = 0, scope } = {}) => {
    const now = Math.floor(Date.now() / 1000);
    return new SignJWT({ org: tenant, auth_time: now - loginAge, scope })
      .setProtectedHeader({ alg: "ES256" })
      .setIssuer(issuer)
      .setAudience(DEMO_AUDIENCE)
      .setSubject(subject)
      .setExpirationTime(now + seconds)
      .sign(privateKey);
  };
  const url = `${relay.url}/v1/agents/default`;
  return {
    origin: relay.url,
    url,
    inputs,
    mint,
    client: async (subject) =>
      new Client((path, init) => fetch(new URL(path, relay.url), init), await mint({ subject })),
    device: (options) =>
      new RelayAgent({ url, threadId: "t", token: () => mint(), minDelayMs: 5, maxDelayMs: 50, ...options }),
  };
}

const senders = new WeakMap();

/** The device's one `Sender`, with a listener for as long as the test lasts. */
export function sender(agent) {
  if (!senders.has(agent)) {
    senders.set(agent, new Sender(agent));
    onTestFinished(senders.get(agent).subscribe(() => {}));
  }
  return senders.get(agent);
}

export function turn(agent, id, parameters) {
  agent.addMessage(user(id));
  return agent.runAgent(parameters);
}

/** The events that reach an agent's subscribers, which is to say that pass its verifier. */
export function record(agent) {
  const events = [];
  agent.subscribe({ onEvent: ({ event }) => void events.push(event) });
  return events;
}

/** An agent that a test plays by hand: `next()` is its next request, with `send` and `end`. */
export function puppet() {
  const requests = [];
  return {
    script(input, send, response) {
      const end = (...events) => {
        send(...events);
        response.end();
      };
      requests.push({ input, send, end });
    },
    next: () => until(() => requests.shift()),
  };
}

/** Answers the last message, and numbers its replies. */
export function echo() {
  let count = 0;
  return ({ messages }, send, response) => {
    send(run(say(`a${++count}`, `After ${messages.at(-1).id}.`)));
    response.end();
  };
}

export const ids = (agent) => agent.messages.map(({ id }) => id);
