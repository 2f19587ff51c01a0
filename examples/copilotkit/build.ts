// Bundles the app into dist/, which any web server can serve.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const outdir = join(import.meta.dirname, "dist");
rmSync(outdir, { recursive: true, force: true });
await build({
  absWorkingDir: import.meta.dirname,
  entryPoints: ["src/index.html", "src/main.tsx", "src/styles.css"],
  outdir,
  bundle: true,
  minify: true,
  // CopilotKit loads its diagrams and its code colouring only when a message needs them.
  splitting: true,
  format: "esm",
  loader: { ".html": "copy", ".woff": "file", ".woff2": "file", ".ttf": "file" },
  logLevel: "error",
});
