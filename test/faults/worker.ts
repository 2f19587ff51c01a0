// The real relay, with a side door through which a test crashes its objects, sets their clocks and rings their alarms.
import { AsyncLocalStorage } from "node:async_hooks";
import unsafe from "workerd:unsafe";
import { threadAddress } from "../../durable-objects/runtime.ts";
import { hexDigest } from "../../src/base/digest.ts";
import { ownerKey, tenantKey } from "../../src/config/caller.ts";
import { createRelay } from "../../src/index.ts";
import { halt, watchWrites } from "./tripwire.ts";

const relay = createRelay((env) => env.CONFIG);

/** Objects share an isolate, so a clock that is set ahead follows one object's work, and no other's. */
const msAhead = new AsyncLocalStorage();
const trueNow = Date.now;
Date.now = () => trueNow() + (msAhead.getStore() ?? 0);
/** By object. A clock outlasts an abort. */
const clocks = new Map();
/** An alarm that is closer than this is left to ring by itself. */
const SOON_MS = 150;

/** Ways for an object's next transaction to be its last. */
const TRAPS = {
  "failed write"(_ctx, transact, write) {
    transact(() => {
      write();
      throw new Error("The disk failed.");
    });
  },
  // A microtask later, so that whatever the relay sends straight after the write has been sent.
  "abort before commit"(ctx, transact, write) {
    queueMicrotask(() => ctx.abort("crash"));
    return transact(write);
  },
  "abort after commit"(ctx, transact, write) {
    const result = transact(write);
    ctx.storage.sync().then(() => ctx.abort("crash"));
    return result;
  },
};

const withHooks = (Base) =>
  class extends Base {
    #instance = crypto.randomUUID();
    #rung;
    #wire;
    #isWatched = false;
    /** Unwatched, since a hook's write is not the relay's. */
    #setAlarm = this.ctx.storage.setAlarm.bind(this.ctx.storage);

    instance() {
      return this.#instance;
    }

    abort() {
      this.ctx.abort("crash");
    }

    /** For the requests and alarms that start from here on. */
    setClockAhead(ms) {
      clocks.set(String(this.ctx.id), ms);
    }

    get #msAhead() {
      return clocks.get(String(this.ctx.id)) ?? 0;
    }

    onOwnClock(work) {
      return msAhead.run(this.#msAhead, work);
    }

    fetch(request) {
      return this.onOwnClock(() => super.fetch(request));
    }

    /** If the object has set an alarm within the horizon, sets its clock to then. Returns how far ahead that is. */
    async skipToAlarm(horizonMs) {
      const inMs = ((await this.ctx.storage.getAlarm()) ?? Number.POSITIVE_INFINITY) - trueNow();
      if (inMs > SOON_MS && inMs <= this.#msAhead + horizonMs) {
        this.setClockAhead(Math.max(this.#msAhead, inMs));
        await this.#setAlarm(trueNow());
      }
      return this.#msAhead;
    }

    /** Sets a tripwire: `blow` strikes at `moment`, once `spared` such moments have passed. */
    arm(wire) {
      const { storage } = this.ctx;
      this.#wire = wire;
      if (this.#isWatched) return;
      this.#isWatched = true;
      watchWrites(storage, () => {
        this.tripAt("before a commit")?.();
        const strike = this.tripAt("after a commit");
        if (strike) storage.sync().then(strike);
      });
    }

    /** True if the wire was still there. */
    disarm() {
      const isIntact = this.#wire !== undefined;
      this.#wire = undefined;
      return isIntact;
    }

    /** The blow, if this moment trips the wire. */
    tripAt(moment) {
      const wire = this.#wire;
      if (wire?.moment !== moment || wire.spared-- > 0) return undefined;
      this.#wire = undefined;
      return {
        abort: () => this.abort(),
        "kill -9": halt,
        "abort the Thread": () =>
          this.env.THREADS.getByName(wire.thread)
            .abort()
            .catch(() => {}),
      }[wire.blow];
    }

    /** Lets `spared` transactions through first. */
    trap({ name, spared }) {
      const { storage } = this.ctx;
      const transact = storage.transactionSync.bind(storage);
      storage.transactionSync = (write) => {
        if (spared-- > 0) return transact(write);
        storage.transactionSync = transact;
        return TRAPS[name](this.ctx, transact, write);
      };
    }

    /** Local workerd can start an instance while the aborted one still locks the database with its last write. */
    isWritable() {
      const undo = new Error("undo");
      try {
        this.ctx.storage.transactionSync(() => {
          this.ctx.storage.sql.exec("CREATE TABLE probe (value)");
          throw undo;
        });
      } catch (error) {
        return error === undo;
      }
    }

    /** Every timer of the object's that was due sooner has fired by then, and what it wrote is durable. */
    async outwait(ms) {
      await new Promise((resolve) => setTimeout(resolve, ms));
      await this.ctx.storage.sync();
    }

    async isAlarmWithin(ms) {
      return ((await this.ctx.storage.getAlarm()) ?? Number.POSITIVE_INFINITY) < Date.now() + ms;
    }

    /** Sets the alarm for now, and waits until the platform has run it. */
    async ring() {
      this.#rung = Promise.withResolvers();
      await this.ctx.storage.setAlarm(Date.now());
      await this.#rung.promise;
    }

    async alarm() {
      await this.onOwnClock(() => super.alarm());
      this.#rung?.resolve();
    }
  };

export class Thread extends withHooks(relay.Thread) {
  approval(...args) {
    return this.onOwnClock(() => super.approval(...args));
  }

  report() {
    return this.onOwnClock(() => super.report());
  }

  finishErasure() {
    return this.onOwnClock(() => super.finishErasure());
  }
}

export class Owner extends withHooks(relay.Owner) {}

export class Tenant extends withHooks(relay.Tenant) {
  /** By thread id: how many more of its calls fail. */
  #refusals = new Map();
  #held;
  #unanswered = new Set();

  refuse({ threadId, calls }) {
    this.#refusals.set(threadId, calls);
  }

  holdNextCall(threadId) {
    this.#held = { threadId };
  }

  isHolding() {
    return this.#held.call !== undefined;
  }

  letHeldCallIn() {
    return super.record(...this.#held.call);
  }

  /** The answer to every fifth statement is lost once, after it has been counted. */
  async report(...call) {
    const [, sender, statement] = call;
    const tokens = await super.report(...call);
    const id = `${sender} ${statement?.number}`;
    if (statement?.number % 5 !== 0 || this.#unanswered.has(id)) return tokens;
    this.#unanswered.add(id);
    throw new Error("The answer is lost.");
  }

  async record(...call) {
    const [, [{ thread }]] = call;
    if (this.#held?.threadId === thread && !this.#held.call) {
      this.#held.call = call;
      throw new Error("The call is held up.");
    }
    const refusals = this.#refusals.get(thread) ?? 0;
    if (refusals > 0) {
      this.#refusals.set(thread, refusals - 1);
      throw new Error("The Tenant is away.");
    }
    await super.record(...call);
    const strike = this.tripAt("before the Thread hears");
    if (strike) await this.ctx.storage.sync().then(strike);
  }
}

/** Worked out in here, so that hooks reach the relay's objects even under a mutation of how they are named. */
async function namesOf(owner, agent, threadId) {
  const { name } = threadAddress(owner, agent, threadId);
  return { name, ownerName: hexDigest(ownerKey(owner)), tenantName: hexDigest(tenantKey(owner)) };
}

/** Several of the relay's own GETs in one exchange, since HTTP costs more than they do. */
function readAll(reads, origin, env, ctx) {
  const read = async ({ path, token }) => {
    const request = new Request(origin + path, { headers: { Authorization: `Bearer ${token}` } });
    const response = await relay.worker.fetch(request, env, ctx);
    return { status: response.status, text: await response.text() };
  };
  return Promise.all(reads.map(read));
}

export default {
  async fetch(request, env, ctx) {
    const { origin, pathname } = new URL(request.url);
    if (pathname === "/names") return Response.json(await namesOf(...(await request.json())));
    if (pathname === "/reads") return Response.json(await readAll(await request.json(), origin, env, ctx));
    if (pathname !== "/hook") return relay.worker.fetch(request, env, ctx);
    const { className, name, hook, argument } = await request.json();
    const stub = { Thread: env.THREADS, Owner: env.OWNERS, Tenant: env.TENANTS }[className].getByName(name);
    // An eviction waits for the object's requests to end.
    const calling = hook === "evict" ? unsafe.evict(stub, { webSockets: "hibernate" }) : stub[hook](argument);
    return calling.then(
      (result) => Response.json({ result }),
      (error) => Response.json({ error: String(error) }),
    );
  },
};
