// Runs the app against a local relay and a scripted agent. A copy of the app needs nothing in this folder.
import { startDemoAgent } from "../../demo/agent.ts";
import { DEMO_AUDIENCE, startIdentityProvider } from "../../demo/identity-provider.ts";
import { freePort } from "../../demo/listen.ts";
import { startWrangler, untilHealthy } from "../../demo/wrangler.ts";
import { copilotScene } from "./scenes.ts";
import { agentOptions, buildApp, serveApp } from "./site.ts";

buildApp();
const port = await freePort();
const relayUrl = `http://127.0.0.1:${port}`;
const identity = await startIdentityProvider();
const agent = await startDemoAgent(relayUrl, undefined, copilotScene);
const site = await serveApp(
  () => ({ runtimeUrl: `${relayUrl}/copilotkit` }),
  (scope) => `${identity.url}/token?${new URLSearchParams({ scope })}`,
);
const variables = {
  AGENT_URL: agent.url,
  AGENT_OPTIONS: JSON.stringify(agentOptions),
  ALLOWED_ORIGINS: site.url,
  AUTH_ISSUER: identity.url,
  AUTH_AUDIENCE: DEMO_AUDIENCE,
  AUTH_JWKS_URL: identity.jwksUrl,
};
let isStopping = false;
const wrangler = startWrangler(port, variables, () => process.exit(isStopping ? 0 : 1));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "exit"]) {
  process.on(signal, () => {
    isStopping = true;
    wrangler.stop();
  });
}

await untilHealthy(relayUrl);
console.log(`Open ${site.url}. Ctrl-C stops everything.`);
