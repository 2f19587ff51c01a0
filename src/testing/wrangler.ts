// Finds the project's own wrangler, and has it read and build the project without reaching the network.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { runInThisContext } from "node:vm";
import type { Unstable_Config } from "wrangler";
import { member } from "../base/json.ts";

/** Jest gives a test copies of `process` and `require`, under which wrangler does not know Node's errors for errors. */
const node: NodeJS.Process = runInThisContext("process");
const { createRequire } = node.getBuiltinModule("node:module");

const BUILD_MS = 120_000;
/** In wrangler's own order of preference. */
const FILE_NAMES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];
const OFFLINE = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_WRITE_LOGS: "false",
  WRANGLER_LOG: "error",
};
/** No setting stops wrangler from asking the registry for its latest version when a file has a key it does not know. */
const NO_SOCKETS = `data:text/javascript,${encodeURIComponent(
  'import { Socket } from "node:net"; Socket.prototype.connect = () => { throw new Error("This build is offline."); };',
)}`;
/** `.ts` in a checkout, and `.js` in the package. */
const EXTENSION = extname(fileURLToPath(import.meta.url));
/** In a checkout, the built command checks a Worker that imports the sources. */
const PROBES = { ".ts": "src/probe/runtime.ts", ".js": "dist/src/probe/runtime.js" };

export interface Tools {
  command: string;
  wrangler(): typeof import("wrangler");
  miniflare(): typeof import("miniflare");
}

/** A file of this package, by its path from the root without an extension. */
export function ownModule(path: string): string {
  return fileURLToPath(new URL(`../../${path}${EXTENSION}`, import.meta.url));
}

export function findTools(root: string): Tools {
  const manifest = resolveWrangler(join(root, "package.json")) ?? resolveWrangler(import.meta.url);
  if (!manifest)
    throw new Error("This needs wrangler, to run your Worker. Run: npm install --save-dev wrangler");
  const load = createRequire(manifest);
  return {
    command: join(dirname(manifest), "bin/wrangler.js"),
    wrangler: () => load("wrangler"),
    miniflare: () => load("miniflare"),
  };
}

function resolveWrangler(from: string): string | undefined {
  try {
    return createRequire(from).resolve("wrangler/package.json");
  } catch {
    return undefined;
  }
}

/** The nearest one, in `folder` or above it. */
export function findWranglerFile(folder: string): string | undefined {
  const found = FILE_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
  return found ?? (dirname(folder) === folder ? undefined : findWranglerFile(dirname(folder)));
}

/** Wrangler's functions print, and take their settings only from the environment. */
export function quietly<Value>(work: () => Value): Value {
  const before = Object.keys(OFFLINE).map((name) => ({ name, value: node.env[name] }));
  Object.assign(node.env, OFFLINE);
  try {
    return work();
  } finally {
    for (const { name, value } of before) {
      if (value === undefined) delete node.env[name];
      else node.env[name] = value;
    }
  }
}

export function readSettings(tools: Tools, file: string, env: string): Unstable_Config {
  try {
    return quietly(() => tools.wrangler().unstable_readConfig({ config: file, env }, { hideWarnings: true }));
  } catch (error) {
    // A syntax error's message can be as little as "InvalidSymbol".
    const line = member(member(error, "location"), "line");
    if (line === undefined || !(error instanceof Error)) throw error;
    throw new Error(`${file} cannot be read at line ${line}: ${error.message}`, { cause: error });
  }
}

export interface Build {
  file: string;
  /** Empty for the top level. */
  env: string;
  main: string | undefined;
  folder: string;
}

/** Writes into `folder` what `wrangler deploy` would upload, but with src/probe in place of `Runtime`. */
export function build({ command }: Tools, { file, env, main, folder }: Build): Promise<void> {
  const args = [
    ...["--import", NO_SOCKETS],
    ...[command, "deploy", ...(main ? [main] : []), "--dry-run", "--outdir", folder],
    // A failing test should point at code that can be read.
    ...["--config", file, "--env", env, "--minify=false"],
    // Only src/index.ts, which alone makes a Runtime, imports it by this specifier.
    ...Object.entries(PROBES).flatMap(([extension, probe]) => [
      "--alias",
      `../durable-objects/runtime${extension}:${fileURLToPath(new URL(probe, import.meta.resolve("agui-relay/package.json")))}`,
    ]),
  ];
  const options = { cwd: dirname(file), env: { ...process.env, ...OFFLINE }, timeout: BUILD_MS };
  return new Promise((resolve, reject) => {
    execFile(process.execPath, args, options, (error, _stdout, stderr) => {
      if (!error) return resolve();
      const said = error.killed
        ? `It took more than ${BUILD_MS / 1000} s.`
        : stripVTControlCharacters(stderr).trim();
      reject(new Error(`wrangler could not build the Worker.\n${said || error.message}`));
    }).stdin?.end();
  });
}
