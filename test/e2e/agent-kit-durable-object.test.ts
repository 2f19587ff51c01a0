import { build } from "esbuild";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { expect, it, onTestFinished } from "vitest";
import { idsIn, kitOptions, readThrough, signedRejoin, signedToResume } from "../support/kit.ts";

// As docs/service-identity.md shows it. The agent counts until it is stopped.
const WORKER = `
  import { DurableObject } from "cloudflare:workers";
  import { relayAgent } from "./src/agent/index.ts";

  async function* count() {
    for (let n = 1; ; n++) yield await scheduler.wait(5).then(() => "data: " + n + "\\n\\n");
  }
  const handler = () => new Response(ReadableStream.from(count()), { headers: { "Content-Type": "text/event-stream" } });

  export class Agent extends DurableObject {
    #agent = relayAgent(handler, { ...${JSON.stringify(kitOptions)}, resumable: true });
    fetch(request) {
      return this.#agent(request);
    }
  }
  export default { fetch: (request, env) => env.AGENT.getByName(request.headers.get("Relay-Thread") ?? "").fetch(request) };
`;

it("keeps a run in a Durable Object from one request to the next", async () => {
  const stdin = { contents: WORKER, resolveDir: process.cwd() };
  const { outputFiles } = await build({
    stdin,
    bundle: true,
    format: "esm",
    external: ["cloudflare:*"],
    write: false,
  });
  const worker = new Miniflare(
    convertV4MiniflareOptions({
      modules: true,
      script: outputFiles[0].text,
      compatibilityDate: "2026-12-01",
      durableObjects: { AGENT: "Agent" },
      cf: false,
    }),
  );
  onTestFinished(() => worker.dispose());
  const url = await worker.ready;
  const send = ({ headers, ...init }) =>
    fetch(url, { ...init, headers: { ...headers, "Relay-Thread": "thread-1", "Accept-Encoding": "identity" } });

  await (await readThrough(await send(await signedToResume()), 3)).cancel();
  await (await readThrough(await send(await signedRejoin({ lastEventId: "3" })), 20)).cancel();
  const reader = (await send(await signedRejoin())).body.pipeThrough(new TextDecoderStream());
  let text = "";
  for await (const chunk of reader) {
    text += chunk;
    if (idsIn(text).length >= 40) break;
  }
  expect(idsIn(text).slice(0, 39)).toEqual(Array.from({ length: 39 }, (_, index) => index + 1));
  expect((await send(await signedRejoin({ method: "DELETE" }))).status).toBe(204);
  expect((await send(await signedRejoin())).status).toBe(404);
});
