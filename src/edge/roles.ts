// Who may use a route: users, operators, or both. Only an `auth` entry with `actsFor` makes an operator.

import { quote, RelayError } from "../base/errors.ts";
import type { Caller, TenantId } from "../config/caller.ts";
import type { Config } from "../config/config.ts";
import { misconfigured } from "../config/misconfigured.ts";
import { MAX_SUBJECT_CHARS } from "./identity.ts";

const ON_BEHALF_HEADER = "Relay-On-Behalf-Of";

export interface RouteRoles {
  /** Lets operators with this scope use the route. Without it they cannot. */
  operatorScope?: "relay:read" | "relay:run" | "relay:import" | "relay:erase" | "relay:audit";
  /** Keeps users out. A route about a `user` is used on that user's behalf, as those that users share are. */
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
  requirePossible("An operator's token", { issuer: actsFor, tenant }, config);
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

/** What no token could name has no data, so erasing or exporting it would succeed and do nothing. */
export function requirePossible(method: string, { issuer, tenant }: TenantId, { auth }: Config): void {
  const refuse = (problem: string): never => {
    throw misconfigured(`${method} ${problem}.`);
  };
  const hasTenant = tenant !== undefined && tenant !== null;
  if (hasTenant && !isName(tenant)) refuse("needs the tenant as a string that is not empty, or left out");
  const entries = auth.filter(({ id }) => id === issuer);
  if (entries.length === 0) {
    const ids = [...new Set(auth.map(({ id }) => quote(id)))].join(", ");
    refuse(`was given the issuer ${quote(issuer)}, but the ids of the auth entries are ${ids}`);
  }
  if (!hasTenant && entries.every(({ tenantClaim }) => tenantClaim))
    refuse("needs a tenant, since this issuer's auth entry has a tenantClaim");
  if (hasTenant && !entries.some(({ tenantClaim, identify }) => tenantClaim ?? identify))
    refuse("was given a tenant, but this issuer's auth entry has no tenantClaim or identify to name one");
}
