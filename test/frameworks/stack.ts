import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { inject } from "vitest";
import { DEMO_AUDIENCE, startIdentityProvider } from "../../examples/demo/identity-provider.ts";
import { freePort } from "../../examples/demo/listen.ts";
import { Client } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { relayProcess } from "../support/relay-process.ts";
import { relayKeyPair } from "../support/tokens.ts";
import { agentEnvironment } from "./environment.ts";
import { exampleFolder, exampleOptions, FRAMEWORKS } from "./frameworks.ts";
import { install } from "./install.ts";
import { startModel } from "./model/server.ts";
import { startWiretap } from "./wiretap.ts";

const START_MS = 180_000;

/**
 * The mock model, one example agent and the relay's bundle, each on loopback. `onClose` is given what ends them.
 * `adapter` names a module of this folder that adapts the example, `env` adds to the agent's variables, and `options` to its relay.json.
 */
export async function startStack(key, onClose, { adapter, env, options } = {}) {
  const own = (part) => {
    onClose(part.close);
    return part;
  };
  const port = String(await freePort());
  const command = await install(key, port, adapter);
  const agentUrl = `http://127.0.0.1:${port}`;
  const model = own(await startModel());
  const identity = own(await startIdentityProvider());
  const { key: relayKey, privateJwk } = await relayKeyPair();
  const wire = own(await startWiretap(agentUrl, relayKey));
  const agentOptions = (added) => JSON.stringify({ ...exampleOptions(key), ...added });
  const variables = {
    EDITION: "2",
    AUTH_ISSUER: identity.url,
    AUTH_AUDIENCE: DEMO_AUDIENCE,
    AUTH_JWKS_URL: identity.jwksUrl,
    RELAY_SIGNING_KEY: JSON.stringify(privateJwk),
    AGENT_URL: wire.url + (FRAMEWORKS[key].path ?? "/"),
    AGENT_OPTIONS: agentOptions(options),
  };
  const relay = own(await relayProcess(inject("bundle"), () => variables));
  const addresses = { port, modelUrl: model.url, relayUrl: relay.url };
  const agent = own(agentProcess(key, command, agentUrl + (FRAMEWORKS[key].path ?? "/"), addresses, env));
  const [strangerStatus] = await Promise.all([agent.start(), relay.start()]);

  async function login(user, scope) {
    const token = await (await fetch(`${identity.url}/token?${new URLSearchParams({ user, scope })}`)).text();
    return new Client((path, init) => fetch(new URL(path, relay.url), init), token);
  }
  /** Restarts the relay, if these `options` are not the ones that it has. */
  async function configure(added) {
    if (variables.AGENT_OPTIONS === agentOptions(added)) return;
    variables.AGENT_OPTIONS = agentOptions(added);
    await relay.kill();
    await relay.start();
  }
  return { model, wire, agent, relay, login, configure, strangerStatus, agentUrl, privateJwk };
}

function agentProcess(key, [command, ...args], url, addresses, extraEnv) {
  const home = scratchFolder("agent");
  const env = { ...agentEnvironment({ home, ...addresses }), ...extraEnv };
  let child = null;
  const isRunning = () => child?.exitCode === null && !child.signalCode;
  const agent = {
    output: "",
    /** Waits for the agent to listen, and gives the status of a request with no assertion. */
    async start() {
      // In a process group of its own, since some agents start others.
      child = spawn(command, args, { cwd: exampleFolder(key), env, detached: true });
      for (const output of [child.stdout, child.stderr]) output.on("data", (chunk) => (agent.output += chunk));
      for (
        const deadline = Date.now() + START_MS;
        isRunning() && Date.now() < deadline;
        await setTimeout(200)
      ) {
        const response = await fetch(url, { method: "POST", body: "{}" }).catch(() => {});
        if (response) return response.status;
      }
      throw new Error(`The agent did not start:\n${agent.output}`);
    },
    async kill() {
      if (!isRunning()) return;
      process.kill(-child.pid, "SIGKILL");
      await once(child, "exit");
    },
    async close() {
      await agent.kill();
      rmSync(home, { recursive: true, force: true, maxRetries: 3 });
    },
  };
  return agent;
}
