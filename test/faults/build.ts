import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";

/** The file's text with the mutation applied. The checkout is never written to. */
export function mutated({ file, find, replace }) {
  const parts = readFileSync(file, "utf8").split(find);
  if (parts.length !== 2)
    throw new Error(`A mutation must match ${file} once, but matches ${parts.length - 1} times: ${find}`);
  return parts.join(replace);
}

/** Bundles the Worker with hooks into `folder`, and returns its path. */
export async function buildWorker(folder, mutation) {
  const outfile = join(folder, "worker.js");
  let applied = false;
  const mutate = (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (path !== resolve(mutation.file)) return undefined;
      applied = true;
      return { contents: mutated(mutation), loader: "ts" };
    });
  await build({
    entryPoints: ["test/faults/worker.ts"],
    outfile,
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "workerd:*"],
    logLevel: "silent",
    plugins: mutation ? [{ name: "mutate", setup: mutate }] : [],
  });
  if (mutation && !applied) throw new Error(`${mutation.file} is not part of the Worker.`);
  return outfile;
}
