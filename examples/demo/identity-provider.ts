import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { APPROVER_SCOPE } from "./approval-rules.ts";
import { type Listening, listen } from "./listen.ts";

export const DEMO_AUDIENCE = "agui-relay-demo";
export const OPERATOR_AUDIENCE = "agui-relay-demo-operators";

export interface IdentityProvider extends Listening {
  jwksUrl: string;
}

/** Gives anyone a token for anyone: `GET /token?user=demo&tenant=demo&scope=…&audience=…`. For the demo only. */
export async function startIdentityProvider(): Promise<IdentityProvider> {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  const keySet = JSON.stringify({ keys: [await exportJWK(publicKey)] });

  const server = await listen(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url ?? "/", server.url);
    if (pathname === "/jwks.json") response.writeHead(200, { "Content-Type": "application/json" }).end(keySet);
    else if (pathname !== "/token") response.writeHead(404).end();
    else {
      const claims = {
        org: query.get("tenant") ?? "demo",
        scope: query.get("scope") ?? APPROVER_SCOPE,
        auth_time: Math.floor(Date.now() / 1000),
      };
      const token = await new SignJWT(claims)
        .setProtectedHeader({ alg: "ES256" })
        .setIssuer(server.url)
        .setAudience(query.get("audience") ?? DEMO_AUDIENCE)
        .setSubject(query.get("user") ?? "demo")
        .setExpirationTime("1h")
        .sign(privateKey);
      response.writeHead(200, { "Content-Type": "text/plain" }).end(token);
    }
  });
  return { ...server, jwksUrl: `${server.url}/jwks.json` };
}
