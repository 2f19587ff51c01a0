// A campaign mostly waits, for the disk or for the relay. Several at once, a process each, fill the cores.
import { fork } from "node:child_process";
import { runCampaign } from "./campaign.ts";

const PROGRESS_EVERY = 100;

/** Each is a whole campaign, so a failure is replayed alone. A single shard keeps the seed. */
function split({ seed, operations, kills, ...rest }, shards) {
  return Array.from({ length: shards }, (_, index) => {
    const share = (total) => Math.floor((total + index) / shards);
    return { ...rest, seed: seed * shards + index, operations: share(operations), kills: share(kills) };
  });
}

function runInProcess(options, onProgress) {
  const child = fork(import.meta.filename, [JSON.stringify(options)]);
  return new Promise((resolve, reject) => {
    child.on("message", ({ steps, tally }) => (tally ? resolve(tally) : onProgress(steps)));
    child.on("close", () => reject(new Error(`The shard with seed ${options.seed} failed.`)));
  });
}

/** Resolves to every shard's tally, or rejects once one has printed its failure. Shards end with this process. */
export function runShards(options, shards, onProgress) {
  return Promise.all(split(options, shards).map((shard) => runInProcess(shard, onProgress)));
}

if (process.argv[1] === import.meta.filename) {
  for (const event of ["disconnect", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, () => process.exit(1));
  const tally = await runCampaign(JSON.parse(process.argv[2]), (step) => {
    if (step % PROGRESS_EVERY === 0) process.send({ steps: PROGRESS_EVERY });
  }).catch((error) => {
    console.error(error.promise ? error.message : error);
    process.exit(1);
  });
  process.send({ tally }, () => process.exit());
}
