// What must hold however the package was installed.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect, it } from "vitest";

const TSC = resolve("node_modules/typescript/bin/tsc");

export const execute = async (command, args, cwd) => (await promisify(execFile)(command, args, { cwd })).stdout;

/** Gives a folder packages of this checkout's, which is quicker than installing them again. */
export function borrow(folder, ...names) {
  for (const name of names) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    rmSync(link, { recursive: true, force: true });
    symlinkSync(resolve("node_modules", name), link, "junction");
  }
}

/** `folder` has the package, the Worker that `init` writes, React with its types, and the Workers runtime's types. */
export function testInstalledPackage(folder) {
  it("holds no demo, console or test, and its client and verifier load in plain Node", async () => {
    const held = readdirSync(join(folder, "node_modules/agui-relay"));
    // npm puts a dependency there if the project has another version of it.
    expect(held.filter((name) => name !== "node_modules").sort()).toEqual([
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
}
