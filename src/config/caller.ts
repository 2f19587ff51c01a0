/** Whose threads these are. Two owners are the same only if all three parts are. */
export interface OwnerId {
  /** The `auth` entry's `id`, by default its issuer. */
  issuer: string;
  tenant?: string | undefined;
  subject: string;
}

/** The users of one issuer who share a tenant, or all of them if its tokens name none. */
export type TenantId = Omit<OwnerId, "subject">;

/** The holder of a verified token. */
export interface Caller extends OwnerId {
  scopes: string[];
  /** When the user last logged in, in seconds since the epoch. */
  authTime?: number | undefined;
  /** When the token expires, in seconds since the epoch. */
  expiresAt: number;
  claims: Record<string, unknown>;
  /** Set for an operator: the `id` of the `auth` entry whose users it looks after. */
  actsFor?: string | undefined;
  /** The operator who acts for this user, if one does. `scopes` are then the operator's, and `claims` is empty. */
  actor?: Omit<OwnerId, "tenant"> | undefined;
}

export function ownerOf({ issuer, tenant, subject }: OwnerId): OwnerId {
  return { issuer, tenant, subject };
}

/** An unambiguous spelling of an owner. Object names are hashes of it, so it can never change. */
export function ownerKey({ issuer, tenant, subject }: OwnerId): string {
  return JSON.stringify([issuer, tenant ?? null, subject]);
}

/** As `ownerKey`, for a tenant. */
export function tenantKey({ issuer, tenant }: TenantId): string {
  return JSON.stringify([issuer, tenant ?? null]);
}

export function missingScopes(caller: Caller, needed: readonly string[]): string[] {
  return needed.filter((scope) => !caller.scopes.includes(scope));
}
