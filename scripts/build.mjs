// Compiles the package into dist/. npm runs it on install from git, and before a pack.
import { spawnSync } from "node:child_process";
import { chmodSync, copyFileSync, rmSync } from "node:fs";

rmSync("dist", { recursive: true, force: true });
const emit = [
  "--noEmit",
  "false",
  "--declaration",
  "--rewriteRelativeImportExtensions",
  "--rootDir",
  ".",
  "--outDir",
  "dist",
];
// Each part has its own globals: the Workers runtime, the DOM, and Node.
for (const project of [".", "src/agent/node", "src/client", "src/cli", "src/testing"]) {
  const { status } = spawnSync(
    process.execPath,
    ["node_modules/typescript/bin/tsc", "--project", project, ...emit],
    { stdio: "inherit" },
  );
  if (status !== 0) process.exit(1);
}
chmodSync("dist/src/cli/main.js", 0o755);
const styles = "src/client/react/components/styles.css";
copyFileSync(styles, `dist/${styles}`);
