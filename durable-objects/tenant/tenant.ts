import { DurableObject } from "cloudflare:workers";
import { SignJWT } from "jose";
import { digest } from "../../src/base/digest.ts";
import { jsonEqual } from "../../src/base/json.ts";
import type { OwnerId, TenantId } from "../../src/config/caller.ts";
import type { Config } from "../../src/config/config.ts";
import { DAY, dayOf } from "../../src/config/limits.ts";
import {
  HEAD_TYPE,
  type Head,
  RECEIPT_TYPE,
  type Receipt,
  type UnchainedReceipt,
} from "../../src/protocol/receipts.ts";
import { signingKeys } from "../../src/upstream/signing-keys.ts";
import type { Approval } from "../../src/wire/approvals.ts";
import { retryingAlarm, ringBy } from "../alarms.ts";
import type {
  Approver,
  InboxPage,
  Statement,
  StoredReceipts,
  StoredTenant,
  StoredUsage,
  StoredUsers,
  TenantRpc,
  UsageQuery,
} from "../contracts.ts";
import { Format } from "../format.ts";
import { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import { Chain, type SignedReceipt, type Tip } from "./chain.ts";
import { TenantErasure } from "./erasure.ts";
import { Inbox } from "./inbox.ts";
import { TENANT_MIGRATIONS } from "./schema.ts";
import { UsageTables } from "./usage.ts";
import { Users } from "./users.ts";

const TRIMMED_AT_ONCE = 5000;

/**
 * One object per tenant. Threads send it receipts and their approvers' inbox, through their outboxes. Owners send it
 * statements, from which it lists the tenant's users and counts their usage. No run or vote waits for it.
 */
export class TenantObject extends DurableObject<object> implements TenantRpc {
  readonly #loadRuntime: () => Runtime;
  readonly #format = new Format(this.ctx.storage, TENANT_MIGRATIONS);
  readonly #chain = new Chain(this.ctx.storage.sql);
  readonly #inbox = new Inbox(this.ctx.storage.sql);
  readonly #usage = new UsageTables(this.ctx.storage.sql);
  readonly #users = new Users(this.ctx.storage.sql);
  readonly #erasure = new TenantErasure(this.ctx.storage.sql, this.#users, this.#usage);
  /** Signing takes a wait, and each receipt holds the hash of the one before. */
  readonly #signing = new Mutex();

  constructor(ctx: DurableObjectState, env: object, loadRuntime: () => Runtime) {
    super(ctx, env);
    this.#loadRuntime = loadRuntime;
  }

  record(tenant: TenantId, receipts: UnchainedReceipt[], open: Approval[]): Promise<void> {
    return this.#signing.hold(async () => {
      const { config } = this.#loadRuntime();
      this.#format.create();
      // Every change to a request has a receipt. So a call that brings no new one for it, perhaps a slow call from
      // before the thread was reset, has nothing to say about it either.
      const fresh = receipts.filter(({ jti }) => !this.#chain.has(jti));
      if (fresh.length === 0) return this.#armAlarm(config);
      let { seq, hash, keys } = await this.#tipWithKey(config);
      const signed: (SignedReceipt & Pick<Receipt, "approval">)[] = [];
      for (const receipt of fresh) {
        const jws = await sign(config, RECEIPT_TYPE, {
          ...nameOf(config, tenant),
          seq: ++seq,
          prev: hash,
          ...receipt,
        });
        signed.push({ seq, jti: receipt.jti, jws, approval: receipt.approval });
        hash = digest(jws);
      }

      this.ctx.storage.transactionSync(() => {
        this.#chain.append(signed, { seq, hash, keys }, Date.now());
        for (const receipt of signed) {
          const approval = open.find(({ id }) => id === receipt.approval);
          if (approval) this.#inbox.put(approval, receipt.seq);
          else if (receipt.approval) this.#inbox.remove(receipt.approval);
        }
      });
      await this.#armAlarm(config);
    });
  }

  async inbox(approver: Approver, after: number, limit: number): Promise<InboxPage> {
    return this.#format.open()
      ? this.#inbox.page(approver, after, limit, Date.now())
      : { approvals: [], next: null };
  }

  receipts(tenant: TenantId, after: number, limit: number): Promise<StoredReceipts> {
    return this.#signing.hold(async () => {
      const { config } = this.#loadRuntime();
      this.#format.create();
      const tip = await this.#tipWithKey(config);
      const rows = this.#chain.after(after, limit);
      const first = this.#chain.oldest?.seq ?? tip.seq + 1;
      const last = rows.at(-1)?.seq ?? tip.seq;
      const head = { ...nameOf(config, tenant), iat: Math.floor(Date.now() / 1000), first, ...tip };
      await this.#armAlarm(config);
      return {
        receipts: rows.map(({ jws }) => jws),
        head: await sign(config, HEAD_TYPE, head),
        next: last < tip.seq ? last : null,
      };
    });
  }

  async report(
    { subject }: OwnerId,
    sender: string,
    statement: Statement | null,
    day: number,
  ): Promise<number> {
    if (statement) {
      const { config } = this.#loadRuntime();
      this.#format.create();
      this.ctx.storage.transactionSync(() => {
        if (!this.#usage.take(sender, statement.number, day)) return;
        this.#users.note(subject, statement.since);
        const user = this.#erasure.covers(statement.begunAt) ? undefined : subject;
        for (const line of statement.lines) this.#usage.add(line, user);
      });
      await this.#armAlarm(config);
    } else if (!this.#format.open()) return 0;
    return this.#usage.tokensOn(day);
  }

  async usage(query: UsageQuery): Promise<StoredUsage[]> {
    return this.#format.open() ? this.#usage.page(query) : [];
  }

  async users(after: number, limit: number): Promise<StoredUsers> {
    const found = this.#format.open() ? this.#users.after(after, limit + 1) : [];
    const users = found.slice(0, limit).map(({ subject }) => ({ subject }));
    return { users, next: found.length > limit ? (found[limit - 1]?.place ?? null) : null };
  }

  async state(): Promise<StoredTenant> {
    if (!this.#format.open()) return { users: 0, erasure: null };
    return { users: this.#users.count(), erasure: this.#erasure.state };
  }

  async erase(tenant: TenantId): Promise<StoredTenant> {
    const { config } = this.#loadRuntime();
    this.#format.create();
    this.#erasure.begin(tenant);
    await this.#armAlarm(config);
    return this.state();
  }

  override alarm(): Promise<void> {
    return retryingAlarm(this.ctx, this.#loadRuntime, async (runtime) => {
      const { receiptRetentionMs, usageRetentionMs } = runtime.config.limits;
      if (!this.#format.open()) return;
      const now = Date.now();
      this.#chain.trim(now - receiptRetentionMs, TRIMMED_AT_ONCE);
      const expiredDay = dayOf(now - usageRetentionMs) - 1;
      if (expiredDay >= (this.#usage.oldestDay ?? Number.POSITIVE_INFINITY))
        this.#usage.trim(expiredDay, TRIMMED_AT_ONCE);
      await this.#erasure.step(runtime, this.ctx);
      await this.#armAlarm(runtime.config);
    });
  }

  /** A key is listed before it signs a receipt or a head, so that either can be checked once the key is retired. */
  async #tipWithKey(config: Config): Promise<Tip> {
    const [{ kty, crv, x, y }] = config.signingKey;
    const key = { kty, crv, x, y, kid: (await signingKeys(config)).kid };
    const { tip } = this.#chain;
    if (tip.keys.some((known) => jsonEqual(known, key))) return tip;
    this.#chain.tip = { ...tip, keys: [...tip.keys, key] };
    return this.#chain.tip;
  }

  /** Retention rings at midnight UTC, so that a day's rows go together, and at once while there are more to delete. */
  #armAlarm({ limits }: Config): Promise<void> {
    const midnightAfter = (time: number): number => Math.ceil(time / DAY) * DAY;
    const { oldest } = this.#chain;
    const { oldestDay } = this.#usage;
    return ringBy(
      this.ctx.storage,
      oldest ? midnightAfter(oldest.storedAt + limits.receiptRetentionMs) : null,
      oldestDay === null ? null : midnightAfter((oldestDay + 1) * DAY + limits.usageRetentionMs),
      this.#erasure.nextAt,
    );
  }
}

function nameOf(
  { issuer: iss }: Config,
  { issuer: idp, tenant }: TenantId,
): Pick<Head, "iss" | "idp" | "tenant"> {
  return { iss, idp, tenant };
}

async function sign(config: Config, typ: string, claims: Receipt | Head): Promise<string> {
  const { kid, privateKey } = await signingKeys(config);
  return new SignJWT(claims).setProtectedHeader({ alg: "ES256", typ, kid }).sign(privateKey);
}
