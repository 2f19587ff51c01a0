// A process of its own, so that a test can kill it and its workerd outright.
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { compatibilityDate } from "./wrangler-build.ts";

const { bundle, port, folder, variables, agentScript } = JSON.parse(process.env.RELAY_OPTIONS);
// An earlier commit's bundle has no such class, and workerd refuses to bind one that is missing.
const exportsTenant = /\bexport ?\{[^}]*\bTenant\b/.test(readFileSync(bundle, "utf8"));
const relay = {
  name: "relay",
  modules: true,
  modulesRoot: dirname(bundle),
  scriptPath: bundle,
  compatibilityDate,
  bindings: variables,
  durableObjects: {
    THREADS: { className: "Thread", useSQLite: true },
    OWNERS: { className: "Owner", useSQLite: true },
    ...(exportsTenant && { TENANTS: { className: "Tenant", useSQLite: true } }),
  },
  serviceBindings: agentScript ? { AGENT: "agent" } : {},
};
const agent = agentScript ? [{ name: "agent", modules: true, script: agentScript, compatibilityDate }] : [];
const options = {
  host: "127.0.0.1",
  port,
  resourcePersistencePath: folder,
  cf: false,
  workers: [relay, ...agent],
};
const miniflare = new Miniflare(convertV4MiniflareOptions(options));
await miniflare.ready;
process.on("disconnect", () => miniflare.dispose());
process.on("message", ({ className, name }) =>
  miniflare.unsafeEvictDurableObject("relay", className, { name, webSockets: "hibernate" }).then(
    () => process.send("evicted"),
    (error) => process.send(String(error)),
  ),
);
process.send("ready");
