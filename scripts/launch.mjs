// Runs a script on a Node that wrangler supports, after installing the project's packages if they are
// missing or stale. It has no dependencies, and keeps to what old versions of Node can run.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = join(dirname(fileURLToPath(import.meta.url)), "..");
const windows = process.platform === "win32";

function fail(message) {
  console.error(message);
  process.exit(1);
}

function isSupported(version) {
  const [major, minor] = version.split(".").map(Number);
  return major > 22 || (major === 22 && minor >= 19);
}

function supportedNode() {
  if (isSupported(process.versions.node)) return process.execPath;
  const prefix = join(root, ".node");
  const node = windows ? join(prefix, "node.exe") : join(prefix, "bin", "node");
  if (existsSync(node)) return node;

  const advice = `Wrangler needs Node 22.19 or later, and this is ${process.versions.node}.`;
  if (spawnSync("micromamba", ["--version"]).status !== 0) {
    fail(`${advice} Install Node 24 from https://nodejs.org, or install micromamba and this will fetch one.`);
  }
  console.error(`${advice} Fetching Node 24 from conda-forge into .node/`);
  const create = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "-c",
    "conda-forge",
    "nodejs=24",
  ];
  if (spawnSync("micromamba", create, { stdio: ["ignore", "ignore", "inherit"] }).status !== 0) {
    fail("micromamba could not fetch Node. Install Node 24 from https://nodejs.org.");
  }
  return node;
}

function installPackages(env) {
  const stamp = join(root, "node_modules", ".installed");
  const lock = createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return;
  console.error("Installing packages");
  const options = { cwd: root, env, stdio: "inherit", shell: windows };
  if (
    spawnSync("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], options).status !==
    0
  ) {
    fail("npm ci failed.");
  }
  writeFileSync(stamp, lock);
}

const node = supportedNode();
const env = {
  ...process.env,
  PATH: `${dirname(node)}${delimiter}${process.env.PATH}`,
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  // The banner is what checks a registry for updates.
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
};
installPackages(env);

const child = spawn(node, process.argv.slice(2), { cwd: root, env, stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
// A signal sent to npm alone ends its shell and never reaches this process, which is then left an orphan.
const parent = process.ppid;
setInterval(() => process.ppid !== parent && child.kill("SIGTERM"), 250).unref();
child.on("exit", (code) => process.exit(code === null ? 1 : code));
