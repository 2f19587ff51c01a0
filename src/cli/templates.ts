import { readFileSync } from "node:fs";
import { signingKey, tokenSecret } from "./keys.ts";

export const WORKER = `import { createRelay } from "agui-relay";

interface Env {
  AGENT_URL: string;
  AUTH_ISSUER: string;
  AUTH_AUDIENCE: string;
  AUTH_JWKS_URL: string;
  /** For local tokens. In production, set AUTH_JWKS_URL instead. */
  AUTH_SECRET?: string;
  ALLOWED_ORIGINS: string;
  RELAY_SIGNING_KEY: string;
}

const relay = createRelay((env: Env) => ({
  auth: [
    {
      issuer: env.AUTH_ISSUER,
      audience: env.AUTH_AUDIENCE,
      ...(env.AUTH_SECRET ? { secret: env.AUTH_SECRET } : { jwksUrl: env.AUTH_JWKS_URL }),
    },
  ],
  signingKey: env.RELAY_SIGNING_KEY,
  origins: env.ALLOWED_ORIGINS.split(/[\\s,]+/).filter(Boolean),
  agents: {
    default: {
      url: env.AGENT_URL,
      // Declare frontend tools, writable state, approval rules and the guard's hosts here.
    },
  },
}));

export default relay.worker;
export const { Thread, Owner } = relay;
`;

export const GITIGNORE = ".dev.vars\n.wrangler/\nnode_modules/\n";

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
RELAY_SIGNING_KEY='${signingKey()}'
`;
}
