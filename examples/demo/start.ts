import { dirname, resolve } from "node:path";
import { isObject, parseJson } from "../../src/base/json.ts";
import { DEMO_AGENT_OPTIONS, startDemoAgent } from "./agent.ts";
import { MANAGER_SCOPE } from "./approval-rules.ts";
import { startConsole } from "./console-server.ts";
import { DEMO_AUDIENCE, OPERATOR_AUDIENCE, startIdentityProvider } from "./identity-provider.ts";
import { freePort, isFree } from "./listen.ts";
import { startWrangler, untilHealthy } from "./wrangler.ts";

const USUAL_PORT = 8787;
const PASSED_ON = ["AGENT_AUTHORIZATION", "LIMITS", "PLAIN_TEXT"];

function fail(message: string): never {
  console.error(message);
  process.exit(1);
}

/** The demo agent keeps its settings under those that are given, so that trying one does not drop its approval rules. */
function demoOptions(given: string): string {
  const options = parseJson(given.trim() || "{}");
  // Anything else goes on as it is, for the relay to say what is wrong with it.
  return isObject(options) ? JSON.stringify({ ...DEMO_AGENT_OPTIONS, ...options }) : given;
}

const { PORT, AGENT_URL, AGENT_OPTIONS = "", ALLOWED_ORIGINS } = process.env;
const port = PORT && PORT !== "0" ? Number(PORT) : await freePort(PORT ? undefined : USUAL_PORT);
if (!(await isFree(port))) fail(`PORT=${PORT} is in use or is not a port. Choose another.`);
const relayUrl = `http://127.0.0.1:${port}`;

const identity = await startIdentityProvider();
const agentUrl = AGENT_URL || (await startDemoAgent(relayUrl)).url;
const webConsole = await startConsole(relayUrl, identity.url, () => wrangler.restart());

const variables = {
  AGENT_URL: agentUrl,
  AGENT_OPTIONS: AGENT_URL ? AGENT_OPTIONS : demoOptions(AGENT_OPTIONS),
  ALLOWED_ORIGINS: [webConsole.url, ALLOWED_ORIGINS].filter(Boolean).join(","),
  AUTH_ISSUER: identity.url,
  AUTH_AUDIENCE: DEMO_AUDIENCE,
  AUTH_JWKS_URL: identity.jwksUrl,
  AUTH_TENANT_CLAIM: "org",
  OPERATOR_AUTH: JSON.stringify({ audience: OPERATOR_AUDIENCE, jwksUrl: identity.jwksUrl, tenantClaim: "org" }),
  ...Object.fromEntries(PASSED_ON.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []))),
};

let exitCode: number | undefined;
const wrangler = startWrangler(port, variables, (code) => process.exit(exitCode ?? code ?? 1));
function stop(code: number): void {
  exitCode ??= code;
  wrangler.stop();
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop(0));

/** The launcher fetches a Node when the shell's is too old, and then `doctor` needs that one too. */
const fetchedNodeLine = process.execPath.startsWith(resolve(".node"))
  ? `  export PATH="${dirname(process.execPath)}:$PATH"\n`
  : "";

function instructions(): string {
  const authorization = `-H "Authorization: Bearer $(curl -s ${identity.url}/token)"`;
  const signedIn = (query: string): string =>
    `-H "Authorization: Bearer $(curl -s '${identity.url}/token?${query}')"`;
  // The rest of the URL may hold a secret.
  const { origin, pathname } = new URL(agentUrl);
  const input = {
    threadId: "demo",
    runId: "run-1",
    messages: [{ id: "m1", role: "user", content: "What is my balance?" }],
  };
  return `
Open the console: ${webConsole.url}

agui-relay is running at ${relayUrl}
  agent   ${AGENT_URL ? origin : "the scripted demo (set AGENT_URL to front your own)"}
  tokens  ${identity.url}/token?user=demo

Stream a run:

  curl -sSN ${relayUrl}/v1/agents/default ${authorization} -H 'Content-Type: application/json' -d '${JSON.stringify(input)}'

Reconnect, during the run or after it. Add -H 'Last-Event-ID: <an id you saw>' to get only what follows it:

  curl -sSN ${relayUrl}/v1/agents/default/threads/demo/events ${authorization}

List what waits for a manager, and export the receipts as an operator:

  curl -sS ${relayUrl}/v1/approvals ${signedIn(`user=manager&scope=${MANAGER_SCOPE}`)}
  curl -sS ${relayUrl}/v1/tenant/receipts ${signedIn(`user=auditor&scope=relay:audit&audience=${OPERATOR_AUDIENCE}`)}

Check the agent, or the relay and the agent together:

${fetchedNodeLine}  npx agui-relay doctor '${origin}${pathname}' --key '${wrangler.envFile}'
  curl -s ${identity.url}/token | npx agui-relay doctor ${relayUrl} --token -

For another turn, change runId and the message's id${AGENT_URL ? "" : '. Say "pay it" to be asked for an approval, or "pay 20,000" to need a manager too'}.
Ctrl-C stops everything.
`;
}

try {
  await Promise.all([untilHealthy(relayUrl), webConsole.build()]);
  console.log(instructions());
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  stop(1);
}
