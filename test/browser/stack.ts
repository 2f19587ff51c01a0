import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { startDemoAgent } from "../../examples/demo/agent.ts";
import { APPROVAL_RULES, MANAGER_SCOPE } from "../../examples/demo/approval-rules.ts";
import { freePort, listen } from "../../examples/demo/listen.ts";

/** Nobody gets the time to approve a payment of this much. */
export const EXPIRING_AMOUNT = 77_777;

/** What `npm start` runs, with a gate before the demo agent so that a test can hold an answer half way. */
export async function startStack() {
  const port = await freePort();
  const agent = await startDemoAgent(`http://127.0.0.1:${port}`, 1);
  const inputs = [];
  let hold: { words: string; released: Promise<void> } | undefined;

  const gate = await listen(async (request, response) => {
    const body = await text(request);
    inputs.push(JSON.parse(body));
    const headers = { "Relay-Assertion": request.headers["relay-assertion"] };
    const answer = await fetch(agent.url, { method: "POST", headers, body });
    response.writeHead(answer.status, { "Content-Type": "text/event-stream" });
    // If the agent dies, this throws and the relay's connection is dropped in turn.
    response.flushHeaders();
    for (const frame of (await answer.text()).split(/(?<=\n\n)/)) {
      if (hold && frame.includes(hold.words)) await hold.released;
      response.write(frame);
    }
    response.end();
  });

  const expiresSoon = {
    tool: "send_payment",
    unless: { required: ["amount"], properties: { amount: { not: { const: EXPIRING_AMOUNT } } } },
    approvers: { scopes: [MANAGER_SCOPE], expiresAfterMs: 500 },
  };
  const approvals = [...APPROVAL_RULES, expiresSoon];
  const child = spawn(process.execPath, ["examples/demo/start.ts"], {
    cwd: join(import.meta.dirname, "../.."),
    env: {
      ...process.env,
      NODE_ENV: "production",
      PORT: String(port),
      AGENT_URL: gate.url,
      AGENT_OPTIONS: JSON.stringify({ approvals }),
    },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const url = await new Promise<string>((resolve, reject) => {
    let output = "";
    child.stdout.on("data", (chunk) => {
      output += chunk;
      if (output.includes("Ctrl-C")) resolve(output.match(/http:\S+/)[0]);
    });
    exited.then(() => reject(new Error(`The demo did not start: ${output}`)));
  });

  return {
    url,
    inputs,
    /** Holds the agent before the delta with these words. Returns the release. */
    holdAt(words) {
      const { promise, resolve } = Promise.withResolvers<void>();
      hold = { words, released: promise };
      return resolve;
    },
    async close() {
      child.kill("SIGTERM");
      await Promise.all([exited, gate.close(), agent.close()]);
    },
  };
}
