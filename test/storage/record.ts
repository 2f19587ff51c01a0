// npm run storage:record -- <commit>
// Runs that commit's Worker through the scenario, kills it, and saves its storage as a fixture.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { freePort, listen } from "../../examples/demo/listen.ts";
import { Client } from "../support/client.ts";
import { encode } from "../support/events.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, sign } from "../support/tokens.ts";
import { buildCommit } from "./build-commit.ts";
import { readObjects } from "./read-objects.ts";
import { AGENT_OPTIONS, playScenario } from "./scenario.ts";

const CLAIMS = { iss: ISSUER, sub: "recorded-user" };

async function startAgent() {
  const agent = { answers: [], inputs: [] };
  const server = await listen(async (request, response) => {
    const input = await json(request);
    const { events, stalls } = agent.answers.shift();
    agent.inputs.push(input);
    response.writeHead(200, { "Content-Type": "text/event-stream" }).write(encode(events.flat(), input));
    if (!stalls) response.end();
  });
  return { ...agent, ...server };
}

async function playAndKill(bundle, folder) {
  const [agent, port, key] = [await startAgent(), await freePort(), hmac()];
  const variables = {
    AGENT_URL: agent.url,
    AGENT_OPTIONS,
    AUTH_ISSUER: ISSUER,
    AUTH_AUDIENCE: AUDIENCE,
    AUTH_SECRET: key.secret,
    RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
  };
  const relay = fork("test/support/serve-bundle.ts", {
    env: { ...process.env, RELAY_OPTIONS: JSON.stringify({ bundle, port, folder, variables }) },
    detached: true,
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const exited = once(relay, "exit");
  try {
    const [message] = await Promise.race([once(relay, "message"), exited]);
    if (message !== "ready") throw new Error("The Worker did not start.");
    const fetcher = (path, init) => fetch(`http://127.0.0.1:${port}${path}`, init);
    return await playScenario(new Client(fetcher, await sign(key, CLAIMS)), agent);
  } finally {
    if (relay.exitCode === null) process.kill(-relay.pid, "SIGKILL");
    await exited;
    await agent.close();
  }
}

const [, , revision] = process.argv;
if (!revision) {
  console.error("Usage: npm run storage:record -- <commit>");
  process.exit(2);
}
const commit = String(execFileSync("git", ["rev-parse", "--short=7", `${revision}^{commit}`])).trim();
const folder = mkdtempSync(join(tmpdir(), "agui-relay-record-"));
try {
  const storage = join(folder, "storage");
  const seen = await playAndKill(buildCommit(commit, folder), storage);
  const fixture = { commit, killedAt: Date.now(), claims: CLAIMS, agent: AGENT_OPTIONS, ...seen };
  const bytes = gzipSync(JSON.stringify({ ...fixture, objects: readObjects(storage) }), { level: 9 });
  const path = `test/storage/fixtures/${commit}.json.gz`;
  writeFileSync(path, bytes);
  console.log(`Wrote ${path} (${Math.ceil(bytes.length / 1024)} KiB)`);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
