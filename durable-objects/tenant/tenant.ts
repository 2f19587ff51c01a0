import { DurableObject } from "cloudflare:workers";
import { SignJWT } from "jose";
import { Auditor } from "../../src/audit/auditor.ts";
import { digest } from "../../src/base/digest.ts";
import { jsonEqual } from "../../src/base/json.ts";
import type { TenantId } from "../../src/config/caller.ts";
import type { Config } from "../../src/config/config.ts";
import { DAY } from "../../src/config/limits.ts";
import {
  HEAD_TYPE,
  type Head,
  RECEIPT_TYPE,
  type Receipt,
  type UnchainedReceipt,
} from "../../src/protocol/receipts.ts";
import { signingKeys } from "../../src/upstream/signing-keys.ts";
import type { Approval } from "../../src/wire/approvals.ts";
import type { Approver, InboxPage, StoredReceipts, TenantRpc } from "../contracts.ts";
import { Format } from "../format.ts";
import { Mutex } from "../mutex.ts";
import type { Runtime } from "../runtime.ts";
import { Chain, type SignedReceipt, type Tip } from "./chain.ts";
import { Inbox } from "./inbox.ts";
import { TENANT_MIGRATIONS } from "./schema.ts";

const TRIMMED_AT_ONCE = 5000;

/** One object per tenant: its approvers' inbox and its chain of receipts. Threads write to it through their outboxes. */
export class TenantObject extends DurableObject<object> implements TenantRpc {
  readonly #loadRuntime: () => Runtime;
  readonly #format = new Format(this.ctx.storage, TENANT_MIGRATIONS);
  readonly #chain = new Chain(this.ctx.storage.sql);
  readonly #inbox = new Inbox(this.ctx.storage.sql);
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

  override async alarm(): Promise<void> {
    try {
      const { config } = this.#loadRuntime();
      if (!this.#format.open()) return;
      this.#chain.trim(Date.now() - config.limits.receiptRetentionMs, TRIMMED_AT_ONCE);
      await this.#armAlarm(config);
    } catch (error) {
      // The platform gives up after six tries, and a broken configuration can last longer than that.
      new Auditor(undefined, this.ctx).fault("alarm", error);
      await this.ctx.storage.setAlarm(Date.now() + DAY);
    }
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

  /** It rings at midnight UTC, so that a day's receipts go together, and at once while there are more to delete. */
  async #armAlarm({ limits }: Config): Promise<void> {
    const { oldest } = this.#chain;
    if (!oldest) return;
    const now = Date.now();
    const at = Math.max(Math.ceil((oldest.storedAt + limits.receiptRetentionMs) / DAY) * DAY, now + 1);
    const armed = await this.ctx.storage.getAlarm();
    if (armed === null || armed > at || armed <= now) await this.ctx.storage.setAlarm(at);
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
