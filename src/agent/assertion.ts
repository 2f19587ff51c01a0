import type { JWTVerifyGetKey } from "jose";
import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  errors,
  type JSONWebKeySet,
  jwtVerify,
} from "jose";
import { ZodError, type ZodType } from "zod";
import {
  ASSERTION_TYPE,
  type AssertionClaims,
  assertionClaimsSchema,
  REJOIN_ASSERTION_TYPE,
  type RejoinClaims,
  rejoinClaimsSchema,
} from "../protocol/assertion.ts";
import { digest } from "./digest.ts";
import { Refusal } from "./refusal.ts";
import { checkedStore, memoryStore, type ReplayStore } from "./replay.ts";

const CLOCK_SKEW_SECONDS = 30;
/** Anyone can send an unknown key id, so that alone must not cause a fetch each time. */
const KEYS_COOLDOWN_MS = 1000;

export const EXPIRED = "The assertion has expired. If it is new, check the agent's clock.";

export interface VerifierOptions {
  /** The URL of the relay's `/.well-known/jwks.json`, or that document itself, parsed or as text. */
  keys: string | URL | JSONWebKeySet;
  /** `agui-relay:agent:<key>`, unless the agent's `audience` is configured. */
  audience: string;
  /** The relay's `issuer`. Default: `"agui-relay"`. */
  issuer?: string;
  /** Where used assertions are recorded. The default holds within one process. */
  replayStore?: ReplayStore;
  /** Told why an approval did not match, or `relayAgent` refused a request. Default: `console.warn`. */
  log?: (message: string) => void;
}

/** An assertion whose header is good, and whose body has yet to be checked. */
export interface Signed<Claims = AssertionClaims> {
  claims: Claims;
  secondsLeft(): number;
}

/** Checks an assertion in two steps, so that a stranger's body need never be read. */
export class AssertionChecker {
  readonly #keys: JWTVerifyGetKey;
  readonly #audience: string;
  readonly #issuer: string;
  readonly #isNew: (jti: string, seconds: number) => boolean | Promise<boolean>;

  constructor({ keys, audience, issuer = "agui-relay", replayStore }: VerifierOptions) {
    if (!audience) throw new TypeError('The kit needs an audience, such as "agui-relay:agent:default".');
    this.#keys = keySet(keys);
    this.#audience = audience;
    this.#issuer = issuer;
    this.#isNew = replayStore ? checkedStore(replayStore) : memoryStore();
  }

  /** Rejects with jose's own errors, which `explain` puts into words. */
  checkHeader(header: string | null | undefined): Promise<Signed> {
    return this.#verify(header, ASSERTION_TYPE, assertionClaimsSchema);
  }

  /** Uses the assertion up, if it was made for this body. */
  async checkBody(signed: Signed, body: string | Uint8Array<ArrayBuffer>): Promise<void> {
    if (signed.claims.body_sha256 !== (await digest(body)))
      throw new Refusal("The assertion was made for another body.");
    await this.#useUp(signed);
  }

  /** Checks the assertion of a GET or DELETE, and uses it up. Rejects as `checkHeader` does. */
  async checkRejoin(header: string | null, method: string, runId: string): Promise<RejoinClaims> {
    const signed = await this.#verify(header, REJOIN_ASSERTION_TYPE, rejoinClaimsSchema);
    if (signed.claims.htm !== method) throw new Refusal("The assertion was made for another method.");
    if (signed.claims.run !== runId) throw new Refusal("The assertion was made for another run.");
    await this.#useUp(signed);
    return signed.claims;
  }

  async #verify<Claims>(
    header: string | null | undefined,
    typ: string,
    schema: ZodType<Claims>,
  ): Promise<Signed<Claims>> {
    if (!header) throw new Refusal("The request has no Relay-Assertion header.");
    const { payload } = await jwtVerify(header, this.#keys, {
      issuer: this.#issuer,
      audience: this.#audience,
      algorithms: ["ES256"],
      typ,
      requiredClaims: ["exp"],
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    return {
      claims: schema.parse(payload),
      secondsLeft: () => Number(payload.exp) + CLOCK_SKEW_SECONDS - Date.now() / 1000,
    };
  }

  async #useUp({ claims, secondsLeft }: Signed<{ jti: string }>): Promise<void> {
    // Otherwise a replay could send its body slowly, until the store had forgotten the first use.
    if (secondsLeft() <= 0) throw new Refusal(EXPIRED);
    // The margin is for the other processes that share the store, whose clocks may be behind.
    if (!(await this.#isNew(claims.jti, Math.ceil(secondsLeft()) + CLOCK_SKEW_SECONDS)))
      throw new Refusal("The assertion has been used before.");
  }

  /** What to answer when `checkHeader` has rejected. */
  explain(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (error instanceof errors.JWTExpired) return new Refusal(EXPIRED);
    if (error instanceof errors.JWSSignatureVerificationFailed)
      return new Refusal("The assertion's signature is wrong.");
    if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
      return new Refusal("The assertion's key is not in the key set. Is it another relay's?");
    const claim = error instanceof errors.JWTClaimValidationFailed ? error.claim : undefined;
    if (claim === "aud")
      return new Refusal(`The assertion's "aud" is not this agent's audience, ${this.#audience}.`);
    if (claim === "iss")
      return new Refusal(`The assertion's "iss" is not the expected issuer, ${this.#issuer}.`);
    if (claim === "typ" || error instanceof errors.JOSEAlgNotAllowed)
      return new Refusal(
        `The assertion's "typ" and "alg" must be ${ASSERTION_TYPE} (${REJOIN_ASSERTION_TYPE} to rejoin or stop a run) and ES256.`,
      );
    const malformed = [errors.JWSInvalid, errors.JWTInvalid, errors.JOSENotSupported, ZodError];
    if (claim || malformed.some((kind) => error instanceof kind))
      return new Refusal("The assertion is malformed.");
    return new Refusal("The agent could not fetch the relay's keys.", "keys_unavailable", { cause: error });
  }
}

function keySet(keys: VerifierOptions["keys"]): JWTVerifyGetKey {
  try {
    if (typeof keys !== "string" && !(keys instanceof URL)) return createLocalJWKSet(keys);
    if (String(keys).trim().startsWith("{")) return createLocalJWKSet(JSON.parse(String(keys)));
    const url = new URL(keys);
    if (!/^https?:$/.test(url.protocol)) throw new TypeError("The URL is not http(s).");
    return fetchedKeys(url);
  } catch (cause) {
    throw new TypeError(
      "keys must be the http(s) URL of the relay's /.well-known/jwks.json, or that document.",
      {
        cause,
      },
    );
  }
}

/** jose counts its cooldown from the last success, so a relay that is failing needs one of its own. */
function fetchedKeys(url: URL): JWTVerifyGetKey {
  let failure: { error: unknown; at: number } | undefined;
  const keys = createRemoteJWKSet(url, {
    cooldownDuration: KEYS_COOLDOWN_MS,
    [customFetch]: (href, init) =>
      failure && Date.now() - failure.at < KEYS_COOLDOWN_MS ? Promise.reject(failure.error) : fetch(href, init),
  });
  return (header, token) =>
    keys(header, token).catch((error: unknown) => {
      const wasFetched =
        error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys;
      if (!wasFetched && error !== failure?.error) failure = { error, at: Date.now() };
      throw error;
    });
}
