import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Event, EventType } from "@ag-ui/core";
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { createVerifier } from "../../src/agent/index.ts";
import { type Listening, listen } from "./listen.ts";
import { sceneFor } from "./scenes.ts";

/** A scripted AG-UI agent that answers the relay at `relayUrl` and nobody else. */
export function startDemoAgent(relayUrl: string, pauseMs = 60): Promise<Listening> {
  const verify = createVerifier({
    keys: `${relayUrl}/.well-known/jwks.json`,
    audience: "agui-relay:agent:default",
  });

  return listen(async (request, response) => {
    const body = await text(request);
    const assertion = await verify(request.headers["relay-assertion"]?.toString(), body).catch(() => undefined);
    if (!assertion) {
      response.writeHead(401).end("Only the relay may call this agent.");
      return;
    }
    const input = RunAgentInputSchema.parse(JSON.parse(body));
    const ids = { threadId: input.threadId, runId: input.runId };
    const send = (event: Event): boolean => response.write(`data: ${JSON.stringify(event)}\n\n`);

    response.writeHead(200, { "Content-Type": "text/event-stream" });
    send({ type: EventType.RUN_STARTED, ...ids });
    const scene = sceneFor(input, assertion);
    let step = await scene.next();
    for (; !step.done; step = await scene.next()) {
      if (response.destroyed) return;
      send(step.value);
      await sleep(pauseMs);
    }
    send({
      type: EventType.RUN_FINISHED,
      ...ids,
      outcome: step.value,
      usage: [{ inputTokens: 42, outputTokens: 30 }],
    });
    response.end();
  });
}
