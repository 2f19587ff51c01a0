// Follows docs/tutorial.md as a reader does, with only the package's source and the ports replaced.
// The package comes from git, so it is the last commit's, not the working tree's.
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { freePort } from "../../examples/demo/listen.ts";
import { httpAgent } from "../support/deployment.ts";
import { run, say } from "../support/events.ts";
import { borrow, testInstalledPackage } from "./installed.ts";
import { commandsOf, patternOf, stepsOf, tidy } from "./page.ts";
import { type } from "./terminal.ts";

const scratch = mkdtempSync(join(tmpdir(), "agui-relay-tutorial-"));
const folder = mkdtempSync(join(scratch, "bank-"));
const ports = { 8787: await freePort(), 8000: await freePort(), 8001: await freePort() };
const withPorts = (text) => text.replace(/\b(8787|8000|8001)\b/g, (port) => ports[port]);
const page = withPorts(readFileSync("docs/tutorial.md", "utf8")).replace(
  "<this repository's git URL>",
  `git+file://${process.cwd()}`,
);

/** Only npm's installs get the machine's settings. The rest has an empty home, so it finds no credentials, and reports to nobody. */
const isolated = {
  PATH: process.env.PATH,
  HOME: scratch,
  // Wrangler starts five times.
  NODE_COMPILE_CACHE: join(scratch, "compiled"),
  DO_NOT_TRACK: "1",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  npm_config_offline: "true",
  npm_config_update_notifier: "false",
};
const installing = { ...process.env, npm_config_prefer_offline: "true", npm_config_audit: "false" };

const typed = [];
const terminals = new Map();
const soon = (check) => vi.waitFor(check, { timeout: 60_000 });

function start(command) {
  typed.push(type(command, { cwd: folder, env: command.startsWith("npm install") ? installing : isolated }));
  return typed.at(-1);
}

async function outputOf(running) {
  expect(await running.exitCode, `${running.command}\n${running.screen()}`).toBe(0);
  return tidy(running.screen());
}

/** Starts a server in its terminal, in place of what ran there, and waits for what the page shows. */
async function serve(name, { command, shown }) {
  await terminals.get(name)?.pressCtrlC();
  const running = start(command);
  terminals.set(name, { ...running, shown });
  await soon(() => expect(tidy(running.screen())).toMatch(patternOf(`${shown}…`)));
}

function edit(name, change) {
  const before = readFileSync(join(folder, name), "utf8");
  expect(change(before), `The edit changes ${name}`).not.toBe(before);
  writeFileSync(join(folder, name), change(before));
}

/** What a reader does with each kind of block. */
const ACTIONS = {
  "ts file": (name, text) => writeFileSync(join(folder, name), `${text}\n`),
  "toml append": (name, text) => appendFileSync(join(folder, name), `${text}\n`),
  "toml set"(name, text) {
    for (const line of text.split("\n")) edit(name, (file) => file.replace(`${line.split(" ")[0]} = ""`, line));
  },
  "diff edit": (name, text) => edit(name, (file) => file.replace(`${text.slice(1)}\n`, "")),
  async console(_, text) {
    for (const { command, shown } of commandsOf(text))
      expect(await outputOf(start(command)), command).toMatch(patternOf(shown));
  },
  "console terminal": (name, text) => serve(name, commandsOf(text)[0]),
  async "console restart"(name, text) {
    const [{ command, shown }] = commandsOf(text);
    const running = start(command);
    await soon(() => expect(running.screen()).not.toBe(""));
    await terminals.get(name).pressCtrlC();
    expect(running.screen(), "The answer is cut before its end").not.toContain(shown);
    await serve(name, terminals.get(name));
    expect(await outputOf(running)).toMatch(patternOf(shown));
  },
  "text terminal": (name, text) =>
    soon(() =>
      expect(
        terminals
          .get(name)
          .screen()
          .match(/^BANK: .*/gm),
      ).toEqual([text]),
    ),
};

afterAll(async () => {
  await Promise.all(typed.map(({ close }) => close()));
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});

/** Nothing from here on can pass once a step has failed, and each would wait long to say so. */
let hasFailed = false;

for (const { title, blocks } of stepsOf(page)) {
  it(title, { timeout: 600_000 }, async ({ skip, onTestFailed }) => {
    skip(hasFailed, "An earlier step failed");
    onTestFailed(() => {
      hasFailed = true;
      for (const [name, { screen }] of terminals) console.log(`The ${name}'s terminal:\n${screen()}`);
    });
    for (const { lang, action, target, text } of blocks)
      await ACTIONS[action ? `${lang} ${action}` : lang](target, text);
  });
}

describe("afterwards, the project", () => {
  const relayUrl = withPorts("http://127.0.0.1:8787");
  const cli = (args) => outputOf(start(`node_modules/.bin/agui-relay ${args}`));

  beforeAll(() => borrow(folder, "react", "@types/react", "@types/node", "@cloudflare/workers-types"));

  it("has files that compile", async () => {
    const flags = "--noEmit --strict --skipLibCheck --module nodenext --types node agent.ts model.ts app.ts";
    const tsc = join(process.cwd(), "node_modules/typescript/bin/tsc");
    expect(await outputOf(start(`node ${tsc} ${flags}`))).toBe("");
  });

  it("relays a run by the line that init printed, and passes doctor", async () => {
    // Unlike the tutorial's, this agent answers at once, and takes doctor's unsigned runs.
    const agent = await httpAgent((_input, send, response) => {
      send(run(say("m", "My own agent.")));
      response.end();
    });
    await terminals.get("relay").pressCtrlC();
    appendFileSync(join(folder, ".dev.vars"), `AGENT_URL=${agent.url}\nAGENT_OPTIONS={"scopes":["chat"]}\n`);
    await serve("relay", terminals.get("relay"));

    const printed = typed.find(({ command }) => command.includes("agui-relay init")).screen();
    const curl = withPorts(/curl .*/.exec(printed)[0]);
    expect(await outputOf(start(curl))).toContain("forbidden");
    expect(await outputOf(start(curl.replace("token)", "token --scope chat)")))).toMatch(
      /My own agent.*RUN_FINISHED/s,
    );
    expect(await cli(`doctor ${agent.url}`)).toMatch(/ok Run.* 0 failed/s);
    const token = await cli("token --scope chat");
    const inbox = await fetch(`${relayUrl}/v1/approvals`, { headers: { Authorization: `Bearer ${token}` } });
    expect(await inbox.json()).toEqual({ approvals: [], nextPage: null });
    expect(await cli(`doctor ${relayUrl} --token ${token}`)).toMatch(/ok Erasure.* 0 failed/s);
  });

  testInstalledPackage(folder);
});
