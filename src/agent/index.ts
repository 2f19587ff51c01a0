import { createLocalJWKSet, createRemoteJWKSet, type JSONWebKeySet, jwtVerify } from "jose";
import { digest, digestJson } from "../base/digest.ts";
import {
  ASSERTION_SECONDS,
  ASSERTION_TYPE,
  type AssertionClaims,
  assertionClaimsSchema,
} from "../protocol/assertion.ts";

export type { ApprovalClaim, AssertionClaims } from "../protocol/assertion.ts";

const CLOCK_SKEW_SECONDS = 30;

export interface VerifierOptions {
  /** The URL of the relay's `/.well-known/jwks.json`, or that document itself. */
  keys: string | URL | JSONWebKeySet;
  /** `agui-relay:agent:<key>`, unless the agent's `audience` is configured. */
  audience: string;
  /** The relay's `issuer`. */
  issuer?: string;
}

export interface Assertion {
  claims: AssertionClaims;
  /** Whether the user approved this tool with exactly these arguments. Each approval answers true once. */
  takeApproval(call: { tool: string; arguments: unknown; toolCallId?: string }): Promise<boolean>;
}

/** Checks a request's `Relay-Assertion` header against its body, as received. Rejects if anything is off. */
export type Verifier = (
  header: string | null | undefined,
  body: string | Uint8Array<ArrayBuffer>,
) => Promise<Assertion>;

/** For agents: proves that a request came from the relay, for whom, and with which approvals. */
export function createVerifier({ keys, audience, issuer = "agui-relay" }: VerifierOptions): Verifier {
  if (!audience) throw new TypeError('createVerifier needs an audience, such as "agui-relay:agent:support".');
  const keySet =
    typeof keys === "string" || keys instanceof URL
      ? createRemoteJWKSet(new URL(keys))
      : createLocalJWKSet(keys);
  const seen = new Map<string, number>();

  return async (header, body) => {
    if (!header) throw new Error("The request has no Relay-Assertion header.");
    const { payload } = await jwtVerify(header, keySet, {
      issuer,
      audience,
      algorithms: ["ES256"],
      typ: ASSERTION_TYPE,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    const claims = assertionClaimsSchema.parse(payload);
    if (claims.body_sha256 !== (await digest(body)))
      throw new Error("The assertion was made for another body.");
    refuseReplay(seen, claims.jti);
    return withApprovals(claims);
  };
}

/** Holds within one process. An agent with several should record `jti` beside its own side effects. */
function refuseReplay(seen: Map<string, number>, jti: string): void {
  for (const [id, forgetAt] of seen) {
    if (forgetAt > Date.now()) break;
    seen.delete(id);
  }
  if (seen.has(jti)) throw new Error("The assertion has been used before.");
  seen.set(jti, Date.now() + (ASSERTION_SECONDS + 2 * CLOCK_SKEW_SECONDS) * 1000);
}

function withApprovals(claims: AssertionClaims): Assertion {
  const unspent = new Set(claims.approvals);
  return {
    claims,
    async takeApproval({ tool, arguments: given, toolCallId }): Promise<boolean> {
      const hash = await digestJson(given);
      const approval = [...unspent].find(
        (claim) =>
          claim.tool === tool &&
          claim.arguments_sha256 === hash &&
          (toolCallId === undefined || claim.tool_call === toolCallId),
      );
      return approval !== undefined && unspent.delete(approval);
    },
  };
}
