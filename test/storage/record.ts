// Runs that commit's Worker through the scenario, kills it, and saves its storage as a fixture.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { listen } from "../../examples/demo/listen.ts";
import { Client } from "../support/client.ts";
import { scratchFolder, startCommand } from "../support/command.ts";
import { encode } from "../support/events.ts";
import { relayProcess } from "../support/relay-process.ts";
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

async function record(bundle) {
  const [agent, key] = [await startAgent(), hmac()];
  const relay = await relayProcess(bundle, async () => ({
    AGENT_URL: agent.url,
    AGENT_OPTIONS,
    AUTH_ISSUER: ISSUER,
    AUTH_AUDIENCE: AUDIENCE,
    AUTH_SECRET: key.secret,
    RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
  }));
  try {
    await relay.start();
    const client = new Client((path, init) => fetch(relay.url + path, init), await sign(key, CLAIMS));
    const seen = await playScenario(client, agent);
    await relay.kill();
    return { killedAt: Date.now(), ...seen, objects: readObjects(relay.folder) };
  } finally {
    await relay.close();
    await agent.close();
  }
}

const { positionals, fail } = startCommand("npm run storage:record -- <commit>", { allowPositionals: true });
if (positionals.length !== 1) fail("Name one commit.");
const parsed = spawnSync("git", ["rev-parse", "--short=7", `${positionals[0]}^{commit}`], { encoding: "utf8" });
if (parsed.status !== 0) fail(`This checkout has no commit ${positionals[0]}.`);
const commit = parsed.stdout.trim();
const fixture = {
  commit,
  claims: CLAIMS,
  agent: AGENT_OPTIONS,
  ...(await record(buildCommit(commit, scratchFolder("record")))),
};
const bytes = gzipSync(JSON.stringify(fixture), { level: 9 });
const path = `test/storage/fixtures/${commit}.json.gz`;
writeFileSync(path, bytes);
console.log(`Wrote ${path} (${Math.ceil(bytes.length / 1024)} KiB)`);
