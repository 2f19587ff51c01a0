// npm run test:fuzz -- [--seed N] [--times N] [--only NAME]
// Runs the suite's fuzz tests `times` over. Each round takes the next seed, so that one can be repeated alone.
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";

const { seed, times, only } = parseArgs({
  options: {
    seed: { type: "string", default: String(randomInt(2 ** 30)) },
    times: { type: "string", default: "50" },
    only: { type: "string", default: "" },
  },
}).values;
if (!/^\d+$/.test(seed) || !/^[1-9]\d*$/.test(times)) {
  console.error("--seed and --times take whole numbers.");
  process.exit(2);
}

/** A new workerd takes over after this many rounds, since it keeps every object that a case made. */
const ROUNDS_AT_ONCE = 10;
const command = [
  "node_modules/vitest/vitest.mjs",
  "run",
  "test/workerd/fuzz.test.ts",
  "--reporter=dot",
  "-t",
  only,
];

let failed = false;
for (let done = 0; done < Number(times); done += ROUNDS_AT_ONCE) {
  const first = Number(seed) + done;
  const rounds = Math.min(ROUNDS_AT_ONCE, Number(times) - done);
  console.log(`Seeds ${first} to ${first + rounds - 1}`);
  const env = {
    ...process.env,
    FUZZ_SEEDS: Array.from({ length: rounds }, (_, round) => first + round).join(),
  };
  if (spawnSync(process.execPath, command, { env, stdio: "inherit" }).status !== 0) failed = true;
}
console.log(`${failed ? "Failed" : "Passed"} with --seed ${seed} --times ${times}`);
process.exit(failed ? 1 : 0);
