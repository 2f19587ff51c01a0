// Two versions of the ready-made Worker on one workerd, as during a deferred deploy.
import { readFileSync } from "node:fs";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { compatibilityDate } from "../support/wrangler-build.ts";

/** Variables cannot hold a function, so the hook is added on the way in. */
const entry = (agentOptions) => `
  import worker, * as relay from "./worker.js";
  const AGENT_OPTIONS = { ...${JSON.stringify(agentOptions)}, serverProps: (caller) => ({ email: caller.claims.email }) };
  export class Thread extends relay.Thread {
    constructor(ctx, env) {
      super(ctx, { ...env, AGENT_OPTIONS });
    }
  }
  export const { Owner } = relay;
  export default worker;`;

/** Gathers what the runtime gives Workers Logs of each request. */
const TAIL = `
  const requests = [];
  export default {
    tail(traces) {
      for (const { entrypoint, event } of traces)
        if (event?.request) requests.push({ entrypoint, url: event.request.url, headers: event.request.headers });
    },
    fetch: () => Response.json(requests),
  };`;

/** `edges` are bundles by name. All of them use the objects of the one named `objects`. */
export async function mixedDeployment(edges, objects, bindings, agentOptions = {}) {
  const relays = Object.entries(edges).map(([name, bundle]) => ({
    name,
    compatibilityDate,
    modulesRoot: "/",
    modules: [
      { type: "ESModule", path: "/entry.js", contents: entry(agentOptions) },
      { type: "ESModule", path: "/worker.js", contents: readFileSync(bundle, "utf8") },
    ],
    bindings,
    durableObjects: {
      THREADS: { className: "Thread", scriptName: objects, useSQLite: true },
      OWNERS: { className: "Owner", scriptName: objects, useSQLite: true },
    },
    tails: ["tail"],
  }));
  const tail = { name: "tail", compatibilityDate, modules: true, script: TAIL };
  const options = { host: "127.0.0.1", cf: false, handleStructuredLogs() {}, workers: [...relays, tail] };
  const miniflare = new Miniflare(convertV4MiniflareOptions(options));
  const { origin } = await miniflare.ready;
  const fetcher = (name) => async (path, init) =>
    (await miniflare.getWorker(name)).fetch(new URL(path, "https://relay.example"), init);
  return {
    /** The first edge, on loopback. */
    url: origin,
    fetcher,
    loggedRequests: async () => (await fetcher("tail")("/")).json(),
    close: () => miniflare.dispose(),
  };
}
