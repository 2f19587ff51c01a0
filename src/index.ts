import { OwnerObject } from "../durable-objects/owner/owner.ts";
import { Runtime } from "../durable-objects/runtime.ts";
import { TenantObject } from "../durable-objects/tenant/tenant.ts";
import { ThreadObject } from "../durable-objects/thread/thread.ts";
import type { OwnerId, TenantId } from "./config/caller.ts";
import type { Inferring, KeyErrors } from "./config/known-keys.ts";
import type { RelayConfig } from "./config/options/relay.ts";
import { OwnerData, type OwnerOptions, TenantData, type TenantOptions } from "./edge/operator.ts";
import { serve } from "./edge/serve.ts";

export type { Erasure } from "../durable-objects/contracts.ts";
export type { ErrorCode, RunErrorCode } from "./base/errors.ts";
export type { AuditRecord } from "./config/audit-record.ts";
export type { Identity } from "./config/auth.ts";
export type { Caller, OwnerId, TenantId } from "./config/caller.ts";
export type { RunRequest } from "./config/config.ts";
export type { RelayEvent } from "./config/events.ts";
export type { HeadersRun, OutgoingRequest, RequestSigner } from "./config/headers.ts";
export { DEFAULT_LIMITS, type Limits } from "./config/limits.ts";
export type { AgentConfig, ToolConfig } from "./config/options/agent.ts";
export type { ApprovalRuleConfig } from "./config/options/approvals.ts";
export type { AuthConfig } from "./config/options/auth.ts";
export type { GuardOptions } from "./config/options/guard.ts";
export type { RelayConfig, TelemetryConfig, WebhookConfig } from "./config/options/relay.ts";
export type { Quotas } from "./config/quotas.ts";
export { configFromVariables } from "./config/variables.ts";
export type { OwnerData, OwnerOptions, TenantData, TenantOptions, ThreadExport } from "./edge/operator.ts";
export type { UsageFilter } from "./edge/services/usage.ts";
export type { Receipt } from "./protocol/receipts.ts";
export type { Approval, ReceiptPage } from "./wire/approvals.ts";
export type { TenantState, TenantUser, UsageRow } from "./wire/tenant.ts";
export type { ThreadImport } from "./wire/thread-change.ts";
export type { ThreadSummary } from "./wire/threads.ts";

export interface Relay<Env extends object> {
  worker: { fetch(request: Request, env: Env, ctx: ExecutionContext): Promise<Response> };
  /** Export it, and bind it as `THREADS`. */
  Thread: new (
    ctx: DurableObjectState,
    env: Env,
  ) => ThreadObject;
  /** Export it, and bind it as `OWNERS`. */
  Owner: new (
    ctx: DurableObjectState,
    env: Env,
  ) => OwnerObject;
  /** Export it, and bind it as `TENANTS`, for approvers, receipts, usage and a tenant's budget. */
  readonly Tenant: new (
    ctx: DurableObjectState,
    env: Env,
  ) => TenantObject;
  /** Reads one tenant's usage, users and receipts, or erases it. It checks no token: that is up to the code calling it. */
  tenant(env: Env, tenant: TenantId, options?: TenantOptions): TenantData;
  /** Reads, runs, imports, exports or erases one owner's threads. It checks no token: that is up to the code calling it. */
  owner(env: Env, owner: OwnerId, options?: OwnerOptions): OwnerData;
}

/**
 * Builds a relay. `configure` runs once per isolate, on first use; if its result is not valid, every
 * request is answered `misconfigured`, naming the key.
 *
 * A key that does not exist is a compile error. Give `env` its type as below: after `createRelay<Env>(`, TypeScript
 * looks for such keys only if the function is declared to return `RelayConfig`.
 * @example
 * const relay = createRelay((env: Env) => ({ ...configFromVariables(env), origins: ["https://app.example"] }));
 * export default relay.worker;
 * export const { Thread, Owner, Tenant } = relay;
 */
export function createRelay<Env extends object, const Given extends RelayConfig = RelayConfig>(
  configure: (env: Env) => Inferring<Given> & NoInfer<Record<KeyErrors<Given>, unknown>>,
): Relay<Env> {
  const runtimes = new WeakMap<Env, Runtime>();
  let exportsTenant = false;
  const runtimeOf = (env: Env): Runtime => {
    const runtime = runtimes.get(env) ?? new Runtime(env, () => configure(env), exportsTenant);
    runtimes.set(env, runtime);
    return runtime;
  };
  class Tenant extends TenantObject {
    constructor(ctx: DurableObjectState, env: Env) {
      super(ctx, env, () => runtimeOf(env));
    }
  }
  return {
    worker: { fetch: (request, env, ctx) => serve(request, () => runtimeOf(env), ctx) },
    Thread: class Thread extends ThreadObject {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, env, () => runtimeOf(env));
      }
    },
    Owner: class Owner extends OwnerObject {
      constructor(ctx: DurableObjectState, env: Env) {
        super(ctx, env, () => runtimeOf(env));
      }
    },
    get Tenant() {
      exportsTenant = true;
      return Tenant;
    },
    tenant: (env, tenant, options) => new TenantData(runtimeOf(env), tenant, options),
    owner: (env, owner, options) => new OwnerData(runtimeOf(env), owner, options),
  };
}
