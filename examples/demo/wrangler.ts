import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { signingKey } from "../../src/cli/keys.ts";

const START_MS = 60_000;

export interface Wrangler {
  envFile: string;
  /** Ends it in mid-run, and starts another on the same storage. Resolves once that answers. */
  restart(): Promise<void>;
  stop(): void;
}

/** Runs `wrangler dev` on the project's own Worker. It gets a new signing key. Nothing it stores or is given outlasts it. */
export function startWrangler(
  port: number,
  variables: Record<string, string>,
  onExit: (code: number | null) => void,
): Wrangler {
  const folder = mkdtempSync(join(tmpdir(), "agui-relay-"));
  const envFile = join(folder, "variables.env");
  const lines = Object.entries({ ...variables, RELAY_SIGNING_KEY: signingKey() }).map(
    ([name, value]) => `${name}=\`${value}\`\n`,
  );
  writeFileSync(envFile, lines.join(""), { mode: 0o600 });

  const options = ["--ip", "127.0.0.1", "--port", String(port), "--inspector-port", "0", "--log-level", "warn"];
  const files = ["--env-file", envFile, "--persist-to", join(folder, "state")];
  let restarting: Promise<void> | undefined;
  let isReplacing = false;
  let child = launch();

  function launch(): ChildProcess {
    const command = ["node_modules/wrangler/bin/wrangler.js", "dev", ...options, ...files];
    return spawn(process.execPath, command, { stdio: ["ignore", "inherit", "inherit"] }).once(
      "exit",
      (code) => {
        if (isReplacing) {
          isReplacing = false;
          child = launch();
          return;
        }
        rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
        onExit(code);
      },
    );
  }

  async function replace(): Promise<void> {
    isReplacing = true;
    child.kill("SIGTERM");
    await once(child, "exit");
    await untilHealthy(`http://127.0.0.1:${port}`);
  }

  return {
    envFile,
    restart() {
      restarting ??= replace().finally(() => {
        restarting = undefined;
      });
      return restarting;
    },
    stop() {
      isReplacing = false;
      child.kill("SIGTERM");
    },
  };
}

/** Waits for the Worker, and throws its own words if its configuration is wrong. */
export async function untilHealthy(url: string): Promise<void> {
  for (const deadline = Date.now() + START_MS; Date.now() < deadline; await sleep(100)) {
    const response = await fetch(`${url}/health`, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
    if (response?.ok) return;
    if (response?.status === 500) throw new Error(await response.text());
  }
  throw new Error(`The Worker did not answer within ${START_MS / 1000} seconds.`);
}
