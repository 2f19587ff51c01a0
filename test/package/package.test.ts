import { execFile, spawn } from "node:child_process";
import {
  appendFileSync,
  copyFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../../examples/demo/listen.ts";
import { until } from "../support/client.ts";
import { httpAgent } from "../support/deployment.ts";
import { run, say } from "../support/events.ts";

const root = process.cwd();
const scratch = mkdtempSync(join(tmpdir(), "agui-relay-package-"));
const WRANGLER = resolve("node_modules/wrangler/bin/wrangler.js");
const TSC = resolve("node_modules/typescript/bin/tsc");
const execute = async (command, args, cwd) => (await promisify(execFile)(command, args, { cwd })).stdout;

let packed = null;
const pack = () => (packed ??= packOnce());
const packOnce = async () => {
  await execute("npm", ["pack", "--pack-destination", scratch], root);
  return join(
    scratch,
    readdirSync(scratch).find((name) => name.endsWith(".tgz")),
  );
};

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

it("passes publint", async () => {
  await expect(
    execute(process.execPath, ["node_modules/publint/src/cli.js", "--strict"], root),
  ).resolves.toContain("All good");
});

it("the docs' ten-line policy test passes in an empty folder, and fails when its rule is removed", {
  timeout: 600_000,
}, async () => {
  const folder = mkdtempSync(join(scratch, "policy-"));
  await execute("npm", ["init", "-y"], folder);
  await execute("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", await pack()], folder);
  // Installing it again would take longer than all the rest.
  symlinkSync(resolve("node_modules/wrangler"), join(folder, "node_modules/wrangler"), "junction");
  await execute("npx", ["--no-install", "agui-relay", "init"], folder);
  expect(await execute("npx", ["--no-install", "agui-relay", "check", "--dev"], folder)).toContain(" 0 failed");
  const page = readFileSync(join(folder, "node_modules/agui-relay/docs/policy-tests.md"), "utf8");
  const [worker, policyTest] = [...page.matchAll(/```[jt]s\n(.*?)```/gs)].map(([, code]) => code);
  expect(policyTest.trim().split("\n")).toHaveLength(10);
  writeFileSync(join(folder, "policy.test.mjs"), policyTest);
  const testWith = (source) => {
    writeFileSync(join(folder, "src/worker.ts"), source);
    return execute(process.execPath, ["--test", "--test-reporter=tap"], folder);
  };
  expect(await testWith(worker)).toContain("# pass 1");
  await expect(testWith(worker.replace(/ *approvals: .*\n/, ""))).rejects.toMatchObject({
    code: 1,
    stdout: expect.stringContaining("Missing expected rejection"),
  });
});

// The git install takes the last commit, not the working tree.
describe.each([
  ["a tarball", pack, 18],
  ["a git URL", async () => `git+file://${root}`, 19],
])("installed from %s", (_, source, react) => {
  const folder = mkdtempSync(join(scratch, "app-"));
  const cli = (...args) => execute("npx", ["--no-install", "agui-relay", ...args], folder);

  beforeAll(async () => {
    writeFileSync(join(folder, "package.json"), '{"private":true,"type":"module"}');
    const extras = [`react@${react}`, `@types/react@${react}`, "@cloudflare/workers-types"];
    if (react === 18) extras.push("react-dom@18", "react-test-renderer@18");
    await execute("npm", ["install", "--no-audit", "--no-fund", await source(), ...extras], folder);
  });

  it("holds no demo, console or test, and its client and verifier load in plain Node", async () => {
    expect(readdirSync(join(folder, "node_modules/agui-relay")).sort()).toEqual([
      "LICENSE",
      "README.md",
      "dist",
      "docs",
      "package.json",
      "wrangler.toml",
    ]);
    const names =
      'for (const entry of ["agent", "agent/node", "client", "approvals", "sender", "assistant-ui", "react"]) console.log(Object.keys(await import("agui-relay/" + entry)))';
    expect(await execute(process.execPath, ["--input-type=module", "-e", names], folder)).toMatch(
      /createVerifier.*relayAgentListener.*RelayAgent.*Inbox.*AssistantUiAgent.*useRelay/s,
    );
  });

  it("has the components' stylesheet, and gives React Native only the hooks", async () => {
    const styles = 'console.log(import.meta.resolve("agui-relay/react/styles.css"))';
    const path = await execute(process.execPath, ["--input-type=module", "-e", styles], folder);
    expect(readFileSync(new URL(path), "utf8")).toContain(".relay-dialog");
    const names = ["--input-type=module", "-e", 'console.log(Object.keys(await import("agui-relay/react")))'];
    expect(await execute(process.execPath, names, folder)).toMatch(/ApprovalDialog.*RunViewer.*SubagentCard/s);
    expect(await execute(process.execPath, ["--conditions=react-native", ...names], folder)).toMatch(
      /^\[ 'useRelay'/,
    );
  });

  // Every other test has React 19.
  it.runIf(react === 18)("mounts the hook and draws the components on React 18, with no warning", async () => {
    copyFileSync(join(import.meta.dirname, "react-app.mjs"), join(folder, "react-app.mjs"));
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ["react-app.mjs"], { cwd: folder });
    expect(stderr).toBe("");
    expect(stdout).toMatch(/^18\..*Approve this call\?.*Nothing waits.*Paying\..*send_payment.*Paid\./s);
  });

  it("brings no wrangler, and says so where one is needed", async () => {
    const script = 'await (await import("agui-relay/testing")).startRelay({ readyMade: true })';
    await expect(execute(process.execPath, ["--input-type=module", "-e", script], folder)).rejects.toThrow(
      "npm install --save-dev wrangler",
    );
  });

  it("has help, makes keys, and names a mistake", async () => {
    for (const command of ["init", "keygen", "token", "check", "doctor", "verify"])
      expect(await cli(command, "--help")).toContain(`agui-relay ${command}`);
    expect(JSON.parse(await cli("keygen"))).toMatchObject({ kty: "EC", crv: "P-256", d: expect.any(String) });
    await expect(cli("verify", "package.json")).rejects.toThrow("verify needs --keys");
    await expect(cli("init", "--agent", "localhost:8000")).rejects.toThrow("--agent must be an http(s) URL");
    await expect(cli("deploy")).rejects.toThrow('no command "deploy"');
    await expect(cli("init", "package.json")).rejects.toThrow("is not a folder");
    expect(await cli("--version")).toMatch(/^\d+\.\d+/);
    expect(existsSync(join(folder, "src"))).toBe(false);

    const other = mkdtempSync(join(scratch, "other-"));
    writeFileSync(join(other, ".dev.vars"), "AGENT_URL=http://127.0.0.1:1/\n");
    expect((await cli("init", other)).match(/^\w+(?==)/gm)).toEqual([
      "AUTH_ISSUER",
      "AUTH_AUDIENCE",
      "AUTH_SECRET",
      "RELAY_SIGNING_KEY",
    ]);
  });

  it("init writes a Worker that builds and relays a run by its own printed steps, and overwrites nothing", async () => {
    const agent = await httpAgent((_input, send, response) => {
      send(run(say("m", "My own agent.")));
      response.end();
    });
    const steps = await cli("init", "--agent", agent.url);
    const written = () =>
      ["src/worker.ts", "wrangler.toml", ".dev.vars", ".gitignore"].map((name) =>
        readFileSync(join(folder, name), "utf8"),
      );
    const before = written();
    expect(before[1]).toContain('EDITION = "2"');
    expect([(await cli("init")).match(/kept /g).length, written()]).toEqual([4, before]);
    expect(statSync(join(folder, ".dev.vars")).mode & 0o077).toBe(0);
    expect(await execute(process.execPath, [WRANGLER, "deploy", "--dry-run"], folder)).toMatch(
      /THREADS.*OWNERS.*TENANTS/s,
    );

    appendFileSync(join(folder, ".dev.vars"), 'AGENT_OPTIONS={"scopes":["chat"]}\n');
    const port = await freePort();
    const options = ["--ip", "127.0.0.1", "--port", String(port), "--inspector-port", "0"];
    const dev = spawn(process.execPath, [WRANGLER, "dev", ...options], {
      cwd: folder,
      detached: true,
      stdio: "ignore",
    });
    onTestFinished(() => process.kill(-dev.pid, "SIGKILL"));
    await until(
      () =>
        fetch(`http://127.0.0.1:${port}/health`).then(
          ({ ok }) => ok,
          () => false,
        ),
      60_000,
    );
    const curl = /curl .*/.exec(steps)[0].replace(":8787", `:${port}`);
    expect(await execute("sh", ["-c", curl], folder)).toContain("forbidden");
    expect(await execute("sh", ["-c", curl.replace("token)", "token --scope chat)")], folder)).toMatch(
      /My own agent.*RUN_FINISHED/s,
    );
    expect(await cli("doctor", agent.url)).toMatch(/ok +Run.* 0 failed/s);
    const token = await cli("token", "--scope", "chat");
    const inbox = await fetch(`http://127.0.0.1:${port}/v1/approvals`, {
      headers: { Authorization: `Bearer ${token.trim()}` },
    });
    expect(await inbox.json()).toEqual({ approvals: [], nextPage: null });
    expect(await cli("doctor", `http://127.0.0.1:${port}`, "--token", token)).toMatch(
      /ok +Erasure.* 0 failed/s,
    );
  });

  it("has types for every entry point", async () => {
    const wrong = (code) => `// @ts-expect-error\n${code}\n`;
    const sources = {
      "server.ts": `import { createRelay } from "agui-relay";\n${wrong("createRelay(() => ({ auth: 1 }));")}`,
      "policy.ts": `import { startRelay } from "agui-relay/testing";
const ada = (await startRelay()).user("ada");
(await ada.vote((await ada.approve()).approval)).run?.text.length;
${wrong("startRelay({ enviroment: 1 });")}${wrong("(await ada.send()).txt;")}`,
      "client.ts": 'export type * from "agui-relay/client";',
      "app.ts": `import { createVerifier } from "agui-relay/agent";
import { RelayAgent } from "agui-relay/client";
import { useRelay } from "agui-relay/react";
useRelay(new RelayAgent({ url: "https://relay.example/v1/agents/a" })).messages.at(0)?.role;
${wrong("createVerifier({});")}${wrong("new RelayAgent({ url: 1 });")}${wrong("useRelay(1);")}`,
    };
    for (const [name, text] of Object.entries(sources)) writeFileSync(join(folder, name), text);
    const check = (...args) =>
      execute(
        process.execPath,
        [TSC, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", ...args],
        folder,
      );
    expect(
      await check("--lib", "es2024", "--types", "@cloudflare/workers-types", "server.ts", "src/worker.ts"),
    ).toBe("");
    expect(await check("--lib", "es2023,dom", "app.ts")).toBe("");
    expect(await check("--lib", "es2023,esnext.disposable,dom", "policy.ts")).toBe("");

    writeFileSync(
      join(folder, "misspelt.ts"),
      `import { configFromVariables, createRelay } from "agui-relay";
createRelay((env) => ({ ...configFromVariables(env), agents: { a: { url: "", aprovals: [] } } }));`,
    );
    await expect(
      check("--lib", "es2024", "--types", "@cloudflare/workers-types", "misspelt.ts"),
    ).rejects.toMatchObject({
      stdout: expect.stringContaining("No such key: agents.a.aprovals"),
    });
    expect(
      readFileSync(join(folder, "node_modules/agui-relay/dist/src/config/options/agent.d.ts"), "utf8"),
    ).toContain('@default "reject", or "queue" in edition 2');

    const loaded = (await check("--lib", "es2023,dom", "--listFilesOnly", "client.ts")).split("\n");
    const ours = loaded.filter((path) => path.includes("agui-relay/dist/"));
    expect(ours.filter((path) => !/dist\/src\/(client|wire)\//.test(path))).toEqual([]);
    const threadTypes = ours.find((path) => path.endsWith("wire/threads.d.ts"));
    expect(readFileSync(resolve(folder, threadTypes), "utf8")).toContain(
      "/** What waits for the user's answer. */",
    );
  });
});
