import { setTimeout as sleep } from "node:timers/promises";
import { type Event, EventType, type RunAgentInput } from "@ag-ui/core";
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { relayAgentListener } from "../../src/agent/node/index.ts";
import { APPROVAL_RULES } from "./approval-rules.ts";
import { type Listening, listen } from "./listen.ts";
import { sceneFor } from "./scenes.ts";
import type { Scene } from "./script.ts";

/** How the relay is to treat this agent. */
export const DEMO_AGENT_OPTIONS = {
  name: "Demo bank",
  approvals: APPROVAL_RULES,
  attachments: {
    types: ["image/png", "image/jpeg", "image/webp", "image/gif", "application/pdf", "text/plain"],
  },
};

/** A scripted AG-UI agent that answers the relay at `relayUrl` and nobody else. */
export function startDemoAgent(relayUrl: string, pauseMs = 60, script = sceneFor): Promise<Listening> {
  async function answer(request: Request): Promise<Response> {
    const input = RunAgentInputSchema.parse(await request.json());
    return new Response(ReadableStream.from(play(input, script(input), pauseMs)), {
      headers: { "Content-Type": "text/event-stream" },
    });
  }
  const keys = `${relayUrl}/.well-known/jwks.json`;
  return listen(relayAgentListener(answer, { keys, audience: "agui-relay:agent:default" }));
}

async function* play(input: RunAgentInput, scene: Scene, pauseMs: number): AsyncGenerator<Uint8Array> {
  const ids = { threadId: input.threadId, runId: input.runId };
  yield frame({ type: EventType.RUN_STARTED, ...ids });
  let step = await scene.next();
  for (; !step.done; step = await scene.next()) {
    yield frame(step.value);
    await sleep(pauseMs);
  }
  const usage = [{ inputTokens: 42, outputTokens: 30 }];
  yield frame({ type: EventType.RUN_FINISHED, ...ids, outcome: step.value, usage });
}

function frame(event: Event): Uint8Array {
  return new TextEncoder().encode(`data: ${JSON.stringify(event)}\n\n`);
}
