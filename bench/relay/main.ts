import { cpus, tmpdir } from "node:os";
import { startCommand } from "../../test/support/command.ts";
import { table } from "./figures.ts";
import { burst } from "./measures/burst.ts";
import { patches, snapshot } from "./measures/change.ts";
import { commits } from "./measures/commits.ts";
import { cost } from "./measures/cost.ts";
import { cpu } from "./measures/cpu.ts";
import { crowd } from "./measures/crowd.ts";
import { fanOut } from "./measures/fan-out.ts";
import { files } from "./measures/files.ts";
import { firstToken } from "./measures/first-token.ts";
import { inbox } from "./measures/inbox.ts";
import { lag } from "./measures/lag.ts";
import { longLog } from "./measures/long-log.ts";
import { memory } from "./measures/memory.ts";
import { rows } from "./measures/rows.ts";
import { size } from "./measures/size.ts";
import { stall } from "./measures/stall.ts";
import { tenants } from "./measures/tenants.ts";
import { Subjects } from "./subjects.ts";
import { workerdVersion } from "./workerd.ts";

const MEASURES = {
  burst,
  "first-token": firstToken,
  commits,
  lag,
  rows,
  cpu,
  "fan-out": fanOut,
  "long-log": longLog,
  inbox,
  tenants,
  size,
  files,
  memory,
  crowd,
  snapshot,
  patches,
  stall,
  cost,
};

const { values, positionals, fail } = startCommand(
  `npm run bench -- [--profile] [${Object.keys(MEASURES).join(" | ")}]...`,
  { options: { profile: { type: "boolean" } }, allowPositionals: true },
);
for (const name of positionals) if (!Object.hasOwn(MEASURES, name)) fail(`There is no measure ${name}.`);
if (process.platform !== "linux")
  fail("The benchmark reads CPU time and memory from /proc, so it needs Linux.");

console.log(`${cpus().length} × ${cpus()[0].model}, ${workerdVersion}, storage in ${tmpdir()}.`);
console.log("Figures are medians, with quartiles in brackets. Every answer is checked to have arrived whole.");
const subjects = await Subjects.create(values);
const verdicts = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(MEASURES)) {
  verdicts.push(...(await MEASURES[name](subjects)));
  await subjects.stop();
}
if (verdicts.length > 0) table("Targets", ["Measure", "Target", "Figure", "Verdict"], verdicts);
process.exit();
