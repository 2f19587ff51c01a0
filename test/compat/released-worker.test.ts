// A Worker and a wrangler.toml that were written for the release, built on today's package.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { beforeAll, expect, it, onTestFinished } from "vitest";
import { Client, refusal } from "../support/client.ts";
import { scratchFolder } from "../support/command.ts";
import { httpAgent } from "../support/deployment.ts";
import { call, interrupted, result, run, started, user } from "../support/events.ts";
import { AUDIENCE, hmac, ISSUER, keyPair, sign } from "../support/tokens.ts";
import { buildBundle, compatibilityDate } from "../support/wrangler-build.ts";

const folder = scratchFolder("compat");
const released = (path) => execFileSync("git", ["show", `a3a7673:${path}`], { encoding: "utf8" });

const OWN_CALL = "The relay called an object of the app.";
/** The app's own object, which happens to have the relay's names for its class, binding and method. */
const OWN_OBJECT = `
  import { DurableObject } from "cloudflare:workers";
  export class Tenant extends DurableObject {
    record() { console.log("${OWN_CALL}"); }
  }`;

beforeAll(() => {
  const [, written] = /export const WORKER = `(.*?)`;/s.exec(released("src/cli/templates.ts"));
  const worker = written.replace('"agui-relay"', JSON.stringify(resolve("src/index.ts")));
  mkdirSync(join(folder, "src"));
  writeFileSync(join(folder, "src/worker.ts"), worker);
  writeFileSync(join(folder, "wrangler.toml"), released("wrangler.toml"));
  buildBundle(join(folder, "out"), { args: ["--config", join(folder, "wrangler.toml")] });
  const entry = `export * from "./worker.js"; export { default } from "./worker.js"; ${OWN_OBJECT}`;
  writeFileSync(join(folder, "out/entry.js"), entry);
});

it.each([
  ["as init wrote it", {}, {}],
  ["with a variable named TENANTS", { TENANTS: "acme,globex" }, {}],
  [
    "with a Durable Object of its own bound as TENANTS",
    {},
    { TENANTS: { className: "Tenant", useSQLite: true } },
  ],
])("the release's Worker, %s, approves and erases, and keeps no receipt", async (_, variables, objects) => {
  const agent = await httpAgent(({ resume }, send, response) => {
    const asking = interrupted({ id: "i", reason: "tool_call", toolCallId: "c" });
    send(resume ? run(result("c", "Paid.")) : [started(), ...call("c", "pay", "{}"), asking]);
    response.end();
  });
  const [key, logs] = [hmac(), []];
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      host: "127.0.0.1",
      cf: false,
      handleStructuredLogs: ({ message }) => logs.push(message),
      compatibilityDate,
      modulesRoot: join(folder, "out"),
      modules: ["entry.js", "worker.js"].map((name) => ({ type: "ESModule", path: join(folder, "out", name) })),
      bindings: {
        AGENT_URL: agent.url,
        AGENT_OPTIONS: JSON.stringify({ approvals: [{ tool: "pay" }] }),
        AUTH_ISSUER: ISSUER,
        AUTH_AUDIENCE: AUDIENCE,
        AUTH_SECRET: key.secret,
        RELAY_SIGNING_KEY: JSON.stringify((await keyPair()).privateJwk),
        ...variables,
      },
      durableObjects: {
        THREADS: { className: "Thread", useSQLite: true },
        OWNERS: { className: "Owner", useSQLite: true },
        ...objects,
      },
    }),
  );
  onTestFinished(() => miniflare.dispose());
  const url = await miniflare.ready;
  const client = new Client((path, init) => fetch(new URL(path, url), init), await sign(key));

  await client.run({ messages: [user("u")] });
  await client.run({ resume: [{ interruptId: "i", status: "resolved", payload: true }] });
  expect((await client.thread()).messages.at(-1).content).toBe("Paid.");
  await client.json("DELETE", client.threadPath());
  expect(await refusal(client.request("GET", "/v1/approvals"))).toMatchObject({
    code: "misconfigured",
    message: expect.stringContaining("Export relay.Tenant"),
  });
  expect(logs.filter((line) => line.includes('"type":"fault"'))).toEqual([]);
  expect(logs.filter((line) => line.includes(OWN_CALL))).toEqual([]);
});
