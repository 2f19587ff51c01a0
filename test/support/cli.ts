import { execFile } from "node:child_process";

// Compiling the relay's sources is most of each start.
const env = { ...process.env, NODE_COMPILE_CACHE: "node_modules/.cache/doctor" };

/** Runs the real command. */
export function cli(args, { input = "", onStart } = {}) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, ["src/cli/main.ts", ...args], { env }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.end(input);
    onStart?.(child);
  });
}
