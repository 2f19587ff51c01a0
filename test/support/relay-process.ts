import { fork } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { freePort } from "../../examples/demo/listen.ts";
import { scratchFolder } from "./command.ts";

/** A bundle on workerd, with storage on disk that outlasts `kill`. Call `start`, and `close` at the end. */
export async function relayProcess(bundle, variablesFor, agentScript) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const variables = await variablesFor(url);
  const folder = scratchFolder("state");
  let child = null;
  const relay = {
    url,
    folder,
    log: "",
    async start() {
      const RELAY_OPTIONS = JSON.stringify({ bundle, port, folder, variables, agentScript });
      child = fork("test/support/serve-bundle.ts", {
        env: { ...process.env, RELAY_OPTIONS },
        execArgv: [],
        detached: true,
        silent: true,
      });
      for (const output of [child.stdout, child.stderr]) {
        output.on("data", (chunk) => {
          relay.log += chunk;
        });
      }
      const [message] = await Promise.race([once(child, "message"), once(child, "exit")]);
      if (message !== "ready") throw new Error(relay.log);
    },
    async kill() {
      if (!child || child.exitCode !== null || child.signalCode) return;
      process.kill(-child.pid, "SIGKILL");
      await once(child, "close");
    },
    /** Waits for the object's requests to end, then takes it out of memory. Its WebSockets hibernate. */
    async evict(className, name) {
      child.send({ className, name });
      const [message] = await once(child, "message");
      if (message !== "evicted") throw new Error(message);
    },
    async close() {
      await relay.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return relay;
}
