import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { installPackages } from "../../demo/install.ts";
import { type Listening, listen } from "../../demo/listen.ts";

const APP = join(import.meta.dirname, "..");
const DIST = join(APP, "dist");
const MEDIA_TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
};

/** The agent's options, as `AGENT_OPTIONS` takes them. */
export const agentOptions: object = JSON.parse(readFileSync(join(APP, "relay.json"), "utf8"));

export function buildApp(): void {
  installPackages(APP, "about 550 MB");
  execFileSync(process.execPath, ["build.ts"], { cwd: APP, stdio: "inherit" });
}

/** Serves the built app, with the two routes that its `session.ts` asks for. */
export function serveApp(settings: () => object, tokenUrl: (scope: string) => string): Promise<Listening> {
  const files = new Set(readdirSync(DIST));
  return listen(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "/", "http://127.0.0.1");
    const name = pathname.slice(1) || "index.html";
    if (name === "settings") response.end(JSON.stringify(settings()));
    else if (name === "token")
      response.end(await (await fetch(tokenUrl(searchParams.get("scope") ?? ""))).text());
    else if (!files.has(name)) response.writeHead(404).end();
    else {
      const type = MEDIA_TYPES[extname(name)] ?? "application/octet-stream";
      response.writeHead(200, { "Content-Type": type }).end(readFileSync(join(DIST, name)));
    }
  });
}
