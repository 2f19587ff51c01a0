// Installs this package and runs its tests. Start it through scripts/launch.mjs, which supplies Node and vitest.
import { spawnSync } from "node:child_process";
import { installInterop } from "./install.ts";

installInterop();
const vitest = ["../../node_modules/vitest/vitest.mjs", "run", ...process.argv.slice(2)];
process.exit(spawnSync(process.execPath, vitest, { cwd: import.meta.dirname, stdio: "inherit" }).status ?? 1);
