// Who may use a route: users, operators, or both. Only an `auth` entry with `actsFor` makes an operator.

import { quote, RelayError } from "../base/errors.ts";
import { entriesForUsers, mayNameTenant } from "../config/auth.ts";
import type { Caller, TenantId } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import { misconfigured } from "../config/misconfigured.ts";
import { MAX_SUBJECT_CHARS } from "./identity.ts";

const ON_BEHALF_HEADER = "Relay-On-Behalf-Of";

export interface RouteRoles {
  /** Lets operators with this scope use the route. Without it they cannot. */
  operatorScope?: "relay:read" | "relay:run" | "relay:import" | "relay:erase" | "relay:audit";
  /** Keeps users out. With `user`, the operator must name one in Relay-On-Behalf-Of. With `tenant`, it must not. */
  onlyOperators?: "user" | "tenant";
}

/** The caller that the route's handler gets: for an operator, usually the user whom the request names. */
export function callerFor(holder: Caller, { headers }: Request, route: RouteRoles, config: Config): Caller {
  const { actsFor, issuer, tenant, subject, scopes, expiresAt } = holder;
  const named = headers.get(ON_BEHALF_HEADER);
  if (!actsFor) {
    if (route.onlyOperators) throw forbidden("This route is for operators, whose auth entry has actsFor.");
    if (named !== null) throw forbidden(`${ON_BEHALF_HEADER} is for operators, whose auth entry has actsFor.`);
    return holder;
  }
  const { operatorScope: scope } = route;
  if (!scope) throw forbidden("This route is for users, and the token is an operator's.");
  if (!scopes.includes(scope))
    throw new RelayError("forbidden", `This route needs the scope ${scope}.`, { details: { scopes: [scope] } });
  const problem = whyImpossible({ issuer: actsFor, tenant }, config);
  if (problem) throw misconfigured(`An operator's token ${problem}.`);
  if (route.onlyOperators === "tenant") {
    // Otherwise whoever asked for one user's data would get everyone's.
    if (named === null) return holder;
    throw new RelayError("invalid_input", `This route is about a whole tenant. Leave out ${ON_BEHALF_HEADER}.`);
  }
  if (named === null) throw forbidden(`An operator has no threads. Name a user in ${ON_BEHALF_HEADER}.`);
  // A hook would take the operator's claims for the user's.
  return {
    issuer: actsFor,
    tenant,
    subject: subjectIn(named),
    scopes,
    expiresAt,
    claims: {},
    actor: { issuer, subject },
  };
}

function subjectIn(header: string): string {
  try {
    const subject = decodeURIComponent(header);
    // Two such headers arrive as one, joined by a comma.
    if (subject !== "" && subject.length <= MAX_SUBJECT_CHARS && !/, |[^ -~]/.test(header)) return subject;
  } catch {}
  throw new RelayError(
    "invalid_input",
    `${ON_BEHALF_HEADER} must be one subject of up to ${MAX_SUBJECT_CHARS} characters, as encodeURIComponent writes it.`,
  );
}

function forbidden(message: string): RelayError {
  return new RelayError("forbidden", message);
}

export function isName(part: unknown): boolean {
  return typeof part === "string" && part !== "";
}

/** Throws for an issuer or tenant that no token could name. It has no data, so erasing it would succeed and do nothing. */
export function requirePossible(method: string, id: TenantId, config: Config, retired = false): void {
  if (!isName(id.tenant ?? "none"))
    throw misconfigured(`${method} needs the tenant as a string that is not empty, or left out.`);
  const problem = retired ? undefined : whyImpossible(id, config);
  if (problem)
    throw misconfigured(
      `${method} ${problem}. To export or erase what an earlier configuration stored, pass the option { retired: true }.`,
    );
}

/** Why no user's token could name this issuer and tenant, if none could. */
export function whyImpossible({ issuer, tenant }: TenantId, { auth }: Config): string | undefined {
  const users = entriesForUsers(auth);
  const entries = users.filter(({ id }) => id === issuer);
  if (entries.length === 0) {
    const ids = [...new Set(users.map(({ id }) => quote(id)))].join(", ");
    return `was given the issuer ${quote(issuer)}, but the ids of the users' auth entries are ${ids}`;
  }
  if (!tenant && entries.every(({ tenantClaim }) => tenantClaim))
    return "needs a tenant, since this issuer's auth entry has a tenantClaim";
  if (tenant && !entries.some(mayNameTenant))
    return "was given a tenant, but this issuer's auth entry has no tenantClaim or identify to name one";
  return undefined;
}
