import { execFile } from "node:child_process";
import { existsSync, globSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { exampleFolder } from "./frameworks.ts";

const UV_VERSION = "0.13.15";
/** The Claude adapter sets the floor, and CrewAI the ceiling. */
const PYTHON = ">=3.11,<3.14";

const venv = (name) => resolve("test/frameworks/.venvs", name);
const run = (command, ...args) => promisify(execFile)(command, args);

async function installUv() {
  const folder = venv(`uv-${UV_VERSION}`);
  if (!existsSync(`${folder}/bin/uv`)) {
    await run("python3", "-m", "venv", folder);
    await run(`${folder}/bin/pip`, "install", "--quiet", `uv==${UV_VERSION}`);
  }
  return `${folder}/bin/uv`;
}

let installingUv = null;

async function uv(...args) {
  installingUv ??= installUv();
  await run(await installingUv, "--quiet", ...args);
}

export const isTypeScript = (key) => existsSync(`${exampleFolder(key)}/package.json`);

/** The compiler's complaints. `npm run typecheck` cannot do this, since it lacks the example's packages. */
export async function typeErrors(key) {
  const flags = "--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --types node";
  const tsc = [
    "node_modules/typescript/bin/tsc",
    ...flags.split(" "),
    ...globSync(`${exampleFolder(key)}/*.ts`),
  ];
  return run(process.execPath, ...tsc).then(
    () => "",
    (error) => error.stdout || error.message,
  );
}

/** Suites that run side by side may want the same example. */
const installing = new Map();

/**
 * Gives the example an environment of its own, with this checkout's kit. Returns the command that serves it.
 * `adapter` names a module of this folder: Python serves its `app` instead, and Node loads it first.
 */
export async function install(key, port, adapter) {
  if (!installing.has(key))
    installing.set(key, isTypeScript(key) ? installNode(exampleFolder(key)) : installPython(key));
  await installing.get(key);
  if (!isTypeScript(key)) return uvicorn(key, port, `${adapter ?? "agent"}:app`);
  return [
    process.execPath,
    ...(adapter ? ["--import", `${import.meta.dirname}/${adapter}.ts`] : []),
    "agent.ts",
  ];
}

async function installNode(folder) {
  const lock = readFileSync(`${folder}/package-lock.json`, "utf8");
  const stamp = `${folder}/node_modules/.installed`;
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== lock) {
    await run("npm", "ci", "--prefix", folder, "--no-audit", "--no-fund", "--loglevel=error");
    writeFileSync(stamp, lock);
  }
  linkKit(`${folder}/node_modules/agui-relay`);
}

/** The kit's sources under the package's name, so that no build can be stale. */
function linkKit(folder) {
  const exports = { "./agent": "./src/agent/index.ts", "./agent/node": "./src/agent/node/index.ts" };
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(`${folder}/package.json`, JSON.stringify({ type: "module", exports }));
  symlinkSync(resolve("src"), `${folder}/src`);
}

const pythonOf = (key) => `${venv(key)}/bin/python`;

async function installPython(key) {
  const python = pythonOf(key);
  if (!existsSync(python)) await uv("venv", "--python", PYTHON, venv(key));
  const pinned = ["-r", `${exampleFolder(key)}/requirements.txt`, "-c", `test/frameworks/pins/${key}.txt`];
  await uv("pip", "install", "--python", python, "--exact", ...pinned, "--editable", "python");
}

function uvicorn(key, port, app) {
  return [
    pythonOf(key),
    "-m",
    "uvicorn",
    app,
    "--app-dir",
    import.meta.dirname,
    "--port",
    port,
    "--timeout-keep-alive",
    "120",
  ];
}
