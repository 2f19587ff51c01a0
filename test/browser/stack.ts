import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { DEMO_AGENT_OPTIONS, startDemoAgent } from "../../examples/demo/agent.ts";
import { APPROVAL_RULES, MANAGER_SCOPE } from "../../examples/demo/approval-rules.ts";
import { freePort } from "../../examples/demo/listen.ts";
import { sceneFor } from "../../examples/demo/scenes.ts";
import { caller } from "../../src/agent/index.ts";

/** Nobody gets the time to approve a payment of this much. */
export const EXPIRING_AMOUNT = 77_777;

/** What `npm start` runs. Each test is a tenant, which can script the demo agent and hold it half way. */
export async function startStack() {
  const port = await freePort();
  const tenants = new Map();
  const agent = await startDemoAgent(`http://127.0.0.1:${port}`, 0, async function* (input) {
    const tenant = tenants.get(caller().tenant);
    tenant.inputs.push(input);
    const scene = tenant.scripts.shift()?.(input) ?? sceneFor(input);
    let step = await scene.next();
    for (; !step.done; step = await scene.next()) {
      if (tenant.hold && step.value.delta?.includes(tenant.hold.words)) await tenant.hold.released;
      yield step.value;
    }
    return step.value;
  });

  const expiresSoon = {
    tool: "send_payment",
    unless: { required: ["amount"], properties: { amount: { not: { const: EXPIRING_AMOUNT } } } },
    approvers: { scopes: [MANAGER_SCOPE], expiresAfterMs: 500 },
  };
  const approvals = [
    ...APPROVAL_RULES,
    expiresSoon,
    { reason: "input_required", yes: { type: "object", required: ["code"] } },
  ];
  const child = spawn(process.execPath, ["examples/demo/start.ts"], {
    cwd: join(import.meta.dirname, "../.."),
    env: {
      ...process.env,
      NODE_ENV: "production",
      PORT: String(port),
      AGENT_URL: agent.url,
      AGENT_OPTIONS: JSON.stringify({ ...DEMO_AGENT_OPTIONS, approvals }),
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
    agentUrl: `http://127.0.0.1:${port}/v1/agents/default`,
    newTenant() {
      const tenant = {
        id: crypto.randomUUID(),
        /** What the agent was sent. */
        inputs: [],
        /** Generators that play the next runs in place of the demo's scenes. */
        scripts: [],
        hold: undefined,
        /** Holds the agent before the delta with these words. Returns the release. */
        holdAt(words) {
          const { promise, resolve } = Promise.withResolvers<void>();
          tenant.hold = { words, released: promise };
          return resolve;
        },
      };
      tenants.set(tenant.id, tenant);
      return tenant;
    },
    async close() {
      child.kill("SIGTERM");
      await Promise.all([exited, agent.close()]);
    },
  };
}
