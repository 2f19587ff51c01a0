import { connect } from "cloudflare:sockets";
import { createRelay } from "../../../src/index.ts";
import prompt from "./prompt.txt";

const audience = "chat";
const keysOf = (host) => ({ issuer: `https://${host}.invalid`, jwksUrl: `https://${host}.invalid/keys` });

const relay = createRelay((env) => ({
  edition: 2,
  jurisdiction: "eu",
  signingKey: env.RELAY_SIGNING_KEY,
  origins: ["https://app.invalid"],
  auth: [
    { ...keysOf("id"), id: "customers", audience, tenantClaim: "org", typ: "at+jwt" },
    // Only its keys tell it from the first.
    {
      ...keysOf("staff"),
      issuer: "https://id.invalid",
      id: "staff",
      audience,
      tenantClaim: "org",
      typ: "at+jwt",
      actsFor: "customers",
    },
    {
      ...keysOf("auth0"),
      id: "auth0",
      audience,
      identify: (claims) => ({ tenant: claims.org_id, scopes: claims.permissions ?? [] }),
    },
    { ...keysOf("groups"), id: "groups", audience, identify: (claims) => ({ scopes: claims.groups ?? [] }) },
    { ...keysOf("cognito"), id: "cognito", require: { token_use: "access" }, algorithms: ["RS256"] },
    { ...keysOf("access"), id: "access", authorizedParties: ["app"], header: "Cf-Access-Jwt-Assertion" },
    { issuer: "cookie", audience, secret: env.SESSION_SECRET.trim(), cookie: "session" },
    { issuer: "inline", audience, jwks: { keys: [{ kty: "EC", crv: "P-256", x: "x", y: "y" }] } },
  ],
  agents: {
    bank: {
      url: env.AGENT_URL,
      context: [{ description: "Style", value: prompt.trim() }],
      tools: [{ name: "share_location", description: "Shares it." }],
      approvals: [
        { tool: "pay", scopes: ["pay"], maxAuthAgeSeconds: 300 },
        {
          tool: "pay",
          unless: ({ amount }, { claims }) => amount <= (claims.limit ?? 100),
          approvers: { count: 2, scopes: ["manage"] },
        },
        { tool: "share_location" },
      ],
    },
    help: { service: env.HELP, scopes: ["help"] },
    flat: { url: "https://flat.invalid/", dialect: "flat", approvals: [{ tool: "pay" }] },
  },
  telemetry: { url: "https://collector.invalid" },
  async beforeRun({ subject, claims }) {
    if (await env.BLOCKED.get(subject)) return "Blocked.";
    if (claims.check === "binding") return (await env.PLANS.fetch("https://plans.invalid/")).ok;
    if (claims.check?.port)
      return (await connect(claims.check).readable.getReader().read()).value !== undefined;
    return claims.check ? (await fetch(claims.check)).ok : true;
  },
}));

export default {
  fetch(request, env, ctx) {
    const url = request.url.replace("/chat/", "/");
    return url === request.url
      ? new Response("The bank's own page.")
      : relay.worker.fetch(new Request(url, request), env, ctx);
  },
};
export const { Thread, Owner, Tenant } = relay;
