import { readFileSync } from "node:fs";
import { signingKey, tokenSecret } from "./keys.ts";

export const WORKER = `import { configFromVariables, createRelay } from "agui-relay";

// The variables describe one agent and one identity provider: see node_modules/agui-relay/docs/configuration.md.
const relay = createRelay((env) => ({
  ...configFromVariables(env),
  // Keys given here replace theirs: agents, auth, beforeRun, onAudit and the rest.
}));

export default relay.worker;
export const { Thread, Owner, Tenant } = relay;
`;

export const GITIGNORE = ".dev.vars*\n*.key\n.wrangler/\nnode_modules/\n";

/** The package's own, so that the two cannot drift apart. It is found by the package's name, from source or build. */
export function wranglerToml(): string {
  return readFileSync(new URL("wrangler.toml", import.meta.resolve("agui-relay/package.json")), "utf8");
}

export function localVariables(agentUrl: string): string {
  return `# For wrangler dev only. Keep it out of version control.
AGENT_URL=${agentUrl}
AUTH_ISSUER=local-development
AUTH_AUDIENCE=agui-relay
AUTH_SECRET=${tokenSecret()}
# Blank, so that the deployed value in wrangler.toml does not compete with AUTH_SECRET.
AUTH_JWKS_URL=
RELAY_SIGNING_KEY='${signingKey()}'
`;
}
