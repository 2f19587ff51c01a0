import { extname, join } from "node:path";
import { build, defaultClientConditions } from "vite";
import { type Listening, listen } from "./listen.ts";

const MEDIA_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
};

export interface WebConsole extends Listening {
  /** Apart from listening, so that the relay can be told this origin and start meanwhile. */
  build(): Promise<void>;
}

/** Serves a production build from memory, since Vite's dev server needs inline scripts and styles. */
export async function startConsole(
  relayUrl: string,
  identityUrl: string,
  restartRelay: () => Promise<void>,
): Promise<WebConsole> {
  const files = new Map<string, string | Uint8Array>();
  const headers = {
    "Content-Security-Policy": policy(relayUrl),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
  };

  const server = await listen(async (request, response) => {
    const { pathname, search } = new URL(request.url ?? "/", server.url);
    const name = pathname.slice(1) || "index.html";
    const send = (type: string, body: string | Uint8Array): void =>
      void response.writeHead(200, { ...headers, "Content-Type": type }).end(body);
    const file = files.get(name);
    if (file) send(MEDIA_TYPES[extname(name)] ?? "application/octet-stream", file);
    else if (name === "agent-url") send("text/plain", `${relayUrl}/v1/agents/default`);
    else if (name === "token") send("text/plain", await (await fetch(`${identityUrl}/token${search}`)).text());
    // Any site can post to loopback, but none can give this origin as its own.
    else if (name === "restart" && request.method === "POST" && request.headers.origin === server.url) {
      await restartRelay();
      send("text/plain", "The relay has restarted.");
    } else response.writeHead(404, headers).end();
  });
  return { ...server, build: () => buildInto(files) };
}

function policy(relayUrl: string): string {
  return [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    `img-src 'self' data: ${relayUrl}`,
    `connect-src 'self' ${relayUrl}`,
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
}

async function buildInto(files: Map<string, string | Uint8Array>): Promise<void> {
  const built = await build({
    root: join(import.meta.dirname, "console"),
    configFile: false,
    logLevel: "error",
    // Without this, the Markdown parser decodes entities through innerHTML, which the policy forbids.
    resolve: { conditions: ["worker", ...defaultClientConditions] },
    build: { write: false, reportCompressedSize: false },
  });
  for (const file of [built].flat().flatMap((bundle) => ("output" in bundle ? bundle.output : []))) {
    files.set(file.fileName, file.type === "chunk" ? file.code : file.source);
  }
}
