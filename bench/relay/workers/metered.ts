// The relay, counting what Cloudflare would bill. Local objects share one isolate, and so one meter.
import relay, { Owner as RealOwner, Tenant as RealTenant, Thread as RealThread } from "../../../src/worker.ts";

const OWNER_CALLS = ["reserve", "release", "list", "alarm"];
const TENANT_CALLS = ["record", "report", "inbox", "alarm"];
const THREAD_CALLS = ["fetch", "report", "alarm"];

let meter = emptyMeter();
const threads = new Set();

function emptyMeter() {
  return { workerRequests: 0, objectRequests: 0, alarmsSet: 0, ownerMs: 0, latestThreadBytes: 0, cursors: [] };
}

function metered(Real, calls) {
  class Metered extends Real {
    constructor(ctx, env) {
      const { storage } = ctx;
      const [exec, setAlarm] = [storage.sql.exec.bind(storage.sql), storage.setAlarm.bind(storage)];
      storage.sql.exec = (...query) => meter.cursors[meter.cursors.push(exec(...query)) - 1];
      storage.setAlarm = (time) => {
        meter.alarmsSet++;
        // A thread sets its alarm last, as a run ends.
        if (Real === RealThread) meter.latestThreadBytes = storage.sql.databaseSize;
        return setAlarm(time);
      };
      super(ctx, env);
      if (Real === RealThread) threads.add(ctx.id.toString());
    }

    reset() {
      this.ctx.abort();
    }
  }
  for (const call of calls) {
    Metered.prototype[call] = async function (...values) {
      const start = Date.now();
      meter.objectRequests++;
      const result = await Real.prototype[call].apply(this, values);
      if (Real === RealOwner) meter.ownerMs += Date.now() - start;
      return result;
    };
  }
  return Metered;
}

export const Thread = metered(RealThread, THREAD_CALLS);
export const Owner = metered(RealOwner, OWNER_CALLS);
export const Tenant = metered(RealTenant, TENANT_CALLS);

function readMeter() {
  const { cursors, alarmsSet, ...counts } = meter;
  const sum = (key) => cursors.reduce((rows, cursor) => rows + cursor[key], 0);
  meter = emptyMeter();
  return { ...counts, rowsWritten: sum("rowsWritten") + alarmsSet, rowsRead: sum("rowsRead") };
}

/** Drops every thread from memory, as an eviction would. */
async function resetThreads({ THREADS }) {
  const stubs = [...threads].map((id) => THREADS.get(THREADS.idFromString(id)));
  await Promise.allSettled(stubs.map((stub) => stub.reset()));
  threads.clear();
  return null;
}

export default {
  async fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (pathname === "/meter") return Response.json(readMeter());
    if (pathname === "/reset") return Response.json(await resetThreads(env));
    meter.workerRequests++;
    return relay.fetch(request, env, ctx);
  },
};
