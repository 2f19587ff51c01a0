import { Auditor, type Background } from "../src/audit/auditor.ts";
import { hexDigest } from "../src/base/digest.ts";
import { RelayError } from "../src/base/errors.ts";
import { isObject, member } from "../src/base/json.ts";
import { type OwnerId, ownerKey, ownerOf, type TenantId, tenantKey } from "../src/config/caller.ts";
import { type Config, parseConfig } from "../src/config/config.ts";
import { Misconfiguration, misconfigured } from "../src/config/misconfigured.ts";
import { limitsTokens } from "../src/config/quotas.ts";
import type { OwnerRpc, TenantRpc, ThreadAddress, ThreadRpc } from "./contracts.ts";

/** A Worker's validated configuration, and the way to its objects. */
export class Runtime {
  readonly config: Config;
  /** Whether the Tenant object is bound, so that every decision gets a receipt and every run is counted. */
  readonly hasTenants: boolean;
  readonly #env: object;
  readonly #exportsTenant: boolean;
  readonly #threads: DurableObjectNamespace<ThreadRpc>;
  readonly #owners: DurableObjectNamespace<OwnerRpc>;

  constructor(env: object, configure: () => unknown, exportsTenant: boolean) {
    this.#env = env;
    this.#exportsTenant = exportsTenant;
    const given = callConfigure(configure);
    try {
      this.config = parseConfig(given, Reflect.get(env, "PLAIN_TEXT"));
      this.#threads = namespaceOf<ThreadRpc>(env, "THREADS", this.config);
      this.#owners = namespaceOf<OwnerRpc>(env, "OWNERS", this.config);
      const needy = keyThatNeedsTenants(this.config);
      if (needy) this.#tenants(needy);
      this.hasTenants = exportsTenant && isNamespace(Reflect.get(env, "TENANTS"));
    } catch (error) {
      throw error instanceof RelayError ? new Misconfiguration(error, member(given, "origins")) : error;
    }
  }

  /** Whether anything goes by tokens: a quota, a budget or a tenant's usage. */
  get countsTokens(): boolean {
    return this.hasTenants || limitsTokens(this.config);
  }

  thread(objectName: string): DurableObjectStub<ThreadRpc> {
    return this.#threads.getByName(objectName);
  }

  owner(owner: OwnerId): DurableObjectStub<OwnerRpc> {
    return this.#owners.getByName(hexDigest(ownerKey(owner)));
  }

  tenant(tenant: TenantId): DurableObjectStub<TenantRpc> {
    return this.#tenants("This feature").getByName(hexDigest(tenantKey(tenant)));
  }

  /**
   * For an auditor outside a thread's transactions, whose alerts are about refusals and suggestions. Each user's go
   * through the outbox of a Thread object that never holds a thread, so that a flood of them displaces nothing else.
   */
  background(ctx: Background): Background {
    const waitUntil = (work: Promise<unknown>): void => ctx.waitUntil(work);
    return {
      waitUntil,
      announce: (event) => {
        const { issuer, tenant, subject } = event.data;
        const sent = this.thread(hexDigest(JSON.stringify(["alerts", issuer, tenant, subject]))).announce(
          event,
        );
        waitUntil(sent.catch((error) => new Auditor(this.config, { waitUntil }).fault("announce", error)));
      },
    };
  }

  /** Throws `misconfigured` without the Tenant object. `user` is what needs it. */
  requireTenants(user: string): void {
    this.#tenants(user);
  }

  #tenants(user: string): DurableObjectNamespace<TenantRpc> {
    // A Worker that does not export the class may have a binding of its own by this name.
    if (!this.#exportsTenant || Reflect.get(this.#env, "TENANTS") === undefined)
      throw misconfigured(`${user} needs the Tenant object. Export relay.Tenant, and bind it as TENANTS`);
    return namespaceOf<TenantRpc>(this.#env, "TENANTS", this.config);
  }
}

function keyThatNeedsTenants({ agents, limits }: Config): string | undefined {
  if (limits.tenantTokensPerDay !== null) return "limits.tenantTokensPerDay";
  for (const { key, approvals } of agents.values()) {
    const index = approvals.findIndex(({ approvers, record }) => approvers || record.length > 0);
    if (index !== -1)
      return `agents.${key}.approvals.${index}.${approvals[index]?.approvers ? "approvers" : "record"}`;
  }
  return undefined;
}

/** The owner is part of the name, so another user's thread id leads to another, empty, object. */
export function threadAddress(owner: OwnerId, agent: string, threadId: string): ThreadAddress {
  const name = hexDigest(JSON.stringify([ownerKey(owner), agent, threadId]));
  return { name, owner: ownerOf(owner), agent, threadId };
}

function callConfigure(configure: () => unknown): unknown {
  try {
    return configure();
  } catch (error) {
    if (error instanceof RelayError) throw error;
    // The message could quote a secret that failed to parse, and anyone may read this answer.
    throw misconfigured(
      `The function given to createRelay threw ${error instanceof Error ? error.name : "a value"}.`,
    );
  }
}

function namespaceOf<Rpc extends Rpc.DurableObjectBranded>(
  env: object,
  binding: string,
  config: Config,
): DurableObjectNamespace<Rpc> {
  const namespace: unknown = Reflect.get(env, binding);
  if (!isNamespace<Rpc>(namespace))
    throw misconfigured(`${binding}: bind it as a Durable Object namespace. Each Wrangler [env] needs its own`);
  try {
    return config.jurisdiction ? namespace.jurisdiction(config.jurisdiction) : namespace;
  } catch {
    throw misconfigured("jurisdiction: this runtime has none, as is the case locally");
  }
}

function isNamespace<Rpc extends Rpc.DurableObjectBranded>(
  value: unknown,
): value is DurableObjectNamespace<Rpc> {
  return isObject(value) && typeof value.getByName === "function";
}
