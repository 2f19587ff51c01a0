import { cpus, tmpdir } from "node:os";
import { parseArgs } from "node:util";
import { installInterop } from "../../test/interop/install.ts";
import { table } from "./figures.ts";
import { burst } from "./measures/burst.ts";
import { cost } from "./measures/cost.ts";
import { cpu } from "./measures/cpu.ts";
import { fanOut } from "./measures/fan-out.ts";
import { firstToken } from "./measures/first-token.ts";
import { lag } from "./measures/lag.ts";
import { longLog } from "./measures/long-log.ts";
import { rows } from "./measures/rows.ts";
import { size } from "./measures/size.ts";
import { Subjects } from "./subjects.ts";
import { workerdVersion } from "./workerd.ts";

const MEASURES = {
  burst,
  "first-token": firstToken,
  lag,
  rows,
  cpu,
  "fan-out": fanOut,
  "long-log": longLog,
  size,
  cost,
};

function fail(problem) {
  console.error(`${problem}\nUsage: npm run bench -- [--profile] [${Object.keys(MEASURES).join(" | ")}]...`);
  process.exit(2);
}

const { values, positionals } = parseArgs({ strict: false });
const { profile = false, ...unknownOptions } = values;
const unknown = [
  ...Object.keys(unknownOptions),
  ...positionals.filter((name) => !Object.hasOwn(MEASURES, name)),
];
if (unknown.length > 0) fail(`Unknown: ${unknown.join(", ")}.`);
if (process.platform !== "linux")
  fail("The benchmark reads CPU time and memory from /proc, so it needs Linux.");

installInterop();
console.log(`${cpus().length} × ${cpus()[0].model}, ${workerdVersion}, storage in ${tmpdir()}.`);
console.log("Figures are medians, with quartiles in brackets. Every answer is checked to have arrived whole.");
const subjects = await Subjects.create({ profile });
const verdicts = [];
for (const name of positionals.length > 0 ? positionals : Object.keys(MEASURES)) {
  verdicts.push(...(await MEASURES[name](subjects)));
  await subjects.stop();
}
if (verdicts.length > 0) table("Targets", ["Measure", "Target", "Figure", ""], verdicts);
process.exit();
