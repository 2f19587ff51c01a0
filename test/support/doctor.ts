import { setTimeout as sleep } from "node:timers/promises";
import { cli } from "./cli.ts";
import { close, delta, finished, open, started } from "./events.ts";

/** Runs the real command. `checks` maps each check's name to its lines, cure included. */
export async function doctor(args, options) {
  const ran = await cli(["doctor", ...args], options);
  const checks = {};
  for (const [, verdict, name, rest] of ran.stdout.matchAll(/^(ok|warn|FAIL) +(\w+) +(.*(?:\n +Cure: .*)?)/gm))
    checks[name] = `${checks[name] ?? ""}${verdict} ${rest.replace(/\s+/g, " ")}`;
  return { ...ran, checks };
}

export const verdicts = ({ checks }) =>
  Object.fromEntries(Object.entries(checks).map(([name, line]) => [name, line.split(" ")[0]]));

/** A script for `httpAgent` that streams as a model does. */
export async function counting(_input, send, response) {
  send(started(), open("m"));
  for (let count = 1; count <= 20 && !response.destroyed; count++) {
    send(delta("m", `Number ${"i".repeat(count)}, and then the next. `));
    await sleep(60);
  }
  send(close("m"), finished());
  response.end();
}
