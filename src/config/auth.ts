import type { JWK, JWTPayload } from "jose";
import { z } from "zod";
import { isObject } from "../base/json.ts";
import type { EditionDefaults } from "./editions.ts";
import { headerName, hook, name, names, secureUrl } from "./fields.ts";
import { misconfigured } from "./misconfigured.ts";

/** RFC 7518 wants a key at least as long as the hash. */
const HMAC_KEY_BYTES: Record<string, number> = { HS256: 32, HS384: 48, HS512: 64 };
const HMAC_ALGORITHMS = Object.keys(HMAC_KEY_BYTES);
const PUBLIC_KEY_ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
  ...["ES256", "ES384", "ES512", "EdDSA", "Ed25519"],
];

/** What `identify` may return. A part it leaves out is read from the default claim. */
export interface Identity {
  subject?: string | undefined;
  tenant?: string | undefined;
  scopes?: string[] | undefined;
  authTime?: number | undefined;
}

const secret = z.string().min(32, "expected at least 32 characters");
const publicJwk = z.custom<JWK>(
  (key) => isObject(key) && typeof key.kty === "string" && !("d" in key) && !("k" in key),
  "expected a public JWK",
);

export const authEntrySchema = z
  .strictObject({
    /** Names this entry's users, and is part of each thread's name. Default: the issuer. */
    id: name.optional(),
    /** Makes this entry's tokens those of operators, who look after the users of the entry with this `id`. */
    actsFor: name.optional(),
    /** The `iss` claim. */
    issuer: name,
    jwksUrl: secureUrl.optional(),
    jwks: z.object({ keys: z.array(publicJwk).min(1) }).optional(),
    secret: z.preprocess((given: string | string[]) => [given].flat(), z.array(secret).min(1)).optional(),
    /** Allows only the algorithms whose hash is no longer than the secret. Default: from edition 2. */
    strictSecret: z.boolean().optional(),
    /** Accepted `aud` values. */
    audience: z.union([name, names.min(1)]).optional(),
    /** Accepted `azp` values. A token with no `azp` passes. */
    authorizedParties: names.min(1).optional(),
    /** Claims that must have, or list, these values. */
    require: z.record(name, z.union([z.string(), z.number(), z.boolean()])).default({}),
    /** The `typ` header that tokens must have, such as `"at+jwt"`. */
    typ: name.optional(),
    algorithms: names.min(1).optional(),
    header: headerName.optional(),
    cookie: headerName.optional(),
    /** The claim that names the tenant. A token without it is refused. */
    tenantClaim: name.optional(),
    /** Reads the identity from verified claims. Throw to refuse the token. */
    identify: hook<(claims: JWTPayload) => Identity | Promise<Identity>>().optional(),
  })
  .superRefine((entry, context) => {
    const complain = (key: string, message: string): void => {
      context.addIssue({ code: "custom", path: [key], message });
    };
    if ([entry.jwksUrl, entry.jwks, entry.secret].filter(Boolean).length !== 1) {
      complain("jwksUrl", "give exactly one of jwksUrl, jwks and secret");
    }
    if (!entry.audience && !entry.authorizedParties && Object.keys(entry.require).length === 0) {
      complain(
        "audience",
        "give audience, authorizedParties or require, or tokens meant for other apps would pass",
      );
    }
    if (entry.header && entry.cookie) complain("cookie", "give header or cookie, not both");
    const usable = entry.secret ? HMAC_ALGORITHMS : PUBLIC_KEY_ALGORITHMS;
    if (entry.algorithms?.some((algorithm) => !usable.includes(algorithm))) {
      complain("algorithms", `with these keys, choose among ${usable.join(", ")}`);
    }
  });

type GivenEntry = z.output<typeof authEntrySchema>;

export interface AuthEntry extends GivenEntry {
  id: string;
  algorithms: string[];
  strictSecret: boolean;
}

/** Fills in the defaults. `path` is how errors name the entry. */
export function completeAuthEntry(entry: GivenEntry, path: string, defaults: EditionDefaults): AuthEntry {
  const { id = entry.issuer, strictSecret = defaults.strictSecret } = entry;
  if (!entry.secret)
    return { ...entry, id, strictSecret, algorithms: entry.algorithms ?? PUBLIC_KEY_ALGORITHMS };
  const bytes = Math.min(...entry.secret.map((secret) => new TextEncoder().encode(secret).length));
  const isTooShortFor = (algorithm: string): boolean =>
    strictSecret && bytes < (HMAC_KEY_BYTES[algorithm] ?? 0);
  const unfit = entry.algorithms?.find(isTooShortFor);
  if (unfit)
    throw misconfigured(`${path}.secret: ${unfit} needs a secret of at least ${HMAC_KEY_BYTES[unfit]} bytes`);
  const algorithms = entry.algorithms ?? HMAC_ALGORITHMS.filter((algorithm) => !isTooShortFor(algorithm));
  return { ...entry, id, strictSecret, algorithms };
}

/** Whether a browser attaches this entry's token by itself, which makes forged cross-site requests possible. */
export function isAmbient(entry: AuthEntry): boolean {
  return entry.header !== undefined || entry.cookie !== undefined;
}

export function entriesForUsers(auth: readonly AuthEntry[]): AuthEntry[] {
  return auth.filter(({ actsFor }) => actsFor === undefined);
}

export function mayNameTenant({ tenantClaim, identify }: AuthEntry): boolean {
  return tenantClaim !== undefined || identify !== undefined;
}
