import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "esbuild";

/** Why a mutation cannot be applied to the source as it is, if it cannot. */
export function misfit({ name, file, find }) {
  const stale = (why) => `The mutation "${name}" is stale: ${why}. Update it in test/faults/mutations.ts.`;
  if (!existsSync(file)) return stale(`there is no ${file}`);
  const matches = readFileSync(file, "utf8").split(find).length - 1;
  return matches === 1 ? undefined : stale(`${file} must contain \`${find}\` once, and does ${matches} times`);
}

/** The file's text with the mutation applied. The checkout is never written to. */
function mutated({ file, find, replace }) {
  return readFileSync(file, "utf8").split(find).join(replace);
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
    external: ["cloudflare:*", "workerd:*", "node:async_hooks"],
    logLevel: "silent",
    plugins: mutation ? [{ name: "mutate", setup: mutate }] : [],
  });
  if (mutation && !applied) throw new Error(`${mutation.file} is not part of the Worker.`);
  return outfile;
}
