// What the long-running commands share: their arguments, and leaving nothing behind.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";

const folders = new Set();
process.on("exit", () => folders.forEach(removeFolder));

/** Reads a command's arguments, and has a signal end it through the exit handlers. */
export function startCommand(usage, config) {
  const fail = (problem) => {
    console.error(`${problem}\nUsage: ${usage}`);
    process.exit(2);
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(1));
  if (process.argv.includes("--help")) {
    console.log(`Usage: ${usage}`);
    process.exit();
  }
  try {
    const { values, positionals } = parseArgs(config);
    const whole = (name) =>
      /^\d+$/.test(values[name]) ? Number(values[name]) : fail(`--${name} takes a whole number.`);
    return { values, positionals, whole, fail };
  } catch (error) {
    return fail(error.message);
  }
}

/** A temporary folder that goes when the process does, if not before. */
export function scratchFolder(name) {
  const folder = mkdtempSync(join(tmpdir(), `agui-relay-${name}-`));
  folders.add(folder);
  return folder;
}

function removeFolder(folder) {
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}
