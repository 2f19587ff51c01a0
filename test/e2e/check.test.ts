// `agui-relay check`. Each run of the command builds a Worker, so the tables call its parts directly.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { listen } from "../../examples/demo/listen.ts";
import { checkBindings } from "../../src/cli/check/bindings.ts";
import { checkDeployment } from "../../src/cli/check/deployment.ts";
import { checkRisks } from "../../src/cli/check/risks.ts";
import { findSecrets, quotesSecret } from "../../src/cli/check/secrets.ts";
import { readTarget } from "../../src/cli/check/target.ts";
import { checkVariables } from "../../src/cli/check/variables.ts";
import { init } from "../../src/cli/init.ts";
import { signingKey, tokenSecret } from "../../src/cli/keys.ts";
import { parseConfig } from "../../src/config/config.ts";
import { cli } from "../support/cli.ts";
import { scratchFolder } from "../support/command.ts";

const RELAY = JSON.stringify(resolve("src/index.ts"));
const CLASSES = { THREADS: "Thread", OWNERS: "Owner", TENANTS: "Tenant" };
const sqlite = { type: "durable-object", storage: "sqlite" };
const objects = (classes, more) => ({
  code_update_strategy: { mode: "deferred", max_delay: 3600 },
  bindings: Object.entries(classes).map(([name, class_name]) => ({ name, class_name, ...more })),
});
const SETTINGS = {
  name: "relay",
  main: "worker.ts",
  compatibility_date: "2026-12-01",
  durable_objects: objects(CLASSES),
  exports: { Thread: sqlite, Owner: sqlite, Tenant: sqlite },
  observability: { enabled: true, redact_query_string: true },
};
const ENTRY = { issuer: "https://id.example", audience: "chat", jwksUrl: "https://id.example/jwks" };

function project(settings, files = {}) {
  const folder = scratchFolder("check");
  const wranglerFile = `// Ours.\n${JSON.stringify({ ...SETTINGS, ...settings })}`;
  for (const [name, text] of Object.entries({ "wrangler.jsonc": wranglerFile, ...files }))
    writeFileSync(join(folder, name), text);
  return folder;
}

function target(settings, files) {
  return readTarget({ root: project(settings, files), env: Object.keys(settings.env ?? {})[0] }, false);
}

/** What did not pass, a line for each. */
const complaints = (findings) =>
  findings
    .filter(({ verdict }) => verdict !== "ok")
    .map(({ verdict, found, cure }) => `${verdict} ${found} ${cure}`);
const only = (pattern) => (pattern ? [expect.stringMatching(pattern)] : []);

describe.concurrent("the command", { tags: "long" }, () => {
  it("takes a new project's blank variables for a failure, whatever .dev.vars holds, and passes the docs' staging", async () => {
    const cwd = scratchFolder("check");
    expect(init(cwd, "http://127.0.0.1:8000/")).toContain("npx agui-relay check");
    const worker = join(cwd, "src/worker.ts");
    writeFileSync(worker, readFileSync(worker, "utf8").replace('"agui-relay"', RELAY));
    const [, staging] = /## Staging.*?```toml\n(.*?)```/s.exec(readFileSync("docs/deployment.md", "utf8"));
    appendFileSync(join(cwd, "wrangler.toml"), `\n${staging}`);

    const blank = await cli(["check"], { cwd });
    expect(blank).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/--env: staging.*FAIL +Config +AUTH_ISSUER/s),
    });
    expect(await cli(["check", "--env", "staging", "--strict"], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Valid\. Agents: default.* 0 to look at, 0 failed/s),
    });
    expect(await cli(["check", "--env", "stage"], { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/"stage".*"staging"/s),
    });
  });

  it("checks a Worker's own code with no secret at hand, lets nothing out, and reports past a missing binding", async ({
    onTestFinished,
  }) => {
    let calls = 0;
    const server = await listen((_request, response) => void response.end(String(++calls)));
    onTestFinished(() => server.close());
    const worker = `import { createRelay } from ${RELAY};
      const relay = createRelay((env) => ({
        auth: [{ issuer: "app", audience: "chat", secret: env.SESSIONS }],
        signingKey: env.KEY,
        webhooks: [{ url: env.HOOK_URL, secret: env.HOOK_SECRET }],
        jurisdiction: "eu",
        agents: { bank: { service: env.BANK, keepRaw: true, headers: () => ({}) } },
      }));
      export const { Thread, Owner, Tenant } = relay;
      export default { fetch: (...args) => fetch("${server.url}").then(() => relay.worker.fetch(...args)) };`;
    const staging = {
      secrets: { required: ["SESSIONS", "KEY", "HOOK_URL", "HOOK_SECRET"] },
      services: [{ binding: "BANK", service: "bank-staging" }],
      durable_objects: objects({ THREADS: "Thread", TENANTS: "Tenant" }),
    };
    const cwd = project({ env: { staging } }, { "worker.ts": worker });
    const { code, stdout } = await cli(["check", "-e", "staging"], { cwd });
    expect(stdout).toMatch(
      /FAIL +Bindings +OWNERS.*stand-ins: .*HOOK_SECRET.*Agents: bank.*warn +Edition.*keepRaw.* 1 failed/s,
    );
    expect([code, calls]).toEqual([1, 0]);
  });

  it("checks real secrets, and does not print one that an error quotes", async () => {
    const secret = `k${tokenSecret()}`;
    const worker = `import { createRelay } from ${RELAY};
      const relay = createRelay((env) => JSON.parse(env.SETTINGS));
      export const { Thread, Owner, Tenant } = relay;
      export default relay.worker;`;
    const cwd = project({}, { "worker.ts": worker, "secrets.json": JSON.stringify({ SETTINGS: secret }) });
    const { code, stdout, stderr } = await cli(["check", "--secrets-file", "secrets.json"], { cwd });
    expect([code, stdout]).toEqual([1, expect.stringMatching(/real values: SETTINGS.*threw SyntaxError/s)]);
    expect(stdout + stderr).not.toContain(secret.slice(0, 8));
  });
});

it.each([
  ["wrangler.json", '{\n"name": relay}'],
  ["wrangler.toml", "# Ours.\nname = relay"],
])("names the line of a syntax error in %s", (config, text) => {
  const root = project({}, { [config]: text });
  expect(() => readTarget({ root, config }, false)).toThrow(`${config} cannot be read at line 2`);
});

const migrated = (...migrations) => ({
  exports: undefined,
  migrations: migrations.map((migration, index) => ({ tag: `v${index}`, ...migration })),
});

it.each([
  [{}, undefined],
  [{ durable_objects: objects({ THREADS: "Thread", OWNERS: "Owner" }) }, undefined],
  [{ durable_objects: objects(CLASSES, { script_name: "relay" }) }, undefined],
  [
    migrated(
      { new_sqlite_classes: ["Chat", "Owner", "Tenant"] },
      { renamed_classes: [{ from: "Chat", to: "Thread" }] },
    ),
    undefined,
  ],
  [
    migrated({ new_sqlite_classes: ["Thread", "Owner"] }),
    /^FAIL No export or migration creates Tenant.*new_sqlite_classes/,
  ],
  [
    migrated({ new_sqlite_classes: ["Owner", "Tenant"], new_classes: ["Thread"] }),
    /^FAIL Thread has key-value storage/,
  ],
  [
    { exports: { Thread: sqlite, Tenant: sqlite } },
    /^FAIL No export or migration creates Owner.*exports\.Owner/,
  ],
  [{ durable_objects: objects({ ...CLASSES, OWNERS: "Thread" }) }, /^FAIL OWNERS is bound to Thread/],
  [
    { env: { qa: { durable_objects: objects({ OWNERS: "Owner" }) } } },
    /^FAIL THREADS.*env\.qa\.durable_objects/,
  ],
])("bindings: case %#", (settings, expected) => {
  expect(complaints(checkBindings(target(settings)))).toEqual(only(expected));
});

it("warns of an environment that is bound to another Worker's objects", () => {
  const shared = target({ env: { qa: { durable_objects: objects(CLASSES, { script_name: "relay" }) } } });
  expect(complaints(checkBindings(shared))).toEqual(
    Array(3).fill(expect.stringMatching(/^warn .* the Worker relay,/)),
  );
});

it.each([
  [{ vars: { AGENT_URL: "a", AGENT_URL2: "b", API_URL: "c", AUTH_SECRET: "" } }, undefined],
  [{ vars: { A: "1", B: "2", C: "" }, env: { qa: { vars: { B: "" } } } }, /not for qa: A\. /],
  [{ vars: { AGENT_OPTION: "{}" } }, /meant AGENT_OPTIONS/],
  [{ vars: { edtiion: "2" } }, /meant EDITION/],
  [{ vars: { AGENT_AUTHORIZATION: "Basic" } }, /secret put AGENT_AUTHORIZATION/],
  [{ vars: { AGENT_OPTIONS: { description: "é".repeat(2600) } } }, /AGENT_OPTIONS is larger than the 5 KB/],
])("variables: case %#", (settings, expected) => {
  const checked = target(settings);
  expect(complaints(checkVariables(checked, findSecrets(checked)))).toEqual(only(expected));
});

describe("secrets", () => {
  const LOCAL = { ".dev.vars": "AGENT_URL=a\nAUTH_SECRET=b\nMINE=c\nREGION=d\nBLANK=\n" };
  const namesOf = ({ real, local, standIns, unseen }) =>
    [real, local, standIns].map(Object.keys).concat([unseen]).map(String);

  it.each([
    [{}, LOCAL, ["", "AUTH_SECRET,MINE,REGION", "RELAY_SIGNING_KEY", ""]],
    [
      { vars: { AUTH_JWKS_URL: "", REGION: "eu" }, env: { qa: {} } },
      LOCAL,
      ["", "MINE", "RELAY_SIGNING_KEY", ""],
    ],
    [{ env: { qa: {} } }, { ...LOCAL, ".dev.vars.qa": "QA=1" }, ["", "QA", "RELAY_SIGNING_KEY", ""]],
    [
      { secrets: { required: ["AGENT_URL", "OTHER", "WEBHOOKS"] } },
      LOCAL,
      ["", "AGENT_URL", "RELAY_SIGNING_KEY,OTHER", "WEBHOOKS"],
    ],
  ])("are found for %j", (settings, files, expected) => {
    expect(namesOf(findSecrets(target(settings, files)))).toEqual(expected);
  });

  const read = (text) => findSecrets(target({}), join(project({}, { secrets: text }), "secrets")).real;

  it.each([
    "A=1\nB='x y'",
    "A=1\rB=x y",
    '{"A": "1", "B": "x y", "C": null}',
    '\uFEFF# Ours\r\nexport A = 1\r\n\r\nB="x y"\r\n',
    '\uFEFF\r\n{"A": "1", "B": "x y"}',
  ])("are read from %j", (text) => expect(read(text)).toEqual({ A: "1", B: "x y" }));

  it.each(["", '{"A": "1",', '{"A": 1}', "[]"])("are not read from %j", (text) => {
    expect(() => read(text)).toThrow("must hold NAME=value lines");
  });

  it("hide an error only if it quotes one", () => {
    const secrets = { real: { A: "abcdefghijklmnop" }, local: { B: "" } };
    expect(['near "efghijklmn"', "env.A is not a function"].map((text) => quotesSecret(text, secrets))).toEqual(
      [true, false],
    );
  });
});

const key = signingKey();
const written = ({ agent, ...rest }) => ({
  edition: 2,
  auth: [ENTRY],
  signingKey: key,
  agents: { a: { url: "https://agent.example/", ...agent } },
  ...rest,
});

it.each([
  [{}, {}, undefined],
  [{}, { agent: { url: "http://127.0.0.1/", service: { fetch } } }, undefined],
  [{ observability: undefined }, { onAudit() {} }, undefined],
  [{}, { agent: { url: "http://localhost:8000/" } }, /^FAIL agents\.a\.url/],
  [{}, { auth: [{ ...ENTRY, jwksUrl: "https://[2001:db8::1]/" }] }, /^FAIL auth\.0\.jwksUrl/],
  [{}, { telemetry: { url: "http://collector.example" } }, /^warn telemetry\.url is plain http/],
  [{}, { agent: { limits: { runMs: 7_200_000 } } }, /^warn .*max_delay of 7200/],
  [
    { env: { qa: { durable_objects: { bindings: objects(CLASSES).bindings } } } },
    {},
    /^warn .*after 300 s.*env\.qa/,
  ],
  [
    { env: { qa: { name: "relay", durable_objects: objects(CLASSES) } } },
    {},
    /^warn qa has the top level's name/,
  ],
  [{ durable_objects: objects({ THREADS: "Thread", OWNERS: "Owner" }) }, {}, /^warn TENANTS is not bound/],
  [{ compatibility_date: "2026-01-01" }, {}, /^warn compatibility_date/],
  [{ observability: { enabled: true } }, {}, /^warn Logs would hold the tickets/],
  [{ observability: undefined }, {}, /^warn Nothing keeps the audit records/],
  [{}, { agent: { url: "https://agent:8000/" } }, /^FAIL agents\.a\.url.*private name/],
  [{}, { agent: { url: "https://host.docker.internal/" } }, /^FAIL agents\.a\.url.*private name/],
  [{}, { agent: { url: "https://a.example.workers.dev/" } }, /^warn agents\.a\.url is a Worker.*1042/],
  [
    { compatibility_flags: ["global_fetch_strictly_public"] },
    { agent: { url: "https://a.example.workers.dev/" } },
    undefined,
  ],
  [{}, { limits: { memoryBytes: 256_000_000 } }, /^warn limits\.memoryBytes/],
  [{}, { limits: { heartbeatMs: 600_000 } }, /^warn limits\.heartbeatMs/],
  [{}, { agent: { attachments: { maxBytes: 200_000_000 } } }, /^warn agents\.a\.attachments\.maxBytes/],
  [{ observability: { ...SETTINGS.observability, head_sampling_rate: 0.1 } }, {}, /^warn Logs are sampled/],
  [{ observability: { traces: { enabled: true } } }, { onAudit() {} }, /^warn Logs would hold the tickets/],
  [{}, { auth: [{ ...ENTRY, header: "X-Session" }] }, /^warn auth\.0\.header: logs would hold/],
  [{}, { auth: [{ ...ENTRY, header: "Cf-Access-Jwt-Assertion" }] }, undefined],
  [
    { observability: { ...SETTINGS.observability, logs: { invocation_logs: false } } },
    { auth: [{ ...ENTRY, header: "X-Session" }] },
    undefined,
  ],
])("deployment: case %#", (settings, config, expected) => {
  const findings = checkDeployment(target(settings), parseConfig(written(config)), { exportsTenant: true });
  expect(complaints(findings)).toEqual(only(expected));
});

it.each([
  [{}, undefined],
  [{ edition: 1, agent: { guard: { preset: "code" } } }, undefined],
  [{ edition: undefined }, /None is named/],
  [{ edition: 1, agent: { approvals: [{ tool: "pay" }] } }, /without strictApprovals/],
  [{ agent: { approvals: [{ tool: "pay", approvers: { scopes: [] } }] } }, /approvals\.0 lets anyone/],
  [{ auth: [{ ...ENTRY, audience: undefined, authorizedParties: ["app"] }] }, /has no azp/],
  [{ auth: [{ ...ENTRY, cookie: "session" }] }, /no origins/],
  [
    { auth: [ENTRY, { ...ENTRY, actsFor: ENTRY.issuer, identify: () => ({}) }] },
    /auth\.0 comes before auth\.1/,
  ],
  [{ auditErrorMessages: true }, /auditErrorMessages/],
  [{ agent: { tools: "client" } }, /agents\.a\.tools/],
  [{ agent: { context: "client" } }, /agents\.a\.context/],
  [{ agent: { guard: { rules: { credentials: false } } } }, /rules\.credentials/],
  [{ agent: { guard: { a2ui: { allowCredentialForms: true } } } }, /allowCredentialForms/],
  [{ agent: { headers: { Authorization: `Bearer ${undefined}` } } }, /headers\.Authorization/],
])("risks: %j", (config, expected) => {
  const given = written(config);
  expect(complaints(checkRisks(parseConfig(given), given))).toEqual(only(expected));
});
