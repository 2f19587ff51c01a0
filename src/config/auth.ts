import type { JWK, JWTPayload } from "jose";
import { z } from "zod";
import { isObject } from "../base/json.ts";
import { headerName, hook, httpUrl, name, names } from "./fields.ts";

const HMAC_ALGORITHMS = ["HS256", "HS384", "HS512"];
const PUBLIC_KEY_ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
  ...["ES256", "ES384", "ES512", "EdDSA", "Ed25519"],
];
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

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
const keySetUrl = httpUrl.refine((text) => {
  const url = URL.parse(text);
  return !url || url.protocol === "https:" || LOOPBACK.test(url.hostname);
}, "expected https, except on loopback");

export const authEntrySchema = z
  .strictObject({
    id: name.optional(),
    issuer: name,
    jwksUrl: keySetUrl.optional(),
    jwks: z.object({ keys: z.array(publicJwk).min(1) }).optional(),
    secret: z.preprocess((given: string | string[]) => [given].flat(), z.array(secret).min(1)).optional(),
    audience: z.union([name, names.min(1)]).optional(),
    require: z.record(name, z.union([z.string(), z.number(), z.boolean()])).default({}),
    algorithms: names.min(1).optional(),
    header: headerName.optional(),
    cookie: headerName.optional(),
    tenantClaim: name.optional(),
    identify: hook<(claims: JWTPayload) => Identity | Promise<Identity>>().optional(),
  })
  .transform((entry, context) => {
    const complain = (key: string, message: string): void => {
      context.addIssue({ code: "custom", path: [key], message });
    };
    if ([entry.jwksUrl, entry.jwks, entry.secret].filter(Boolean).length !== 1) {
      complain("jwksUrl", "give exactly one of jwksUrl, jwks and secret");
    }
    if (!entry.audience && Object.keys(entry.require).length === 0) {
      complain("audience", "give audience or require, or tokens meant for other apps would pass");
    }
    if (entry.header && entry.cookie) complain("cookie", "give header or cookie, not both");
    const usable = entry.secret ? HMAC_ALGORITHMS : PUBLIC_KEY_ALGORITHMS;
    if (entry.algorithms?.some((algorithm) => !usable.includes(algorithm))) {
      complain("algorithms", `with these keys, choose among ${usable.join(", ")}`);
    }
    return { ...entry, id: entry.id ?? entry.issuer, algorithms: entry.algorithms ?? usable };
  });

export type AuthEntry = z.output<typeof authEntrySchema>;

/** Whether a browser attaches this entry's token by itself, which makes forged cross-site requests possible. */
export function isAmbient(entry: AuthEntry): boolean {
  return entry.header !== undefined || entry.cookie !== undefined;
}
