// workerd with nothing around it. Miniflare takes over a second to start again after each kill, and proxies
// and compresses every answer, which together cost more than the relay does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { freePort } from "../../examples/demo/listen.ts";
import { compatibilityDate } from "../support/wrangler-build.ts";

/** The binary that Miniflare would run. */
const WORKERD = createRequire(import.meta.resolve("miniflare"))("workerd").default;

/** The Worker can reach loopback only. `unsafe_module` and `nodejs_als` are for the hooks in worker.ts. */
const configFor = (script, port, hasTenants) => `
using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "relay")],
  services = [
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    (name = "disk", disk = (path = "state", writable = true)),
    (name = "relay", worker = (
      modules = [(name = "worker.js", esModule = embed "${script}")],
      compatibilityDate = "${compatibilityDate}",
      compatibilityFlags = ["unsafe_module", "nodejs_als"],
      durableObjectStorage = (localDisk = "disk"),
      durableObjectNamespaces = [
        (className = "Thread", uniqueKey = "threads", enableSql = true),
        (className = "Owner", uniqueKey = "owners", enableSql = true),
        (className = "Tenant", uniqueKey = "tenants", enableSql = true),
      ],
      bindings = [
        (name = "CONFIG", json = embed "relay.json"),
        (name = "THREADS", durableObjectNamespace = "Thread"),
        (name = "OWNERS", durableObjectNamespace = "Owner"),
        ${hasTenants ? '(name = "TENANTS", durableObjectNamespace = "Tenant"),' : ""}
      ],
    )),
  ],
);`;

/** Serves a bundle, with storage in the bundle's folder that outlasts `kill`. */
export async function workerdFor(bundle, config, { hasTenants = false, onOutput } = {}) {
  const cwd = dirname(bundle);
  const port = await freePort();
  mkdirSync(join(cwd, "state"));
  writeFileSync(join(cwd, "relay.json"), JSON.stringify(config));
  writeFileSync(join(cwd, "config.capnp"), configFor(basename(bundle), port, hasTenants));
  let child = null;
  let closed = null;
  const stop = () => child?.kill("SIGKILL");
  const relay = {
    url: `http://127.0.0.1:${port}`,
    /** What it has printed since it last started. */
    log: "",
    /** The last few of its audit records that are faults. */
    get faults() {
      return relay.log
        .split("\n")
        .filter((line) => line.includes('"type":"fault"'))
        .slice(-3);
    },
    async start() {
      relay.log = "";
      const stdio = ["ignore", "pipe", "pipe", "pipe"];
      child = spawn(WORKERD, ["serve", "config.capnp", "--experimental", "--control-fd=3"], { cwd, stdio });
      closed = once(child, "close");
      process.prependListener("exit", stop);
      for (const output of [child.stdout, child.stderr]) {
        output.on("data", (chunk) => {
          relay.log += chunk;
          onOutput?.(String(chunk));
        });
      }
      const listens = await Promise.race([once(child.stdio[3], "data"), closed.then(() => false)]);
      if (!listens) throw new Error(`workerd did not start: ${relay.log}`);
    },
    async kill() {
      stop();
      process.off("exit", stop);
      await closed;
    },
  };
  return relay;
}
