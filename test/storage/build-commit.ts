import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildBundle } from "../support/wrangler-build.ts";

/** Builds what `wrangler deploy` would have uploaded at a commit. Returns the bundle's path. */
export function buildCommit(commit, folder) {
  const checkout = join(folder, "checkout");
  const inCheckout = (command, ...args) => execFileSync(command, args, { cwd: checkout });
  mkdirSync(checkout);
  execFileSync("git", ["archive", "--output", join(folder, "source.tar"), commit]);
  inCheckout("tar", "-xf", "../source.tar");

  const lockIn = (root) => readFileSync(join(root, "package-lock.json"), "utf8");
  if (lockIn(checkout) === lockIn(".")) symlinkSync(resolve("node_modules"), join(checkout, "node_modules"));
  else inCheckout("npm", "ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");

  buildBundle("out", { cwd: checkout });
  return join(checkout, "out", "worker.js");
}
