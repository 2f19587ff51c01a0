import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../../examples/demo/listen.ts";
import { Client, refusal, until } from "../support/client.ts";
import { httpAgent } from "../support/deployment.ts";
import { run, say, user } from "../support/events.ts";

const execute = promisify(execFile);

async function npmStart(env = {}) {
  const child = spawn("npm", ["start"], {
    env: { ...process.env, PORT: String(await freePort()), ...env },
    detached: true,
  });
  const processes = async () =>
    (await execute("ps", ["-A", "-o", "pgid=,stat=,args="])).stdout.split("\n").filter((line) => {
      const [group, state] = line.trim().split(/ +/);
      return group === String(child.pid) && !state.startsWith("Z");
    });
  const demo = { child, output: "", processes, exited: once(child, "exit") };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      demo.output += chunk;
    });
  }
  onTestFinished(async () => {
    if ((await processes()).length > 0) process.kill(-child.pid, "SIGKILL");
  });
  await until(() => demo.output.includes("Ctrl-C") || child.exitCode !== null, 50_000);
  const curl = async (index) => (await execute("sh", ["-c", demo.output.match(/curl -sSN .*/g)[index]])).stdout;
  return Object.assign(demo, { curl });
}

/** On the client's sources, so that no build can be stale. */
async function runReadmeSnippet({ output }) {
  const [, snippet] = /```ts\n(.*?)```/s.exec(readFileSync("README.md", "utf8"));
  const code = snippet
    .replace("http://127.0.0.1:8787", output.match(/running at (\S+)/)[1])
    .replace("agui-relay/client", "./src/client/index.ts");
  const TOKEN = await (await fetch(output.match(/tokens +(\S+)/)[1])).text();
  return (await execute(process.execPath, ["--input-type=module", "-e", code], { env: { TOKEN } })).stdout;
}

/** A new user of the demo, who has been asked to approve a payment. */
async function askedToPay({ output }, query = "", text = "pay it") {
  const [, relayUrl] = output.match(/running at (\S+)/);
  const [, tokenUrl] = output.match(/tokens +(\S+)/);
  const token = await (await fetch(`${tokenUrl}-${crypto.randomUUID()}${query}`)).text();
  const client = new Client((path, init) => fetch(new URL(path, relayUrl), init), token);
  const { last } = await client.run({ messages: [user("u1", text)] });
  return { client, id: last.outcome.interrupts[0].id };
}

const resolve = (payload, interruptId) => ({ resume: [{ interruptId, status: "resolved", payload }] });
const cancel = (interruptId) => ({ resume: [{ interruptId, status: "cancelled" }] });
const statusOf = (stream) => JSON.parse(stream.ofType("TOOL_CALL_RESULT")[0].content).status;

describe("the demo's payment", { tags: "long" }, () => {
  it("is made once on a yes, and on nothing else", async () => {
    const demo = await npmStart();
    const refusals = [{ approved: false }, { approved: true, denied: true }].map(
      (no) => (id) => resolve(no, id),
    );
    for (const answer of [...refusals, cancel]) {
      const { client, id } = await askedToPay(demo);
      expect(statusOf(await client.run(answer(id)))).toBe("declined");
    }
    const clerk = await askedToPay(demo, "&scope=");
    expect((await refusal(clerk.client.post(resolve({ approved: true }, clerk.id)))).code).toBe("forbidden");

    const { client, id } = await askedToPay(demo);
    for (const payload of ["no", null, { accepted: false }, { approved: true, decision: "later" }])
      expect((await refusal(client.post(resolve(payload, id)))).code).toBe("invalid_resume");
    const yes = resolve({ approved: true }, id);
    expect(statusOf(await client.run(yes))).toBe("sent");
    expect((await refusal(client.post(yes))).code).toBe("interrupt_spent");
  });

  it("is not made without a manager if it is large, even if the rules forget to ask one", async () => {
    const demo = await npmStart({ AGENT_OPTIONS: JSON.stringify({ approvals: [{ tool: "send_payment" }] }) });
    for (const [text, status] of [
      ["pay 10,000", "sent"],
      ["pay 10,000.01", "declined"],
    ]) {
      const { client, id } = await askedToPay(demo, "", text);
      expect(statusOf(await client.run(resolve({ approved: true }, id)))).toBe(status);
    }
  });

  it("keeps its rules when AGENT_OPTIONS sets something else", async () => {
    const clerk = await askedToPay(await npmStart({ AGENT_OPTIONS: '{"delivery":"eager"}' }), "&scope=");
    expect((await refusal(clerk.client.post(resolve({ approved: true }, clerk.id)))).code).toBe("forbidden");
  });

  it("is not made under a misspelt rule", async () => {
    const demo = await npmStart({ AGENT_OPTIONS: JSON.stringify({ approvals: [{ tool: "sendPayment" }] }) });
    const { client, id } = await askedToPay(demo);
    expect(statusOf(await client.run(resolve({ approved: true }, id)))).toBe("declined");
  });
});

describe("npm start", () => {
  it("prints curl lines that stream and reconnect, and Ctrl-C leaves nothing running", async () => {
    const demo = await npmStart();
    expect(await demo.curl(0)).toMatch(/SUBAGENT_STARTED.*redacted-stripe-key.*STATE_SNAPSHOT.*RUN_FINISHED/s);
    expect(await demo.curl(1)).toMatch(/MESSAGES_SNAPSHOT.*Your balance is.*RUN_FINISHED/s);
    const [inbox, receipts] = demo.output.match(/curl -sS .*/g);
    expect(JSON.parse((await execute("sh", ["-c", inbox])).stdout)).toMatchObject({ approvals: [] });
    expect(JSON.parse((await execute("sh", ["-c", receipts])).stdout)).toMatchObject({ receipts: [] });
    expect((await demo.processes()).join()).toContain("workerd");

    process.kill(-demo.child.pid, "SIGINT");
    await until(async () => (await demo.processes()).length === 0);
  });

  it("prints doctor lines that pass, through the agent's kit and the relay", { tags: "long" }, async () => {
    const lines = (await npmStart()).output.match(/.*agui-relay doctor .*/g);
    expect(lines).toHaveLength(2);
    for (const line of lines) {
      // The sources, so that no build can be stale.
      const command = line.replace("npx agui-relay", `"${process.execPath}" src/cli/main.ts`);
      expect((await execute("sh", ["-c", command])).stdout).toMatch(/ok +Run/);
    }
  });

  it("fronts the agent at AGENT_URL, and stops when npm alone is ended", { tags: "long" }, async () => {
    const agent = await httpAgent((_input, send, response) => {
      send(run(say("m", "My own agent.")));
      response.end();
    });
    const demo = await npmStart({ AGENT_URL: agent.url });
    expect(await demo.curl(0)).toContain("My own agent.");
    expect(await runReadmeSnippet(demo)).toContain("content: 'My own agent.'");
    demo.child.kill("SIGTERM");
    await until(async () => (await demo.processes()).length === 0);
  });

  it.each([
    [{ AGENT_URL: "localhost:8000" }, "AGENT_URL: expected an http(s) URL"],
    [{ AGENT_OPTIONS: "delivery=eager" }, "AGENT_OPTIONS: "],
  ])("stops and names the cause when given %j", { tags: "long" }, async (env, cause) => {
    const demo = await npmStart(env);
    expect(await demo.exited).toEqual([1, null]);
    expect(demo.output).toContain(cause);
    await until(async () => (await demo.processes()).length === 0);
  });
});
