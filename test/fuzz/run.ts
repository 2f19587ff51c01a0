// Runs the suite's fuzz tests `times` over. Each round takes the next seed, so that one can be repeated alone.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder, startCommand } from "../support/command.ts";

/** A new workerd takes over after this many rounds, since it keeps every object that a case made. */
const ROUNDS_AT_ONCE = 10;

const { values, whole, fail } = startCommand("npm run test:fuzz -- [--seed N] [--times N] [--only NAME]", {
  options: {
    seed: { type: "string", default: String(randomInt(2 ** 30)) },
    times: { type: "string", default: "50" },
    only: { type: "string", default: "" },
  },
});
const [seed, times] = [whole("seed"), whole("times") || fail("--times must be at least 1.")];
const report = join(scratchFolder("fuzz"), "report.json");
const command = [
  ...["node_modules/vitest/vitest.mjs", "run", "test/workerd/fuzz.test.ts", "-t", values.only],
  ...["--reporter=dot", "--reporter=json", `--outputFile.json=${report}`],
];

let vitest = null;
process.on("exit", () => vitest?.kill("SIGTERM"));

let failed = false;
for (let done = 0; done < times; done += ROUNDS_AT_ONCE) {
  const seeds = Array.from(
    { length: Math.min(ROUNDS_AT_ONCE, times - done) },
    (_, round) => seed + done + round,
  );
  console.log(`Seeds ${seeds[0]} to ${seeds.at(-1)}`);
  vitest = spawn(process.execPath, command, {
    env: { ...process.env, FUZZ_SEEDS: seeds.join() },
    stdio: "inherit",
  });
  const [status] = await once(vitest, "exit");
  if (status !== 0) failed = true;
  else if (JSON.parse(readFileSync(report, "utf8")).numPassedTests === 0)
    fail(`--only matches none of the names in test/workerd/fuzz.test.ts.`);
}
console.log(`${failed ? "Failed" : "Passed"} with --seed ${seed} --times ${times}`);
process.exit(failed ? 1 : 0);
