// Stands in for the identity providers of a relay's `auth` entries, with keys that exist only in this process.

import { exportJWK, type GenerateKeyPairResult, generateKeyPair, SignJWT } from "jose";
import type { AuthEntry } from "../config/auth.ts";
import { KEYS_URL } from "../config/probe-report.ts";

const TOKEN_SECONDS = 3600;
const DEFAULT_TENANT = "test-tenant";

/** What a token says. Every key is optional. */
export interface LoginOptions {
  /** Default: `"test-tenant"` if the `auth` entry has a `tenantClaim`, and otherwise none. */
  tenant?: string | undefined;
  /** A list, or one text with spaces. Default: none. */
  scopes?: string | readonly string[] | undefined;
  /** How long ago the user logged in. Default 0. */
  authAgeSeconds?: number | undefined;
  /** Further claims, which override the others. `undefined` leaves one out. */
  claims?: Record<string, unknown> | undefined;
  /** The `auth` entry, by its `id`, issuer or index. Default: the first for users, or the first for operators. */
  auth?: string | number | undefined;
}

/** Who a token is for. */
export interface Login {
  subject: string;
  tenant: string | undefined;
  scopes: string[];
  /** In seconds since the epoch. */
  authTime: number;
  /** The `id` of its `auth` entry. */
  auth: string;
}

/** Gives the claims in which your provider states a login. */
export type ClaimsOf = (login: Login) => Record<string, unknown>;

export class Issuers {
  readonly #entries: AuthEntry[];
  readonly #claimsOf: ClaimsOf | undefined;
  readonly #keys = new Map<string, Promise<GenerateKeyPairResult>>();

  constructor(entries: AuthEntry[], claimsOf: ClaimsOf | undefined) {
    this.#entries = entries;
    this.#claimsOf = claimsOf;
  }

  entryFor(role: "users" | "operators", wanted: string | number | undefined): AuthEntry {
    const ofRole = this.#entries.filter(({ actsFor }) => (actsFor ? "operators" : "users") === role);
    const entry = ofRole.find(
      (each) => wanted === undefined || [each.id, each.issuer, this.#entries.indexOf(each)].includes(wanted),
    );
    if (entry) return entry;
    if (ofRole.length === 0) throw new Error("No auth entry has actsFor, so this relay has no operators.");
    const ids = ofRole.map(({ id }) => JSON.stringify(id)).join(", ");
    throw new Error(`There is no auth entry ${JSON.stringify(wanted)} for ${role}. Theirs are ${ids}.`);
  }

  async sign(entry: AuthEntry, login: Login, extra: Record<string, unknown> = {}): Promise<string> {
    const now = Math.floor(Date.now() / 1000);
    const claims = {
      iss: entry.issuer,
      aud: [entry.audience].flat()[0],
      azp: entry.authorizedParties?.[0],
      sub: login.subject,
      iat: now,
      exp: now + TOKEN_SECONDS,
      auth_time: login.authTime,
      ...entry.require,
      scope: [entry.require.scope ?? [], login.scopes].flat().join(" "),
      ...(entry.tenantClaim && { [entry.tenantClaim]: login.tenant }),
      ...this.#claimsOf?.(login),
      ...extra,
    };
    const alg = algorithmOf(entry);
    const key = entry.secret ? new TextEncoder().encode(entry.secret[0]) : (await this.#pair(entry)).privateKey;
    return new SignJWT(claims).setProtectedHeader({ alg, typ: entry.typ, kid: alg }).sign(key);
  }

  /** The key set that is served at `url`, if an entry names it. */
  async keySet(url: string): Promise<Response | undefined> {
    const entries = this.#entries.filter((entry) => !entry.secret && this.#keysUrl(entry) === url);
    const byAlgorithm = [...new Map(entries.map((entry) => [algorithmOf(entry), entry]))];
    const keys = await Promise.all(
      byAlgorithm.map(async ([kid, entry]) => ({
        ...(await exportJWK((await this.#pair(entry)).publicKey)),
        kid,
      })),
    );
    return keys.length > 0 ? Response.json({ keys }) : undefined;
  }

  #keysUrl(entry: AuthEntry): string {
    return new URL(entry.jwksUrl ?? KEYS_URL + this.#entries.indexOf(entry)).href;
  }

  /** Each key set has its own, or one entry would take the tokens of another that differs only in its keys. */
  #pair(entry: AuthEntry): Promise<GenerateKeyPairResult> {
    const name = `${algorithmOf(entry)} ${this.#keysUrl(entry)}`;
    const pair = this.#keys.get(name) ?? generateKeyPair(algorithmOf(entry));
    this.#keys.set(name, pair);
    return pair;
  }
}

/** An RSA key takes far longer to make. */
function algorithmOf({ algorithms }: AuthEntry): string {
  return algorithms.includes("ES256") ? "ES256" : (algorithms[0] ?? "ES256");
}

export function loginOf(entry: AuthEntry, subject: string, options: LoginOptions): Login {
  const { tenant = entry.tenantClaim && DEFAULT_TENANT, scopes = [], authAgeSeconds = 0 } = options;
  if (tenant !== undefined && !entry.tenantClaim && !entry.identify)
    throw new Error(
      `The auth entry ${JSON.stringify(entry.id)} has no tenantClaim or identify, so no tenants.`,
    );
  return {
    subject,
    tenant,
    scopes: [scopes].flat().flatMap((text) => text.match(/\S+/g) ?? []),
    authTime: Math.floor(Date.now() / 1000 - authAgeSeconds),
    auth: entry.id,
  };
}

/** Where this entry looks for a token. One that browsers attach by themselves needs an allowed origin too. */
export function headersFor(
  { header, cookie }: AuthEntry,
  token: string,
  origins: string[],
): Record<string, string> {
  if (!header && !cookie) return { Authorization: `Bearer ${token}` };
  const [Origin] = origins;
  return { ...(header ? { [header]: token } : { Cookie: `${cookie}=${token}` }), ...(Origin && { Origin }) };
}
