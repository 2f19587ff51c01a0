import type { JWK, JWTPayload } from "jose";
import type { Identity } from "../auth.ts";

/**
 * One issuer of tokens. Give exactly one of `jwksUrl`, `jwks` and `secret`, and at least one of `audience`,
 * `require` and `authorizedParties`.
 * @example
 * { issuer: "https://id.example", jwksUrl: "https://id.example/jwks", audience: "chat", tenantClaim: "org" }
 */
export type AuthConfig = {
  /** The `iss` claim. Entries may share one. Required. */
  issuer: string;
  /**
   * Names this entry's users, and is part of each thread's name. If the issuer's URL changes, set this to the
   * old one.
   * @default the issuer
   */
  id?: string | undefined;
  /**
   * Makes this entry's tokens those of operators, who look after the users of the entry with this `id`.
   * @default none
   */
  actsFor?: string | undefined;
  /**
   * Where the issuer's public keys are: an https URL, except on loopback.
   * @default none
   */
  jwksUrl?: string | undefined;
  /**
   * The issuer's public keys, inline.
   * @default none
   */
  jwks?: { keys: JWK[] } | undefined;
  /**
   * An HMAC secret of 32 characters or more. A list allows rotation.
   * @default none
   */
  secret?: string | string[] | undefined;
  /**
   * Allows only the algorithms whose hash is no longer than the secret.
   * @default false, or true in edition 2
   */
  strictSecret?: boolean | undefined;
  /**
   * Accepted `aud` values.
   * @default none
   */
  audience?: string | string[] | undefined;
  /**
   * Accepted `azp` values. A token with no `azp` passes.
   * @default none
   */
  authorizedParties?: string[] | undefined;
  /**
   * Claims that must have, or list, these values.
   * @default {}
   * @example
   * require: { client_id: "example-client", token_use: "access" }
   */
  require?: Record<string, string | number | boolean> | undefined;
  /**
   * The `typ` header that tokens must have, such as `"at+jwt"`.
   * @default any
   */
  typ?: string | undefined;
  /**
   * Narrows the signature algorithms.
   * @default the HS algorithms with a secret; RS, PS, ES and EdDSA with keys
   */
  algorithms?: string[] | undefined;
  /**
   * The header that holds the token, in place of `Authorization`. Requests that write then need an `Origin`
   * from `origins`.
   * @default none
   */
  header?: string | undefined;
  /**
   * The cookie that holds the token. Requests that write then need an `Origin` from `origins`.
   * @default none
   */
  cookie?: string | undefined;
  /**
   * The claim that names the tenant. A token without it is refused.
   * @default none
   */
  tenantClaim?: string | undefined;
  /**
   * Reads the identity from verified claims, in place of `sub`, `tenantClaim`, `scope` and `auth_time`. Throw
   * to refuse the token.
   * @default none
   * @example
   * identify: (claims) => ({ scopes: claims.role === "admin" ? ["payments:approve"] : [] })
   */
  identify?: ((claims: JWTPayload) => Identity | Promise<Identity>) | undefined;
};
