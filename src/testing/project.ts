// Loads a project on local workerd, cut off from the network. `startRelay` and `agui-relay check` both begin here.

import { copyFileSync, existsSync, globSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, extname, join, parse, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type {
  Miniflare,
  V4WorkerOptionsShape,
  Request as WorkerRequest,
  Response as WorkerResponse,
} from "miniflare";
import type { Unstable_Config } from "wrangler";
import { type Config, parseConfig } from "../config/config.ts";
import { type ProbeReport, REPORT_URL, readReport } from "../config/probe-report.ts";
import type { ProjectOptions, Variable } from "./options.ts";
import {
  build,
  findTools,
  findWranglerFile,
  ownModule,
  quietly,
  readSettings,
  type Tools,
} from "./wrangler.ts";

const FIRST_ANSWER_MS = 60_000;
/** After that answer. The report is sent before it, so this passes only if there is none. */
const REPORT_MS = 5000;
/** Wrangler's default rules. It copies a file that a project's own rule names too, and that is taken as text. */
const MODULE_TYPES: Record<string, "ESModule" | "CompiledWasm" | "Data"> = {
  ".js": "ESModule",
  ".mjs": "ESModule",
  ".wasm": "CompiledWasm",
  ".bin": "Data",
};

/** Stands before each of Node's handlers. Miniflare would pass a `connect()` by them to the network, and this takes none. */
const GATE = {
  modules: true,
  script: 'export default { fetch: (request, env) => env.NODE.fetch(request, { redirect: "manual" }) };',
  compatibilityDate: "2026-12-01",
};
const gateName = (binding?: string): string => (binding ? `gate-${binding}` : "gate");

export interface LoadOptions extends ProjectOptions {
  /** Values for variables that are otherwise unset, such as the secrets that only Cloudflare holds. */
  fallbacks?: Record<string, string>;
  /** Answers all that the Worker sends, by `fetch` or through the service `binding`. By default, with 502. */
  outbound?(request: Request, binding?: string): Response | Promise<Response>;
}

export interface Project extends ProbeReport {
  /** Where the relay's routes are, with no slash at the end. */
  url: string;
  /** The Wrangler file, as it applies to the chosen environment. */
  settings: Unstable_Config;
  /** The variables and secrets that the Worker got. */
  vars: Record<string, unknown>;
  /** Absent if there is a `problem`. Its functions are stand-ins that throw. */
  config: Config | undefined;
  /** What the Worker has printed, a line for each call. */
  logs: string[];
  close(): Promise<void>;
}

/** Rejects if the project does not build or start. A configuration that the relay refuses is its `problem`. */
export async function loadProject(options: LoadOptions = {}): Promise<Project> {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "agui-relay-")));
  let miniflare: Miniflare | undefined;
  const close = async (): Promise<void> => {
    // It rejects again with whatever kept it from starting.
    await miniflare?.dispose().catch(() => undefined);
    rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    const { tools, settings, worker } = await prepare(options, scratch);
    const { Miniflare, convertV4MiniflareOptions } = tools.miniflare();
    const reported = Promise.withResolvers<ProbeReport>();
    const logs: string[] = [];
    const { outbound = () => new Response("Nothing leaves this machine.", { status: 502 }) } = options;
    const answer = (binding?: string) =>
      bridge(tools, async (request) => {
        if (request.url !== REPORT_URL) return outbound(request, binding);
        reported.resolve(readReport(await request.text()));
        return new Response(null, { status: 204 });
      });
    const services = Object.keys(worker.serviceBindings ?? {});
    const gates = [undefined, ...services].map((binding) => ({
      ...GATE,
      name: gateName(binding),
      serviceBindings: { NODE: answer(binding) },
    }));
    const serviceBindings = Object.fromEntries(services.map((binding) => [binding, gateName(binding)]));
    miniflare = new Miniflare(
      convertV4MiniflareOptions({
        host: "127.0.0.1",
        port: 0,
        cf: false,
        handleStructuredLogs: ({ message }) => void logs.push(message),
        workers: [{ ...worker, outboundService: gateName(), serviceBindings }, ...gates],
      }),
    );
    const url = new URL(options.basePath ?? "/", await miniflare.ready).href.replace(/\/+$/, "");
    const report = await firstReport(url, reported.promise, logs);
    const config = report.problem ? undefined : parseConfig(report.given, worker.bindings.PLAIN_TEXT);
    return { ...report, url, settings, vars: worker.bindings, config, logs, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A Wrangler file, as it applies to one environment. */
export interface ProjectFile {
  tools: Tools;
  file: string;
  /** Empty for the top level. */
  env: string;
  settings: Unstable_Config;
}

/** Reads the Wrangler file, and builds nothing. */
export function readProject(options: Pick<ProjectOptions, "root" | "config" | "env">): ProjectFile {
  const { env = process.env.CLOUDFLARE_ENV ?? "" } = options;
  const root = resolve(pathOf(options.root ?? "."));
  const tools = findTools(root);
  const file = options.config ? existing(resolve(root, pathOf(options.config))) : findWranglerFile(root);
  if (!file) throw new Error(`There is no wrangler.toml or wrangler.jsonc in ${root}, or above it.`);
  if (typeof tools.miniflare().convertV4MiniflareOptions !== "function")
    throw new Error("This needs a newer wrangler. Run: npm install --save-dev wrangler@latest");
  const settings = readSettings(tools, file, env);
  const known = settings.definedEnvironments ?? [];
  // Wrangler only warns if the file has no environments at all, and goes on with the top level.
  if (env && !known.includes(env))
    throw new Error(`${file} has no environment "${env}". It has ${known.join(", ") || "none"}.`);
  return { tools, file, env, settings };
}

async function prepare(options: LoadOptions, scratch: string) {
  const { devVars = true } = options;
  const { main, ...location } = locate(options, scratch);
  const { tools, file, env, settings } = readProject(location);
  const wrangler = tools.wrangler();
  if (settings.no_bundle)
    throw new Error(`${file} has no_bundle, and this needs wrangler to bundle the Worker.`);
  const folder = join(scratch, "bundle");
  await build(tools, { file, env, main, folder });

  // Even locally these reach out: to a database, and for a browser to download. And workerd would not start with a
  // binding to a Worker that it does not have.
  const isOwn = ({ script_name: to }: { script_name?: string }): boolean => !to || to === settings.name;
  const local = {
    ...settings,
    hyperdrive: [],
    browser: undefined,
    workflows: settings.workflows.filter(isOwn).map(asOwn),
    durable_objects: {
      ...settings.durable_objects,
      bindings: settings.durable_objects.bindings.filter(isOwn).map(asOwn),
    },
  };
  const { workerOptions }: { workerOptions: V4WorkerOptionsShape } = quietly(() =>
    wrangler.unstable_getMiniflareWorkerOptions(local, env || undefined, {
      overrides: { enableContainers: false },
    }),
  );
  const deployed = devVars ? workerOptions.bindings : settings.vars;
  const worker = {
    ...workerOptions,
    name: "relay",
    modulesRoot: folder,
    modules: modulesIn(folder, `${parse(main ?? settings.main ?? "").name}.js`),
    modulesRules: undefined,
    bindings: variablesOf({ ...deployed }, options),
    tails: [],
    streamingTails: [],
  };
  return { tools, settings, worker };
}

function asOwn<Binding extends object>(binding: Binding): Binding {
  return { ...binding, script_name: undefined };
}

/** A variable that is blank, as the template leaves them, counts as unset. */
function variablesOf(deployed: Record<string, Variable>, { vars = {}, fallbacks = {} }: LoadOptions) {
  const all = { ...deployed };
  for (const [name, value] of Object.entries(vars)) if (value !== undefined) all[name] = value;
  for (const [name, value] of Object.entries(fallbacks)) if ((all[name] ?? "") === "") all[name] = value;
  return all;
}

function locate(options: ProjectOptions, scratch: string): ProjectOptions & { main?: string | undefined } {
  const main = options.main && existing(resolve(pathOf(options.root ?? "."), pathOf(options.main)));
  if (!options.readyMade) return { ...options, main };
  // A copy, since wrangler writes beside the file, and reads the .dev.vars there.
  const config = join(scratch, "wrangler.toml");
  copyFileSync(new URL("wrangler.toml", import.meta.resolve("agui-relay/package.json")), config);
  return { ...options, config, env: options.env ?? "", main: main ?? ownModule("src/worker") };
}

function pathOf(location: string | URL): string {
  return typeof location === "string" && !location.startsWith("file:") ? location : fileURLToPath(location);
}

function existing(path: string): string {
  if (!existsSync(path)) throw new Error(`There is no file ${path}.`);
  return path;
}

function modulesIn(folder: string, entry: string) {
  const others = globSync("**/*.*", { cwd: folder }).filter(
    (name) => name !== entry && name !== "README.md" && !name.endsWith(".map"),
  );
  return [entry, ...others].map((name) => ({
    type: MODULE_TYPES[extname(name)] ?? ("Text" as const),
    path: join(folder, name),
  }));
}

/** Miniflare has classes of its own for requests and responses. */
function bridge(tools: Tools, handle: (request: Request) => Promise<Response>) {
  const { Response: ToWorker } = tools.miniflare();
  return async (sent: WorkerRequest): Promise<WorkerResponse> => {
    const { url, method } = sent;
    const body = method === "GET" || method === "HEAD" ? null : await sent.arrayBuffer();
    const response = await handle(new Request(url, { method, headers: [...sent.headers], body }));
    return new ToWorker(response.body, { status: response.status, headers: [...response.headers] });
  };
}

/** A relay makes its configuration on first use. */
async function firstReport(url: string, reported: Promise<ProbeReport>, logs: string[]): Promise<ProbeReport> {
  const signal = AbortSignal.timeout(FIRST_ANSWER_MS);
  const answer = await fetch(`${url}/health`, { signal }).then(
    async (response) => `${response.status} ${(await response.text()).slice(0, 300)}`,
    () => "nothing",
  );
  const report = await Promise.race([reported, sleep(REPORT_MS, undefined, { ref: false })]);
  if (report) return report;
  throw new Error(
    [
      `GET ${new URL(`${url}/health`).pathname} did not reach a relay. The Worker answered: ${answer}`,
      `If it serves the relay under a path, give that path. It must import the agui-relay in ${dirname(ownModule("package"))}.`,
      ...logs,
    ].join("\n"),
  );
}
