// The package from a tarball of the working tree, beside React 18. tutorial.test.ts installs it from git, and runs its Worker.
import { execFile } from "node:child_process";
import {
  copyFileSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { borrow, execute, testInstalledPackage } from "./installed.ts";

const scratch = mkdtempSync(join(tmpdir(), "agui-relay-package-"));
const folder = mkdtempSync(join(scratch, "app-"));
const cli = (...args) => execute(join(folder, "node_modules/.bin/agui-relay"), args, folder);
let tarball: string;

beforeAll(async () => {
  await execute("npm", ["pack", "--pack-destination", scratch]);
  tarball = join(
    scratch,
    readdirSync(scratch).find((name) => name.endsWith(".tgz")),
  );
  await execute("npm", ["init", "-y"], folder);
  const react = ["react", "@types/react", "react-dom", "react-test-renderer"].map((name) => `${name}@18`);
  await execute("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", tarball, ...react], folder);
  borrow(folder, "@cloudflare/workers-types");
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

it("passes publint", async () => {
  await expect(
    execute(process.execPath, ["node_modules/publint/src/cli.js", "run", tarball, "--strict"]),
  ).resolves.toContain("All good");
});

// Every other test has React 19.
it("mounts the hook and draws the components on React 18, with no warning", async () => {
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

it("init writes a Worker with private keys, and overwrites nothing", async () => {
  await cli("init");
  const written = () =>
    ["src/worker.ts", "wrangler.toml", ".dev.vars", ".gitignore"].map((name) =>
      readFileSync(join(folder, name), "utf8"),
    );
  const before = written();
  expect(before[1]).toContain('EDITION = "2"');
  expect([(await cli("init")).match(/kept /g).length, written()]).toEqual([4, before]);
  expect(statSync(join(folder, ".dev.vars")).mode & 0o077).toBe(0);
});

it("the docs' ten-line policy test passes after init, and fails when its rule is removed", async () => {
  borrow(folder, "wrangler");
  expect(await cli("check", "--dev")).toContain(" 0 failed");
  const page = readFileSync(join(folder, "node_modules/agui-relay/docs/policy-tests.md"), "utf8");
  const [worker, policyTest] = [...page.matchAll(/```[jt]s\n(.*?)```/gs)].map(([, code]) => code);
  expect(policyTest.trim().split("\n")).toHaveLength(10);
  writeFileSync(join(folder, "policy.test.mjs"), policyTest);
  const original = readFileSync(join(folder, "src/worker.ts"));
  onTestFinished(() => writeFileSync(join(folder, "src/worker.ts"), original));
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

describe("as an ES module", () => {
  beforeAll(() => writeFileSync(join(folder, "package.json"), '{"private":true,"type":"module"}'));
  testInstalledPackage(folder);
});
