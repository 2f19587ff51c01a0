import { randomInt } from "node:crypto";
import { startCommand } from "../support/command.ts";
import { reportOn } from "./report.ts";
import { runShards } from "./shards.ts";

const MAX_SHARDS = 64;

const usage = "npm run test:faults -- [--seed N] [--operations N] [--kills N] [--shards N]";
const { whole, fail } = startCommand(usage, {
  options: {
    seed: { type: "string", default: String(randomInt(1_000_000)) },
    operations: { type: "string", default: "10000" },
    kills: { type: "string", default: "100" },
    shards: { type: "string", default: "1" },
  },
});
const options = { seed: whole("seed"), operations: whole("operations"), kills: whole("kills") };
const shards = whole("shards");
if (shards < 1 || shards > MAX_SHARDS) fail(`--shards takes a number from 1 to ${MAX_SHARDS}.`);

console.log(`Seed ${options.seed}: ${options.operations} operations, of which ${options.kills} are kills.`);
const elapsed = () => `${Math.round(performance.now() / 1000)} s`;
let done = 0;
const tallies = await runShards(options, shards, (steps) => {
  done += steps;
  if (done % 1000 === 0) console.log(`${done} operations in ${elapsed()}`);
}).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
const { report, neverHappened } = reportOn(tallies);
console.log(`${report}\nTook ${elapsed()}.`);
if (neverHappened.length > 0) {
  console.error(`Too short, since these never happened:\n${neverHappened.join("\n")}`);
  process.exitCode = 1;
}
