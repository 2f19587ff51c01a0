// Installs this package and runs its tests. Start it through scripts/launch.mjs, which supplies Node and vitest.
import { spawnSync } from "node:child_process";

function run(command, args, shell = false) {
  const { status } = spawnSync(command, args, { cwd: import.meta.dirname, stdio: "inherit", shell });
  if (status !== 0) process.exit(status ?? 1);
}

const install = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
run("npm", install, process.platform === "win32");
run(process.execPath, ["../../node_modules/vitest/vitest.mjs", "run", ...process.argv.slice(2)]);
