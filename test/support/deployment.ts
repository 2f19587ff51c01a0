import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { inject, onTestFinished } from "vitest";
import { DEMO_AUDIENCE, startIdentityProvider } from "../../examples/demo/identity-provider.ts";
import { freePort, listen } from "../../examples/demo/listen.ts";
import { Client } from "./client.ts";
import { encode } from "./events.ts";
import { keyPair } from "./tokens.ts";

/** An agent over real HTTP. `script` gets the input, a way to send events, and the response. */
export async function httpAgent(script) {
  const inputs = [];
  const server = await listen(async (request, response) => {
    const input = JSON.parse(await text(request));
    inputs.push(input);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    await script(input, (...events) => response.write(encode(events.flat(), input)), response);
  });
  onTestFinished(server.close);
  return { ...server, inputs };
}

/** The deployable bundle on workerd, with storage on disk. It ends with the test. */
export async function deploy(variablesFor, { agentScript } = {}) {
  const identity = await startIdentityProvider();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const folder = mkdtempSync(join(tmpdir(), "agui-relay-state-"));
  const variables = {
    AUTH_ISSUER: identity.url,
    AUTH_AUDIENCE: DEMO_AUDIENCE,
    AUTH_JWKS_URL: identity.jwksUrl,
    RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
    ...(await variablesFor(url)),
  };
  let child = null;
  const relay = {
    url,
    identity,
    log: "",
    async start() {
      const RELAY_OPTIONS = JSON.stringify({ bundle: inject("bundle"), port, folder, variables, agentScript });
      child = fork("test/support/serve-bundle.ts", {
        env: { ...process.env, RELAY_OPTIONS },
        execArgv: [],
        detached: true,
        silent: true,
      });
      for (const output of [child.stdout, child.stderr]) {
        output.on("data", (chunk) => {
          relay.log += chunk;
        });
      }
      const [message] = await Promise.race([once(child, "message"), once(child, "exit")]);
      if (message !== "ready") throw new Error(relay.log);
    },
    async kill() {
      if (child.exitCode !== null || child.signalCode) return;
      process.kill(-child.pid, "SIGKILL");
      await once(child, "close");
    },
    async login(query = "") {
      const token = await (await fetch(`${identity.url}/token?${query}`)).text();
      return new Client((path, init) => fetch(new URL(path, url), { duplex: "half", ...init }), token);
    },
  };
  onTestFinished(async () => {
    await relay.kill();
    await identity.close();
    rmSync(folder, { recursive: true, force: true });
  });
  await relay.start();
  return relay;
}
