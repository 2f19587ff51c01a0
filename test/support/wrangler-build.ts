import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

export const compatibilityDate = /compatibility_date = "(.*)"/.exec(readFileSync("wrangler.toml", "utf8"))[1];

/** Writes into `folder` what `wrangler deploy` would upload, with the wrangler installed in `cwd`. */
export function buildBundle(folder, { args = [], cwd = "." } = {}) {
  const command = ["deploy", ...args, "--dry-run", "--outdir", folder];
  execFileSync(process.execPath, ["node_modules/wrangler/bin/wrangler.js", ...command], { cwd });
}
