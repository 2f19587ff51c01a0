import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readEnvFile } from "./env-file.ts";
import { GITIGNORE, localVariables, WORKER, wranglerToml } from "./templates.ts";

const OTHER_WRANGLER_FILES = ["wrangler.json", "wrangler.jsonc"];

/** Writes each file that is missing, and returns what to tell the user. */
export function init(folder: string, agentUrl: string): string {
  if (!/^https?:$/.test(URL.canParse(agentUrl) ? new URL(agentUrl).protocol : "")) {
    throw new Error("--agent must be an http(s) URL, such as http://127.0.0.1:8000/");
  }
  if (existsSync(folder) && !statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder.`);
  // Wrangler would read that one and ignore ours.
  const rival = OTHER_WRANGLER_FILES.find((name) => existsSync(join(folder, name)));
  const files = {
    "src/worker.ts": WORKER,
    [rival ?? "wrangler.toml"]: wranglerToml(),
    ".dev.vars": localVariables(new URL(agentUrl).href),
    ".gitignore": GITIGNORE,
  };
  const kept = Object.entries(files).flatMap(([name, text]) => (create(join(folder, name), text) ? [] : name));
  const lines = Object.keys(files).map((name) => `  ${kept.includes(name) ? "kept " : "wrote"}  ${name}`);
  if (kept.some((name) => name.startsWith("wrangler."))) {
    lines.push("\nCheck that your Wrangler file has the settings of node_modules/agui-relay/wrangler.toml.");
  }
  if (kept.includes(".dev.vars")) lines.push(keptVariablesNote(folder, files[".dev.vars"]));
  if (!/^\/?\.dev\.vars\*?\s*$/m.test(readFileSync(join(folder, ".gitignore"), "utf8"))) {
    lines.push("\nAdd .dev.vars to .gitignore: it holds a private key.");
  }
  return `${lines.join("\n")}\n${nextSteps(folder)}`;
}

function keptVariablesNote(folder: string, wanted: string): string {
  const present = readEnvFile(join(folder, ".dev.vars"));
  const missing = wanted.split("\n").filter((line) => /^\w+=./.test(line) && !present[line.replace(/=.*/, "")]);
  const note = "\n.dev.vars keeps its own values, whatever --agent says.";
  return missing.length === 0 ? note : `${note} Add what it lacks:\n\n${missing.join("\n")}`;
}

function create(path: string, text: string): boolean {
  if (lstatSync(path, { throwIfNoEntry: false })) return false;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { flag: "wx", mode: path.endsWith(".dev.vars") ? 0o600 : 0o644 });
  return true;
}

function nextSteps(folder: string): string {
  const input = { threadId: "first", runId: "run-1", messages: [{ id: "m1", role: "user", content: "Hello" }] };
  return `
Next${folder === "." ? "" : `, in ${folder}`}:

  1. Start your agent at the AGENT_URL in .dev.vars, then the relay:

     npm install --save-dev wrangler && npx wrangler dev

  2. Stream a run:

     curl -sSN http://127.0.0.1:8787/v1/agents/default -H "Authorization: Bearer $(npx agui-relay token)" -d '${JSON.stringify(input)}'

  3. To deploy, fill in the variables in wrangler.toml, then:

     npx agui-relay check
     npx wrangler login
     npx agui-relay keygen > relay.key
     npx wrangler secret put RELAY_SIGNING_KEY < relay.key
     npx wrangler deploy

     Move relay.key to your secret store. Rotation needs it, and Cloudflare never shows it again.

  4. Try the deployment:

     npx agui-relay doctor https://<your-worker> --token <a user's JWT>
`;
}
