import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Builds what `wrangler deploy` would upload. */
export default function setup(project) {
  const folder = mkdtempSync(join(tmpdir(), "agui-relay-bundle-"));
  execFileSync(process.execPath, [
    "node_modules/wrangler/bin/wrangler.js",
    "deploy",
    "--dry-run",
    "--outdir",
    folder,
  ]);
  project.provide("bundle", join(folder, "worker.js"));
  return () => rmSync(folder, { recursive: true, force: true });
}
