// npm run test:faults -- [--seed N] [--operations N] [--kills N]
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { runCampaign } from "./campaign.ts";

const defaults = { seed: randomInt(1_000_000), operations: 10_000, kills: 100 };
const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: "string" }])),
});
const options = { ...defaults };
for (const [name, value] of Object.entries(values)) {
  if (!/^\d+$/.test(value)) throw new Error(`--${name} must be a whole number.`);
  options[name] = Number(value);
}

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
