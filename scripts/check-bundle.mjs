// Checks what `wrangler deploy` would upload against budgets well inside Cloudflare's limits.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const GZIPPED_KIB = 500;
// Cloudflare allows 1,000 ms.
const STARTUP_MS = 700;
const NOT_FOR_THE_WORKER = /^(?:examples|test|bench|src\/(?:cli|client|openapi))\/|node_modules\/react/;

const folder = mkdtempSync(join(tmpdir(), "agui-relay-check-"));
const wrangler = (...args) =>
  execFileSync(process.execPath, ["node_modules/wrangler/bin/wrangler.js", ...args], { encoding: "utf8" });

function startupMs() {
  const output = wrangler("check", "startup", "--outfile", join(folder, "startup.cpuprofile"));
  return Number(/Active:\D*?(?:\[\d+m)?([\d.]+) ms/.exec(output)?.[1]);
}

try {
  wrangler("deploy", "--dry-run", "--outdir", folder, "--metafile", join(folder, "meta.json"));
  const kib = gzipSync(readFileSync(join(folder, "worker.js"))).length / 1024;
  const strays = Object.keys(JSON.parse(readFileSync(join(folder, "meta.json"), "utf8")).inputs).filter(
    (path) => NOT_FOR_THE_WORKER.test(path),
  );
  // The best of three, since a busy machine only ever adds time.
  const ms = Math.min(startupMs(), startupMs(), startupMs());
  console.log(
    `Bundle: ${kib.toFixed(0)} KiB gzipped, of ${GZIPPED_KIB}. Start-up: ${ms.toFixed(0)} ms, of ${STARTUP_MS}.`,
  );
  if (strays.length > 0) console.error(`These do not belong in the Worker: ${strays.join(", ")}`);
  process.exitCode = kib <= GZIPPED_KIB && ms <= STARTUP_MS && strays.length === 0 ? 0 : 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
