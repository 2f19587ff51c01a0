import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import * as fc from "fast-check";
import { expect } from "vitest";
import { refusal, Stream } from "../support/client.ts";
import { assistant, call, finished, interrupted, say, started, state, user } from "../support/events.ts";
import { startRelay } from "../support/relay.ts";
import { inline } from "../support/rich-output.ts";
import { corrupt, mutations } from "./mutations.ts";
import { expectSound } from "./relayed-run.ts";

const TOOLS = [{ name: "ask", description: "Asks", parameters: { type: "object" } }];
const AGENT = {
  tools: TOOLS,
  state: { writable: ["draft"], schema: { type: "object", properties: { draft: { type: "object" } } } },
  attachments: { types: ["image/*"], hosts: ["cdn.example"] },
  forwardedProps: ["theme"],
  clientContext: ["page"],
  approvals: [{ tool: "pay" }],
};
const ASK = { id: "i", reason: "tool_call", toolCallId: "p", responseSchema: { type: "object" } };
const LINKED = { type: "image", source: { type: "url", value: "https://cdn.example/a.png" } };

const inputAfter = (isLocked, rewinds) => ({
  threadId: "t",
  runId: "r2",
  messages: [
    user("u1"),
    assistant("a1", "Hi."),
    { id: "answer", role: "tool", toolCallId: "c", content: "Yes." },
    user("u2", [{ type: "text", text: "Look." }, inline("image", "image/png", "x"), LINKED]),
  ],
  tools: TOOLS,
  state: { draft: { to: "Ada", password: "‹redacted-secret›" } },
  context: [{ description: "page", value: "Home" }],
  forwardedProps: { theme: "dark", relay: rewinds ? { rewindTo: "u1" } : {} },
  resume: isLocked
    ? [{ interruptId: "i", status: "resolved", payload: { approved: true, editedArgs: {} } }]
    : [],
});

export const requests = fc.asyncProperty(
  fc.boolean(),
  fc.constantFrom(false, false, true),
  mutations(4),
  async (isLocked, rewinds, changes) => {
    const relay = await startRelay({ agent: AGENT });
    const { agent, client } = relay;
    const ending = isLocked ? [...call("p", "pay", "{}"), interrupted(ASK)] : finished();
    agent.reply(
      started(),
      state({ draft: { password: "words" } }),
      say("a1", "Hi."),
      call("c", "ask", "{}"),
      ending,
    );
    const earlier = await client.run({ runId: "r1", messages: [user("u1")], tools: TOOLS });
    const before = await client.thread();

    const body = structuredClone(inputAfter(isLocked, rewinds));
    for (const [, where, what] of changes) corrupt(body, body, where, what);
    const response = await client.request("POST", client.agentPath, { body: JSON.stringify(body) });
    try {
      if (response.ok) {
        const stream = await new Stream(response).end();
        expect(stream.last.type).toBe("RUN_FINISHED");
        RunAgentInputSchema.parse(agent.input);
        if (body.threadId === "t") await expectSound(relay, [earlier, stream]);
      } else {
        const { status, code, message } = await refusal(response);
        expect([Math.floor(status / 100), typeof code, typeof message]).toEqual([4, "string", "string"]);
        expect([await client.thread(), agent.requests.length]).toEqual([before, 1]);
      }
    } catch (error) {
      error.message += `\nSent: ${JSON.stringify(body)}`;
      throw error;
    }
  },
);
