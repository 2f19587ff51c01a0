// The ready-made Worker, set up by variables, with a receiver on real HTTP and the real commands.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { Webhook } from "standardwebhooks";
import { expect, it, onTestFinished } from "vitest";
import { listen } from "../../examples/demo/listen.ts";
import { askApproval, startRelay } from "../../src/testing/index.ts";
import { cli } from "../support/cli.ts";
import { until } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { deploy, httpAgent } from "../support/deployment.ts";
import { run, user } from "../support/events.ts";
import { hmac } from "../support/tokens.ts";

it("WEBHOOKS delivers through kill -9, follows no redirect, and hangs up on a silent receiver", {
  tags: ["long"],
}, async () => {
  const secret = (await cli(["keygen", "--webhook"])).stdout;
  const seen = { "/good": [], "/moved": [], "/elsewhere": [], "/silent": [] };
  let isUp = false;
  const receiver = await listen(async (request, response) => {
    const event = new Webhook(secret.trim()).verify(await text(request), request.headers);
    if (request.url === "/moved") response.writeHead(307, { Location: "/elsewhere" }).end();
    else if (request.url === "/silent") await new Promise((resolve) => response.on("close", resolve));
    else if (isUp) response.end();
    seen[request.url].push(event.id);
  });
  onTestFinished(receiver.close);
  const agent = await httpAgent((_input, send, response) => {
    send(run());
    response.end();
  });
  const relay = await deploy(() => ({
    AGENT_URL: agent.url,
    LIMITS: JSON.stringify({ deliveryMs: 1500, alarmMs: 500 }),
    WEBHOOKS: JSON.stringify(
      ["/good", "/moved", "/silent"].map((path) => ({
        url: receiver.url + path,
        secret,
        events: ["run.ended"],
      })),
    ),
  }));
  await (await relay.login()).run({ messages: [user("u")] });
  await until(() => seen["/good"][0] && seen["/moved"][0] && seen["/silent"][0]);
  await relay.kill();
  isUp = true;
  await relay.start();
  // Nothing asks about the thread: its alarm alone sends the event again.
  await until(() => seen["/good"].length > 1);
  expect([new Set(Object.values(seen).flat()).size, seen["/elsewhere"]]).toEqual([1, []]);
});

it("OPERATOR_AUTH lets an auditor export receipts, which the command verifies, in full and from a kept head", async () => {
  const [key, folder] = [hmac(), scratchFolder("export")];
  await using relay = await startRelay({
    readyMade: true,
    vars: {
      AGENT_URL: "https://agent.invalid/",
      AGENT_OPTIONS: JSON.stringify({ approvals: [{ tool: "pay", record: ["amount"] }] }),
      AUTH_ISSUER: "https://id.invalid",
      AUTH_AUDIENCE: "chat",
      AUTH_JWKS_URL: "https://id.invalid/keys",
      OPERATOR_AUTH: JSON.stringify({ issuer: "back-office", audience: "audit", secret: key.secret }),
    },
  });
  const ada = relay.user("ada", { scopes: "relay:audit" });
  const variables = `AUTH_SECRET=${key.secret}\nAUTH_ISSUER=back-office\nAUTH_AUDIENCE=users\n`;
  const token = (...flags) => cli(["token", ...flags], { cwd: folder });
  writeFileSync(join(folder, ".dev.vars"), variables);
  expect((await token("--tenant", "acme")).stderr).toContain("needs AUTH_TENANT_CLAIM");
  const TOKEN = (await token("--audience", "audit", "--scope", "relay:audit")).stdout.trim();
  const auditor = relay.operator("auditor", { scopes: "relay:audit" });
  const read = (query) => auditor.request("GET", `/v1/tenant/receipts?${query}`);
  async function decide(threadId, seq) {
    relay.agent.reply(askApproval("pay", { amount: 5 }));
    await ada.send("Pay.", { threadId });
    await ada.approve({ threadId });
    await until(async () => (await read(`after=${seq - 1}`)).receipts[0]);
  }
  for (const seq of [1, 2, 3]) await decide(`t${seq}`, seq);
  await expect(ada.request("GET", "/v1/tenant/receipts")).rejects.toMatchObject({ status: 403 });

  const first = await read("limit=2&page=");
  const pages = [first, await read(`limit=2&page=${first.nextPage}`)];
  const [exported, head] = [join(folder, "receipts.json"), join(folder, "head.jws")];
  const verify = (args, input) =>
    cli(["verify", "--keys", `${relay.url}/.well-known/jwks.json`, ...args], { input });
  const [, loop] = /```sh\n(\(.*?)```/s.exec(readFileSync("docs/receipts.md", "utf8"));
  const exportWith = (env) =>
    promisify(execFile)("sh", ["-c", loop.replace("limit=200", "limit=2")], {
      cwd: folder,
      env: { PATH: process.env.PATH, RELAY: relay.url, ...env },
    });
  await exportWith({ TOKEN });
  await expect(exportWith({ TOKEN: "wrong" })).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"message"'),
  });
  expect(await verify([exported, "--save-head", head])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Verified: receipts 1 to 3 of issuer"),
  });

  await decide("t4", 4);
  const next = await exportWith({ TOKEN, AFTER: "3" }).then(() => readFileSync(exported, "utf8"));
  expect((await verify(["-", "--head", head], next)).stdout).toMatch(/receipt 4 .*follows on.*--save-head/s);
  first.receipts.reverse();
  expect(await verify(["-"], JSON.stringify(pages))).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("standard input, page 1, entry 1"),
  });
});
