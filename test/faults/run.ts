import { randomInt } from "node:crypto";
import { startCommand } from "../support/command.ts";
import { runCampaign } from "./campaign.ts";

const { whole } = startCommand("npm run test:faults -- [--seed N] [--operations N] [--kills N]", {
  options: {
    seed: { type: "string", default: String(randomInt(1_000_000)) },
    operations: { type: "string", default: "10000" },
    kills: { type: "string", default: "100" },
  },
});
const options = { seed: whole("seed"), operations: whole("operations"), kills: whole("kills") };

console.log(`Seed ${options.seed}: ${options.operations} operations, of which ${options.kills} are kills.`);
const elapsed = () => `${Math.round(performance.now() / 1000)} s`;
const { report, neverHappened } = await runCampaign(options, (step) => {
  if (step % 500 === 0) console.log(`${step} operations in ${elapsed()}`);
}).catch((error) => {
  console.error(error.promise || !error.cause ? error.message : error);
  process.exit(1);
});
console.log(`${report}\nTook ${elapsed()}.`);
if (neverHappened.length > 0) {
  console.error(`Too short, since these never happened:\n${neverHappened.join("\n")}`);
  process.exitCode = 1;
}
