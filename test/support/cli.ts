import { execFile } from "node:child_process";
import { resolve as absolute } from "node:path";

// Compiling the relay's sources is most of each start.
const env = { ...process.env, NODE_COMPILE_CACHE: absolute("node_modules/.cache/doctor") };

/** Runs the real command. */
export function cli(args, { input = "", onStart, cwd } = {}) {
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      [absolute("src/cli/main.ts"), ...args],
      { env, cwd },
      (_, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.end(input);
    onStart?.(child);
  });
}
