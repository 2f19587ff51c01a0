import { Report } from "../report.ts";
import { examineAgent } from "./agent.ts";
import { readOptions } from "./options.ts";
import { examineRelay } from "./relay.ts";

/** Prints its findings as it goes, and returns the last line. */
export async function doctor(args: string[]): Promise<string> {
  const options = await readOptions(args);
  const report = new Report();
  await ("token" in options ? examineRelay(options, report) : examineAgent(options, report));
  if (report.hasFailed) process.exitCode = 1;
  return report.summary;
}
