// The real relay, with a side door through which a test crashes its objects, sets their clocks and rings their alarms.
import { AsyncLocalStorage } from "node:async_hooks";
import unsafe from "workerd:unsafe";
import { threadAddress } from "../../durable-objects/runtime.ts";
import { hexDigest } from "../../src/base/digest.ts";
import { ownerKey } from "../../src/config/caller.ts";
import { createRelay } from "../../src/index.ts";

const relay = createRelay((env) => env.CONFIG);

/** Objects share an isolate, so a clock that is set ahead follows one object's work, and no other's. */
const msAhead = new AsyncLocalStorage();
const trueNow = Date.now;
Date.now = () => trueNow() + (msAhead.getStore() ?? 0);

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
    #msAhead = 0;

    instance() {
      return this.#instance;
    }

    abort() {
      this.ctx.abort("crash");
    }

    /** For the requests and alarms that start from here on. */
    setClockAhead(ms) {
      this.#msAhead = ms;
    }

    fetch(request) {
      return msAhead.run(this.#msAhead, () => super.fetch(request));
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
      await msAhead.run(this.#msAhead, () => super.alarm());
      this.#rung?.resolve();
    }
  };

export class Thread extends withHooks(relay.Thread) {}
export class Owner extends withHooks(relay.Owner) {}

/** Worked out in here, so that hooks reach the relay's objects even under a mutation of how they are named. */
async function namesOf(owner, agent, threadId) {
  const { name } = threadAddress(owner, agent, threadId);
  return { name, ownerName: hexDigest(ownerKey(owner)) };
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
    const stub = (className === "Thread" ? env.THREADS : env.OWNERS).getByName(name);
    // An eviction waits for the object's requests to end.
    const calling = hook === "evict" ? unsafe.evict(stub, { webSockets: "hibernate" }) : stub[hook](argument);
    return calling.then(
      (result) => Response.json({ result }),
      (error) => Response.json({ error: String(error) }),
    );
  },
};
