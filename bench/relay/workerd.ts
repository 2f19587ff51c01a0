// Bare workerd, since the proxies that wrangler and miniflare put in front would be measured too.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../examples/demo/listen.ts";
import { scratchFolder } from "../../test/support/command.ts";
import { buildBundle, compatibilityDate } from "../../test/support/wrangler-build.ts";

const binary = createRequire(import.meta.resolve("wrangler"))("workerd").default;
const root = scratchFolder("bench");
const running = new Set();
const bundles = new Map();

// Ahead of the handler that removes their folders.
process.prependListener("exit", () => {
  for (const child of running) child.kill("SIGKILL");
});

export const workerdVersion = execFileSync(binary, ["--version"], { encoding: "utf8" }).trim();

/** What `wrangler deploy` would upload for this entry. A profile needs it unminified. */
function bundle(entry, flags, minify) {
  if (!bundles.has(entry)) {
    const folder = mkdtempSync(join(root, "bundle-"));
    const config = join(folder, "wrangler.json");
    const settings = {
      name: "bench",
      compatibility_date: compatibilityDate,
      compatibility_flags: flags,
      minify,
    };
    writeFileSync(config, JSON.stringify(settings));
    buildBundle(folder, { args: [entry, "--config", config] });
    bundles.set(entry, readFileSync(join(folder, `${basename(entry, ".ts")}.js`)));
  }
  return bundles.get(entry);
}

function configuration({ port, variables = {}, objects = {}, flags = [], v8Flags = [] }) {
  const quote = JSON.stringify;
  const bindings = [
    ...Object.entries(variables).map(([name, text]) => `(name = ${quote(name)}, text = ${quote(text)})`),
    ...Object.entries(objects).map(([name, type]) => `(name = "${name}", durableObjectNamespace = "${type}")`),
  ];
  const classes = Object.values(objects).map(
    (type) => `(className = "${type}", uniqueKey = "${type}", enableSql = true)`,
  );
  return `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      v8Flags = ${quote(v8Flags)},
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
      services = [
        (name = "internet", network = (allow = ["local"])),
        (name = "disk", disk = (path = "storage", writable = true)),
        (name = "main", worker = (
          modules = [(name = "worker.js", esModule = embed "worker.js")],
          compatibilityDate = "${compatibilityDate}",
          compatibilityFlags = ${quote(flags)},
          bindings = [${bindings}],
          durableObjectNamespaces = [${classes}],
          durableObjectStorage = (localDisk = "disk"))),
      ]);`;
}

/** Serves one Worker in a process of its own, which can reach loopback and nothing else. */
export async function startWorkerd(entry, options) {
  const folder = mkdtempSync(join(root, "worker-"));
  const port = await freePort();
  const inspector = options.inspect && `127.0.0.1:${await freePort()}`;
  mkdirSync(join(folder, "storage"));
  writeFileSync(join(folder, "worker.js"), bundle(entry, options.flags ?? [], !options.inspect));
  writeFileSync(join(folder, "config.capnp"), configuration({ ...options, port }));
  const inspecting = inspector ? [`--inspector-addr=${inspector}`] : [];
  const child = spawn(binary, ["serve", "config.capnp", "--control-fd=3", ...inspecting], {
    cwd: folder,
    stdio: ["ignore", "ignore", "pipe", "pipe"],
  });
  running.add(child);
  let log = "";
  child.stderr.on("data", (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  const exited = once(child, "close");
  await Promise.race([once(child.stdio[3], "data"), exited, sleep(30_000, undefined, { ref: false })]);
  if (child.exitCode !== null) throw new Error(`workerd did not start ${entry}:\n${log}`);

  const status = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  const kibibytes = (key) => Number(new RegExp(`${key}:\\s*(\\d+)`).exec(status("status"))[1]);
  return {
    url: `http://127.0.0.1:${port}`,
    inspector,
    hasDied: () => child.exitCode !== null || child.signalCode !== null,
    /** The end of what it wrote to stderr. */
    log: () => log,
    /** User and system time of all its threads, which Linux counts in hundredths of a second. */
    cpuMs() {
      const fields = status("stat").split(") ")[1].split(" ");
      return 10 * (Number(fields[11]) + Number(fields[12]));
    },
    /** Time that its main thread, which runs the isolate, has spent on a core. Other load hardly changes it. */
    busyMs: () => Number(status("schedstat").split(" ")[0]) / 1e6,
    residentBytes: () => 1024 * kibibytes("VmRSS"),
    /** How far resident memory rose, at its highest, while `work` ran. */
    async peakGrowth(work) {
      writeFileSync(`/proc/${child.pid}/clear_refs`, "5");
      const before = kibibytes("VmRSS");
      await work();
      return 1024 * (kibibytes("VmHWM") - before);
    },
    async stop() {
      child.kill("SIGKILL");
      await exited;
      running.delete(child);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
