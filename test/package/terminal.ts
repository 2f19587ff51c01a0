import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";

/** Runs a command as a terminal would: by a shell, in a process group of its own, with both outputs on one screen. */
export function type(command, options) {
  const child = spawn("sh", ["-c", `exec 2>&1; ${command}`], {
    ...options,
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
  });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
  });
  let isOpen = true;
  const exitCode = once(child, "close").then(([code]) => {
    isOpen = false;
    return code;
  });
  async function signal(name) {
    try {
      if (isOpen) process.kill(-child.pid, name);
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
    await exitCode;
  }
  return {
    command,
    exitCode,
    screen: () => stripVTControlCharacters(output),
    pressCtrlC: () => signal("SIGINT"),
    close: () => signal("SIGKILL"),
  };
}
