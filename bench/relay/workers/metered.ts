// The relay, counting what Cloudflare would bill. Local objects share one isolate, and so one meter.
import relay, { Owner as RealOwner, Tenant as RealTenant, Thread as RealThread } from "../../../src/worker.ts";

const OWNER_CALLS = ["reserve", "release", "list", "alarm"];
const TENANT_CALLS = ["record", "report", "inbox", "alarm"];
const THREAD_CALLS = ["fetch", "report", "approval", "announce", "alarm"];

let meter = emptyMeter();
const threads = new Set();

function emptyMeter() {
  return {
    workerRequests: 0,
    objectRequests: 0,
    subrequests: 0,
    commits: 0,
    ownerAndTenantMs: 0,
    latestThreadBytes: 0,
    latestLogBytes: 0,
    statements: [],
  };
}

const realFetch = globalThis.fetch;
globalThis.fetch = (...request) => {
  meter.subrequests++;
  return realFetch(...request);
};

/** An object commits together all that it writes before it next yields. */
function commitCounter(storage) {
  let isOpen = false;
  return async () => {
    if (isOpen) return;
    isOpen = true;
    meter.commits++;
    // The write that is under way must be part of what is waited for.
    await null;
    await storage.sync().catch(() => {});
    isOpen = false;
  };
}

function metered(object, Real, calls) {
  class Metered extends Real {
    constructor(ctx, env) {
      const { storage } = ctx;
      const [exec, setAlarm] = [storage.sql.exec.bind(storage.sql), storage.setAlarm.bind(storage)];
      const noteWrite = commitCounter(storage);
      storage.sql.exec = (script, ...values) => {
        // A cursor counts only the last of several statements.
        for (const query of script.split(";").filter((part) => part.trim())) {
          const cursor = exec(query, ...values);
          meter.statements.push({ object, query, cursor });
          if (cursor.rowsWritten > 0) noteWrite();
        }
        return meter.statements.at(-1).cursor;
      };
      storage.setAlarm = (time) => {
        meter.statements.push({ object, query: "UPDATE alarm", cursor: { rowsWritten: 1, rowsRead: 0 } });
        noteWrite();
        // A thread sets its alarm last, as a run ends.
        if (
          Real === RealThread &&
          exec("SELECT 1 FROM sqlite_master WHERE name = 'log'").toArray().length > 0
        ) {
          meter.latestThreadBytes = storage.sql.databaseSize;
          meter.latestLogBytes = exec("SELECT total(length(body)) AS bytes FROM log").one().bytes;
        }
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
      if (Real !== RealThread) meter.ownerAndTenantMs += Date.now() - start;
      return result;
    };
  }
  return Metered;
}

export const Thread = metered("Thread", RealThread, THREAD_CALLS);
export const Owner = metered("Owner", RealOwner, OWNER_CALLS);
export const Tenant = metered("Tenant", RealTenant, TENANT_CALLS);

function readMeter() {
  const { statements, ...counts } = meter;
  const sum = (key, some = statements) => some.reduce((rows, { cursor }) => rows + cursor[key], 0);
  const writes = Map.groupBy(
    statements.filter(({ cursor }) => cursor.rowsWritten > 0),
    ({ object, query }) => `${object}: ${/(?:INTO|UPDATE|DELETE FROM) (\w+)/.exec(query)?.[1] ?? "schema"}`,
  );
  const rowsByTable = Object.fromEntries([...writes].map(([name, some]) => [name, sum("rowsWritten", some)]));
  meter = emptyMeter();
  return { ...counts, rowsByTable, rowsWritten: sum("rowsWritten"), rowsRead: sum("rowsRead") };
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
