import { randomInt } from "node:crypto";
import { startCommand } from "../support/command.ts";
import { runSweep } from "./approvals/sweep.ts";
import { MODELS } from "./campaign.ts";
import { reportOn } from "./report.ts";
import { runShards } from "./shards.ts";

const MAX_SHARDS = 64;

const usage =
  "npm run test:faults -- [--model threads|approvals] [--delivery stored|eager] [--seed N] [--operations N] [--kills N] [--shards N] | --sweep";
const { values, whole, fail } = startCommand(usage, {
  options: {
    model: { type: "string", default: "threads" },
    delivery: { type: "string", default: "stored" },
    sweep: { type: "boolean" },
    seed: { type: "string", default: String(randomInt(1_000_000)) },
    operations: { type: "string", default: "10000" },
    kills: { type: "string", default: "100" },
    shards: { type: "string", default: "1" },
  },
});
const { model, delivery, sweep } = values;
if (!Object.hasOwn(MODELS, model)) fail(`--model takes ${Object.keys(MODELS).join(" or ")}.`);
if (delivery !== "stored" && delivery !== "eager") fail("--delivery takes stored or eager.");
if (delivery === "eager" && (model !== "threads" || sweep))
  fail("--delivery eager goes only with --model threads.");
const options = {
  model,
  delivery,
  seed: whole("seed"),
  operations: whole("operations"),
  kills: whole("kills"),
};
const shards = whole("shards");
if (shards < 1 || shards > MAX_SHARDS) fail(`--shards takes a number from 1 to ${MAX_SHARDS}.`);

const elapsed = () => `${Math.round(performance.now() / 1000)} s`;

function runCampaigns() {
  console.log(`Seed ${options.seed}: ${options.operations} operations, of which ${options.kills} are kills.`);
  let done = 0;
  return runShards(options, shards, (steps) => {
    done += steps;
    if (done % 1000 === 0) console.log(`${done} operations in ${elapsed()}`);
  });
}

const tallies = await (sweep ? Promise.all([runSweep({ kills: true })]) : runCampaigns()).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
const { report, neverHappened } = reportOn(tallies);
console.log(`${report}\nTook ${elapsed()}.`);
if (neverHappened.length > 0) {
  console.error(`Too short, since these never happened:\n${neverHappened.join("\n")}`);
  process.exitCode = 1;
}
