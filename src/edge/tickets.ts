import { createLocalJWKSet, errors, jwtVerify, SignJWT } from "jose";
import { z } from "zod";
import { seal, unseal } from "../base/seal.ts";
import type { Caller } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import { signingKeys } from "../upstream/signing-keys.ts";
import type { Ticket } from "../wire/threads.ts";
import { unauthenticated } from "./identity.ts";
import type { ThreadRef } from "./services/session.ts";

// Its own type and audience keep a ticket from passing as an assertion, or the reverse.
const TICKET_TYPE = "relay-ticket+jwt";
const TICKET_AUDIENCE = "agui-relay:ticket";

const claimsSchema = z.object({
  sub: z.string(),
  idp: z.string(),
  tenant: z.string().optional(),
  scopes: z.array(z.string()),
  agent: z.string(),
  thread: z.string(),
  /** The expiry of the token that asked for the ticket. The stream ends then. */
  token_exp: z.number(),
});

interface RedeemedTicket extends ThreadRef {
  caller: Caller;
}

/**
 * A short-lived right to read one thread's events, for clients that cannot set a header. URLs end up in logs,
 * so the claims that name the user are encrypted.
 */
export async function issueTicket(caller: Caller, thread: ThreadRef, config: Config): Promise<Ticket> {
  const { privateKey, kid } = await signingKeys(config);
  const expiry = Math.min(caller.expiresAt, Math.floor(Date.now() / 1000) + config.limits.ticketSeconds);
  const claims: z.input<typeof claimsSchema> = {
    sub: caller.subject,
    idp: caller.issuer,
    tenant: caller.tenant,
    scopes: config.agents.get(thread.agent)?.scopes ?? [],
    agent: thread.agent,
    thread: thread.threadId,
    token_exp: caller.expiresAt,
  };
  const ticket = await new SignJWT({ sealed: await seal(claims, secretPart(config, 0), "ticket") })
    .setProtectedHeader({ alg: "ES256", typ: TICKET_TYPE, kid })
    .setIssuer(config.issuer)
    .setAudience(TICKET_AUDIENCE)
    .setExpirationTime(expiry)
    .sign(privateKey);
  return { ticket, expiresAt: new Date(expiry * 1000).toISOString() };
}

export async function redeemTicket(ticket: string, config: Config): Promise<RedeemedTicket> {
  const { publicKeys } = await signingKeys(config);
  try {
    const { payload, protectedHeader } = await jwtVerify(ticket, createLocalJWKSet({ keys: publicKeys }), {
      issuer: config.issuer,
      audience: TICKET_AUDIENCE,
      algorithms: ["ES256"],
      typ: TICKET_TYPE,
      requiredClaims: ["exp"],
    });
    const signer = publicKeys.findIndex(({ kid }) => kid === protectedHeader.kid);
    // Those of a3a7673, which outlive a deploy by `ticketSeconds`, are not sealed.
    const claims =
      typeof payload.sealed === "string"
        ? await unseal(payload.sealed, secretPart(config, signer), "ticket")
        : payload;
    const { sub, idp, tenant, scopes, agent, thread, token_exp } = claimsSchema.parse(claims);
    return {
      caller: { issuer: idp, tenant, subject: sub, scopes, expiresAt: token_exp, claims: {} },
      agent,
      threadId: thread,
    };
  } catch (error) {
    throw error instanceof errors.JWTExpired
      ? unauthenticated("The ticket has expired. Ask for a new one.", "token_expired")
      : unauthenticated("?ticket is not a ticket from POST …/tickets. A JWT is never accepted in a URL.");
  }
}

function secretPart({ signingKey }: Config, index: number): string {
  const d = signingKey[index]?.d;
  if (!d) throw new Error("The key is listed without its private part.");
  return d;
}
